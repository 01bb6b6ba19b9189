//! What a dry run prints.

use std::collections::HashSet;

use zuno_diagnostics::text::{one_line, printable};
use zuno_executor::state::RunState;
use zuno_executor::system_prompt;
use zuno_schema::SessionId;
use zuno_schema::event::{Event, Record, RequestStarted, Unsent};
use zuno_schema::plan::{PromptPart, Sealed};

use super::log::who;
use crate::view::table::Table;
use crate::view::{heading, list, or_dash};

pub(super) struct Preview {
    /// Present if prompts are shown.
    plan: Option<Sealed>,
    requests: usize,
    commands: usize,
    /// The message of each request that is about to be shown.
    messages: Vec<(Option<SessionId>, String)>,
    systems_shown: HashSet<String>,
}

impl Preview {
    pub(super) fn new(plan: Option<Sealed>) -> Self {
        Self { plan, requests: 0, commands: 0, messages: Vec::new(), systems_shown: HashSet::new() }
    }

    pub(super) fn show(&mut self, record: &Record, state: &RunState) -> Option<String> {
        Some(match &record.event {
            Event::Assigned { input, .. } if self.plan.is_some() => {
                self.messages.push((record.session.clone(), input.text()));
                return None;
            }
            Event::RequestStarted(request) => {
                self.requests += 1;
                let title = heading(&format!("request {}: {}", self.requests, who(record, state)));
                let prompts = self.prompts(record, state).unwrap_or_default();
                title + &describe(request, request.unsent.as_ref()?) + &prompts
            }
            Event::Response { turn, .. } => format!("  answer      {}\n\n", one_line(&turn.text)),
            Event::CommandStarted(step) => {
                self.commands += 1;
                let title = heading(&format!("command {}: {}", self.commands, step.instance));
                title + &indented(&step.detail.command, "  ") + "\n"
            }
            Event::ApprovalRequested(step) => {
                heading(&format!("approval: {}", step.instance))
                    + &indented(&step.detail.text, "  ")
                    + "\n"
            }
            _ => return None,
        })
    }

    /// The session's system prompt, unless an earlier one had the same, and its message.
    fn prompts(&mut self, record: &Record, state: &RunState) -> Option<String> {
        let session = state.sessions.get(record.session.as_ref()?)?;
        let system = PromptPart::join(&system_prompt(self.plan.as_ref()?, &session.started));
        let mut text = if self.systems_shown.insert(system.clone()) {
            format!("  system\n{}", indented(&system, "    "))
        } else {
            "  system      as above\n".to_owned()
        };
        for (_, message) in self.messages.extract_if(.., |(id, _)| *id == record.session) {
            text += &format!("  message\n{}", indented(&message, "    "));
        }
        Some(text)
    }
}

fn indented(text: &str, indent: &str) -> String {
    printable(text)
        .lines()
        .map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n")
        .collect()
}

fn describe(request: &RequestStarted, unsent: &Unsent) -> String {
    let size =
        format!("about {} tokens, in a body of {} bytes", unsent.prompt_tokens, request.bytes);
    let mut table = Table::headless().indented();
    table.row(["model", &request.model]);
    table.row(["reasoning", &or_dash(request.reasoning.as_ref())]);
    table.row(["address", &unsent.url]);
    table.row(["parameters", &serde_json::json!(unsent.parameters).to_string()]);
    table.row(["tools", &list(&unsent.tools)]);
    table.row(["prompt", &size]);
    table.to_string()
}
