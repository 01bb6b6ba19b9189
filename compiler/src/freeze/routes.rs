//! Works out every route that a run could take, so that the executor never lowers an option.

use std::collections::BTreeMap;

use zuno_schema::CategoryName;
use zuno_schema::plan::{Route, Routes, Routing};

use crate::builtin::{COUNCIL_CATEGORY, GENERAL};
use crate::catalog::Model;
use crate::resolve::parameters::{route, routing};
use crate::resolve::reasoning::{self, Request};
use crate::resolve::routes::Choice;
use crate::resolve::{Agent, Team};

pub(super) struct Freezer<'a> {
    team: &'a Team,
    /// Every model of the plan, sorted.
    used: Vec<&'a Model>,
    /// The models that a parent can be running on.
    inheritable: Vec<&'a Model>,
    /// The models that a `task` call may choose.
    selectable: Vec<&'a Model>,
}

impl<'a> Freezer<'a> {
    pub(super) fn new(team: &'a Team, used: &[&'a Model]) -> Self {
        let mut used = used.to_vec();
        used.sort_by_key(|model| &model.id);
        let allowed = team.allowed_models().unwrap_or_default();
        let is_allowed = |model: &&Model| allowed.iter().any(|choice| choice.id == model.id);
        let parents = || team.agents.values().filter(|agent| agent.starts_children());
        let of_parents = Team::models_of(parents());
        // A parent that is itself a child may be on a category's model, or on a chosen one.
        let nested = parents().any(|parent| parent.mode.can_be_child());
        let is_inheritable = |model: &&Model| nested || of_parents.contains_key(&model.id);
        Self {
            team,
            inheritable: used.iter().copied().filter(is_inheritable).collect(),
            selectable: used.iter().copied().filter(is_allowed).collect(),
            used,
        }
    }

    pub(super) fn agent(&self, agent: &Agent) -> Routes {
        let child = agent.as_child.winner().map(|winner| routing(winner, Some(agent)));
        let runs_categories =
            || agent.is(GENERAL) && self.team.nodes().any(|(node, _)| node.category.is_some());
        let inherits = agent.mode.can_be_child() && (child.is_none() || runs_categories());
        let efforts = |model: &&Model| {
            let declared =
                reasoning::available(model).into_iter().map(|it| Some(Request::named(it)));
            let requests = [None].into_iter().chain(declared);
            let mut routes: Vec<_> =
                requests.map(|it| route(model, Some(agent), it.as_ref())).collect();
            routes.sort_by(|a, b| a.reasoning.cmp(&b.reasoning));
            routes.dedup();
            routes
        };
        Routes {
            primary: agent.as_primary.winner().map(|winner| routing(winner, Some(agent))),
            child,
            inherited: if inherits { defaults(&self.inheritable, Some(agent)) } else { Vec::new() },
            selectable: match agent.mode.can_be_child() {
                true => self.selectable.iter().flat_map(efforts).collect(),
                false => Vec::new(),
            },
        }
    }

    pub(super) fn categories(&self) -> BTreeMap<CategoryName, Routing> {
        let general = self.team.agents.get(GENERAL);
        let route_of = |name: &CategoryName| {
            Some((name.clone(), routing(self.team.category(name)?.resolved()?, general)))
        };
        self.team.nodes().filter_map(|(node, _)| route_of(node.category.as_ref()?)).collect()
    }

    pub(super) fn compaction(&self) -> Routes {
        side_work(self.team.small_model(), &self.used)
    }

    pub(super) fn synthesis(&self) -> Routes {
        side_work(self.team.category(COUNCIL_CATEGORY), &self.inheritable)
    }
}

/// The chosen route, or else the model of whichever session needs the work done.
fn side_work(chosen: Option<Choice>, inheritable: &[&Model]) -> Routes {
    match chosen.as_ref().and_then(Choice::resolved) {
        Some(resolved) => Routes { child: Some(routing(resolved, None)), ..Routes::default() },
        None => Routes { inherited: defaults(inheritable, None), ..Routes::default() },
    }
}

fn defaults(models: &[&Model], agent: Option<&Agent>) -> Vec<Route> {
    models.iter().map(|model| route(model, agent, None)).collect()
}
