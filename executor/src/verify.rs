//! Opens a plan file. A digest proves only that a plan is unchanged, not who wrote it, so every
//! invariant that the executor leans on is checked here.

use std::collections::HashSet;
use std::path::Path;

use zuno_schema::plan::{Plan, Route, Sealed, Workflow};
use zuno_schema::{AgentName, Digest};

use crate::{Refusal, files};

const LARGEST_PLAN_MIB: u64 = 256;

/// With `digest`, any other plan is refused. The `sha256:` in front may be left out.
pub fn load_plan(path: &Path, digest: Option<&str>) -> Result<Sealed, Refusal> {
    let text = files::read_text(path, LARGEST_PLAN_MIB)
        .map_err(|error| Refusal::io("read the plan", path, error))?;
    let plan =
        Sealed::open(&text).map_err(|source| Refusal::BadPlan { path: path.to_owned(), source })?;
    digest.map_or(Ok(()), |expected| require_digest(&plan, expected))?;
    invariants(&plan).map_err(Refusal::BrokenInvariant)?;
    Ok(plan)
}

pub fn require_digest(plan: &Sealed, expected: &str) -> Result<(), Refusal> {
    let hex = |digest: &str| digest.trim().trim_start_matches("sha256:").to_ascii_lowercase();
    match hex(expected) == hex(plan.digest().as_str()) {
        true => Ok(()),
        false => Err(Refusal::OtherDigest {
            expected: expected.to_owned(),
            actual: plan.digest().clone(),
        }),
    }
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

fn invariants(plan: &Plan) -> Result<(), String> {
    let agents =
        plan.agents.values().chain(plan.councils.values().map(|council| &council.synthesis));
    let routes =
        agents.map(|agent| &agent.routes).chain(plan.compaction.iter().map(|it| &it.routes));
    let categories = plan.categories.values().flat_map(|routing| routing.all());
    for route in routes.flat_map(|routes| routes.all()).chain(categories) {
        has_model(plan, route)?;
    }
    for (id, model) in &plan.models {
        ensure(plan.providers.contains_key(&model.provider), || format!("`{id}` has no provider"))?;
    }
    for (name, agent) in &plan.agents {
        agent.delegates.iter().try_for_each(|delegate| is_child(plan, delegate))?;
        for skill in &agent.required_skills {
            let sources = plan.skills.iter().filter(|it| it.name == *skill).count();
            ensure(sources == 1, || format!("skill `{skill}` of `{name}` has {sources} sources"))?;
        }
    }
    for skill in &plan.skills {
        let is_whole = skill.digest == Digest::of_bytes(skill.body.as_bytes());
        ensure(is_whole, || format!("skill `{}` does not match its digest", skill.name))?;
    }
    for (name, workflow) in &plan.workflows {
        is_sound(plan, workflow).map_err(|problem| format!("in workflow `{name}`, {problem}"))?;
    }
    for (name, council) in &plan.councils {
        council.seats.iter().try_for_each(|seat| is_child(plan, seat))?;
        let fits = council.quorum.count() <= council.seats.len()
            && council.seats.len() == HashSet::<&AgentName>::from_iter(&council.seats).len()
            && council.synthesis_timeout_ms < council.deadline_ms;
        ensure(fits, || format!("council `{name}` can never succeed"))?;
    }
    Ok(())
}

pub(crate) fn has_model(plan: &Plan, route: &Route) -> Result<(), String> {
    ensure(plan.models.contains_key(&route.model), || {
        format!("a route names unknown model `{}`", route.model)
    })
}

fn is_child(plan: &Plan, name: &AgentName) -> Result<(), String> {
    let can_be_child = plan.agents.get(name).is_some_and(|agent| agent.mode.can_be_child());
    ensure(can_be_child, || format!("`{name}` is not an agent that can be a child"))
}

fn is_sound(plan: &Plan, workflow: &Workflow) -> Result<(), String> {
    ensure((1..=64).contains(&workflow.nodes.len()), || "there must be 1 to 64 nodes".to_owned())?;
    let ids: HashSet<_> = workflow.nodes.iter().map(|node| &node.id).collect();
    ensure(ids.len() == workflow.nodes.len(), || "two nodes share an id".to_owned())?;
    for node in &workflow.nodes {
        is_child(plan, &node.agent)?;
        let is_complete = node.depends_on.iter().all(|dependency| ids.contains(dependency));
        ensure(is_complete, || format!("`{}` depends on a missing node", node.id))?;
        let is_valid = node
            .output
            .as_ref()
            .is_none_or(|it| jsonschema::validator_for(&it.clone().into()).is_ok());
        ensure(is_valid, || format!("`{}` has an invalid `output` schema", node.id))?;
    }
    ensure(workflow.graph().is_some(), || "the nodes form a cycle".to_owned())
}
