//! Works out every route that a run could take, so that the executor never has to translate options
//! into request fields.

use std::collections::BTreeSet;
use std::rc::Rc;

use zuno_schema::ModelId;
use zuno_schema::config::fields::*;
use zuno_schema::plan::{Route, Routes, Routing};

use crate::builtin::{COUNCIL_CATEGORY, COUNCIL_SEATS, GENERAL};
use crate::catalog::Model;
use crate::resolve::parameters::route;
use crate::resolve::reasoning::{self, ReasoningRequest};
use crate::resolve::routes::{Choice, Resolved};
use crate::resolve::{Agent, Team};

/// A model that a `task` call may choose, with one of its levels or variants, or with none.
type Selection<'a> = (&'a Model, Option<ReasoningRequest>);

/// Knows which routes each agent, each category, compaction and council synthesis need.
pub(crate) struct RouteSets<'a> {
    team: &'a Team,
    /// Every model of the plan, sorted by id.
    models: Vec<&'a Model>,
    /// The models that a parent can be running on.
    inheritable: Vec<&'a Model>,
    /// Sorted by model, and then by the name of the reasoning.
    selectable: Vec<Selection<'a>>,
}

/// The routes of one agent, category or piece of side work, before their parameters are lowered.
#[derive(Clone, Copy, Default)]
pub(crate) struct RouteSet<'a> {
    /// The agent whose options the routes carry.
    pub agent: Option<&'a Agent>,
    primary: Option<Resolved<'a>>,
    child: Option<Resolved<'a>>,
    inherited: &'a [&'a Model],
    selectable: &'a [Selection<'a>],
}

impl<'a> RouteSets<'a> {
    pub(crate) fn new(team: &'a Team) -> Self {
        let mut models: Vec<&Model> =
            team.routed_models().iter().map(|route| route.model).collect();
        let kept =
            team.written.flags.kept_models.iter().filter_map(|id| team.catalog.find(id).ok());
        models.extend(kept.map(Rc::as_ref));
        models.sort_by_key(|model| &model.id);
        models.dedup_by_key(|model| &model.id);
        let inheritable = inheritable(team, &models);
        let selectable = selectable(team, &models);
        Self { team, models, inheritable, selectable }
    }

    pub(crate) fn models(&self) -> &[&'a Model] {
        &self.models
    }

    /// Every set of the plan.
    pub(crate) fn all(&'a self) -> impl Iterator<Item = RouteSet<'a>> {
        let agents = self.team.agents.values().map(|agent| self.agent(agent));
        let categories = self.categories().map(|(_, set)| set);
        agents.chain(categories).chain(self.compaction()).chain(self.synthesis())
    }

    pub(super) fn agent(&'a self, agent: &'a Agent) -> RouteSet<'a> {
        let mut set = RouteSet {
            agent: Some(agent),
            primary: agent.as_primary.winner(),
            child: agent.as_child.winner(),
            ..RouteSet::default()
        };
        if agent.mode.can_be_child() {
            set.selectable = &self.selectable;
            // A category node without a route inherits, even if `general` has a route of its own.
            let runs_categories =
                agent.has_role(GENERAL) && !self.team.used_categories().is_empty();
            if set.child.is_none() || runs_categories {
                set.inherited = &self.inheritable;
            }
        }
        set
    }

    /// The categories that nodes use and that the preset routes. `general` runs them.
    pub(super) fn categories(&self) -> impl Iterator<Item = (&'a str, RouteSet<'a>)> {
        let agent = self.team.agents.get(GENERAL);
        self.team.used_categories().into_iter().filter_map(move |name| {
            let child = Some(self.team.category_route(name)?);
            Some((name, RouteSet { agent, child, ..RouteSet::default() }))
        })
    }

    /// Absent when compaction is switched off.
    pub(super) fn compaction(&'a self) -> Option<RouteSet<'a>> {
        if self.team.root().compaction().auto().get() == Some(false) {
            return None;
        }
        Some(side_work(self.team.small_model.as_ref().and_then(Choice::resolved), &self.models))
    }

    /// Absent when a seat cannot be filled, since there is then no council.
    pub(super) fn synthesis(&'a self) -> Option<RouteSet<'a>> {
        if COUNCIL_SEATS.iter().any(|seat| self.team.child(None, seat).is_err()) {
            return None;
        }
        Some(side_work(self.team.category_route(COUNCIL_CATEGORY), &self.inheritable))
    }
}

fn inheritable<'a>(team: &Team, models: &[&'a Model]) -> Vec<&'a Model> {
    let parents = || team.agents.values().filter(|agent| agent.starts_children());
    // A parent that is itself a child may be on any model: a category's, or a chosen one.
    if parents().any(|parent| parent.mode.can_be_child()) {
        return models.to_vec();
    }
    let of_parents: BTreeSet<&ModelId> =
        parents().flat_map(Agent::own_routes).map(|route| &route.model.id).collect();
    models.iter().copied().filter(|model| of_parents.contains(&model.id)).collect()
}

fn selectable<'a>(team: &Team, models: &[&'a Model]) -> Vec<Selection<'a>> {
    let allowed: BTreeSet<&ModelId> =
        team.allowed_models.iter().flatten().map(|choice| &choice.id).collect();
    let mut selections = Vec::new();
    for &model in models.iter().filter(|model| allowed.contains(&model.id)) {
        let mut names = reasoning::available(model);
        names.sort_unstable();
        selections.push((model, None));
        selections
            .extend(names.into_iter().map(|name| (model, Some(ReasoningRequest::named(name)))));
    }
    selections
}

/// The chosen route, or else the model of whichever session needs the work done.
fn side_work<'a>(chosen: Option<Resolved<'a>>, inherited: &'a [&'a Model]) -> RouteSet<'a> {
    match chosen {
        Some(_) => RouteSet { child: chosen, ..RouteSet::default() },
        None => RouteSet { inherited, ..RouteSet::default() },
    }
}

impl<'a> RouteSet<'a> {
    /// The routes that [`Self::freeze`] would hold, made one at a time.
    pub(crate) fn routes(self) -> impl Iterator<Item = Route> {
        let fixed = self.fixed().map(move |resolved| self.lower(resolved));
        fixed.chain(self.inherited_routes()).chain(self.selectable_routes())
    }

    /// The most routes that the set can come to.
    pub(crate) fn max_routes(self) -> usize {
        self.fixed().count() + self.inherited.len() + self.selectable.len()
    }

    fn fixed(self) -> impl Iterator<Item = Resolved<'a>> {
        self.primary.into_iter().chain(self.child).flat_map(Resolved::with_fallbacks)
    }

    pub(super) fn freeze(self) -> Routes {
        Routes {
            primary: self.primary.map(|winner| self.routing(winner)),
            child: self.child.map(|winner| self.routing(winner)),
            inherited: self.inherited_routes().collect(),
            selectable: self.selectable_routes().collect(),
        }
    }

    fn routing(self, winner: Resolved<'_>) -> Routing {
        let fallback = winner.fallbacks().map(|fallback| self.lower(fallback)).collect();
        Routing { route: self.lower(winner), fallback }
    }

    fn lower(self, resolved: Resolved<'_>) -> Route {
        route(resolved.model, self.agent, resolved.request())
    }

    fn inherited_routes(self) -> impl Iterator<Item = Route> {
        self.inherited.iter().map(move |model| route(model, self.agent, None))
    }

    /// A level is left out if the agent's `maxTokens` has no room for its thinking budget.
    fn selectable_routes(self) -> impl Iterator<Item = Route> {
        self.selectable.iter().filter_map(move |(model, request)| {
            let route = route(model, self.agent, request.as_ref());
            (route.reasoning.is_some() == request.is_some()).then_some(route)
        })
    }
}
