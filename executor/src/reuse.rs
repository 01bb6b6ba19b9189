//! Makes workflows incremental: a node is not paid for again if nothing that it could have depended
//! on has changed.
//!
//! Two things must match. One is the digest of what the node was given, which its `node_finished`
//! event holds. The other is all that it could reach in the plan, which is compared between the
//! earlier run's copy of its plan and the current one. And the edits that the node made must still
//! be in the workspace.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};
use zuno_schema::event::{FailureKind, Input, Instance, NodeResult, Outcome};
use zuno_schema::plan::{Agent, Model, Node, Plan, PromptPart, Routing};
use zuno_schema::tool::Tool;
use zuno_schema::{Digest, ModelId, RunId, SessionId, SkillName};
use zuno_tools::Workspace;

use crate::authority::Authority;
use crate::drift::Drift;
use crate::journal::{self, Detail, JournalStore};
use crate::listing;
use crate::reach::Reach;
use crate::refusal::Refusal;
use crate::state::RunState;
use crate::verify::Verified;

/// The completed nodes of an earlier run.
pub(crate) struct Reusable {
    run: RunId,
    plan: Verified,
    /// By the digest of their inputs.
    nodes: HashMap<Digest, Reused>,
}

#[derive(Clone)]
pub(crate) struct Reused {
    /// The run that did the work, which may have been reused since.
    pub origin: RunId,
    pub outcome: Outcome,
    pub skills: BTreeSet<SkillName>,
    pub denials: usize,
}

impl Reusable {
    /// This reads the store, so it blocks.
    pub(crate) fn load(store: &dyn JournalStore, run: &RunId) -> Result<Self, Refusal> {
        let state = journal::replay(store, run, Detail::Whole)?.state;
        let plan = journal::read_plan(store, run, &state)?;
        // A node that a person steered, or that had an ask refused, may go differently this time.
        let involved_a_person = |session| {
            state.family(session).any(|(_, session)| {
                session.was_steered || session.denials.iter().any(|denial| denial.asked)
            })
        };
        // The parts of a node that failed its `assert` or `until` are not reused: they would fail
        // it again.
        let turned_down: HashSet<_> = state
            .nodes
            .iter()
            .filter_map(|((caller, path), node)| {
                let error =
                    node.result.outcome.error.as_ref().filter(|error| !error.is_of_a_part(path))?;
                matches!(error.kind, FailureKind::Exhausted | FailureKind::Assertion)
                    .then_some((caller, path.as_str()))
            })
            .collect();
        let mut nodes = HashMap::new();
        for ((caller, path), node) in &state.nodes {
            let mut outer = path.match_indices(['[', '.']).map(|(end, _)| &path[..end]);
            if outer.any(|outer| turned_down.contains(&(caller, outer))) {
                continue;
            }
            let NodeResult { outcome, reused_from, skills, .. } = &node.result;
            let Some(inputs) = node.inputs.clone() else { continue };
            if !outcome.is_completed() || node.session.as_ref().is_some_and(involved_a_person) {
                continue;
            }
            // Format 1 did not record a node's skills.
            let skills = match &node.session {
                Some(session) => skills_used(&state, session),
                None if state.started.format == 1 => {
                    plan.skills.iter().map(|skill| skill.name.clone()).collect()
                }
                None => skills.clone(),
            };
            let origin = reused_from.as_ref().unwrap_or(&state.started.run).clone();
            let denials = node.result.denials;
            nodes.insert(inputs, Reused { origin, outcome: outcome.clone(), skills, denials });
        }
        Ok(Self { run: run.clone(), plan, nodes })
    }

    /// The earlier result of `node`, which `parent` is about to start on `parent_model`.
    pub(crate) fn find(
        &self,
        inputs: &Digest,
        node: &Node,
        parent: &Authority<'_>,
        parent_model: &ModelId,
    ) -> Option<Reused> {
        let earlier = self.nodes.get(inputs)?;
        let now = dependencies(parent.plan, parent, node, parent_model, &earlier.skills)?;
        let then = dependencies(&self.plan, parent, node, parent_model, &earlier.skills)?;
        (now == then).then(|| earlier.clone())
    }

    /// Drops the nodes whose edits are not in `workspace`, which is at `commit`. Returns what a person
    /// should know before relying on the others. This blocks.
    pub(crate) fn examine(
        &mut self,
        store: &dyn JournalStore,
        workspace: &Workspace,
        commit: Option<&str>,
    ) -> Vec<String> {
        if self.nodes.is_empty() {
            return vec![format!("run {} has no node to reuse", self.run)];
        }
        let origins = self.nodes.values().map(|node| &node.origin).chain([&self.run]);
        let runs = BTreeSet::from_iter(origins).into_iter();
        let replayed = runs.filter_map(|run| journal::replay(store, run, Detail::Outline).ok());
        let mut states = Vec::from_iter(replayed.map(|replayed| replayed.state));
        states.sort_by_key(|state| state.last_time);

        let (mut warnings, mut staleness) = (Vec::new(), None);
        for state in &states {
            let run = &state.started.run;
            let drift = Drift::since(state, workspace, store.local_folder());
            let mut dropped = Vec::new();
            for ((caller, path), node) in &state.nodes {
                let instance = Instance::new(caller.clone(), path.clone());
                if let Some(inputs) = &node.inputs
                    && self.nodes.get(inputs).is_some_and(|reused| reused.origin == *run)
                    && drift.lacks_edits_of(&instance)
                {
                    self.nodes.remove(inputs);
                    dropped.push(instance);
                }
            }
            if !dropped.is_empty() {
                let nodes = listing::first_of(dropped.iter(), 1);
                warnings.push(format!(
                    "the workspace lacks the edits of {nodes} in run {run}, so that work is not reused"
                ));
            }
            // Where the run that did the work was pruned, the one that reused it stands in.
            let is_source = |node: &Reused| {
                node.origin == *run || !states.iter().any(|state| state.started.run == node.origin)
            };
            if staleness.is_none() && self.nodes.values().any(is_source) {
                staleness = drift.describe(commit).map(|how| {
                    format!(
                        "the workspace has changed since run {run} ({how}), so reused results may \
                         be stale"
                    )
                });
            }
        }
        warnings.extend(staleness);
        warnings
    }
}

/// The skills that a session and its children used with the `skill` tool.
pub(crate) fn skills_used(state: &RunState, session: &SessionId) -> BTreeSet<SkillName> {
    state.family(session).flat_map(|(_, session)| &session.skills_used).cloned().collect()
}

/// What a node is given besides its input. Journals hold the digest of this, so what it covers
/// cannot change: anything new belongs in `dependencies`.
pub(crate) fn setting(
    authority: &Authority<'_>,
    routing: &Routing,
    system: &[PromptPart],
) -> Value {
    let model = &authority.plan.models[&routing.route.model];
    let is_sandboxed = authority.can_edit() || authority.tools.contains(&Tool::Shell);
    json!({
        "route": routing.route,
        "wire": [model.wire_id, model.api],
        "system": system,
        "tools": authority.identities(),
        "rules": authority.agent.rules,
        "inherited rules": Vec::from_iter(authority.ancestors.iter().map(|(_, agent)| &agent.rules)),
        "sandbox": is_sandboxed.then_some(&authority.plan.sandbox),
        "steps": authority.agent.steps,
    })
}

/// The digest of a node's `setting`, its input, and the rounds of the loops around it.
pub(crate) fn digest(mut setting: Value, input: &Input, rounds: &[usize]) -> Digest {
    setting["input"] = json!(input);
    if !rounds.is_empty() {
        setting["rounds"] = json!(rounds);
    }
    Digest::of_json(&setting)
}

/// All that `node` could depend on in `plan`, or `None` if that plan could not run it. `parent`
/// gives the names of its ancestors, and `skills` those that it loaded.
fn dependencies(
    plan: &Plan,
    parent: &Authority<'_>,
    node: &Node,
    parent_model: &ModelId,
    skills: &BTreeSet<SkillName>,
) -> Option<Value> {
    let mut names = parent.lineage().map(|(name, _)| name).chain([&node.agent]);
    let known = |name| plan.agents.get_key_value(name).map(|(name, _)| name);
    let mut authority =
        Authority::primary(plan, &parent.workspace, known(names.next()?)?, Vec::new());
    for name in names {
        authority = authority.child(known(name)?);
    }
    let modes = Vec::from_iter(
        authority.lineage().map(|(_, agent)| (agent.permission_mode, &agent.trusted_rules)),
    );
    let mut reach = Reach::default();
    reach.add_session(authority, plan.node_routing(node, parent_model)?);

    let mut skills = skills.clone();
    let mut sessions = Vec::new();
    for (authority, routing) in &reach.sessions {
        skills.extend(authority.agent.required_skills.iter().cloned());
        sessions.push(json!([
            authority.name,
            authority.tools,
            routing,
            behaviour(authority.agent)
        ]));
    }
    let any_holds =
        |tool| reach.sessions.iter().any(|(authority, _)| authority.tools.contains(&tool));
    let listed_skills = plan
        .skills
        .iter()
        .map(|skill| json!([skill.name, skill.source, skill.description, skill.exposure]));
    let councils =
        reach.councils.iter().map(|council| json!([council.quorum, council.seat_prompt]));
    let compaction = plan.compaction.as_ref().map(|compaction| {
        let policy =
            [compaction.threshold_percent.get(), compaction.reserved_tokens, compaction.tail_turns];
        json!([policy, compaction.tail_tokens, compaction.prompt, compaction.routes.child])
    });
    Some(json!({
        "sessions": sessions,
        "modes": modes,
        "workflows": Vec::from_iter(reach.workflows.iter().map(|workflow| json!([workflow.inputs, workflow.nodes, workflow.output]))),
        "councils": Vec::from_iter(councils),
        "models": Vec::from_iter(reach.models().iter().map(|id| identity(&plan.models[id]))),
        "servers": Vec::from_iter(reach.servers().iter().map(|name| &plan.mcp[name].connection)),
        "language servers": any_holds(Tool::Lsp).then_some(&plan.lsp),
        "web search": any_holds(Tool::WebSearch).then_some(&plan.web_search),
        "listed skills": any_holds(Tool::Skill).then(|| Vec::from_iter(listed_skills)),
        "loaded skills": Vec::from_iter(plan.skills.iter().filter(|skill| skills.contains(&skill.name))),
        "compaction": compaction,
        "tool output": [plan.limits.tool_output_lines.get(), plan.limits.tool_output_bytes.get()],
        "wording": plan.wording,
    }))
}

/// The parts of an agent that can change an answer. Its routes are covered where they are taken.
fn behaviour(agent: &Agent) -> Value {
    let Agent {
        description,
        steps,
        mcp,
        delegates,
        required_skills,
        prompt,
        permission_mode,
        rules,
        trusted_rules,
        mode: _,
        routes: _,
        tools: _,
        with_a_person: _,
        not_provided: _,
    } = agent;
    let policy = json!([permission_mode, rules, trusted_rules]);
    json!([description, steps, mcp, delegates, required_skills, prompt, policy])
}

/// The parts of a model that can change an answer. A new price does not.
fn identity(model: &Model) -> Value {
    let Model {
        api,
        dialect,
        base_url,
        wire_id,
        headers,
        context,
        inputs,
        tool_call,
        structured_output,
        skill_budget,
        provider: _,
        cache_key: _,
        price: _,
    } = model;
    json!([
        api,
        dialect,
        base_url,
        wire_id,
        headers,
        context,
        inputs,
        tool_call,
        structured_output,
        skill_budget
    ])
}
