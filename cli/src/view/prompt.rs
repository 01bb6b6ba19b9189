//! Where each part of a session's prompt came from.

use serde::Serialize;
use zuno_executor::{SavedRun, system_prompt};
use zuno_schema::event::Event;
use zuno_schema::plan::PromptPart;
use zuno_schema::{Digest, SessionId};

use super::heading;
use super::table::Table;
use crate::terminal::foreign;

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
    let system =
        system_prompt(&run.plan, &session.started).into_iter().map(|it| part("system", it));
    let inputs = run.records.iter().filter(|record| record.session.as_ref() == Some(id)).flat_map(
        |record| match &record.event {
            Event::Assigned { input, .. } | Event::Noted { input, .. } => input.parts.clone(),
            _ => Vec::new(),
        },
    );
    Prompt {
        session: id.clone(),
        agent: session.started.agent.to_string(),
        parts: system.chain(inputs.map(|it| part("user", it))).collect(),
    }
}

pub(crate) fn text(prompts: &[Prompt]) -> String {
    let session = |Prompt { session, agent, parts }: &Prompt| {
        let mut table = Table::headless().indented();
        parts.iter().for_each(|part| {
            table.row([part.role, &part.origin, &format!("{} bytes", part.bytes)])
        });
        let texts = parts.iter().filter_map(|part| {
            Some(format!(
                "\n{}{}\n",
                heading(&format!("[{}]", part.origin)),
                foreign(part.text.as_ref()?)
            ))
        });
        heading(&format!("{session}: {agent}")) + &table.to_string() + &String::from_iter(texts)
    };
    Vec::from_iter(prompts.iter().map(session)).join("\n")
}
