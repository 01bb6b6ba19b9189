use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, suggest};
use zuno_schema::config::Level;

use crate::findings::Findings;
use crate::resolve::parameters::route;
use crate::resolve::reasoning::{Request, available};
use crate::resolve::routes::{Choice, Resolved};
use crate::resolve::{Agent, Team};

pub(crate) static RULE: Rule = Rule {
    id: "unsupported-reasoning",
    severity: Severity::Warning,
    summary: "A route asks for a reasoning level or variant that its model lacks.",
    explanation: "\
        A level needs a variant of that name, or a model with `\"reasoning\": true` and no \
        variants. A configured level that the model cannot do is not sent. It is an error to \
        name a variant that does not exist, or to ask with `--variant` or `--thinking`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut report = |choice: &Choice, agent| {
        let Some(finding) = describe(&RULE, team, choice, agent) else { return };
        let is_demanded = choice.reasoning.as_ref().is_some_and(|(request, span)| {
            span.file == team.written.flags_file || matches!(request, Request::Variant(_))
        });
        out.push(if is_demanded { finding.severity(Severity::Error) } else { finding });
    };
    for agent in team.agents.values() {
        agent
            .winners()
            .flat_map(Resolved::with_fallbacks)
            .for_each(|it| report(it.choice, Some(agent)));
    }
    for choice in
        team.router().preset().key("categories").keys().filter_map(|name| team.category(name))
    {
        choice.fallback.iter().chain([&choice]).for_each(|choice| report(choice, None));
    }
}

/// Says under `rule` that a choice's reasoning will not be sent.
pub(super) fn describe(
    rule: &'static Rule,
    team: &Team,
    choice: &Choice,
    agent: Option<&Agent>,
) -> Option<Diagnostic> {
    let (model, (request, span)) = (choice.model.as_ref().ok()?, choice.reasoning.as_ref()?);
    let never_reasons = model.entry.reasoning != Some(true) && model.variants().next().is_none();
    let is_moot = never_reasons
        && *request == Request::Level(Level::Off)
        && span.file != team.written.flags_file;
    if is_moot
        || team.model_entry(model).has_fault_within()
        || route(model, agent, Some(request)).reasoning.is_some()
    {
        return None;
    }
    let available = available(model);
    let (wanted, name) = match request {
        Request::Level(level) => (format!("reasoning level `{level}`"), ""),
        Request::Variant(name) => (format!("variant `{name}`"), name.as_str()),
        Request::Thinking => ("reasoning level for `--thinking` to choose".to_owned(), ""),
    };
    let help = match suggest(name, available.iter().copied()) {
        _ if never_reasons => {
            "it does not reason; if it does, declare it with `\"reasoning\": true`".to_owned()
        }
        _ if matches!(request, Request::Level(level) if available.contains(&level.into())) => {
            "raise `maxTokens`: it leaves no room for a thinking budget".to_owned()
        }
        Some(meant) => format!("did you mean `{}`? It has {}", meant.name, quoted(&available)),
        None => format!("it has {}", quoted(&available)),
    };
    Some(
        rule.report(format!("model `{}` has no {wanted}", model.id))
            .at(*span, "not available")
            .help(help),
    )
}
