//! Decodes a stream of Chat Completions.

use serde_json::{Value, json};
use zuno_schema::event::DeltaKind;
use zuno_schema::json::Object;
use zuno_schema::plan::Dialect;

use super::calls::Calls;
use super::encode::{REASONING_FIELDS, message, wire_call};
use crate::codec::decoder::{Decoder, Deltas, Step, Stop};
use crate::fault::Fault;
use crate::json::{append, at, count, items, text};
use crate::reply::{Reply, Tokens, reported_cost};

/// What a call is taken to add to the answer's size, apart from its arguments.
const CALL_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Stream {
    usage_field: Option<String>,
    counts_reasoning_apart: bool,
    text: String,
    refusal: String,
    /// `reasoning` and `reasoning_content`, under the name that they came in.
    reasoning: Object,
    reasoning_details: Vec<Object>,
    /// The reasoning that came among the parts of `content`.
    thinking: String,
    calls: Calls,
    finish_reason: Option<String>,
    tokens: Option<Tokens>,
    /// Whether nothing was generated after `tokens` came.
    is_count_final: bool,
}

impl Decoder for Stream {
    fn event(&mut self, chunk: Value, deltas: &mut Deltas) -> Result<Step, Fault> {
        let choice = &chunk["choices"][0];
        let own = self.usage_field.as_ref().and_then(|path| at(chunk.as_object()?, path));
        let tokens = tokens(own.unwrap_or(&chunk["usage"]), self.counts_reasoning_apart);
        if let Some(failed) = [&chunk, choice].into_iter().find(|part| !part["error"].is_null()) {
            return Err(Fault::from_body(None, failed).counting(tokens));
        }
        let mut grown = self.add_delta(&choice["delta"], deltas);
        if tokens.is_some() || grown > 0 {
            self.is_count_final = tokens.is_some();
        }
        self.tokens = tokens.or(self.tokens);
        let reason = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty());
        if reason.is_some() && self.finish_reason.as_deref() != reason {
            self.finish_reason = reason.map(str::to_owned);
            grown += 1;
        }
        Ok(Step::adding(grown))
    }

    /// Some servers send the final usage and `[DONE]` but no `finish_reason`. That counts as
    /// `stop`.
    fn done(&mut self) {
        if self.is_count_final {
            self.finish_reason.get_or_insert_with(|| "stop".to_owned());
        }
    }

    fn tokens(&self) -> Option<Tokens> {
        self.tokens
    }

    fn finish(self: Box<Self>) -> (Reply, Option<Stop>) {
        let (refusal, has_calls) = (self.refusal, !self.calls.is_empty());
        let stop = self.finish_reason.map(|reason| match reason.as_str() {
            _ if !refusal.is_empty() => Stop::Refused(refusal),
            "stop" | "eos" | "eos_token" | "end_turn" | "stop_sequence" => Stop::Finished,
            "tool_calls" | "function_call" if has_calls => Stop::Finished,
            "length" => Stop::Truncated,
            "content_filter" => Stop::Refused(reason),
            _ => Stop::Other(reason),
        });

        let (mut calls, mut wire_calls) = (Vec::new(), Vec::new());
        for (call, extra_content) in self.calls.finish() {
            wire_calls.push(wire_call(&call, extra_content));
            calls.push(call);
        }
        let mut raw = message(&self.text, wire_calls);
        raw.extend(self.reasoning);
        if !self.reasoning_details.is_empty() {
            raw.insert("reasoning_details".into(), self.reasoning_details.into());
        }
        if !self.thinking.is_empty() {
            let part = |text: &str| json!({ "type": "text", "text": text });
            let mut parts = vec![json!({ "type": "thinking", "thinking": [part(&self.thinking)] })];
            if !self.text.is_empty() {
                parts.push(part(&self.text));
            }
            raw.insert("content".into(), parts.into());
        }
        // If more of the answer came after the usage, that is only a lower bound.
        let tokens = if self.is_count_final { self.tokens } else { None };
        let reply = Reply { text: self.text, calls, raw: raw.into(), tokens, paused: false };
        (reply, stop)
    }
}

impl Stream {
    pub(crate) fn new(dialect: &Dialect) -> Self {
        Self {
            usage_field: dialect.usage_field.clone(),
            counts_reasoning_apart: dialect.counts_reasoning_apart,
            ..Self::default()
        }
    }

    /// Returns how many bytes that added to the answer.
    fn add_delta(&mut self, delta: &Value, deltas: &mut Deltas) -> usize {
        let mut grown = 0;
        // A server that sends both fields sends the same text in each.
        let thought =
            REASONING_FIELDS.iter().map(|key| text(&delta[key])).find(|text| !text.is_empty());
        deltas.push(DeltaKind::Reasoning, thought.unwrap_or_default());
        for key in REASONING_FIELDS {
            grown += delta[key].as_str().map_or(0, |more| append(&mut self.reasoning, key, more));
        }
        for detail in items(&delta["reasoning_details"]).iter().filter_map(Value::as_object) {
            grown += self.add_detail(detail);
        }

        // Some servers send a list of parts, with their thinking among them.
        let parts = items(&delta["content"]);
        for thought in parts.iter().flat_map(|part| items(&part["thinking"])) {
            self.thinking += text(&thought["text"]);
            deltas.push(DeltaKind::Reasoning, text(&thought["text"]));
            grown += text(&thought["text"]).len();
        }
        for said in parts.iter().map(|part| &part["text"]).chain([&delta["content"]]).map(text) {
            self.text += said;
            deltas.push(DeltaKind::Text, said);
            grown += said.len();
        }
        self.refusal += text(&delta["refusal"]);
        grown += text(&delta["refusal"]).len();

        for fragment in items(&delta["tool_calls"]) {
            let (bytes, is_new) = self.calls.add(fragment);
            deltas.count(bytes);
            grown += bytes;
            if let Some(extra) = fragment.get("extra_content").filter(|extra| !extra.is_null()) {
                grown += extra.to_string().len();
            }
            if is_new {
                grown += CALL_BYTES
                    + text(&fragment["id"]).len()
                    + text(&fragment["function"]["name"]).len();
            }
        }
        grown
    }

    /// One block is streamed as many fragments with the same type and index.
    fn add_detail(&mut self, detail: &Object) -> usize {
        let continues = |last: &&mut Object| {
            ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key))
                && !detail.contains_key("data")
        };
        match self.reasoning_details.last_mut().filter(continues) {
            Some(last) => {
                for (key, value) in
                    detail.iter().filter(|(_, value)| !value.is_null() && **value != "")
                {
                    if key == "text" || key == "summary" {
                        append(last, key, text(value));
                    } else {
                        last.insert(key.clone(), value.clone());
                    }
                }
            }
            None => self.reasoning_details.push(detail.clone()),
        }
        detail.values().map(|value| text(value).len()).sum()
    }
}

fn tokens(usage: &Value, counts_reasoning_apart: bool) -> Option<Tokens> {
    let (prompt, completion) =
        (usage["prompt_tokens"].as_u64()?, usage["completion_tokens"].as_u64()?);
    let details = &usage["prompt_tokens_details"];
    // Servers report each of these counts under different names.
    let largest = |counts: &[&Value]| counts.iter().copied().map(count).max().unwrap_or(0);
    let cache_read = largest(&[
        &details["cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &usage["cached_tokens"],
        &usage["num_cached_tokens"],
    ]);
    let cache_write = largest(&[
        &details["cache_write_tokens"],
        &details["cache_creation_input_tokens"],
        &usage["cache_creation_input_tokens"],
    ]);
    let reasoning = largest(&[
        &usage["completion_tokens_details"]["reasoning_tokens"],
        &usage["reasoning_tokens"],
    ]);

    // If cached tokens exceed the prompt, or reasoning the completion, the server has counted them
    // separately, whatever the dialect says.
    let input = if cache_read > prompt { prompt.saturating_add(cache_read) } else { prompt };
    let is_apart = counts_reasoning_apart || reasoning > completion;
    let stated = if is_apart { completion.saturating_add(reasoning) } else { completion };
    // Some servers show their reasoning only in the total.
    let by_total = count(&usage["total_tokens"]).saturating_sub(input);
    let output = if cache_write == 0 { stated.max(by_total) } else { stated };

    // With a key of the customer's own, a gateway reports its fee and the vendor's bill apart.
    let mut cost = reported_cost(&usage["cost"]);
    if usage["is_byok"] == true {
        let upstream = reported_cost(&usage["cost_details"]["upstream_inference_cost"]);
        cost = cost.zip(upstream).map(|(fee, bill)| (fee + bill).min(f64::MAX));
    }
    Some(Tokens { input, output, reasoning, cache_read, cache_write, reported_cost: cost })
}
