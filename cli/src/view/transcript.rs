//! Everything that one session said and was told, including what compaction later replaced.

use serde::Serialize;
use zuno_diagnostics::text::printable;
use zuno_executor::SavedRun;
use zuno_schema::SessionId;
use zuno_schema::event::{CallNumber, Event, Note, Record, ToolCall};

use crate::advice;

#[derive(Serialize)]
pub(crate) struct Entry {
    pub role: Role,
    /// The tool or the model.
    pub name: Option<String>,
    /// Pairs a call with its result.
    pub call: Option<CallNumber>,
    pub text: String,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Role {
    User,
    Assistant,
    Call,
    Result,
    Error,
    Host,
}

impl Entry {
    pub(super) fn title(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let number = self.call.map(|number| format!(" #{number}")).unwrap_or_default();
        format!("{}{name}{number}", self.role)
    }
}

pub(crate) fn of(run: &SavedRun, session: &SessionId) -> Vec<Entry> {
    of_records(
        run.records
            .iter()
            .map(|record| &**record)
            .filter(|record| record.session.as_ref() == Some(session)),
    )
}

/// `records` are all those of one session.
pub(super) fn of_records<'r>(records: impl IntoIterator<Item = &'r Record>) -> Vec<Entry> {
    let entry = |role, name: Option<&str>, text: &str| Entry {
        role,
        name: name.map(str::to_owned),
        call: None,
        text: text.to_owned(),
    };
    let mut entries = Vec::new();
    let mut tool_by_call = Vec::new();
    for record in records {
        match &record.event {
            Event::Assigned { input, .. } | Event::Noted { note: Note::Steer, input } => {
                entries.push(entry(Role::User, None, &input.text()))
            }
            Event::Noted { input, .. } | Event::Compacted { input } => {
                entries.push(entry(Role::Host, None, &input.text()))
            }
            Event::Response { turn, .. } => {
                if !turn.text.is_empty() {
                    entries.push(entry(Role::Assistant, Some(&turn.model), &turn.text));
                }
                for ToolCall { name, arguments, .. } in &turn.calls {
                    entries.push(Entry {
                        call: Some(tool_by_call.len()),
                        ..entry(Role::Call, Some(name), arguments)
                    });
                    tool_by_call.push(name.as_str());
                }
            }
            Event::ToolFinished { call, result } => {
                let role = if result.is_error { Role::Error } else { Role::Result };
                let tool = tool_by_call.get(*call).copied();
                entries.push(Entry { call: Some(*call), ..entry(role, tool, &result.text) });
            }
            Event::RequestFailed { model, error, .. } => {
                entries.push(entry(Role::Error, Some(model), &advice::in_failure(error).message))
            }
            Event::Fallback { to, .. } => {
                entries.push(entry(Role::Host, None, &format!("Falling back to {to}.")))
            }
            _ => {}
        }
    }
    entries
}

pub(crate) fn text(entries: &[Entry]) -> String {
    let entry = |entry: &Entry| {
        super::heading(&format!("[{}]", entry.title())) + &printable(entry.text.trim_end()) + "\n"
    };
    Vec::from_iter(entries.iter().map(entry)).join("\n")
}
