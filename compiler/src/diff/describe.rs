//! Words for one difference, and whether it widens what a run can do.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use zuno_diagnostics::text::shorten;
use zuno_schema::config::{Network, OnUnavailable, SandboxMode};
use zuno_schema::permission::{PermissionMode, Rule, deciding};
use zuno_schema::plan::{Plan, PromptPart, Route, Routing};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Finding {
    pub wider: bool,
    pub summary: String,
    pub detail: Option<String>,
}

impl Finding {
    pub(super) fn plain(summary: impl Into<String>) -> Self {
        Self { wider: false, summary: summary.into(), detail: None }
    }

    fn wider_if(self, wider: bool) -> Self {
        Self { wider, ..self }
    }
}

/// A plan, and its value at the path in question. Absent is `null`.
type Side<'a> = (&'a Plan, &'a Value);

pub(super) fn has_entries(section: &str) -> bool {
    ["agents", "categories", "councils", "mcp", "models", "providers", "skills", "workflows"]
        .contains(&section)
}

/// `None` where the difference is better told field by field.
pub(super) fn describe(path: &[&str], before: Side<'_>, after: Side<'_>) -> Option<Vec<Finding>> {
    let (old, new) = (before.1, after.1);
    let own_path = path
        .get(if path.first().is_some_and(|it| has_entries(it)) { 2 } else { 1 }..)
        .unwrap_or_default();
    let label = own_path.join(".");
    let comes_or_goes = old.is_null() || new.is_null();
    let scalar = || Finding::plain(format!("{label} {} → {}", show(old), show(new)).trim_start());
    Some(match path {
        ["categories", _] | [.., "routes", "child"] => route("", before, after),
        ["agents", _, "routes", "primary"] => route("as primary agent, ", before, after),
        [.., "routes", kind @ ("inherited" | "selectable")] => other_routes(kind, old, new),
        [section, _] if has_entries(section) && comes_or_goes => vec![entry(section, old, new)],
        ["workflows", _, "nodes", node] if new.is_null() => {
            vec![Finding::plain(format!("loses node {node}"))]
        }
        ["workflows", _, "nodes", node] if old.is_null() => {
            vec![Finding::plain(format!(
                "gains node {node}, run by {}, after {}",
                show(&new["agent"]),
                show(&new["depends_on"])
            ))]
        }
        ["workflows", _, "nodes", node, "depends_on"] => {
            set(&format!("dependency of {node} on"), old, new, None)
        }
        ["workflows", _, "order"] => {
            let shared = |of: &Value, with: &Value| {
                Vec::from_iter(items(of).iter().filter(|it| items(with).contains(it)).cloned())
            };
            Vec::from_iter((shared(old, new) != shared(new, old)).then(scalar))
        }
        ["agents", _, "tools"] => set("tool", old, new, Some(Widens::Gaining)),
        ["agents", _, "delegates"] => set("delegate", old, new, Some(Widens::Gaining)),
        ["agents", _, "mcp", kind] => {
            set(&format!("MCP {}", kind.trim_end_matches('s')), old, new, Some(Widens::Gaining))
        }
        ["agents", _, "required_skills"] => set("required skill", old, new, None),
        ["agents", _, "rules"] => rules(&typed::<Vec<_>>(old), &typed::<Vec<_>>(new)),
        ["agents", _, "permission_mode"] => {
            vec![scalar().wider_if(typed::<PermissionMode>(new) < typed(old))]
        }
        ["agents", _, "prompt"] | ["instructions"] => {
            parts(path[0] == "agents", &typed::<Vec<_>>(old), &typed::<Vec<_>>(new))
        }
        ["needs", kind] => set(kind.trim_end_matches('s'), old, new, Some(Widens::Gaining)),
        ["model_selection", "allowed_models"] => {
            set("allowed model", old, new, Some(Widens::Gaining))
        }
        ["sandbox", "writable_roots"] => set("writable root", old, new, Some(Widens::Gaining)),
        ["sandbox", "protected_paths"] => set("protected path", old, new, Some(Widens::Losing)),
        ["sandbox", "mode"] => vec![scalar().wider_if(typed::<SandboxMode>(new) > typed(old))],
        ["sandbox", "network"] => vec![scalar().wider_if(typed::<Network>(new) > typed(old))],
        ["sandbox", "on_unavailable"] => {
            vec![scalar().wider_if(typed::<OnUnavailable>(new) > typed(old))]
        }
        ["limits", "budget", _] | ["limits", "subagent_depth"] => {
            let limit = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
            vec![scalar().wider_if(limit(new) > limit(old))]
        }
        // These follow from another field of the same entry.
        ["skills", _, "digest"] | ["model_selection", "digest"] => Vec::new(),
        ["compaction"] | ["models", _, "price"] | ["workflows", _, "nodes", _, "output"]
            if comes_or_goes =>
        {
            vec![scalar()]
        }
        _ if (old.is_object() || old.is_null()) && (new.is_object() || new.is_null()) => {
            return None;
        }
        ["models", _, "base_url" | "headers", ..]
        | ["providers", _, "credentials"]
        | ["sandbox", "shell"] => vec![scalar().wider_if(true)],
        ["mcp", _, key, ..] => vec![scalar().wider_if(!key.ends_with("timeout_ms"))],
        [.., "prompt" | "body" | "seat_prompt"] if !old.is_array() => {
            vec![text(&label, old.as_str().unwrap_or_default(), new.as_str().unwrap_or_default())]
        }
        _ => vec![scalar()],
    })
}

fn typed<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn show(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::Array(list) if list.is_empty() => "none".to_owned(),
        Value::Array(list) => Vec::from_iter(list.iter().map(show)).join(", "),
        Value::String(text) => shorten(text, 120),
        other => shorten(&other.to_string(), 120),
    }
}

fn entry(section: &str, old: &Value, new: &Value) -> Finding {
    let about = match section {
        _ if !old.is_null() => return Finding::plain("is removed"),
        "agents" => format!(", with tools {}", show(&new["tools"])),
        "mcp" => format!(
            ": {}",
            show(&Value::from_iter(
                ["program", "arguments", "url"].iter().filter_map(|key| new.get(key).cloned())
            ))
        ),
        "workflows" => format!(", with nodes {}", show(&new["order"])),
        _ => String::new(),
    };
    Finding::plain(format!("is added{about}")).wider_if(matches!(section, "agents" | "mcp"))
}

#[derive(Clone, Copy, PartialEq)]
enum Widens {
    Gaining,
    Losing,
}

fn set(noun: &str, old: &Value, new: &Value, widens: Option<Widens>) -> Vec<Finding> {
    let only_in = |verb: &str, way, one: &Value, other: &Value| {
        let only: Vec<_> =
            items(one).iter().filter(|item| !items(other).contains(item)).cloned().collect();
        let plural = if only.len() > 1 && !noun.ends_with(" on") && !noun.ends_with(" from") {
            "s"
        } else {
            ""
        };
        (!only.is_empty()).then(|| {
            Finding::plain(format!("{verb} {noun}{plural} {}", show(&only.into())))
                .wider_if(widens == Some(way))
        })
    };
    let findings: Vec<_> = only_in("gains", Widens::Gaining, new, old)
        .into_iter()
        .chain(only_in("loses", Widens::Losing, old, new))
        .collect();
    match findings.is_empty() && items(old) != items(new) {
        true => vec![Finding::plain(format!("reorders {noun} {}", show(new)))],
        false => findings,
    }
}

fn route(prefix: &str, (old_plan, old): Side<'_>, (new_plan, new): Side<'_>) -> Vec<Finding> {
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
            .filter(|ratio| ratio.is_finite())
            .map(|ratio| format!(", {}× the price", (ratio * 100.0).round() / 100.0));
        findings.push(Finding::plain(moves + &ratio.unwrap_or_default()));
    } else if old.route.reasoning != new.route.reasoning {
        findings.push(Finding::plain(format!(
            "{prefix}reasoning {} → {}",
            show(&old.route.reasoning.clone().into()),
            show(&new.route.reasoning.clone().into())
        )));
    } else {
        findings.extend(parameters(prefix, &old.route, &new.route));
    }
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
    let changed =
        keys.into_iter().filter(|key| old.parameters.get(*key) != new.parameters.get(*key));
    changed
        .map(|key| {
            Finding::plain(format!("{prefix}{key} {} → {}", value(old, key), value(new, key)))
        })
        .collect()
}

fn other_routes(kind: &str, old: &Value, new: &Value) -> Vec<Finding> {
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

/// Wider if some call that a rule of either list speaks of is now treated more leniently.
fn rules(old: &[Rule], new: &[Rule]) -> Vec<Finding> {
    let action = |rules: &[Rule], probe: &Rule| {
        deciding(rules, &probe.permission, &probe.pattern).map(|rule| rule.action)
    };
    let is_looser = |probe: &Rule| action(new, probe) < action(old, probe);
    let list =
        |rules: &[Rule]| rules.iter().map(|rule| format!("`{rule}` ({})", rule.origin)).collect();
    let mut findings = set("rule", &list(old), &list(new), None);
    if let [only] = &mut findings[..]
        && only.summary.starts_with("reorders")
    {
        let moved = new
            .iter()
            .zip(old)
            .filter(|(new, old)| new != old)
            .map(|(rule, _)| format!("`{rule}`"));
        only.summary =
            format!("reorders its permission rules, now {}", Vec::from_iter(moved).join(" then "));
    }
    let wider = old.iter().chain(new).any(is_looser);
    findings.into_iter().map(|finding| finding.wider_if(wider)).collect()
}

fn parts(is_prompt: bool, old: &[PromptPart], new: &[PromptPart]) -> Vec<Finding> {
    let origins = |parts: &[PromptPart]| parts.iter().map(|part| part.origin.as_str()).collect();
    if is_prompt && PromptPart::join(old) != PromptPart::join(new) {
        return vec![text("prompt", &PromptPart::join(old), &PromptPart::join(new))];
    }
    let edits = new.iter().filter_map(|part| {
        let before =
            old.iter().find(|it| it.origin == part.origin).filter(|it| it.text != part.text)?;
        Some(text(&part.origin, &before.text, &part.text))
    });
    set("text from", &origins(old), &origins(new), None).into_iter().chain(edits).collect()
}

fn text(label: &str, old: &str, new: &str) -> Finding {
    let (old, new) = (format!("{old}\n"), format!("{new}\n"));
    let diff =
        TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
    Finding {
        wider: false,
        summary: format!(
            "{label} changes (+{} -{} lines)",
            count(ChangeTag::Insert),
            count(ChangeTag::Delete)
        ),
        detail: Some(diff.unified_diff().context_radius(1).to_string()),
    }
}
