//! Where each part of a session's prompt came from.

use serde::Serialize;
use zuno_diagnostics::text::printable;
use zuno_executor::{SavedRun, system_prompt};
use zuno_schema::event::Event;
use zuno_schema::plan::PromptPart;
use zuno_schema::{Digest, SessionId};

use super::heading;
use super::table::Table;

#[derive(Serialize)]
pub(crate) struct Prompt {
    session: SessionId,
    agent: String,
    parts: Vec<Part>,
}

#[derive(Serialize)]
struct Part {
    role: &'static str,
    origin: String,
    bytes: usize,
    digest: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

pub(crate) fn of(run: &SavedRun, id: &SessionId, with_text: bool) -> Prompt {
    let session = &run.state.sessions[id];
    let part = |role, PromptPart { origin, text }| Part {
        role,
        origin,
        bytes: text.len(),
        digest: Digest::of_bytes(text.as_bytes()),
        text: with_text.then_some(text),
    };
    let mut parts = Vec::new();
    for system in system_prompt(&run.plan, &session.started) {
        parts.push(part("system", system));
    }
    for record in &run.records {
        if record.session.as_ref() == Some(id)
            && let Event::Assigned { input, .. } | Event::Noted { input, .. } = &record.event
        {
            parts.extend(input.parts.iter().map(|user| part("user", user.clone())));
        }
    }
    Prompt { session: id.clone(), agent: session.started.agent.to_string(), parts }
}

pub(crate) fn text(prompts: &[Prompt]) -> String {
    let session = |Prompt { session, agent, parts }: &Prompt| {
        let mut table = Table::headless().indented();
        let mut texts = String::new();
        for Part { role, origin, bytes, text, .. } in parts {
            table.row([*role, origin.as_str(), &format!("{bytes} bytes")]);
            if let Some(text) = text {
                texts += &format!("\n{}{}\n", heading(&format!("[{origin}]")), printable(text));
            }
        }
        heading(&format!("{session}: {agent}")) + &table.to_string() + &texts
    };
    Vec::from_iter(prompts.iter().map(session)).join("\n")
}
