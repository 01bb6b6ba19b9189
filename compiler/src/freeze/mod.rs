//! Writes a resolved team down as a plan, without a span, a time or a secret in it.

mod agents;
mod models;
mod routes;
mod runtime;
mod workflows;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use zuno_schema::Digest;
use zuno_schema::config::fields::*;
use zuno_schema::plan::{self, Plan, Sealed};
use zuno_schema::tool::Tool;

pub(crate) use self::agents::agent;
pub(crate) use self::models::{model, providers};
pub(crate) use self::routes::{RouteSet, RouteSets};
pub(crate) use self::runtime::sandbox;
pub(crate) use self::workflows::{command, workflows};
use crate::builtin::COUNCIL;
use crate::resolve::Team;

/// A compiled config, ready to run.
pub struct Frozen {
    /// The plan, with its digest.
    pub plan: Sealed,
    /// The literal credentials of the config, by the variable that the plan names for each.
    pub secrets: BTreeMap<String, String>,
}

pub(crate) fn freeze(team: &Team) -> Frozen {
    let literals = team.written.secrets.iter();
    let secrets = literals.map(|(name, literal)| (name.clone(), literal.value.clone())).collect();
    Frozen { plan: Sealed::new(plan(team)), secrets }
}

/// The plan of `team`. It can only be run if the team has no errors.
pub(crate) fn plan(team: &Team) -> Plan {
    let routes = RouteSets::new(team);
    let agents: BTreeMap<_, _> = team
        .agents
        .values()
        .map(|agent| (agent.name.clone(), agents::agent(agent, routes.agent(agent).freeze())))
        .collect();
    let models = routes
        .models()
        .iter()
        .filter_map(|model| Some((model.id.clone(), models::model(team, model)?)));
    let categories =
        routes.categories().filter_map(|(name, set)| Some((name.into(), set.freeze().child?)));
    let council = routes.synthesis().map(|set| (COUNCIL.into(), agents::council(set.freeze())));
    let is_held = |tool| agents.values().any(|agent| agent.tools.contains(&tool));
    let (mut lsp, mut web_search) = (BTreeMap::new(), None);
    if is_held(Tool::Lsp) {
        lsp.clone_from(&team.services.language_servers);
    }
    if is_held(Tool::WebSearch) {
        web_search.clone_from(&team.services.web_search);
    }
    let mut plan = Plan {
        default_agent: team.selected.clone(),
        preset: team.active_preset().cloned(),
        needs: plan::Needs::default(),
        limits: runtime::limits(team),
        sandbox: runtime::sandbox(team),
        without_checkpoints: team.root().snapshot().get() == Some(false),
        providers: models::providers(team, routes.models()),
        models: models.collect(),
        mcp: runtime::servers(team, &agents),
        lsp,
        web_search,
        agents,
        categories: categories.collect(),
        model_selection: model_selection(team),
        workflows: workflows(team),
        command_rules: team.command_rules.rules.clone(),
        councils: council.into_iter().collect(),
        compaction: routes.compaction().map(|set| runtime::compaction(team, set.freeze())),
        titles: runtime::titles(team),
        instructions: team.instructions.clone(),
        skills: team.skills.iter().map(|skill| skill.frozen.clone()).collect(),
        wording: plan::Wording::current(),
    };
    plan.needs = runtime::needs(&plan);
    plan
}

/// See "The child model and effort allowlist" in the Zuno model routing guide.
fn model_selection(team: &Team) -> Option<plan::ModelSelection> {
    let allowed_models: BTreeSet<_> =
        team.allowed_models.as_ref()?.iter().map(|choice| choice.id.clone()).collect();
    let digest = Digest::of_json(&json!({ "enabled": true, "allowed_models": allowed_models }));
    Some(plan::ModelSelection { allowed_models, digest })
}
