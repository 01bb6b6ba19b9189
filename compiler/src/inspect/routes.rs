//! The view of a route, and of the candidates that it won over.

use serde_json::Value;
use zuno_diagnostics::Sources;
use zuno_diagnostics::text::shorten;
use zuno_schema::json::object;

use super::settings::mask;
use super::views::{Candidate, Decision, DialectView, RouteView, Verdict};
use crate::catalog::LookupError;
use crate::findings::MAX_MESSAGE_CHARS;
use crate::resolve::dialect::{dialect, structured_output};
use crate::resolve::routes::{Candidates, Choice, Resolved, RouteSource};
use crate::resolve::{Agent, Team, parameters};

pub(super) fn as_primary(team: &Team, sources: &Sources, agent: &Agent) -> Decision {
    let mut precedence = vec![RouteSource::Agent, RouteSource::Preset, RouteSource::TopLevel];
    if agent.name == team.selected {
        precedence.insert(0, RouteSource::Flag);
    }
    decision(team, sources, agent, &agent.as_primary, &precedence)
}

pub(super) fn as_child(team: &Team, sources: &Sources, agent: &Agent) -> Decision {
    decision(team, sources, agent, &agent.as_child, &[RouteSource::Agent, RouteSource::Preset])
}

/// Shows a candidate for each source of `precedence`, even one that is not set. Every agent
/// can repeat the top-level model and the preset, so their names are cut like a message.
fn decision(
    team: &Team,
    sources: &Sources,
    agent: &Agent,
    candidates: &Candidates,
    precedence: &[RouteSource],
) -> Decision {
    let winner = candidates.winner();
    let candidate = |&source: &RouteSource| {
        let choice = candidates.of_source(source);
        let (verdict, reason) = verdict(team, choice, winner);
        let shadowed = choice.into_iter().flat_map(|choice| &choice.shadowed);
        Candidate {
            source: source_name(team, agent, source),
            model: choice.map(|choice| shorten(&choice.id, MAX_MESSAGE_CHARS).into()),
            origin: choice.map(|choice| sources.start(choice.span)),
            shadowed: shadowed.map(|span| sources.start(*span)).collect(),
            verdict,
            reason,
        }
    };
    Decision {
        route: winner.map(|winner| view(team, sources, winner, Some(agent))),
        candidates: precedence.iter().map(candidate).collect(),
    }
}

fn source_name(team: &Team, agent: &Agent, source: RouteSource) -> String {
    match source {
        RouteSource::Flag => "--model".to_owned(),
        RouteSource::Agent => format!("agents.{}.model", agent.key),
        RouteSource::Preset => {
            let preset = team.active_preset().map_or("<active>", |name| name);
            format!("presets.{}.agents.{}", shorten(preset, MAX_MESSAGE_CHARS), agent.name)
        }
        RouteSource::TopLevel => "model".to_owned(),
    }
}

fn verdict(
    team: &Team,
    choice: Option<&Choice>,
    winner: Option<Resolved<'_>>,
) -> (Verdict, String) {
    let Some(choice) = choice else { return (Verdict::Unset, "not set".to_owned()) };
    match &choice.model {
        Ok(_) if winner.is_some_and(|winner| std::ptr::eq(winner.choice, choice)) => {
            (Verdict::Won, "the first usable candidate".to_owned())
        }
        Ok(_) => (Verdict::Lost, "a candidate above it won".to_owned()),
        Err(LookupError::Unqualified) => (Verdict::Skipped, "names no provider".to_owned()),
        Err(LookupError::Excluded(exclusion)) => {
            let list = exclusion.list(team.root(), &choice.id);
            (Verdict::Skipped, format!("excluded by `{}`", list.key()))
        }
        Err(LookupError::UnknownProvider | LookupError::UnknownModel) => {
            (Verdict::Skipped, "not in the catalog".to_owned())
        }
    }
}

/// The route as `agent` would take it. `agent` is absent for side work.
pub(super) fn view(
    team: &Team,
    sources: &Sources,
    resolved: Resolved<'_>,
    agent: Option<&Agent>,
) -> RouteView {
    let route = parameters::route(resolved.model, agent, resolved.request());
    let mut parameters = Value::from(route.parameters);
    mask(&team.written, "", &mut parameters);
    RouteView {
        model: route.model,
        reasoning: route.reasoning,
        parameters: object(parameters),
        dialect: resolved.model.connection().ok().map(|connection| DialectView {
            api: connection.api,
            chosen_by: connection.dialect.by.to_string(),
            structured_output: structured_output(resolved.model, connection),
            ways: dialect(resolved.model, connection),
        }),
        origin: sources.start(resolved.choice.span),
        fallback: resolved.fallbacks().map(|next| view(team, sources, next, agent)).collect(),
    }
}
