//! The attributes of a request to a model.

use jiff::Timestamp;
use zuno_executor::Measures;
use zuno_schema::event::{Failure, FailureKind, RequestStarted, Turn, Usage};
use zuno_schema::plan::Plan;

use super::otlp::{CLIENT, Span};

pub(super) fn span(plan: &Plan, request: &RequestStarted, start: Timestamp) -> Span {
    let (provider, model) = match plan.models.get(&request.model) {
        Some(model) => (model.provider.as_str(), model.wire_id.as_str()),
        None => request.model.split_once('/').unwrap_or_default(),
    };
    let mut span = Span::new("chat", model, start);
    span.kind = CLIENT;
    span.set("gen_ai.provider.name", provider_name(provider));
    span.set("gen_ai.request.model", model);
    span.set("zuno.model", request.model.as_str());
    span.set_if_known("zuno.reasoning", request.reasoning.as_deref());
    span
}

/// The conventions' name, where it differs from the id that the provider usually has.
fn provider_name(id: &str) -> &str {
    match id {
        "azure" => "azure.ai.openai",
        "google" => "gcp.gemini",
        "google-vertex" | "google-vertex-anthropic" => "gcp.vertex_ai",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        other => other,
    }
}

/// What is unknown is left out.
pub(super) fn set_tokens(span: &mut Span, usage: &Usage) {
    span.set_if_known("gen_ai.usage.input_tokens", usage.input_tokens);
    span.set_if_known("gen_ai.usage.output_tokens", usage.output_tokens);
    span.set_if_known("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens);
    // The conventions have renamed this one, and receivers know either name.
    span.set_if_known("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens);
    span.set_if_known("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens);
    if usage.estimated {
        span.set("zuno.usage.estimated", true);
    }
}

pub(super) fn set_measures(span: &mut Span, measures: &Measures) {
    let seconds = measures.first_token.map(|time| time.as_secs_f64());
    span.set_if_known("gen_ai.response.time_to_first_chunk", seconds);
    span.set_if_known("gen_ai.usage.reasoning.output_tokens", measures.reasoning_tokens);
}

pub(super) fn finish_reason(turn: &Turn) -> &'static str {
    if turn.paused {
        "pause"
    } else if turn.calls.is_empty() {
        "stop"
    } else {
        "tool_call"
    }
}

pub(super) fn finish_reason_of(failure: &Failure) -> &'static str {
    match failure.kind {
        FailureKind::Truncated => "length",
        FailureKind::Refused => "content_filter",
        _ => "error",
    }
}
