use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::Transport;
use zuno_schema::config::fields::*;
use zuno_schema::plan::Api;

use crate::catalog::Model;
use crate::dialect::Clue;
use crate::findings::Findings;
use crate::resolve::reasoning::ReasoningRequest;
use crate::resolve::{Agent, Team, parameters};

pub(crate) static RULE: Rule = Rule {
    id: "wrong-surface",
    severity: Severity::Warning,
    summary: "A model would reason on an API where it then refuses tools.",
    explanation: "\
        Transport `openai` uses the Chat Completions API when it has a `baseURL`. On that API, \
        GPT-5.4 and later refuse a request that has tools while reasoning is on. Set `surface` to \
        `responses`. If the address is a gateway that works around the problem, set `surface` to \
        `chat`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut reported = Vec::new();
    for (choice, agent) in team.choices() {
        let request = choice.reasoning.as_ref().map(|(request, _)| request);
        if let Ok(model) = &choice.model
            && !reported.contains(&&model.id)
            && is_on_chat_unasked(team, model)
            && reasons(model, agent, request)
        {
            reported.push(&model.id);
            let help = match model.connection() {
                Ok(connection) if connection.transport != Transport::Openai => {
                    "give its provider `\"transport\": \"openai\"` and `\"surface\": \"responses\"`"
                }
                _ => "give its provider `\"surface\": \"responses\"`",
            };
            out.push(
                RULE.report(format!(
                    "`{}` refuses tools on Chat Completions while it reasons",
                    model.id
                ))
                .at(choice.span, "routed to here")
                .at(team.provider_entry(model).key_span_if_set(), "on Chat Completions")
                .help(help),
            );
        }
    }
}

/// Whether the model is on Chat Completions, where it refuses tools while it reasons. A written
/// `surface` is taken as deliberate, unless the host is the vendor's own.
fn is_on_chat_unasked(team: &Team, model: &Model) -> bool {
    let Ok(connection) = model.connection() else { return false };
    let has_surface = team.model_entry(model).provider().surface().is_set()
        || team.provider_entry(model).surface().is_set();
    model.family().reasons_only_on_responses
        && model.calls_tools()
        && connection.api == Api::Chat
        && connection.dialect.server.is_native
        && (!has_surface || connection.dialect.by == Clue::Host)
}

fn reasons(model: &Model, agent: Option<&Agent>, request: Option<&ReasoningRequest>) -> bool {
    match parameters::route(model, agent, request).parameters.get("reasoning_effort") {
        Some(effort) => effort != "none",
        None => model.family().reasons_unasked,
    }
}
