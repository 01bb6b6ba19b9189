//! What `zuno probe` says before and after it tries the routes.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;
use zuno_diagnostics::text::{count, quoted, shorten};
use zuno_schema::ModelId;
use zuno_schema::event::{Failure, Usage};
use zuno_schema::plan::{Api, Plan, Route};

use super::table::{Table, paragraph};
use super::{cost, dollars, time};
use crate::advice;
use crate::probe::{Check, Target, Tried, Verdict, worst_cases};

const MAX_ERROR_CHARS: usize = 1000;

/// The most that a probe can take.
#[derive(Serialize)]
pub(crate) struct Bound {
    routes: usize,
    requests: usize,
    tokens: u64,
    /// US dollars, without the models that have no price.
    cost: f64,
    unpriced: BTreeSet<ModelId>,
    /// Whether the budget is what bounds `cost`.
    #[serde(skip)]
    is_by_budget: bool,
}

impl Bound {
    pub(crate) fn new(plan: &Plan, targets: &[Target], max_cost: Option<f64>) -> Self {
        let (mut requests, mut unpriced) = (Vec::new(), BTreeSet::new());
        for Target { route, checks } in targets {
            requests.extend(checks.iter().flat_map(|check| worst_cases(plan, route, check)));
            if plan.models[&route.model].price.is_none() {
                unpriced.insert(route.model.clone());
            }
        }
        let costs = || requests.iter().map(|request| request.cost);
        // A budget is passed by one request at most.
        let by_budget = max_cost.map_or(f64::MAX, |max| max + costs().fold(0.0, f64::max));
        Self {
            routes: targets.len(),
            requests: requests.len(),
            tokens: requests.iter().map(|request| request.tokens).fold(0, u64::saturating_add),
            cost: costs().sum::<f64>().min(by_budget),
            unpriced,
            is_by_budget: by_budget < costs().sum(),
        }
    }

    pub(crate) fn announcement(&self) -> String {
        let (routes, requests) = (count(self.routes, "route"), count(self.requests, "request"));
        let rounded_up = dollars((self.cost * 1e4).ceil() / 1e4);
        let price = match (self.unpriced.is_empty(), self.cost > 0.0) {
            (true, _) => format!(" and {rounded_up}"),
            (false, true) => {
                format!(" and {rounded_up}, apart from the unpriced {}", quoted(&self.unpriced))
            }
            (false, false) => format!(", with no price known for {}", quoted(&self.unpriced)),
        };
        let condition = if self.is_by_budget {
            "That is the budget, and one answer that runs to its route's output cap"
        } else {
            "That is if every answer runs to its route's output cap"
        };
        format!(
            "Trying {routes} with up to {requests}: at most {} tokens{price}.\n\
             {condition}; each asks for one sentence.\n",
            self.tokens
        )
    }
}

#[derive(Serialize)]
pub(crate) struct Report<'a> {
    at_most: Bound,
    routes: Vec<RouteReport<'a>>,
    usage: Usage,
}

#[derive(Serialize)]
struct RouteReport<'a> {
    #[serde(flatten)]
    route: &'a Route,
    api: Api,
    dialect: &'a str,
    checks: Vec<CheckReport<'a>>,
}

#[derive(Serialize)]
struct CheckReport<'a> {
    check: &'static str,
    /// For a schema, a node that has it.
    node: Option<&'a str>,
    /// `null` in a dry run, or if the probe was interrupted first.
    status: Option<Verdict>,
    error: Option<Failure>,
    latency_ms: u64,
    usage: Usage,
}

impl<'a> Report<'a> {
    /// `results` has, for each target, those of its checks that have ended.
    pub(crate) fn new(
        plan: &'a Plan,
        targets: &'a [Target],
        results: &[Vec<Tried>],
        at_most: Bound,
    ) -> Self {
        let (mut routes, mut usage) = (Vec::new(), Usage::default());
        for (Target { route, checks }, ended) in targets.iter().zip(results) {
            let mut tried = ended.iter();
            let checks = checks.iter().map(|check| CheckReport::new(check, tried.next()));
            let model = &plan.models[&route.model];
            let (api, dialect) = (model.api, model.dialect.name.as_str());
            routes.push(RouteReport { route, api, dialect, checks: checks.collect() });
        }
        for tried in results.iter().flatten() {
            usage += tried.usage;
        }
        Self { at_most, routes, usage }
    }

    pub(crate) fn text(&self) -> String {
        let mut table = Table::new(["ROUTE", "DIALECT", "CHECK", "RESULT", "LATENCY", "COST"]);
        let mut errors = String::new();
        for (position, report) in self.routes.iter().enumerate() {
            let route = self.name_of(position);
            for check in &report.checks {
                let name = match check.node {
                    Some(node) => format!("{} of {node}", check.check),
                    None => check.check.to_owned(),
                };
                let result =
                    check.status.map_or("not tried".to_owned(), |status| status.to_string());
                let (latency, spent) = match check.status {
                    None | Some(Verdict::Skipped) => ("-".to_owned(), "-".to_owned()),
                    Some(_) => (latency(check.latency_ms), cost(&check.usage)),
                };
                table.row([&route, report.dialect, &name, &result, &latency, &spent]);
                if let Some(error) = &check.error {
                    errors += &paragraph(&format!("{route}, {name}: {error}"));
                }
            }
        }
        let statuses =
            || self.routes.iter().flat_map(|route| &route.checks).map(|check| check.status);
        let passed = statuses().filter(|status| *status == Some(Verdict::Passed)).count();
        if statuses().all(|status| status.is_none()) {
            return table.to_string();
        }
        let total = count(statuses().count(), "check");
        format!("{table}\n{errors}{passed} of {total} passed, cost: {}\n", cost(&self.usage))
    }

    /// Routes that differ only in their options are numbered.
    fn name_of(&self, position: usize) -> String {
        let name = self.routes[position].route.to_string();
        let is_namesake = |other: &&RouteReport<'_>| other.route.to_string() == name;
        match self.routes[..position].iter().filter(is_namesake).count() {
            0 => name,
            earlier => format!("{name} #{}", earlier + 1),
        }
    }
}

impl<'a> CheckReport<'a> {
    fn new(check: &'a Check, tried: Option<&Tried>) -> Self {
        let error = tried.and_then(|tried| tried.error.clone()).map(|error| {
            let message = shorten(&error.message, MAX_ERROR_CHARS);
            let message = message.trim_end().trim_end_matches('.').to_owned();
            advice::in_failure(&Failure { message, ..error })
        });
        Self {
            check: check.name(),
            node: match check {
                Check::Schema { node, .. } => Some(node),
                Check::Text | Check::Tools { .. } => None,
            },
            status: tried.map(|tried| tried.verdict),
            error,
            latency_ms: tried.map_or(0, |tried| tried.time.as_millis() as u64),
            usage: tried.map(|tried| tried.usage).unwrap_or_default(),
        }
    }
}

fn latency(millis: u64) -> String {
    if millis < 1000 { format!("{millis}ms") } else { time(Duration::from_millis(millis)) }
}
