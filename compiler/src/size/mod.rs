//! Refuses a config that is too large to resolve, or whose plan could not be read back.
//!
//! A plan gives each agent its own copy of the global rules, and each route its own copy of the
//! request options, so a small config can stand for a huge plan. Once these checks have passed,
//! later work may be in proportion to the plan.

mod estimate;
mod measure;

use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::config::fields::*;
use zuno_schema::json::MAX_VALUES;
use zuno_schema::plan::{MAX_BYTES, Routes};

use self::estimate::Estimate;
use self::measure::Size;
use crate::freeze::{self, RouteSets};
use crate::raised::too_large::{self, MAX_AGENTS, MAX_COPIES, MAX_RULES};
use crate::resolve::policy::Policy;
use crate::resolve::{Team, reasoning};
use crate::written::Written;

/// The limits that must hold before anything is resolved.
pub(crate) fn check_written(written: &Written, policy: &Policy) -> Result<(), Box<Diagnostic>> {
    if let Some(span) = policy.lists().filter_map(|list| list.get(MAX_RULES)?.span).min() {
        return Err(too_large::report(MAX_RULES, "permission rules in one list", span).into());
    }
    let agents = written.root().agents();
    let count = agents.names().count();
    if count > MAX_AGENTS {
        return Err(too_large::report(MAX_AGENTS, "agents", agents.key_span()).into());
    }
    if count * policy.global.len() > MAX_COPIES {
        let what = "agents times global rules";
        return Err(too_large::report(MAX_COPIES, what, agents.key_span()).into());
    }
    // Resolving matches each agent's tools against these patterns, so their length matters already.
    let rules = policy.global.iter().map(|placed| &placed.rule);
    let bytes: usize = rules.map(|rule| rule.permission.len() + rule.pattern.len()).sum();
    let enabled = agents.values().filter(|agent| agent.disable().get() != Some(true)).count();
    check_plan_size(Size { bytes: bytes as u64, values: 0 }.times(enabled), written)
}

/// Checks that the plan of `team` can be read back, in up to three steps of growing cost.
pub(crate) fn check_team(team: &Team) -> Result<(), Box<Diagnostic>> {
    let sets = RouteSets::new(team);
    check_route_count(team, sets.models().len())?;
    let fits = |size| check_plan_size(size, &team.written);

    // Nearly every config is far below the limits, and an estimate shows that.
    let estimate = Estimate::new(team, &sets);
    if fits(estimate.copies + estimate.rest).is_ok() {
        return Ok(());
    }
    // Each copy is dropped before the next is made, so measuring them takes little memory.
    let mut copies = Size::default();
    for size in sizes_of_copies(team, &sets) {
        copies += size;
        fits(copies)?;
    }
    if fits(estimate.with_measured(copies)).is_ok() {
        return Ok(());
    }
    // The plan is so close to a limit that only the whole of it can decide.
    fits(Size::of_plan_file(&freeze::plan(team)))
}

fn check_route_count(team: &Team, routed_models: usize) -> Result<(), Box<Diagnostic>> {
    let children = || team.agents.values().filter(|agent| agent.mode.can_be_child());
    let inheriting = children().filter(|agent| agent.as_child.winner().is_none()).count();
    let allowed = team.allowed_models.iter().flatten().filter_map(|choice| choice.resolved());
    let selectable: usize = allowed.map(|route| 1 + reasoning::available(route.model).len()).sum();
    if inheriting * routed_models + children().count() * selectable > MAX_COPIES {
        let span = team.root().agents().key_span();
        return Err(too_large::report(MAX_COPIES, "agents times routes", span).into());
    }
    Ok(())
}

/// The size of each part of the plan that can repeat what other parts hold. No two overlap.
fn sizes_of_copies<'a>(team: &'a Team, sets: &'a RouteSets<'a>) -> impl Iterator<Item = Size> {
    let agents =
        team.agents.values().map(|agent| Size::of(&freeze::agent(agent, Routes::default())));
    let models =
        sets.models().iter().filter_map(|model| Some(Size::of(&freeze::model(team, model)?)));
    let routes = sets.all().flat_map(|set| set.routes()).map(|route| Size::of(&route));
    agents.chain(models).chain(routes)
}

/// Refuses a size that the executor would refuse to read.
fn check_plan_size(size: Size, written: &Written) -> Result<(), Box<Diagnostic>> {
    let limit = if size.bytes > MAX_BYTES {
        format!("{} MiB", MAX_BYTES >> 20)
    } else if size.values > MAX_VALUES as u64 {
        format!("{MAX_VALUES} values")
    } else {
        return Ok(());
    };
    Err(too_large::report_plan(&limit, source_of_copies(written)).into())
}

/// The key whose entries the copies are made for.
fn source_of_copies(written: &Written) -> Option<Span> {
    written.root().agents().key_span_if_set().or(written.root().provider().key_span_if_set())
}

#[cfg(test)]
mod tests;
