//! What a request costs.

use zuno_schema::estimate_tokens;
use zuno_schema::event::{Charge, Spent, Usage};
use zuno_schema::plan::{Model, Route};

use crate::fault::Fault;
use crate::json::at;
use crate::meter::Streamed;
use crate::reply::{Reply, Tokens};

/// The output cap assumed of a route that sends none.
const DEFAULT_OUTPUT_CAP: u64 = 32_000;

/// The most that a request can be charged. No tokenizer makes more tokens than there are bytes,
/// and no model reads past its context.
pub fn worst_case(model: &Model, route: &Route, body_bytes: usize) -> Charge {
    let input = (body_bytes as u64).min(model.context.map_or(u64::MAX, |context| context.get()));
    let output = output_cap(model, route);
    let mut worst = Charge::default();
    for (cache_write, reasoning) in [(0, 0), (input, 0), (0, output), (input, output)] {
        let tokens = Tokens { input, output, cache_write, reasoning, ..Tokens::default() };
        let charge = of_tokens(model, tokens).charge;
        if charge.cost >= worst.cost {
            worst = charge;
        }
    }
    worst
}

/// What `reply` used. Where the provider reported nothing, the usage stays unknown, and an
/// estimate from `prompt_tokens` and the reply's size is charged.
pub fn of_reply(
    model: &Model,
    reply: &Reply,
    streamed: Option<Streamed>,
    prompt_tokens: u64,
) -> Spent {
    if let Some(tokens) = reply.tokens.filter(is_a_count) {
        return of_tokens(model, tokens);
    }
    let arguments: usize = reply.calls.iter().map(|call| call.arguments.len()).sum();
    let mut streamed = streamed.unwrap_or_default();
    streamed.output_bytes = streamed.output_bytes.max(reply.text.len() + arguments);
    let Spent { charge, .. } = of_part(model, streamed, prompt_tokens);
    Spent { usage: Usage { estimated: true, ..Usage::UNKNOWN }, charge }
}

/// What an attempt that failed used: the provider's last word on it, or else an estimate of what
/// had arrived. `None` if the provider had not begun to answer.
pub fn of_fault(
    model: &Model,
    fault: &Fault,
    streamed: Option<Streamed>,
    prompt_tokens: u64,
) -> Option<Spent> {
    match fault.tokens.as_deref().copied().filter(is_a_count) {
        Some(tokens) => Some(of_tokens(model, tokens)),
        None => Some(of_part(model, streamed?, prompt_tokens)),
    }
}

/// Whether the usage is real. No prompt is empty, so all zeros mean that the server has not
/// counted.
fn is_a_count(tokens: &Tokens) -> bool {
    tokens.input > 0 || tokens.output > 0 || tokens.reported_cost.is_some()
}

/// An estimate of what an answer that was cut short used.
pub fn of_part(model: &Model, streamed: Streamed, prompt_tokens: u64) -> Spent {
    let mut tokens = streamed.tokens.unwrap_or_default();
    // Some servers count zero until they are done.
    if tokens.input == 0 {
        tokens.input = prompt_tokens;
    }
    tokens.output = tokens.output.max(estimate_tokens(streamed.output_bytes));
    tokens.reported_cost = None;
    let mut spent = of_tokens(model, tokens);
    spent.usage.estimated = true;
    spent
}

/// What these reported tokens amount to.
fn of_tokens(model: &Model, tokens: Tokens) -> Spent {
    let cost = dollars(model, tokens);
    let usage = Usage {
        input_tokens: Some(tokens.input),
        output_tokens: Some(tokens.output),
        cache_read_tokens: Some(tokens.cache_read),
        cache_write_tokens: Some(tokens.cache_write),
        cost,
        estimated: false,
    };
    let total = tokens.input.saturating_add(tokens.output);
    Spent { usage, charge: Charge { tokens: total, cost: cost.unwrap_or(0.0) } }
}

fn dollars(model: &Model, tokens: Tokens) -> Option<f64> {
    if model.dialect.bills_reported_cost && tokens.reported_cost.is_some() {
        return tokens.reported_cost;
    }
    let Some(price) = &model.price else { return tokens.reported_cost };
    let rates = price.rates_for(tokens.input);
    let fresh = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
    let reasoning = tokens.reasoning.min(tokens.output);
    let millionths = fresh as f64 * rates.input
        + tokens.cache_read as f64 * rates.cache_read
        + tokens.cache_write as f64 * rates.cache_write
        + (tokens.output - reasoning) as f64 * rates.output
        + reasoning as f64 * rates.reasoning.unwrap_or(rates.output);
    // JSON has no infinity, so such a cost could not be read back from a journal.
    Some((millionths / 1e6).clamp(0.0, f64::MAX))
}

/// A route's own options may name another field than its dialect's, and then the larger counts.
fn output_cap(model: &Model, route: &Route) -> u64 {
    let fields = [&model.dialect.cap_field, "max_tokens", "max_completion_tokens"];
    let caps = fields.into_iter().filter_map(|path| at(&route.parameters, path)?.as_u64());
    caps.max().unwrap_or(DEFAULT_OUTPUT_CAP)
}
