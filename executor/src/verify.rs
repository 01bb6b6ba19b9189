//! Checks a plan before it is run. A digest proves only that a plan is unchanged, not who wrote
//! it, so every invariant that the executor relies on is checked here.

use std::collections::HashSet;
use std::ops::Deref;
use std::path::Path;

use zuno_schema::event::is_inside;
use zuno_schema::graph::Dag;
use zuno_schema::plan::{self, *};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, Digest, ModelId, NodeId, SkillName};
use zuno_tools::files;
use zuno_workflow::shape::is_schema;

use crate::refusal::Refusal;

/// A plan whose invariants hold. A run takes no other, so it can index the plan's maps by any name
/// that the plan itself holds.
#[derive(Clone)]
pub(crate) struct Verified(Sealed);

impl Verified {
    pub(crate) fn new(plan: Sealed) -> Result<Self, Refusal> {
        match check(&plan) {
            Ok(()) => Ok(Self(plan)),
            Err(defect) => Err(Refusal::BrokenInvariant(defect.to_string())),
        }
    }

    /// Opens the text of the plan file at `path`.
    pub(crate) fn open(text: &str, path: &Path, digest: Option<&str>) -> Result<Self, Refusal> {
        let plan = Sealed::open(text)
            .map_err(|source| Refusal::BadPlan { path: path.to_owned(), source })?;
        if let Some(expected) = digest {
            require_digest(&plan, expected)?;
        }
        Self::new(plan)
    }
}

impl Deref for Verified {
    type Target = Sealed;

    fn deref(&self) -> &Sealed {
        &self.0
    }
}

/// Reads and verifies a plan file. With `digest`, any other plan is refused.
pub fn load_plan(path: &Path, digest: Option<&str>) -> Result<Sealed, Refusal> {
    let text = files::read_text(path, plan::MAX_BYTES)
        .map_err(|error| Refusal::io("read the plan", path, error))?;
    Ok(Verified::open(&text, path, digest)?.0)
}

/// Refuses `plan` unless it has the `expected` digest, whose `sha256:` may be left out.
pub fn require_digest(plan: &Sealed, expected: &str) -> Result<(), Refusal> {
    let hex = |digest: &str| digest.trim().trim_start_matches("sha256:").to_ascii_lowercase();
    if hex(expected) == hex(plan.digest().as_str()) {
        return Ok(());
    }
    Err(Refusal::OtherDigest { expected: expected.to_owned(), actual: plan.digest().clone() })
}

#[derive(Debug, thiserror::Error)]
enum Defect {
    #[error("a route names unknown model `{0}`")]
    UnknownModel(ModelId),
    #[error("`{0}` has no provider")]
    NoProvider(ModelId),
    #[error("`{0}` is not an agent that can be a child")]
    NotAChild(AgentName),
    #[error("skill `{0}` of `{1}` has {2} sources")]
    SkillSources(SkillName, AgentName, usize),
    #[error("skill `{0}` does not match its digest")]
    SkillDigest(SkillName),
    #[error("tool `{0}` has no definition")]
    UndefinedTool(Tool),
    #[error("language server `{0}` has no command")]
    NoCommand(String),
    #[error("in {0}, {1}")]
    In(String, Box<Defect>),
    #[error("there must be 1 to {MAX_NODES} nodes")]
    NodeCount,
    #[error("two nodes share an id or a path")]
    DuplicateNode,
    #[error("`{0}` depends on a missing node")]
    MissingDependency(NodeId),
    #[error("`{0}` has an invalid `output` schema")]
    InvalidSchema(NodeId),
    #[error("input `{0}` has an invalid schema")]
    InvalidInput(String),
    #[error("`{0}` has an empty command or group")]
    Empty(NodeId),
    #[error("it runs a missing workflow or itself, or is nested deeper than {MAX_NESTING} levels")]
    Nesting,
    #[error("the nodes form a cycle")]
    Cycle,
    #[error("its seats, quorum and deadlines can never succeed")]
    HopelessCouncil,
}

fn check(plan: &Plan) -> Result<(), Defect> {
    if let Some(route) = plan.routes().find(|route| !plan.models.contains_key(&route.model)) {
        return Err(Defect::UnknownModel(route.model.clone()));
    }
    for (id, model) in &plan.models {
        if !plan.providers.contains_key(&model.provider) {
            return Err(Defect::NoProvider(id.clone()));
        }
    }
    if let Some(tool) = Tool::ALL.iter().find(|tool| !plan.wording.tools.contains_key(tool)) {
        return Err(Defect::UndefinedTool(*tool));
    }
    if let Some((id, _)) = plan.lsp.iter().find(|(_, server)| server.command.is_empty()) {
        return Err(Defect::NoCommand(id.clone()));
    }
    let syntheses = plan.councils.values().map(|council| &council.synthesis);
    for agent in plan.agents.values().chain(syntheses) {
        check_children(plan, &agent.delegates)?;
    }
    check_skills(plan)?;
    let within = |part: String| |defect| Defect::In(part, Box::new(defect));
    let mut worst_cases = WorstCases::new(&plan.workflows);
    for (name, workflow) in &plan.workflows {
        let checked = match worst_cases.of(name) {
            Some(_) => check_workflow(plan, workflow),
            None => Err(Defect::Nesting),
        };
        checked.map_err(within(format!("workflow `{name}`")))?;
    }
    for (name, council) in &plan.councils {
        check_council(plan, council).map_err(within(format!("council `{name}`")))?;
    }
    Ok(())
}

fn check_children<'a>(
    plan: &Plan,
    names: impl IntoIterator<Item = &'a AgentName>,
) -> Result<(), Defect> {
    for name in names {
        if !plan.agents.get(name).is_some_and(|agent| agent.mode.can_be_child()) {
            return Err(Defect::NotAChild(name.clone()));
        }
    }
    Ok(())
}

fn check_skills(plan: &Plan) -> Result<(), Defect> {
    for (name, agent) in &plan.agents {
        for required in &agent.required_skills {
            let sources = plan.skills.iter().filter(|skill| skill.name == *required).count();
            if sources != 1 {
                return Err(Defect::SkillSources(required.clone(), name.clone(), sources));
            }
        }
    }
    for skill in &plan.skills {
        if skill.digest != Digest::of_bytes(skill.body.as_bytes()) {
            return Err(Defect::SkillDigest(skill.name.clone()));
        }
    }
    Ok(())
}

fn check_workflow(plan: &Plan, workflow: &Workflow) -> Result<(), Defect> {
    if !(1..=MAX_NODES).contains(&with_members(&workflow.nodes).len()) {
        return Err(Defect::NodeCount);
    }
    if let Some((name, _)) = workflow.inputs.iter().find(|(_, schema)| !is_schema(schema)) {
        return Err(Defect::InvalidInput(name.clone()));
    }
    check_nodes(plan, &workflow.nodes)?;
    let is_missing = |id: &&NodeId| workflow.nodes.iter().all(|node| node.id != **id);
    match workflow.nodes.iter().find(|node| node.waits_for().iter().any(is_missing)) {
        Some(node) => Err(Defect::MissingDependency(node.id.clone())),
        None => Ok(()),
    }
}

fn check_nodes(plan: &Plan, nodes: &[Node]) -> Result<(), Defect> {
    let ids: HashSet<&NodeId> = nodes.iter().map(|node| &node.id).collect();
    for node in nodes {
        let has_paths =
            node.for_each.is_some() || node.repeat.is_some() || !plan.nodes_inside(node).is_empty();
        if ids.len() != nodes.len() || (has_paths && ids.iter().any(|id| is_inside(id, &node.id))) {
            return Err(Defect::DuplicateNode);
        }
        check_children(plan, node.runner())?;
        if node.output.as_ref().is_some_and(|schema| !is_schema(schema)) {
            return Err(Defect::InvalidSchema(node.id.clone()));
        }
        match &node.action {
            Some(Action::Nodes(members)) if !members.is_empty() => check_nodes(plan, members)?,
            Some(Action::Nodes(_)) => return Err(Defect::Empty(node.id.clone())),
            Some(Action::Run(command)) if command.line == Line::Arguments(Vec::new()) => {
                return Err(Defect::Empty(node.id.clone()));
            }
            _ => {}
        }
    }
    Dag::new(&dependencies_among(nodes)).map(drop).ok_or(Defect::Cycle)
}

fn check_council(plan: &Plan, council: &Council) -> Result<(), Defect> {
    check_children(plan, &council.seats)?;
    let distinct: HashSet<&AgentName> = council.seats.iter().collect();
    if distinct.len() != council.seats.len()
        || council.quorum.count() > council.seats.len()
        || council.synthesis_timeout_ms >= council.deadline_ms
    {
        return Err(Defect::HopelessCouncil);
    }
    Ok(())
}
