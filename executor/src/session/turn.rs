//! Gets a session's next turn, compacting or mending its history, or falling back to another
//! route, if need be.

use std::borrow::Cow;

use zuno_providers::request::check_media;
use zuno_providers::{Conversation, Message};
use zuno_schema::event::{Event, Failure, FailureKind, Media, ToolResult};
use zuno_schema::plan::{Model, PromptPart, Sentences};

use super::compaction::{self, Occasion};
use super::context::Session;
use super::exchange::{self, Audience, Body, Unanswered};
use crate::backend::Request;
use crate::offload;
use crate::state::History;

/// Why a file that a tool read is no longer shown.
const REFUSED: &str = "the provider refused it";

/// Takes no turn if a person steers the session before the request is sent.
pub(super) async fn take_turn(session: &Session<'_>) -> Result<(), Failure> {
    let mut occasion = Occasion::BeforeRequest;
    loop {
        compaction::make_room(session, occasion).await?;
        let request = session.cancel.guard(next_request(session)).await?;
        let model = request.route.model.clone();
        let removed_before = session.state().conversation.refusals_removed;
        let Unanswered { failure, allows_fallback } =
            match exchange::send(session, request, Audience::FrontEnd).await {
                Ok(None) => return Ok(()),
                Ok(Some((reply, spent))) => {
                    session.record(Event::Response { turn: reply.into_turn(model), spent }).await;
                    return Ok(());
                }
                Err(unanswered) => unanswered,
            };

        let fallback = session.state().next_route().map(|route| route.model.clone());
        occasion = Occasion::BeforeRequest;
        if failure.kind == FailureKind::ContextOverflow && compaction::can_compact(session) {
            occasion = Occasion::AfterOverflow;
        } else if session.state().conversation.refusals_removed > removed_before {
            // Recording the failure has taken what was refused out of the history.
            session.run.recorder.warn(format!("{failure}; the request is made again without that"));
        } else if allows_fallback && let Some(to) = fallback {
            session.record_small(Event::Fallback { from: model, to, reason: failure });
        } else {
            return Err(failure);
        }
    }
}

async fn next_request(session: &Session<'_>) -> Request {
    let (history, route, is_closing) = {
        let state = session.state();
        (state.conversation.clone(), state.route().clone(), state.closing.is_some())
    };
    let (plan, prefix) = (session.run.plan.clone(), session.prefix.clone());
    let cache_key = format!("zuno-{}-{}", session.run.state().started.run, session.id);
    let prompt_tokens = session.prompt_tokens();

    let (body, route) = offload::sized(history.bytes(), move || {
        let (model, sentences) = (&plan.models[&route.model], &plan.wording.sentences);
        let system = PromptPart::join(&prefix.system);
        let messages = messages(&history, model, sentences);
        let mut conversation = Conversation::new(&system, &messages, sentences);
        conversation.output = prefix.output.as_ref();
        conversation.cache_key = &cache_key;
        conversation.tools = &prefix.tools;
        conversation.is_closing = is_closing;
        conversation.prompt_tokens = prompt_tokens;
        (Body::new(model, &route, conversation), route)
    })
    .await;
    body.into_request(session, route)
}

fn messages<'h>(history: &'h History, model: &Model, sentences: &Sentences) -> Vec<Message<'h>> {
    let positions = 0..history.entries.len();
    let mut messages =
        Vec::from_iter(positions.map(|position| history.message(position, sentences.into())));
    // A fallback may not take the files that the model before it read.
    for (position, message) in messages.iter_mut().enumerate() {
        let Message::Results(results) = message else { continue };
        let objection = |media: &Media| match check_media(model, media) {
            Err(reason) => Some(reason.to_string()),
            Ok(()) if history.has_refused_files(position) => Some(REFUSED.to_owned()),
            Ok(()) => None,
        };
        for (_, result) in results {
            if let Some(reason) = result.media.iter().find_map(objection) {
                *result = Cow::Owned(ToolResult::error(
                    sentences.file_not_shown.fill(&[("reason", &reason)]),
                ));
            }
        }
    }
    messages
}
