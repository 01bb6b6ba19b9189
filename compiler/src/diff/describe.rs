//! Words for one difference, and whether it widens what a run can do.

use serde::de::DeserializeOwned;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use zuno_diagnostics::text::shorten;
use zuno_schema::config::{Network, OnUnavailable, SandboxMode};
use zuno_schema::permission::PermissionMode;
use zuno_schema::plan::{Plan, PromptPart};

use super::permissions::rules;
use super::routes::{other_routes, route};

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

    pub(super) fn wider_if(self, wider: bool) -> Self {
        Self { wider, ..self }
    }
}

/// A plan, and its value at the path in question. Absent is `null`.
pub(super) type Side<'a> = (&'a Plan, &'a Value);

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
        ["workflows", name, "nodes", node] if old.is_null() => {
            let (agent, after_nodes) = (show(&new["agent"]), show(&new["depends_on"]));
            let runners = before.0.workflows.get(*name).into_iter().flat_map(|it| &it.nodes);
            let is_wider = has_more_tools(after.0, &agent, runners.map(|node| node.agent.as_str()));
            let summary = format!("gains node {node}, run by {agent}, after {after_nodes}");
            vec![Finding::plain(summary).wider_if(is_wider)]
        }
        ["default_agent"] | ["workflows", _, "nodes", _, "agent"] => {
            vec![scalar().wider_if(has_more_tools(after.0, &show(new), [show(old).as_str()]))]
        }
        // A lower price lets a cost budget buy more.
        ["models", _, "price", ..] if old.is_number() && new.is_number() => {
            let has_budget = after.0.limits.budget.max_cost.is_some();
            vec![scalar().wider_if(has_budget && new.as_f64() < old.as_f64())]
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

pub(super) fn typed<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

fn has_more_tools<'a>(plan: &Plan, name: &str, than: impl IntoIterator<Item = &'a str>) -> bool {
    let tools = |name: &str| plan.agents.get(name).into_iter().flat_map(|agent| &agent.tools);
    let known = Vec::from_iter(than.into_iter().flat_map(tools));
    tools(name).any(|tool| !known.contains(&tool))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn show(value: &Value) -> String {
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
pub(super) enum Widens {
    Gaining,
    Losing,
}

pub(super) fn set(noun: &str, old: &Value, new: &Value, widens: Option<Widens>) -> Vec<Finding> {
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
