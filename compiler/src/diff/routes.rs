//! Words for a change of route.

use serde::Deserialize;
use serde_json::Value;
use zuno_schema::plan::{Plan, Route, Routing};

use super::describe::{Finding, Side, set, show, typed};

/// The fields that a reasoning level becomes, of which the level's name says enough.
const REASONING: [&str; 4] = ["output_config", "reasoning", "reasoning_effort", "thinking"];

pub(super) fn route(
    prefix: &str,
    (old_plan, old): Side<'_>,
    (new_plan, new): Side<'_>,
) -> Vec<Finding> {
    let (old, new) = (Routing::deserialize(old).ok(), Routing::deserialize(new).ok());
    let rates = |plan: &Plan, routing: &Routing| {
        Some(plan.models.get(&routing.route.model)?.price.as_ref()?.rates.clone())
    };
    let priced = |plan, routing: &Option<Routing>| match routing
        .as_ref()
        .map(|it| (&it.route, rates(plan, it)))
    {
        Some((route, Some(rates))) => format!("{route} at ${}/${}", rates.input, rates.output),
        Some((route, None)) => route.to_string(),
        None => "no route of its own".to_owned(),
    };
    let moves =
        format!("{prefix}moves from {} to {}", priced(old_plan, &old), priced(new_plan, &new));
    let (Some(old), Some(new)) = (old, new) else { return vec![Finding::plain(moves)] };

    let mut findings = Vec::new();
    if old.route.model != new.route.model {
        let ratio = rates(old_plan, &old)
            .zip(rates(new_plan, &new))
            .map(|(a, b)| (b.input + b.output) / (a.input + a.output));
        let ratio = ratio
            .filter(|ratio| ratio.is_finite() && *ratio >= 0.005)
            .map(|ratio| format!(", {}× the price", (ratio * 100.0).round() / 100.0));
        findings.push(Finding::plain(moves + &ratio.unwrap_or_default()));
    } else if old.route.reasoning != new.route.reasoning {
        findings.push(Finding::plain(format!(
            "{prefix}reasoning {} → {}",
            show(&old.route.reasoning.clone().into()),
            show(&new.route.reasoning.clone().into())
        )));
    }
    findings.extend(parameters(prefix, &old.route, &new.route));
    if old.fallback != new.fallback {
        let list =
            |routing: &Routing| show(&routing.fallback.iter().map(ToString::to_string).collect());
        findings.push(Finding::plain(match (list(&old), list(&new)) {
            (same, new) if same == new => format!("{prefix}parameters change on fallback {same}"),
            (old, new) => format!("{prefix}fallback {old} → {new}"),
        }));
    }
    findings
}

fn parameters(prefix: &str, old: &Route, new: &Route) -> Vec<Finding> {
    let keys: std::collections::BTreeSet<_> =
        old.parameters.keys().chain(new.parameters.keys()).collect();
    let value = |route: &Route, key: &str| show(route.parameters.get(key).unwrap_or(&Value::Null));
    let is_implied = |key: &str| old.reasoning != new.reasoning && REASONING.contains(&key);
    let changed = keys
        .into_iter()
        .filter(|key| old.parameters.get(*key) != new.parameters.get(*key) && !is_implied(key));
    changed
        .map(|key| {
            Finding::plain(format!("{prefix}{key} {} → {}", value(old, key), value(new, key)))
        })
        .collect()
}

pub(super) fn other_routes(kind: &str, old: &Value, new: &Value) -> Vec<Finding> {
    let (old, new) = (typed::<Vec<Route>>(old), typed::<Vec<Route>>(new));
    let names = |routes: &[Route]| routes.iter().map(ToString::to_string).collect();
    let mut findings = set(&format!("{kind} route"), &names(&old), &names(&new), None);
    for route in &new {
        let same =
            old.iter().find(|it| (&it.model, &it.reasoning) == (&route.model, &route.reasoning));
        findings.extend(
            same.into_iter()
                .flat_map(|old| parameters(&format!("on {kind} {route}, "), old, route)),
        );
    }
    findings
}
