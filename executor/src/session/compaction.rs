//! Keeps a conversation inside its model's context.
//!
//! Compaction leaves one user message. Some models refuse a history whose earlier turns were
//! edited, and a fresh one is something that every API accepts.

use std::cmp::Reverse;

use zuno_providers::{Conversation, Message};
use zuno_schema::event::{Event, Failure, FailureKind, Input, ToolResult};
use zuno_schema::plan::{Compaction, Model, PromptPart, Route, Sentences};
use zuno_schema::{Bounded, SessionId, estimate_tokens};

use super::context::Session;
use super::exchange::{self, Audience, Body};
use super::size;
use crate::cancel::Cancel;
use crate::offload;
use crate::run::Run;
use crate::state::Entry;

/// The context assumed of a model that declares none and reports an overflow.
const UNDECLARED_CONTEXT: u64 = 16_000;

/// Why room is being made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    BeforeRequest,
    /// The provider has said that the conversation does not fit.
    AfterOverflow,
}

/// Until a model has spoken there is nothing to summarise, so compaction cannot loop.
pub(super) fn can_compact(session: &Session<'_>) -> bool {
    session.run.plan.compaction.is_some()
        && session.state().conversation.entries.iter().any(is_turn)
}

fn is_turn(entry: &Entry) -> bool {
    matches!(entry, Entry::Turn(_))
}

/// Compacts near the limit or after an overflow, and refuses what still cannot fit, since some
/// servers would cut it silently.
pub(super) async fn make_room(session: &Session<'_>, occasion: Occasion) -> Result<(), Failure> {
    let context = max_prompt(session, session.model());
    if let Some(policy) = &session.run.plan.compaction
        && can_compact(session)
    {
        let is_near = context
            .is_some_and(|context| session.prompt_tokens() > threshold(session, policy, context));
        if is_near || occasion == Occasion::AfterOverflow {
            compact(session, policy, context.unwrap_or(UNDECLARED_CONTEXT), occasion).await?;
        }
    }
    match context {
        Some(context) if session.prompt_tokens() > context => Err(too_large(session, context)),
        _ => Ok(()),
    }
}

/// Why the primary session's history cannot be compacted on request, if it cannot.
pub(crate) fn check_compactable(run: &Run<'_>) -> Result<(), &'static str> {
    if run.plan.compaction.is_none() {
        return Err("the plan has no compaction, since `compaction.auto` is false");
    }
    let state = run.state();
    if !state.primary().is_some_and(|(_, session)| session.conversation.entries.iter().any(is_turn))
    {
        return Err("there is nothing to compact yet");
    }
    Ok(())
}

/// Replaces all of a settled session's history with a summary. No task is under way, so none is kept.
pub(crate) async fn compact_now<'a>(
    run: &'a Run<'a>,
    id: &SessionId,
    cancel: &Cancel,
) -> Result<(), Failure> {
    let Some(policy) = &run.plan.compaction else { return Ok(()) };
    let (session, _) =
        Session::new(run, id.clone(), run.primary_authority(), None, cancel.clone(), None);
    let open = Vec::from_iter(session.state().open_calls().map(|(call, _)| call));
    for call in open {
        let result = ToolResult::error(run.sentences().call_not_made.as_str());
        session.record_small(Event::ToolFinished { call, result });
    }
    let (history, plan) = (session.state().conversation.clone(), run.plan.clone());
    let whole = move || transcript(&plan.wording.sentences, &history.entries);
    let bytes = session.state().conversation.bytes();
    let summary = summarize(&session, policy, &offload::sized(bytes, whole).await).await?;
    let input = Input::new("summary", run.sentences().summary.fill(&[("text", &summary)]));
    session.record(Event::Compacted { input }).await;
    Ok(())
}

/// The most tokens in one prompt: the model's context, or its provider's `tokensPerMinute` if that
/// is lower.
fn max_prompt(session: &Session<'_>, model: &Model) -> Option<u64> {
    let per_minute = session.run.plan.providers[&model.provider].tokens_per_minute;
    model.context.into_iter().chain(per_minute).map(Bounded::get).min()
}

/// The size of prompt above which it is compacted.
fn threshold(session: &Session<'_>, policy: &Compaction, context: u64) -> u64 {
    let by_share = context * policy.threshold_percent.get() / 100;
    let usual = by_share.min(context.saturating_sub(policy.reserved_tokens));
    let task = session.state().assignment.as_deref().map_or(0, size::of_input);
    let never_compacted = session.prefix.tokens() + task;
    if never_compacted + context / 10 <= usual {
        return usual;
    }
    // The task alone nearly reaches the usual threshold, and a summary at every turn would not help.
    never_compacted.midpoint(context).max(usual).min(context)
}

fn too_large(session: &Session<'_>, context: u64) -> Failure {
    let state = session.state();
    let system = session.prefix.system.iter();
    let mut parts =
        Vec::from_iter(system.map(|part| (part.origin.as_str(), estimate_tokens(part.text.len()))));
    parts.push(("tool definitions", session.prefix.tools_tokens));
    size::for_each_part(&state.conversation.entries, |origin, tokens| parts.push((origin, tokens)));
    parts.sort_by_key(|(_, tokens)| Reverse(*tokens));
    let largest = parts.iter().take(3).map(|(origin, tokens)| format!("{origin} ({tokens})"));
    let model = session.model();
    let (limit, advice) = if model.context.map(Bounded::get) == Some(context) {
        let limit = format!("the context of `{}` holds", state.route().model);
        (limit, "shorten them, or use a model with a larger `limit.context`")
    } else {
        let limit = format!("the `tokensPerMinute` of `{}` is", model.provider);
        (limit, "shorten them, or raise that limit if the provider allows more")
    };
    let message = format!(
        "the input is about {} tokens, and {limit} {context}; the largest parts are {}",
        session.prompt_tokens(),
        Vec::from_iter(largest).join(", "),
    );
    FailureKind::ContextOverflow.because(message).advising(advice)
}

async fn compact(
    session: &Session<'_>,
    policy: &Compaction,
    context: u64,
    occasion: Occasion,
) -> Result<(), Failure> {
    let mut old = session.state().conversation.entries.clone();
    let free = context.saturating_sub(session.prefix.tokens() + size::of_entries(&old[..1]));
    let mut room = policy.tail_tokens.unwrap_or(context / 4).min(free / 3);
    if occasion == Occasion::AfterOverflow {
        // Our estimates are now known to be too low.
        room /= 4;
    }
    let bytes = session.state().conversation.bytes();
    let mut recent = old.split_off(start_of_tail(&old, policy.tail_turns as usize, room));

    let (plan, task) = (session.run.plan.clone(), session.state().assignment.clone());
    let (mut input, old, recent) = offload::sized(bytes, move || {
        recent
            .retain(|entry| !matches!(entry, Entry::Input(input) if Some(input) == task.as_ref()));
        let sentences = &plan.wording.sentences;
        let task = task.as_deref().cloned().unwrap_or_default();
        (task, transcript(sentences, &old), transcript(sentences, &recent))
    })
    .await;

    let sentences = session.run.sentences();
    let summary = summarize(session, policy, &old).await?;
    input.parts.push(PromptPart::new("summary", sentences.summary.fill(&[("text", &summary)])));
    if !recent.is_empty() {
        input.parts.push(PromptPart::new(
            "recent turns",
            sentences.recent_turns.fill(&[("text", &recent)]),
        ));
    }
    session.record(Event::Compacted { input }).await;
    Ok(())
}

/// Where the entries begin that are kept word for word: the latest turns that fit in `room`, but
/// never the first turn, and always the messages that the model has not answered yet.
fn start_of_tail(entries: &[Entry], max_turns: usize, room: u64) -> usize {
    let last_answered = entries.iter().rposition(|entry| !matches!(entry, Entry::Input(_)));
    let mut start = last_answered.map_or(0, |position| position + 1);
    let turns = Vec::from_iter((0..entries.len()).filter(|position| is_turn(&entries[*position])));
    for &position in turns.iter().skip(1).rev().take(max_turns) {
        if size::of_entries(&entries[position..]) > room {
            break;
        }
        start = position;
    }
    start
}

fn transcript(sentences: &Sentences, entries: &[Entry]) -> String {
    let mut text = String::new();
    for entry in entries {
        match entry {
            Entry::Input(input) => {
                text += &sentences.transcript_input.fill(&[("text", &input.text())])
            }
            Entry::Turn(turn) => {
                text += &sentences.transcript_answer.fill(&[("text", &turn.text)]);
                for call in &turn.calls {
                    text += &sentences
                        .transcript_call
                        .fill(&[("tool", &call.name), ("arguments", &call.arguments)]);
                }
            }
            Entry::Results(results) => {
                for (call, result) in results {
                    let result = result.to_result(sentences.into());
                    text += &sentences
                        .transcript_result
                        .fill(&[("tool", &call.name), ("text", &result.text)]);
                }
            }
        }
    }
    text
}

/// If the model for summaries fails, the session's own model writes the summary.
async fn summarize(
    session: &Session<'_>,
    policy: &Compaction,
    transcript: &str,
) -> Result<String, Failure> {
    let own = session.state().route().clone();
    let usual =
        policy.routes.under(&own.model).map_or_else(|| own.clone(), |routing| routing.route);
    match summarize_on(session, &usual, policy, transcript).await {
        Err(failure) if usual.model != own.model => {
            // A stop or a spent budget is no fault of that model.
            session.run.may_go_on(&session.cancel)?;
            let message = format!("{failure}; `{}` writes the summary instead", own.model);
            session.run.recorder.warn(message);
            summarize_on(session, &own, policy, transcript).await
        }
        summary => summary,
    }
}

/// A transcript that is too long for the summarising model is summarised piece by piece.
async fn summarize_on(
    session: &Session<'_>,
    route: &Route,
    policy: &Compaction,
    mut transcript: &str,
) -> Result<String, Failure> {
    let model = session.run.model(route);
    let context = max_prompt(session, model).unwrap_or(UNDECLARED_CONTEXT * 4);
    let piece_bytes = (context as usize).saturating_mul(2).max(1024);
    let mut summaries = Vec::new();
    while !transcript.is_empty() {
        let (piece, rest) = transcript.split_at(transcript.floor_char_boundary(piece_bytes));
        transcript = rest;
        let input = Input::new("transcript", piece);
        let messages = [Message::User(&input)];
        let mut conversation =
            Conversation::new(&policy.prompt, &messages, session.run.sentences());
        conversation.cache_key = "zuno-compaction";
        conversation.prompt_tokens = estimate_tokens(policy.prompt.len() + piece.len());
        let mut request =
            Body::new(model, route, conversation).into_request(session, route.clone());
        request.is_summary = true;
        let answer = exchange::send(session, request, Audience::Agent).await;
        let Some((reply, spent)) = answer.map_err(|unanswered| unanswered.failure)? else {
            continue;
        };
        session.record_small(Event::Summarized { model: route.model.clone(), spent });
        summaries.push(reply.text);
    }
    Ok(summaries.join("\n"))
}
