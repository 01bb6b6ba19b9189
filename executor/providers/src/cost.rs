//! What a request costs.

use zuno_schema::estimate_tokens;
use zuno_schema::event::{Charge, Spent, Usage};
use zuno_schema::plan::{Model, Route};

use crate::reply::{Reply, Tokens};

/// The output cap assumed of a route that sends none.
const DEFAULT_OUTPUT_CAP: u64 = 32_000;

/// The most that a request can be charged. No tokenizer makes more tokens than there are bytes,
/// and no model reads past its context.
pub fn worst_case(model: &Model, route: &Route, body_bytes: usize) -> Charge {
    let input = (body_bytes as u64).min(model.context.map_or(u64::MAX, |context| context.get()));
    let tokens = Tokens { input, output: output_cap(route), ..Tokens::default() };
    let plain = charge(model, tokens);
    let cached = charge(model, Tokens { cache_write: input, ..tokens });
    if cached.cost > plain.cost { cached } else { plain }
}

/// What `reply` used. Where the provider reported nothing, the usage stays unknown, and an
/// estimate from `prompt_tokens` and the reply's size is charged.
pub fn of_reply(model: &Model, reply: &Reply, prompt_tokens: u64) -> Spent {
    if let Some(tokens) = reply.tokens {
        return of_tokens(model, tokens);
    }
    let arguments: usize = reply.calls.iter().map(|call| call.arguments.len()).sum();
    let output = estimate_tokens(reply.text.len() + arguments);
    let estimate = Tokens { input: prompt_tokens, output, ..Tokens::default() };
    Spent { usage: Usage::UNKNOWN, charge: charge(model, estimate) }
}

/// What these reported tokens amount to.
pub fn of_tokens(model: &Model, tokens: Tokens) -> Spent {
    let usage = Usage {
        input_tokens: Some(tokens.input),
        output_tokens: Some(tokens.output),
        cache_read_tokens: Some(tokens.cache_read),
        cache_write_tokens: Some(tokens.cache_write),
        cost: dollars(model, tokens),
    };
    Spent { usage, charge: charge(model, tokens) }
}

fn charge(model: &Model, tokens: Tokens) -> Charge {
    Charge {
        tokens: tokens.input.saturating_add(tokens.output),
        cost: dollars(model, tokens).unwrap_or(0.0),
    }
}

fn dollars(model: &Model, tokens: Tokens) -> Option<f64> {
    let Some(price) = &model.price else { return tokens.reported_cost };
    let rates = price.rates_for(tokens.input);
    let fresh = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
    let millionths = fresh as f64 * rates.input
        + tokens.cache_read as f64 * rates.cache_read
        + tokens.cache_write as f64 * rates.cache_write
        + tokens.output as f64 * rates.output;
    // JSON has no infinity, so such a cost could not be read back from a journal.
    Some((millionths / 1e6).clamp(0.0, f64::MAX))
}

fn output_cap(route: &Route) -> u64 {
    let top_level = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
    let gemini = route.parameters.get("generationConfig").map(|config| &config["maxOutputTokens"]);
    let caps = top_level.iter().filter_map(|key| route.parameters.get(*key)).chain(gemini);
    caps.filter_map(|cap| cap.as_u64()).max().unwrap_or(DEFAULT_OUTPUT_CAP)
}
