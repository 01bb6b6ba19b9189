//! Writes down what was resolved, without a span, a time or a secret in it.

mod models;
mod routes;
mod runtime;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use zuno_schema::json::Object;
use zuno_schema::plan::{self, Plan, Sealed};
use zuno_schema::{Bounded, Digest, config};

use self::routes::Freezer;
use crate::builtin;
use crate::resolve::workflows::{NodeExt, Workflow};
use crate::resolve::{Agent, Team};

pub struct Frozen {
    pub plan: Sealed,
    /// The literal credentials of the config, by the variable that the plan names for each.
    pub secrets: BTreeMap<String, String>,
}

pub(crate) fn freeze(team: &Team) -> Frozen {
    let routed = team.routed_choices();
    let used: Vec<_> = routed.iter().filter_map(|choice| Some(choice.resolved()?.model)).collect();
    let freezer = Freezer::new(team, &used);
    let mut plan = Plan {
        default_agent: team.selected.clone(),
        preset: team.active_preset().cloned(),
        needs: plan::Needs::default(),
        limits: runtime::limits(team),
        sandbox: runtime::sandbox(team),
        providers: used.iter().map(|it| (it.provider_id.clone(), models::provider(it))).collect(),
        models: used
            .iter()
            .filter_map(|it| Some((it.id.clone(), models::model(team, it)?)))
            .collect(),
        agents: team.agents.values().map(|it| (it.name.clone(), agent(it, &freezer))).collect(),
        categories: freezer.categories(),
        model_selection: model_selection(team),
        workflows: team.workflows.iter().map(|it| (it.name.clone(), workflow(team, it))).collect(),
        councils: council(team, &freezer)
            .map(|it| (builtin::COUNCIL.into(), it))
            .into_iter()
            .collect(),
        compaction: runtime::compaction(team, freezer.compaction()),
        mcp: runtime::servers(team),
        instructions: team.instructions.clone(),
        skills: team.skills.iter().map(|skill| skill.frozen.clone()).collect(),
        wording: plan::Wording::current(),
    };
    plan.needs = runtime::needs(&plan);
    Frozen { plan: Sealed::new(plan), secrets: team.written.secrets.clone() }
}

fn agent(agent: &Agent, freezer: &Freezer<'_>) -> plan::Agent {
    let authority = &agent.authority;
    plan::Agent {
        description: agent.description().to_owned(),
        mode: agent.mode,
        routes: freezer.agent(agent),
        steps: agent.config.steps.unwrap_or(Bounded::nearest(200)),
        tools: authority.tools().collect(),
        not_provided: authority.not_provided.clone(),
        mcp: authority.mcp.clone(),
        delegates: agent.delegates.clone(),
        required_skills: agent.config.required_skills.clone().unwrap_or_default(),
        prompt: agent.prompt(),
        permission_mode: authority.mode,
        rules: authority.rules.iter().map(|placed| placed.rule.clone()).collect(),
    }
}

fn model_selection(team: &Team) -> Option<plan::ModelSelection> {
    let allowed_models: BTreeSet<_> = team.allowed_models()?.into_iter().map(|it| it.id).collect();
    let digest = Digest::of_json(&json!({ "enabled": true, "allowed_models": allowed_models }));
    Some(plan::ModelSelection { allowed_models, digest })
}

fn workflow(team: &Team, workflow: &Workflow) -> plan::Workflow {
    let node = |node: &config::Node| plan::Node {
        id: node.id().into(),
        agent: node.runner().unwrap_or_default().into(),
        category: node.category.clone(),
        description: node.description.clone(),
        prompt: node.prompt.clone(),
        depends_on: node.depends_on.clone().unwrap_or_default(),
        output: node.output.clone().map(|mut schema| {
            order(&mut schema);
            schema
        }),
        timeout_ms: node.timeout_ms,
    };
    plan::Workflow {
        max_parallel: Bounded::nearest(workflow.max_parallel.min(team.max_delegations())),
        nodes: workflow.nodes.iter().map(node).collect(),
    }
}

/// A model writes properties in the schema's order, and the digest ignores the order of keys. So
/// they follow `required`, which is a list, and all else is sorted.
fn order(schema: &mut Object) {
    schema.sort_keys();
    for value in schema.values_mut() {
        match value {
            Value::Object(inner) => order(inner),
            Value::Array(items) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(order)
            }
            _ => {}
        }
    }
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        let mut sorted = Vec::from_iter(std::mem::take(properties));
        sorted
            .sort_by_key(|(key, _)| required.iter().position(|it| it == key).unwrap_or(usize::MAX));
        properties.extend(sorted);
    }
}

/// There is no council when one of its seats cannot be filled.
fn council(team: &Team, freezer: &Freezer<'_>) -> Option<plan::Council> {
    let seats =
        builtin::COUNCIL_SEATS.iter().map(|seat| Some(team.child(None, seat).ok()?.name.clone()));
    Some(plan::Council {
        seats: seats.collect::<Option<_>>()?,
        quorum: Bounded::nearest(2),
        max_parallel: Bounded::nearest(3),
        deadline_ms: Bounded::nearest(600_000),
        synthesis_timeout_ms: Bounded::nearest(60_000),
        seat_prompt: builtin::SEAT_PROMPT.trim().to_owned(),
        synthesis: plan::Agent {
            description: "Turns the council's reports into one answer.".to_owned(),
            mode: config::AgentMode::Subagent,
            routes: freezer.synthesis(),
            steps: Bounded::nearest(1),
            tools: BTreeSet::new(),
            not_provided: BTreeSet::new(),
            mcp: plan::McpGrants::default(),
            delegates: BTreeSet::new(),
            required_skills: Vec::new(),
            prompt: vec![plan::PromptPart::new(
                "built-in council synthesis",
                builtin::SYNTHESIS_PROMPT.trim(),
            )],
            permission_mode: Default::default(),
            rules: Vec::new(),
        },
    })
}
