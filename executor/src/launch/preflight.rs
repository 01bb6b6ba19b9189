//! Refuses the impossible before any request, and sets up what the run can reach.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use zuno_schema::event::{Input, Settings, Target};
use zuno_schema::permission::Action;
use zuno_schema::plan::{Plan, Route, Routing, Sealed};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, ModelId, ServerName, SkillName, estimate_tokens};

use super::Machine;
use super::reach::Reach;
use crate::authority::Authority;
use crate::gate::{Gate, Objection};
use crate::mcp::{Launcher, Servers};
use crate::run::Setup;
use crate::sandbox::Sandbox;
use crate::tools::{accesses_of_council, accesses_of_workflow};
use crate::{Refusal, reuse};
use zuno_providers::credentials::References;
use zuno_providers::{ConnectError, Http, mask::Mask};

/// What a run is for.
pub(super) struct Goal<'a> {
    pub agent: &'a AgentName,
    pub target: &'a Target,
    pub input: &'a Input,
    pub skills: &'a [SkillName],
    pub dry_run: bool,
}

pub(super) async fn prepare(
    plan: Sealed,
    workspace: PathBuf,
    settings: Settings,
    goal: &Goal<'_>,
    machine: &Machine,
    warnings: &mut Vec<String>,
) -> Result<Setup, Refusal> {
    let environment = machine.environment.clone();
    let mut setup = Setup {
        sandbox: Sandbox::new(
            &plan.sandbox,
            settings.sandbox_on_unavailable,
            &workspace,
            &environment,
        ),
        redactor: Mask::default().with_plan(&plan, References::new(&environment, &workspace)),
        host: machine.host.clone(),
        backend: None,
        servers: Servers::default(),
        runs_folder: machine.store.folder().to_owned(),
        reusable: reuse::Reusable::default(),
        retries: HashSet::new(),
        plan,
        workspace,
        settings,
        environment,
    };
    let routing = primary_routing(&setup.plan, goal.agent)?;
    permit_target(&setup, goal).await?;
    check_skills(&setup.plan, goal, &routing.route)?;
    let reach = Reach::of(&setup, goal, routing);
    reach.check(&setup, goal)?;
    let Reach { models, servers, warnings: sandbox_warnings, .. } = reach;
    warnings.extend(sandbox_warnings);
    if goal.dry_run {
        warnings.extend(servers.iter().map(|name| {
            format!("a dry run does not start MCP server `{name}`, so its tools are not shown")
        }));
        return Ok(setup);
    }

    let references = References::new(&setup.environment, &setup.workspace);
    require_references(&setup.plan, references, &models, &servers)?;
    let http = Http::connect(&setup.plan, &models, references).map_err(|error| match error {
        ConnectError::Endpoint(model, problem) => {
            Refusal::Connection { model, problem: problem.to_string() }
        }
        other => Refusal::Http(other.to_string()),
    })?;
    setup.backend = Some(Box::new(http));
    let launcher = Launcher {
        plan: &setup.plan,
        environment: &setup.environment,
        workspace: &setup.workspace,
    };
    let started = machine
        .interrupt
        .run_until_cancelled(Servers::start(launcher, &Vec::from_iter(&servers)))
        .await;
    setup.servers = (started.ok_or(Refusal::Interrupted)?).map_err(|(server, problem)| {
        Refusal::Mcp { server, problem: setup.redactor.error(&problem) }
    })?;
    warnings.extend(setup.servers.name_clashes());
    Ok(setup)
}

fn primary_routing<'p>(plan: &'p Plan, name: &AgentName) -> Result<&'p Routing, Refusal> {
    let primaries =
        plan.agents.iter().filter(|(_, agent)| agent.mode.can_lead()).map(|(name, _)| name);
    let agent = plan.agents.get(name).ok_or_else(|| Refusal::unknown("agent", name, primaries))?;
    match &agent.routes.primary {
        _ if !agent.mode.can_lead() => Err(Refusal::NotPrimary(name.clone())),
        Some(routing) => Ok(routing),
        None => Err(Refusal::NoRoute(name.clone())),
    }
}

/// A workflow or a council runs only if the primary agent could have started it itself.
async fn permit_target(setup: &Setup, goal: &Goal<'_>) -> Result<(), Refusal> {
    let (plan, authority) = (&setup.plan, Authority::primary(setup, goal.agent));
    let (tool, target, needed) = match goal.target {
        Target::Agent => return Ok(()),
        Target::Workflow(name) if !plan.workflows.contains_key(name) => {
            return Err(Refusal::unknown("workflow", name, plan.workflows.keys()));
        }
        Target::Council(name) if !plan.councils.contains_key(name) => {
            return Err(Refusal::unknown("council", name, plan.councils.keys()));
        }
        Target::Workflow(name) => (
            Tool::Workflow,
            format!("workflow `{name}`"),
            accesses_of_workflow(plan, authority.agent, name),
        ),
        Target::Council(name) => (
            Tool::CouncilRun,
            format!("council `{name}`"),
            accesses_of_council(plan, authority.agent, name),
        ),
    };
    let refuse =
        |reason| Refusal::NotAllowed { agent: goal.agent.clone(), target: target.clone(), reason };
    match Gate::new(setup, &authority).judge(&needed.map_err(refuse)?, None) {
        Some(Objection { action: Action::Deny, reason, .. }) => {
            Err(refuse(format!("{reason} forbids it")))
        }
        _ if plan.limits.subagent_depth.get() == 0 => {
            Err(refuse("`subagent_depth` is 0".to_owned()))
        }
        _ if !authority.tools.contains(&tool) => {
            Err(refuse(format!("it does not have the `{tool}` tool")))
        }
        Some(Objection { reason, .. }) if !goal.dry_run => {
            let approved = match setup.host.ask(format!("Run {target}? This is asked by {reason}."))
            {
                Some(answer) => answer.await,
                None => false,
            };
            approved
                .then_some(())
                .ok_or_else(|| refuse(format!("{reason} needs approval (`--yes` grants it)")))
        }
        _ => Ok(()),
    }
}

fn check_skills(plan: &Plan, goal: &Goal<'_>, route: &Route) -> Result<(), Refusal> {
    let wanted = |name: &SkillName| {
        goal.skills.contains(name) || plan.agents[goal.agent].required_skills.contains(name)
    };
    let tokens: u64 = plan
        .skills
        .iter()
        .filter(|it| wanted(&it.name))
        .map(|it| estimate_tokens(it.body.len()))
        .sum();
    let budget = plan.models[&route.model].skill_budget.loaded_tokens;
    for name in goal.skills {
        let refuse = |reason| Err(Refusal::Skill { name: name.to_string(), reason });
        match plan.skills.iter().filter(|skill| skill.name == *name).count() {
            0 => {
                return Err(Refusal::unknown(
                    "skill",
                    name,
                    plan.skills.iter().map(|skill| &skill.name),
                ));
            }
            1 if tokens <= budget => {}
            1 => {
                return refuse(format!(
                    "the skills take about {tokens} tokens, and `{}` allows {budget}",
                    route.model
                ));
            }
            sources => return refuse(format!("it is ambiguous, with {sources} sources")),
        }
    }
    Ok(())
}

/// Names every variable and file that is missing at once.
fn require_references(
    plan: &Plan,
    references: References<'_>,
    models: &BTreeSet<ModelId>,
    servers: &BTreeSet<ServerName>,
) -> Result<(), Refusal> {
    let mut missing = BTreeSet::new();
    for model in models.iter().map(|id| &plan.models[id]) {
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
