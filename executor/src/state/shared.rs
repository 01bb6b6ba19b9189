//! Lets the state hold a part of a record without copying it.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;
use yoke::Yoke;
use zuno_schema::event::{Event, Input, Question, Record, ToolResult, Turn};

/// A part of a record, which it keeps alive. A clone costs a counter, however large the part is.
pub(crate) struct Shared<T: 'static>(Yoke<&'static T, Arc<Record>>);

impl<T> Shared<T> {
    fn within(record: &Arc<Record>, part: impl FnOnce(&Event) -> Option<&T>) -> Option<Self> {
        Yoke::try_attach_to_cart(record.clone(), |record| part(&record.event).ok_or(()))
            .ok()
            .map(Self)
    }

    /// A part of this part.
    pub(super) fn map<U>(&self, part: impl FnOnce(&T) -> &U) -> Shared<U> {
        Shared(self.0.map_project_cloned(|whole, _| part(whole)))
    }
}

/// The message to a model that a record holds, if it holds one.
pub(super) fn input_of(record: &Arc<Record>) -> Option<Shared<Input>> {
    Shared::within(record, |event| match event {
        Event::InputQueued { input, .. }
        | Event::Assigned { input, .. }
        | Event::Noted { input, .. }
        | Event::Compacted { input } => Some(input),
        _ => None,
    })
}

pub(super) fn turn_of(record: &Arc<Record>) -> Option<Shared<Turn>> {
    Shared::within(record, |event| match event {
        Event::Response { turn, .. } => Some(turn),
        _ => None,
    })
}

pub(super) fn result_of(record: &Arc<Record>) -> Option<Shared<ToolResult>> {
    Shared::within(record, |event| match event {
        Event::ToolFinished { result, .. } => Some(result),
        _ => None,
    })
}

pub(super) fn items_of(record: &Arc<Record>) -> Option<Shared<Value>> {
    Shared::within(record, |event| match event {
        Event::ItemsListed(step) => Some(&step.detail.items),
        _ => None,
    })
}

pub(super) fn question_of(record: &Arc<Record>) -> Option<Shared<Question>> {
    Shared::within(record, |event| match event {
        Event::ApprovalRequested(step) => Some(&step.detail),
        _ => None,
    })
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get()
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: PartialEq> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}
