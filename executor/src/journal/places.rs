//! The places in an event where a value can be large.

use std::sync::Arc;

use serde_json::Value;
use zuno_schema::event::{Event, Input, Media, Outcome};
use zuno_schema::json::for_each_string;

use crate::offload::json_bytes;

/// A value of this size or more is journaled in a file of its own, once.
pub(super) const LARGE_BYTES: usize = 64 << 10;

pub(super) enum Place<'a> {
    Text(&'a mut String),
    Output(&'a mut Outcome),
    Json(&'a mut Value),
}

/// What was taken out of a place.
pub(super) enum Content {
    Text(String),
    Output(Arc<Value>),
}

impl Place<'_> {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Output(outcome) => json_bytes(outcome.value()),
            Self::Json(value) => json_bytes(value),
        }
    }

    /// The content, if it is a string.
    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Output(outcome) => outcome.value().as_str(),
            Self::Json(value) => value.as_str(),
        }
    }

    /// Leaves the place empty.
    pub(super) fn take(&mut self) -> Content {
        match self {
            Self::Text(text) => Content::Text(std::mem::take(text)),
            Self::Output(outcome) => {
                outcome.share();
                Content::Output(outcome.shared.take().unwrap_or_default())
            }
            Self::Json(value) => Content::Output(Arc::new(value.take())),
        }
    }

    pub(super) fn put(&mut self, content: Content) {
        match (self, content) {
            (Self::Text(place), Content::Text(text)) => **place = text,
            (Self::Text(place), Content::Output(value)) => {
                **place = value.as_str().unwrap_or_default().to_owned();
            }
            (Self::Output(outcome), Content::Text(text)) => {
                outcome.shared = Some(Arc::new(text.into()))
            }
            (Self::Output(outcome), Content::Output(value)) => outcome.shared = Some(value),
            (Self::Json(place), Content::Text(text)) => **place = text.into(),
            (Self::Json(place), Content::Output(value)) => **place = Arc::unwrap_or_clone(value),
        }
    }
}

/// Lists every event, so that a new one does not compile until its large values are named here.
pub(super) fn places(event: &mut Event) -> Vec<Place<'_>> {
    let (mut texts, mut values) = (Vec::new(), Vec::new());
    match event {
        Event::RunStarted(started) => {
            add_input(&mut started.input, &mut texts);
            values.extend(started.inputs.values_mut());
        }
        Event::ItemsListed(step) => values.push(&mut step.detail.items),
        Event::ApprovalRequested(step) => values.extend(step.detail.with.values_mut()),
        Event::ApprovalDecided(step) => texts.push(&mut step.detail.comment),
        Event::InputQueued { input, .. }
        | Event::Assigned { input, .. }
        | Event::Noted { input, .. }
        | Event::Compacted { input } => add_input(input, &mut texts),
        Event::RequestStarted(request) => {
            if let Some(unsent) = &mut request.unsent {
                for_each_string(&mut unsent.body, &mut |text| texts.push(text));
            }
        }
        Event::Response { turn, .. } => {
            texts.push(&mut turn.text);
            texts.extend(turn.calls.iter_mut().map(|call| &mut call.arguments));
            for_each_string(&mut turn.raw, &mut |text| texts.push(text));
        }
        Event::ToolFinished { result, .. } => {
            texts.push(&mut result.text);
            add_media(&mut result.media, &mut texts);
        }
        Event::SessionFinished(_)
        | Event::NodeFinished { .. }
        | Event::MergeRequested { .. }
        | Event::CouncilFinished { .. }
        | Event::JobFinished { .. }
        | Event::RunFinished(_) => {
            return event.outcomes_mut().into_iter().map(Place::Output).collect();
        }
        Event::RunResumed { .. }
        | Event::PlanChanged { .. }
        | Event::Warning { .. }
        | Event::McpConnected { .. }
        | Event::SessionStarted(_)
        | Event::RequestFailed { .. }
        | Event::Fallback { .. }
        | Event::Summarized { .. }
        | Event::Titled { .. }
        | Event::AskAnswered { .. }
        | Event::AskLifted { .. }
        | Event::InputWithdrawn { .. }
        | Event::AgendaChanged { .. }
        | Event::ToolStarted { .. }
        | Event::FileSeen(_)
        | Event::PermissionDenied(_)
        | Event::ConditionEvaluated(_)
        | Event::CommandStarted(_)
        | Event::Checkpoint(_)
        | Event::CheckpointFailed { .. }
        | Event::WorktreeOpened(_)
        | Event::UndoRequested
        | Event::RewriteStarted(_)
        | Event::RewriteFinished { .. }
        | Event::BranchUpdated(_)
        | Event::JobQueued { .. }
        | Event::JobDelivered { .. } => {}
    }
    texts.into_iter().map(Place::Text).chain(values.into_iter().map(Place::Json)).collect()
}

fn add_input<'a>(input: &'a mut Input, texts: &mut Vec<&'a mut String>) {
    texts.extend(input.parts.iter_mut().map(|part| &mut part.text));
    add_media(&mut input.media, texts);
}

fn add_media<'a>(media: &'a mut [Media], texts: &mut Vec<&'a mut String>) {
    texts.extend(media.iter_mut().map(|file| &mut file.base64));
}
