//! Keeps a conversation inside its model's context.
//!
//! Compaction leaves one user message. Some models refuse a history whose earlier turns were
//! edited, and a fresh one is something that every API accepts.

use std::cmp::Reverse;

use zuno_schema::estimate_tokens;
use zuno_schema::event::{Event, Failure, FailureKind, Input, Media};
use zuno_schema::plan::{Compaction, PromptPart, Routing};

use super::Session;
use crate::state::Message;
use zuno_providers::{Conversation, ToolSpec};

/// What an image costs, roughly. A PDF costs about that for each page.
const MEDIA_TOKENS: u64 = 1500;
/// The context assumed of a model that declares none and reports an overflow.
const UNDECLARED_CONTEXT: u64 = 16_000;

pub(super) fn estimate(system: &str, tools: &[ToolSpec], messages: &[Message]) -> u64 {
    estimate_tokens(system.len()) + tools_size(tools) + size(messages)
}

fn tools_size(tools: &[ToolSpec]) -> u64 {
    estimate_tokens(serde_json::to_vec(tools).map_or(0, |json| json.len()))
}

fn size(messages: &[Message]) -> u64 {
    let mut total = 0;
    each_part(messages, |_, tokens| total += tokens);
    total
}

fn each_part<'a>(messages: &'a [Message], mut visit: impl FnMut(&'a str, u64)) {
    let media = |media: &[Media]| MEDIA_TOKENS * media.len() as u64;
    for message in messages {
        match message {
            Message::User(input) => {
                input
                    .parts
                    .iter()
                    .for_each(|part| visit(&part.origin, estimate_tokens(part.text.len())));
                input.media.iter().for_each(|file| visit(&file.name, MEDIA_TOKENS));
            }
            Message::Assistant(turn) => {
                let arguments: usize = turn.calls.iter().map(|call| call.arguments.len()).sum();
                visit("a model turn", estimate_tokens(turn.text.len() + arguments));
            }
            Message::Results(results) => {
                for (call, result) in results {
                    visit(&call.name, estimate_tokens(result.text.len()) + media(&result.media));
                }
            }
        }
    }
}

fn transcript(messages: &[Message]) -> String {
    let mut text = String::new();
    for message in messages {
        match message {
            Message::User(input) => text += &format!("[user]\n{}\n", input.text()),
            Message::Assistant(turn) => {
                text += &format!("[agent]\n{}\n", turn.text);
                text.extend(
                    turn.calls
                        .iter()
                        .map(|call| format!("[call] {} {}\n", call.name, call.arguments)),
                );
            }
            Message::Results(results) => {
                text.extend(
                    results
                        .iter()
                        .map(|(call, it)| format!("[result of {}]\n{}\n", call.name, it.text)),
                );
            }
        }
    }
    text
}

impl Session<'_> {
    fn fixed_tokens(&self) -> u64 {
        let system = self.system.iter().map(|part| estimate_tokens(part.text.len())).sum::<u64>();
        system + tools_size(&self.tools)
    }

    /// Our estimate, or the provider's last count plus what came since, whichever is more.
    fn prompt_tokens(&self) -> u64 {
        let state = self.state();
        let counted = state
            .counted
            .map_or(0, |(covered, tokens)| tokens.saturating_add(size(&state.history[covered..])));
        counted.max(self.fixed_tokens() + size(&state.history))
    }

    /// Until a model has spoken there is nothing to summarise, so compaction cannot loop.
    pub(super) fn can_compact(&self) -> bool {
        let has_turns =
            self.state().history.iter().any(|message| matches!(message, Message::Assistant(_)));
        has_turns && self.run.plan.compaction.is_some()
    }

    /// Compacts near the limit or after an overflow, and refuses what still cannot fit: some
    /// servers would cut it silently.
    pub(super) async fn make_room(&self, overflowed: bool) -> Result<(), Failure> {
        let context = self.model().context.map(|context| context.get());
        if let Some(policy) = self.run.plan.compaction.as_ref().filter(|_| self.can_compact()) {
            let is_near = |context: u64| {
                let threshold = (context * policy.threshold_percent.get() / 100)
                    .min(context.saturating_sub(policy.reserved_tokens));
                // Where the task alone is past the threshold, a summary at every turn would not help.
                let kept = self.fixed_tokens()
                    + size(&[Message::User(
                        self.state().assignment.as_deref().cloned().unwrap_or_default(),
                    )]);
                let is_crowded = kept + context / 10 > threshold;
                self.prompt_tokens()
                    > if is_crowded {
                        kept.midpoint(context).max(threshold).min(context)
                    } else {
                        threshold
                    }
            };
            if overflowed || context.is_some_and(is_near) {
                self.compact(policy, context.unwrap_or(UNDECLARED_CONTEXT), overflowed).await?;
            }
        }
        match context.filter(|context| self.prompt_tokens() > *context) {
            Some(context) => Err(self.too_large(context)),
            None => Ok(()),
        }
    }

    fn too_large(&self, context: u64) -> Failure {
        let state = self.state();
        let mut parts: Vec<_> = self
            .system
            .iter()
            .map(|it| (it.origin.as_str(), estimate_tokens(it.text.len())))
            .collect();
        parts.push(("tool definitions", tools_size(&self.tools)));
        each_part(&state.history, |origin, tokens| parts.push((origin, tokens)));
        parts.sort_by_key(|(_, tokens)| Reverse(*tokens));
        let largest: Vec<_> =
            parts.iter().take(3).map(|(origin, tokens)| format!("{origin} ({tokens})")).collect();
        FailureKind::ContextOverflow.because(format!(
            "the input is about {} tokens, and the context of `{}` holds {context}; the largest parts are {}; \
             shorten them, or use a model with a larger `limit.context`",
            self.prompt_tokens(),
            state.route().model,
            largest.join(", "),
        ))
    }

    async fn compact(
        &self,
        policy: &Compaction,
        context: u64,
        overflowed: bool,
    ) -> Result<(), Failure> {
        let (mut input, old, recent) = {
            let state = self.state();
            let history = &state.history;
            let room = context.saturating_sub(self.fixed_tokens() + size(&history[..1])) / 3;
            // After an overflow our estimates are known to be too low.
            let room = policy.tail_tokens.unwrap_or(context / 4).min(room)
                / if overflowed { 4 } else { 1 };
            let turns =
                (0..history.len()).filter(|at| matches!(history[*at], Message::Assistant(_)));
            let starts = turns
                .skip(1)
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .take(policy.tail_turns as usize);
            let notes = history
                .iter()
                .rposition(|it| !matches!(it, Message::User(_)))
                .map_or(0, |at| at + 1);
            let split =
                starts.take_while(|at| size(&history[*at..]) <= room).last().unwrap_or(notes);
            let is_assignment = |message: &Message| matches!(message, Message::User(it) if Some(it) == state.assignment.as_deref());
            let recent: Vec<_> =
                history[split..].iter().filter(|it| !is_assignment(it)).cloned().collect();
            (
                state.assignment.as_deref().cloned().unwrap_or_default(),
                transcript(&history[..split]),
                transcript(&recent),
            )
        };
        let summary = self.summarize(policy, &old).await?;
        input
            .parts
            .push(PromptPart::new("summary", format!("A summary of your work so far:\n{summary}")));
        input.parts.extend(
            (!recent.is_empty()).then(|| {
                PromptPart::new("recent turns", format!("What happened since:\n{recent}"))
            }),
        );
        self.emit(Event::Compacted { input });
        Ok(())
    }

    /// A transcript that is too long for the summarising model is summarised piece by piece.
    async fn summarize(
        &self,
        policy: &Compaction,
        mut transcript: &str,
    ) -> Result<String, Failure> {
        let own = self.state().route().clone();
        let Routing { route, .. } = policy.routes.under(&own.model).unwrap_or_else(|| own.into());
        let context =
            self.run.model(&route).context.map_or(UNDECLARED_CONTEXT * 4, |context| context.get());
        let piece_bytes = (context as usize * 2).max(1024);
        let mut summaries = Vec::new();
        while !transcript.is_empty() {
            let (piece, rest) = transcript.split_at(transcript.floor_char_boundary(piece_bytes));
            transcript = rest;
            let messages = [Message::User(Input::new("transcript", piece))];
            let wire = super::request::fitted(&messages, self.run.model(&route));
            let mut conversation =
                Conversation::new(&policy.prompt, &wire, &self.run.plan.wording.sentences);
            conversation.cache_key = "zuno-compaction";
            let request = self.request(&route, conversation, &messages);
            let (reply, spent) = self.send(request).await.map_err(|it| it.failure)?;
            self.emit(Event::Summarized { model: route.model.clone(), spent });
            summaries.push(reply.text);
        }
        Ok(summaries.join("\n"))
    }
}
