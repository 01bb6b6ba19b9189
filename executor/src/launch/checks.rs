//! Refuses a run that cannot work, before any request is made.

use std::collections::BTreeSet;
use std::sync::Arc;

use zuno_providers::credentials::{References, Source};
use zuno_schema::delegation::Group;
use zuno_schema::event::{Advice, Input, Settings, Target};
use zuno_schema::json::Object;
use zuno_schema::permission::Action;
use zuno_schema::plan::path::parse_path;
use zuno_schema::plan::{Command, Plan, Route, Routing};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, ModelId, ServerName, SkillName, abridge, estimate_tokens};
use zuno_tools::sandbox::Confinement;
use zuno_tools::{Objection, Workspace};
use zuno_workflow::complete_inputs;

use super::input::check_attachments;
use super::options::StartOptions;
use super::run_worktree::Workplace;
use crate::authority::Authority;
use crate::reach::Reach;
use crate::recorder::Warning;
use crate::refusal::Refusal;

/// What a run is for.
#[derive(Clone)]
pub(super) struct Goal {
    pub agent: AgentName,
    pub target: Target,
    pub skills: Vec<SkillName>,
    pub settings: Settings,
    pub dry_run: bool,
    pub place: Workplace,
    /// Models that it may call beside those that its agent can reach. The plan need not have them.
    pub models: Vec<ModelId>,
}

impl Goal {
    /// The workflow or council, if the run is one.
    pub(super) fn group(&self) -> Option<Group<'_>> {
        match &self.target {
            Target::Agent => None,
            Target::Workflow(name) => Some(Group::Workflow(name)),
            Target::Council(name) => Some(Group::Council(name)),
        }
    }
}

/// What a run that can go ahead may come to use.
pub(super) struct Needs {
    pub models: BTreeSet<ModelId>,
    pub servers: BTreeSet<ServerName>,
    pub tools: BTreeSet<Tool>,
    /// Present if a person has to allow starting the run's workflow or council.
    pub approval: Option<Objection>,
    pub warnings: Vec<Warning>,
    /// The commands of the workflows that it can come to run.
    pub commands: Vec<Command>,
}

/// The inputs of the run's workflow, with their defaults.
pub(super) fn check_options(
    plan: &Plan,
    target: &Target,
    StartOptions { inputs, only, .. }: StartOptions,
) -> Result<Object, Refusal> {
    let Target::Workflow(name) = target else {
        if inputs.is_empty() && only.is_none() {
            return Ok(inputs);
        }
        return Err(Refusal::CannotContinue("only a workflow has inputs and nodes".to_owned()));
    };
    let Some(workflow) = plan.workflows.get(name) else {
        return Err(Refusal::unknown("workflow", name, plan.workflows.keys()));
    };
    if let Some(path) = only {
        parse_path(plan, &workflow.nodes, &path)
            .map_err(|bad| Refusal::unknown("node", &path, bad.known))?;
    }
    complete_inputs(workflow, inputs).map_err(|problems| Refusal::Inputs {
        workflow: name.clone(),
        problems: problems.to_string(),
    })
}

/// Refuses a run whose own workflow has a command that cannot be confined. Where only a model
/// could start the workflow, that node fails instead.
pub(super) fn check_confinement(
    workspace: &Workspace,
    command: &Command,
    goal: &Goal,
    plan: &Plan,
) -> Result<Option<Warning>, Refusal> {
    let is_own = |name| plan.nodes_under(name).iter().any(|node| node.command() == Some(command));
    match (workspace.confinement(true), &goal.target) {
        (Ok(confinement), _) => Ok(unconfined("a workflow's command", confinement)),
        (Err(reason), Target::Workflow(name)) if !goal.dry_run && is_own(name) => {
            let command = abridge(&command.line.to_string());
            Err(Refusal::Unconfined { command, reason: reason.to_string() })
        }
        (Err(_), _) => Ok(None),
    }
}

/// Whether the run, or a node of its own workflow, works in a worktree.
pub(super) fn has_worktrees(goal: &Goal, plan: &Plan) -> bool {
    let is_isolated =
        |name: &str| plan.nodes_under(name).iter().any(|node| node.isolation.is_some());
    let has_isolated_node = matches!(&goal.target, Target::Workflow(name) if is_isolated(name));
    !goal.dry_run && (has_isolated_node || !matches!(goal.place, Workplace::Workspace))
}

pub(super) fn check(
    plan: &Plan,
    workspace: &Arc<Workspace>,
    goal: &Goal,
    input: &Input,
) -> Result<Needs, Refusal> {
    let routing = primary_routing(plan, &goal.agent)?;
    let primary = Authority::primary(plan, workspace, &goal.agent, Vec::new());
    let approval = match goal.group() {
        Some(group) => check_group(&primary, group, goal.settings.yes)?,
        None => None,
    };
    check_skills(plan, goal, &routing.route)?;

    let (mut reach, model) = (Reach::default(), &routing.route.model);
    // These are the routes that the run's own input takes.
    let first: Vec<Routing> = match &goal.target {
        Target::Agent => {
            reach.add_session(primary.clone(), routing.clone());
            vec![routing.clone()]
        }
        Target::Workflow(name) => {
            reach.add_workflow(&primary, name, model);
            let attached =
                plan.nodes_under(name).into_iter().filter(|node| !node.without_attachments);
            attached.filter_map(|node| plan.node_routing(node, model)).collect()
        }
        Target::Council(name) => {
            let council = &plan.councils[name];
            reach.add_council(&primary, council, model);
            council.seats.iter().filter_map(|seat| plan.agents[seat].routes.under(model)).collect()
        }
    };
    for routing in &first {
        check_attachments(plan, routing, input)?;
    }

    let mut models = reach.models();
    models.extend(goal.models.iter().filter(|id| plan.models.contains_key(*id)).cloned());
    let unpriced =
        Vec::from_iter(models.iter().filter(|id| plan.models[*id].price.is_none()).cloned());
    if goal.settings.budget.max_cost.is_some() && !unpriced.is_empty() {
        return Err(Refusal::Unpriced(unpriced));
    }
    let authorities =
        [&primary].into_iter().chain(reach.sessions.iter().map(|(authority, _)| authority));
    Ok(Needs {
        models,
        servers: reach.servers(),
        tools: reach.sessions.iter().flat_map(|(authority, _)| &authority.tools).copied().collect(),
        approval,
        warnings: authorities.filter_map(sandbox_warning).collect(),
        commands: reach.commands().cloned().collect(),
    })
}

fn primary_routing<'p>(plan: &'p Plan, name: &AgentName) -> Result<&'p Routing, Refusal> {
    let Some(agent) = plan.agents.get(name) else {
        let primaries = plan.agents.iter().filter(|(_, agent)| agent.mode.can_lead());
        return Err(Refusal::unknown("agent", name, primaries.map(|(name, _)| name)));
    };
    if !agent.mode.can_lead() {
        return Err(Refusal::NotPrimary(name.clone()));
    }
    agent.routes.primary.as_ref().ok_or_else(|| Refusal::NoRoute(name.clone()))
}

/// A workflow or a council runs only if the primary agent could have started it itself.
fn check_group(
    primary: &Authority<'_>,
    group: Group<'_>,
    grants_asks: bool,
) -> Result<Option<Objection>, Refusal> {
    let plan = primary.plan;
    if let Group::Workflow(name) = group
        && !plan.workflows.contains_key(name)
    {
        return Err(Refusal::unknown("workflow", name, plan.workflows.keys()));
    }
    if let Group::Council(name) = group
        && !plan.councils.contains_key(name)
    {
        return Err(Refusal::unknown("council", name, plan.councils.keys()));
    }
    let refuse = |reason| Refusal::NotAllowed {
        agent: primary.name.clone(),
        target: group.to_string(),
        reason,
    };
    let accesses =
        primary.accesses_to_start(group).map_err(|outsider| refuse(outsider.to_string()))?;
    let objection = primary.gate(grants_asks).judge(&accesses);
    if let Some(Objection { action: Action::Deny, reason, .. }) = &objection {
        return Err(refuse(format!("{reason} forbids it")));
    }
    if primary.is_at_depth_limit() {
        return Err(refuse("`subagent_depth` is 0".to_owned()));
    }
    if !primary.tools.contains(&group.tool()) {
        return Err(refuse(format!("it does not have the `{}` tool", group.tool())));
    }
    Ok(objection)
}

fn check_skills(plan: &Plan, goal: &Goal, route: &Route) -> Result<(), Refusal> {
    let required = &plan.agents[&goal.agent].required_skills;
    let loaded = plan
        .skills
        .iter()
        .filter(|skill| goal.skills.contains(&skill.name) || required.contains(&skill.name));
    let tokens: u64 = loaded.map(|skill| estimate_tokens(skill.body.len())).sum();
    let budget = plan.models[&route.model].skill_budget.loaded_tokens;
    for name in &goal.skills {
        let mut named = plan.skills.iter().filter(|skill| skill.name == *name);
        let may_have = |tool: &str| plan.agents[&goal.agent].may_have(tool);
        if let Some(tool) = named.find_map(|skill| skill.missing_tool(may_have)) {
            let reason = format!("it needs `{tool}`, which `{}` does not have", goal.agent);
            return Err(Refusal::Skill { name: name.to_string(), reason });
        }
        let reason = match plan.skills.iter().filter(|skill| skill.name == *name).count() {
            0 => {
                return Err(Refusal::unknown(
                    "skill",
                    name,
                    plan.skills.iter().map(|skill| &skill.name),
                ));
            }
            1 if tokens <= budget => continue,
            1 => format!(
                "the skills take about {tokens} tokens, and `{}` allows {budget}",
                route.model
            ),
            sources => format!("it is ambiguous, with {sources} sources"),
        };
        return Err(Refusal::Skill { name: name.to_string(), reason });
    }
    Ok(())
}

fn sandbox_warning(authority: &Authority<'_>) -> Option<Warning> {
    if !authority.lineage().all(|(_, agent)| agent.tools.contains(&Tool::Shell)) {
        return None;
    }
    match authority.workspace.confinement(authority.can_edit()) {
        Ok(confinement) => unconfined("`shell`", confinement),
        Err(reason) => Some(Warning {
            message: format!(
                "`shell` is withheld, because the sandbox cannot be enforced: {reason}"
            ),
            advice: Some(Advice::RunUnconfined),
        }),
    }
}

fn unconfined(what: &str, confinement: Confinement) -> Option<Warning> {
    let how = if confinement.is_enforced() {
        " in part, with only Landlock and seccomp"
    } else {
        ", without a sandbox"
    };
    Some(format!("{what} runs unconfined{how}: {}", confinement.waived?).into())
}

/// Names every variable and file that is missing at once. This reads files, so it blocks.
pub(super) fn require_references<'a>(
    plan: &Plan,
    references: References<'_>,
    models: impl IntoIterator<Item = &'a ModelId>,
    servers: &BTreeSet<ServerName>,
) -> Result<(), Refusal> {
    let (mut missing, mut providers) = (BTreeSet::new(), BTreeSet::new());
    for id in models {
        let model = &plan.models[id];
        providers.insert(&model.provider);
        let templates = model.headers.values().chain([&model.base_url]);
        for lack in templates.filter_map(|template| references.fill(template).err()) {
            missing.insert(format!("{lack} for provider `{}`", model.provider));
        }
    }
    for id in providers {
        if let Err(lack) = Source::of(id, &plan.providers[id], references) {
            missing.insert(format!("{lack} for provider `{id}`"));
        }
    }
    for name in servers {
        for template in plan.mcp[name].connection.templates() {
            if let Err(lack) = references.fill(template) {
                missing.insert(format!("{lack} for MCP server `{name}`"));
            }
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(Refusal::Missing(missing.into_iter().collect())) }
}
