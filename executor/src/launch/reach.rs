//! Which models, servers and sandbox modes one run could come to use.

use std::collections::{BTreeSet, HashSet};

use zuno_schema::event::Target;
use zuno_schema::plan::{Agent, Routing};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, ModelId, ServerName};

use super::preflight::Goal;
use crate::Refusal;
use crate::authority::Authority;
use crate::provider::unfit;
use crate::run::Setup;
use crate::tools::accesses_of_workflow;

/// Everything that this run could use, found by following every delegation that it could make.
#[derive(Default)]
pub(super) struct Reach {
    pub models: BTreeSet<ModelId>,
    /// Those that receive the run's own input.
    first_models: BTreeSet<ModelId>,
    pub servers: BTreeSet<ServerName>,
    pub warnings: Vec<String>,
    visited: HashSet<(AgentName, ModelId, usize, BTreeSet<Tool>)>,
}

impl Reach {
    pub(super) fn of(setup: &Setup, goal: &Goal<'_>, routing: &Routing) -> Self {
        let mut reach = Self::default();
        let primary = Authority::primary(setup, goal.agent);
        reach.note_sandbox(setup, &primary, primary.agent.tools.contains(&Tool::Shell));
        let first = match goal.target {
            Target::Agent => vec![(primary.clone(), routing.clone())],
            Target::Workflow(name) => nodes(setup, &primary, name, &routing.route.model),
            Target::Council(name) => {
                reach.synthesis(setup, name, &routing.route.model);
                seats(setup, &primary, name, &routing.route.model)
            }
        };
        for (authority, routing) in first {
            reach.first_models.extend(routing.all().map(|route| route.model.clone()));
            reach.visit(setup, &authority, &routing);
        }
        let small =
            setup.plan.compaction.as_ref().and_then(|compaction| compaction.routes.child.as_ref());
        reach.models.extend(small.map(|routing| routing.route.model.clone()));
        reach
    }

    fn visit(&mut self, setup: &Setup, authority: &Authority<'_>, routing: &Routing) {
        let plan = &setup.plan;
        let lineage =
            || authority.ancestors.iter().map(|(_, agent)| *agent).chain([authority.agent]);
        self.servers.extend(
            plan.mcp.keys().filter(|it| lineage().all(|agent| agent.mcp.may_use(it))).cloned(),
        );
        self.note_sandbox(
            setup,
            authority,
            lineage().all(|agent: &Agent| agent.tools.contains(&Tool::Shell)),
        );
        for model in routing.all().map(|route| &route.model) {
            self.models.insert(model.clone());
            let state = (
                authority.name.clone(),
                model.clone(),
                authority.ancestors.len(),
                authority.tools.clone(),
            );
            if !plan.models[model].tool_call || !self.visited.insert(state) {
                continue;
            }
            let mut children = Vec::new();
            for name in
                authority.agent.delegates.iter().filter(|_| authority.tools.contains(&Tool::Task))
            {
                let agent = &plan.agents[name];
                let selectable = agent.routes.selectable.iter().cloned().map(Routing::from);
                let routings = agent.routes.under(model).into_iter().chain(selectable);
                children
                    .extend(routings.map(|routing| (authority.child(setup, name, agent), routing)));
            }
            for name in plan.workflows.keys().filter(|_| authority.tools.contains(&Tool::Workflow))
            {
                if accesses_of_workflow(plan, authority.agent, name).is_ok() {
                    children.extend(nodes(setup, authority, name, model));
                }
            }
            for name in plan.councils.keys().filter(|_| authority.tools.contains(&Tool::CouncilRun))
            {
                self.synthesis(setup, name, model);
                children.extend(seats(setup, authority, name, model));
            }
            children.iter().for_each(|(child, routing)| self.visit(setup, child, routing));
        }
    }

    fn synthesis(&mut self, setup: &Setup, name: &str, parent: &ModelId) {
        let routing = setup.plan.councils[name].synthesis.routes.under(parent);
        self.models.extend(routing.iter().flat_map(Routing::all).map(|route| route.model.clone()));
    }

    fn note_sandbox(&mut self, setup: &Setup, authority: &Authority<'_>, wants_shell: bool) {
        let warning = match wants_shell.then(|| setup.sandbox.confinement(authority.can_edit())) {
            Some(Err(reason)) => Some(format!(
                "`shell` is withheld, because the sandbox cannot be enforced: {reason}; \
                 `--sandbox-on-unavailable run-unconfined` runs it without one"
            )),
            Some(Ok(confinement)) => confinement
                .waived
                .map(|reason| format!("`shell` runs unconfined, without a sandbox: {reason}")),
            None => None,
        };
        self.warnings.extend(warning);
    }

    pub(super) fn check(&self, setup: &Setup, goal: &Goal<'_>) -> Result<(), Refusal> {
        let models = &setup.plan.models;
        for media in &goal.input.media {
            for model in &self.first_models {
                if let Some(reason) = unfit(&models[model], media) {
                    let (file, model) = (media.name.clone(), model.clone());
                    return Err(Refusal::Attachment { file, model, reason });
                }
            }
        }
        let unpriced: Vec<_> =
            self.models.iter().filter(|id| models[*id].price.is_none()).cloned().collect();
        match setup.settings.budget.max_cost {
            Some(_) if !unpriced.is_empty() => Err(Refusal::Unpriced(unpriced)),
            _ => Ok(()),
        }
    }
}

fn nodes<'a>(
    setup: &'a Setup,
    parent: &Authority<'a>,
    name: &str,
    model: &ModelId,
) -> Vec<(Authority<'a>, Routing)> {
    let plan = &setup.plan;
    let nodes = plan.workflows[name].nodes.iter();
    nodes
        .filter_map(|node| {
            Some((
                parent.child(setup, &node.agent, &plan.agents[&node.agent]),
                plan.node_routing(node, model)?,
            ))
        })
        .collect()
}

fn seats<'a>(
    setup: &'a Setup,
    parent: &Authority<'a>,
    name: &str,
    model: &ModelId,
) -> Vec<(Authority<'a>, Routing)> {
    let seats = setup.plan.councils[name].seats.iter().map(|seat| (seat, &setup.plan.agents[seat]));
    seats
        .filter_map(|(seat, agent)| {
            Some((parent.child(setup, seat, agent), agent.routes.under(model)?))
        })
        .collect()
}
