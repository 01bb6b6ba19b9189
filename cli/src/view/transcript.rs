//! Everything that one session said and was told, including what compaction later replaced.

use serde::Serialize;
use zuno_executor::StoredRun;
use zuno_schema::SessionId;
use zuno_schema::event::Event;

use crate::terminal::foreign;

#[derive(Serialize)]
pub(crate) struct Entry {
    pub role: Role,
    /// The tool or the model.
    pub name: Option<String>,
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
        self.name
            .as_ref()
            .map_or_else(|| self.role.to_string(), |name| format!("{} {name}", self.role))
    }
}

pub(crate) fn of(run: &StoredRun, session: &SessionId) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut add = |role, name: Option<&str>, text: &str| {
        entries.push(Entry { role, name: name.map(str::to_owned), text: text.to_owned() })
    };
    let mut tool_by_call = Vec::new();
    for record in run.records.iter().filter(|record| record.session.as_ref() == Some(session)) {
        match &record.event {
            Event::Assigned { input, .. } => add(Role::User, None, &input.text()),
            Event::Noted { input, .. } | Event::Compacted { input } => {
                add(Role::Host, None, &input.text())
            }
            Event::Response { turn, .. } => {
                if !turn.text.is_empty() {
                    add(Role::Assistant, Some(&turn.model), &turn.text);
                }
                turn.calls
                    .iter()
                    .for_each(|call| add(Role::Call, Some(&call.name), &call.arguments));
                tool_by_call.extend(turn.calls.iter().map(|call| call.name.as_str()));
            }
            Event::ToolFinished { call, result } => {
                add(
                    if result.is_error { Role::Error } else { Role::Result },
                    tool_by_call.get(*call).copied(),
                    &result.text,
                );
            }
            Event::RequestFailed { model, error, .. } => {
                add(Role::Error, Some(model), &error.message)
            }
            Event::Fallback { to, .. } => add(Role::Host, None, &format!("Falling back to {to}.")),
            _ => {}
        }
    }
    entries
}

pub(crate) fn text(entries: &[Entry]) -> String {
    let entry = |entry: &Entry| {
        super::heading(&format!("[{}]", entry.title())) + &foreign(entry.text.trim_end()) + "\n"
    };
    Vec::from_iter(entries.iter().map(entry)).join("\n")
}
