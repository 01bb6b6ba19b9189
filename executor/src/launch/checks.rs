//! Refuses the impossible before any request is made.

use std::collections::BTreeSet;
use std::sync::Arc;

use zuno_providers::credentials::References;
use zuno_schema::delegation::Group;
use zuno_schema::event::{Advice, Input, Settings, Target};
use zuno_schema::permission::Action;
use zuno_schema::plan::{Plan, Route, Routing};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, ModelId, ServerName, SkillName, estimate_tokens};
use zuno_tools::{Objection, Workspace};

use super::input::check_attachments;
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
    /// The ask that starting its workflow or council is, if it is one.
    pub approval: Option<Objection>,
    pub warnings: Vec<Warning>,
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
            let workflow = &plan.workflows[name];
            reach.add_workflow(&primary, workflow, model);
            workflow.nodes.iter().filter_map(|node| plan.node_routing(node, model)).collect()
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

    let models = reach.models();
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
        approval,
        warnings: authorities.filter_map(sandbox_warning).collect(),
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
    Some(match authority.workspace.confinement(authority.can_edit()) {
        Ok(confinement) if confinement.is_enforced() => format!(
            "`shell` runs unconfined in part, with only Landlock and seccomp: {}",
            confinement.waived?
        )
        .into(),
        Ok(confinement) => {
            format!("`shell` runs unconfined, without a sandbox: {}", confinement.waived?).into()
        }
        Err(reason) => Warning {
            message: format!(
                "`shell` is withheld, because the sandbox cannot be enforced: {reason}"
            ),
            advice: Some(Advice::RunUnconfined),
        },
    })
}

/// Names every variable and file that is missing at once. This reads files, so it blocks.
pub(super) fn require_references<'a>(
    plan: &Plan,
    references: References<'_>,
    models: impl IntoIterator<Item = &'a ModelId>,
    servers: &BTreeSet<ServerName>,
) -> Result<(), Refusal> {
    let mut missing = BTreeSet::new();
    for id in models {
        let model = &plan.models[id];
        let credential = references.fill_first(&plan.providers[&model.provider].credentials);
        let others = model.headers.values().chain([&model.base_url]);
        let lacks = others.filter_map(|template| references.fill(template).err());
        for lack in lacks.chain(credential.err()) {
            missing.insert(format!("{lack} for provider `{}`", model.provider));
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
