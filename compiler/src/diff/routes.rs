//! Compares routes and their request parameters.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use zuno_schema::plan::{Plan, Rates, Route, Routes, Routing};

use super::differences::{Difference, Differences, Widens, show};
use super::report::Entry;

/// The old plan and the new one.
pub(super) type Plans<'a> = (&'a Plan, &'a Plan);

/// The fields that a reasoning level becomes, of which the level's name says enough.
const REASONING_FIELDS: [&str; 4] = ["output_config", "reasoning", "reasoning_effort", "thinking"];

/// The other request fields that only shape an answer or label a request. One that is not here may
/// give the model a tool on the provider's side, or let the provider keep the conversation, so a
/// change of it is wider.
const TUNING_FIELDS: [&str; 21] = [
    "frequency_penalty",
    "generationConfig",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "min_p",
    "parallel_tool_calls",
    "presence_penalty",
    "prompt_cache_key",
    "repetition_penalty",
    "seed",
    "stop",
    "stop_sequences",
    "temperature",
    "text",
    "toolConfig",
    "tool_choice",
    "top_k",
    "top_p",
    "user",
    "verbosity",
];

pub(super) fn routes(out: &mut Differences, plans: Plans<'_>, old: &Routes, new: &Routes) {
    let Routes { primary, child, inherited, selectable } = old;
    let start = out.as_slice().len();
    routing(out, plans, "as primary agent, ", primary.as_ref(), new.primary.as_ref());
    routing(out, plans, "", child.as_ref(), new.child.as_ref());
    route_list(out, "inherited", inherited, &new.inherited);
    route_list(out, "selectable", selectable, &new.selectable);
    new_unknown_fields(out, start, old.all(), new.all());
}

pub(super) fn category(out: &mut Differences, plans: Plans<'_>, entry: Entry<'_, Routing>) {
    let (old, new) = match entry {
        Entry::Added(new) => (None, Some(new)),
        Entry::Removed(old) => (Some(old), None),
        Entry::Changed(old, new) => (Some(old), Some(new)),
    };
    let start = out.as_slice().len();
    routing(out, plans, "", old, new);
    new_unknown_fields(
        out,
        start,
        old.into_iter().flat_map(Routing::all),
        new.into_iter().flat_map(Routing::all),
    );
}

/// `prefix` goes before each summary.
fn routing(
    out: &mut Differences,
    (old_plan, new_plan): Plans<'_>,
    prefix: &str,
    old: Option<&Routing>,
    new: Option<&Routing>,
) {
    if old == new {
        return;
    }
    let moves =
        format!("{prefix}moves from {} to {}", priced(old_plan, old), priced(new_plan, new));
    let (Some(Routing { route, fallback }), Some(new)) = (old, new) else {
        return out.push(Difference::new(moves));
    };
    let Route { model, reasoning, parameters: _ } = route;
    if *model != new.route.model {
        let ratio = price_ratio(rates(old_plan, route), rates(new_plan, &new.route));
        out.push(Difference::new(moves + &ratio.unwrap_or_default()));
    } else {
        out.value(&format!("{prefix}reasoning"), reasoning, &new.route.reasoning);
    }
    parameters(out, prefix, route, &new.route);
    fallbacks(out, prefix, fallback, &new.fallback);
}

fn rates<'a>(plan: &'a Plan, route: &Route) -> Option<&'a Rates> {
    Some(&plan.models.get(&route.model)?.price.as_ref()?.rates)
}

fn priced(plan: &Plan, routing: Option<&Routing>) -> String {
    let Some(route) = routing.map(|routing| &routing.route) else {
        return "no route of its own".to_owned();
    };
    match rates(plan, route) {
        Some(rates) => format!("{route} at ${}/${}", rates.input, rates.output),
        None => route.to_string(),
    }
}

/// The end of a sentence that compares two prices, if both are known and the ratio says something.
fn price_ratio(old: Option<&Rates>, new: Option<&Rates>) -> Option<String> {
    let ratio = (new?.input + new?.output) / (old?.input + old?.output);
    let rounded = (ratio * 100.0).round() / 100.0;
    (rounded.is_finite() && rounded > 0.0).then(|| format!(", {rounded}× the price"))
}

fn parameters(out: &mut Differences, prefix: &str, old: &Route, new: &Route) {
    let Route { model: _, reasoning, parameters } = old;
    let fields: BTreeSet<&String> = parameters.keys().chain(new.parameters.keys()).collect();
    for field in fields {
        if *reasoning == new.reasoning || !REASONING_FIELDS.contains(&field.as_str()) {
            let (before, after) = (parameters.get(field), new.parameters.get(field));
            out.value_wider_if(&format!("{prefix}{field}"), &before, &after, !is_known(field));
        }
    }
}

fn fallbacks(out: &mut Differences, prefix: &str, old: &[Route], new: &[Route]) {
    if old == new {
        return;
    }
    let (before, after) = (names(old), names(new));
    if before == after {
        let is_wider =
            old.iter().zip(new).any(|(old, new)| unknown_fields([old]) != unknown_fields([new]));
        let summary = format!("{prefix}parameters change on fallback {}", show(&after));
        out.push(Difference::new(summary).wider_if(is_wider));
    } else {
        out.value(&format!("{prefix}fallback"), &before, &after);
    }
}

/// Compares the routes that can be inherited or chosen, as `kind` says.
fn route_list(out: &mut Differences, kind: &str, old: &[Route], new: &[Route]) {
    if old == new {
        return;
    }
    out.set(&format!("{kind} route"), names(old), names(new), Widens::Never);
    // The executor takes the first of two routes that are alike, so that one is inserted last.
    let by_identity: HashMap<_, _> =
        old.iter().rev().map(|route| ((&route.model, &route.reasoning), route)).collect();
    for route in new {
        if let Some(&before) = by_identity.get(&(&route.model, &route.reasoning))
            && before != route
        {
            parameters(out, &format!("on {kind} {route}, "), before, route);
        }
    }
}

fn names(routes: &[Route]) -> Vec<String> {
    routes.iter().map(ToString::to_string).collect()
}

/// A route that is new has nothing to be compared with, but it can bring a field that no old one
/// had. Reports those, unless a difference from position `start` on is already wider.
fn new_unknown_fields<'a>(
    out: &mut Differences,
    start: usize,
    old: impl Iterator<Item = &'a Route>,
    new: impl Iterator<Item = &'a Route>,
) {
    let so_far = &out.as_slice()[start..];
    if so_far.is_empty() || so_far.iter().any(|difference| difference.wider) {
        return;
    }
    let (old, new) = (unknown_fields(old), unknown_fields(new));
    let gained: BTreeSet<&str> = new.difference(&old).map(|(field, _)| *field).collect();
    out.set("request field", BTreeSet::new(), gained, Widens::ByGaining);
}

/// The parameters of `routes` whose effect cannot be told.
fn unknown_fields<'a>(
    routes: impl IntoIterator<Item = &'a Route>,
) -> HashSet<(&'a str, &'a Value)> {
    let all = routes.into_iter().flat_map(|route| &route.parameters);
    all.filter(|(field, _)| !is_known(field))
        .map(|(field, value)| (field.as_str(), value))
        .collect()
}

fn is_known(field: &str) -> bool {
    REASONING_FIELDS.contains(&field) || TUNING_FIELDS.contains(&field)
}
