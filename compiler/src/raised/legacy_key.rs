use std::sync::LazyLock;

use serde_json::Value;
use zuno_diagnostics::{Change, Diagnostic, Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Cursor, ModelChoice, Permission, Preset};
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;

use crate::cursor::At;
use crate::foreign_tools::{our_list, our_name, our_permission};
use crate::key_path::KeyPath;
use crate::names::has_wildcard;
use crate::tree::{Kind, Node, joined};

pub(crate) static RULE: Rule = Rule {
    id: "legacy-key",
    severity: Severity::Error,
    summary: "A key or a shape from an earlier version of the format is used.",
    explanation: "\
        zuno does not read these spellings. The finding names the replacement. `--fix` applies the \
        replacement in the cases where it is certain: a plain rename, rules written directly under \
        `permission`, and `tools` written as a map, in which `false` denies a tool. The finding is \
        only a warning for a key that concerns the display or updates, such as `theme`.",
};

/// Old keys of one kind of object, and what to write instead.
type OldKeys = (KeyPath, &'static [&'static str], Replacement);

#[derive(Clone, Copy)]
enum Replacement {
    /// The same value under this key.
    Rename(&'static str),
    /// Something that only the writer can do.
    Advice(&'static str),
    /// Nothing, since the key could not change a run.
    Unneeded(&'static str),
}

static OLD_KEYS: LazyLock<Vec<OldKeys>> = LazyLock::new(|| {
    use Replacement::{Advice, Rename, Unneeded};
    const GONE: &str = "remove it; it has no replacement";
    const MCP_READERS: &[&str] =
        &["list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];
    const EDITORS: &[&str] = &["write", "apply_patch"];

    let root = KeyPath::ROOT;
    let (top, agent, provider) = (root.untyped(), root.agents().any(), root.provider().any());
    let global_rules = root.permission().rules().untyped();
    let own_rules = agent.permission().rules().untyped();
    let preset_route = root.presets().any().untyped().any_member().any_member();
    let (edit, read) = (Rename(Tool::Edit.permission()), Rename(Tool::Read.permission()));
    vec![
        (top, &["agent", "mode"], Rename(root.agents().key())),
        (top, &["reference"], Rename(root.references().key())),
        (top, &["theme", "keybinds", "tui"], Unneeded("move it to `tui.json`")),
        (top, &["share", "autoshare", "autoupdate", "username", "layout"], Unneeded(GONE)),
        (top, &["enterprise", "experimental", "authorization"], Advice(GONE)),
        (top, &["plugin", "plugin_runtime"], Advice(GONE)),
        (root.server().untyped(), &["mdns", "cors"], Unneeded(GONE)),
        (root.tools().untyped(), &["memory_propose"], Rename("memory_update")),
        (agent.untyped(), &["maxSteps"], Rename(agent.steps().key())),
        (global_rules, EDITORS, edit),
        (global_rules, MCP_READERS, read),
        (own_rules, EDITORS, edit),
        (own_rules, MCP_READERS, read),
        (
            provider.untyped(),
            &["npm"],
            Advice("use `transport`, such as `\"transport\": \"openai-compatible\"`"),
        ),
        (provider.models().any().provider().untyped(), &["npm"], Advice("use `transport`")),
        (preset_route, &["variant"], Advice("a preset takes a provider-neutral `reasoning` level")),
    ]
});

/// Reports each legacy spelling in a layer, and renames it or marks it as faulty, so that
/// validation does not report it again.
pub(crate) fn replace(layer: &mut Node, out: &mut Vec<Diagnostic>) {
    for (place, keys, replacement) in OLD_KEYS.iter() {
        place.visit_mut(layer, |path, object| replace_keys(path, object, keys, *replacement, out));
    }
    let root = KeyPath::ROOT;
    for place in [root.permission(), root.agents().any().permission()] {
        place.visit_mut(layer, |path, permission| {
            if let Some(span) = direct_rule(permission) {
                let changes = move_into_rules(path, permission);
                let finding = reject(permission, span, "`permission` cannot hold rules directly");
                let help = r#"write `{"mode": "standard", "rules": {"shell": "ask"}}`"#;
                out.push(Diagnostic { changes, ..finding.help(help) });
            }
        });
    }
    root.agents().any().tools().visit_mut(layer, |path, tools| {
        if let Kind::Object(_) = tools.kind {
            let changes = replace_switches(path, tools).unwrap_or_default();
            let finding = reject(tools, tools.key_span, "an agent's `tools` is a list, not a map");
            let help = "for each `false`, write a `deny` under `permission.rules`; or list the \
                        tools to keep, such as `[\"read\", \"grep\"]`";
            out.push(Diagnostic { changes, ..finding.help(help) });
        }
    });
    root.presets().any().visit_mut(layer, |_, preset| {
        if let Some(span) = direct_route(preset) {
            let finding = reject(preset, span, "a preset cannot hold routes directly");
            out.push(finding.help("put them under `agents` or `categories`"));
        }
    });
}

fn replace_keys(
    path: &[&str],
    object: &mut Node,
    keys: &[&str],
    replacement: Replacement,
    out: &mut Vec<Diagnostic>,
) {
    let Some(members) = object.members_mut() else { return };
    for key in keys {
        let Some((index, _, mut value)) = members.shift_remove_full(*key) else { continue };
        let finding =
            RULE.report(format!("`{key}` is no longer read")).at(value.key_span, "legacy key");
        out.push(match replacement {
            // A top-level `"mode": "x"` was never a map of agents.
            Replacement::Rename(new)
                if new == KeyPath::ROOT.agents().key() && value.scalar().is_some() =>
            {
                finding.help(format!("`{new}` defines agents, and `default_agent` chooses one"))
            }
            Replacement::Rename(new) => match members.get(new) {
                Some(other) if other.to_json() == value.to_json() => {
                    let finding = finding.help(format!("remove it; `{new}` says the same"));
                    finding.change(Change::Remove(joined(path, &[key])))
                }
                Some(_) => finding.help(format!("move its content to `{new}`")),
                None => {
                    members.shift_insert(index, new.to_owned(), value);
                    finding.help(format!("use `{new}`")).rename(key, new)
                }
            },
            Replacement::Advice(advice) => {
                if matches!(value.kind, Kind::Faulty) {
                    members.insert((*key).to_owned(), value);
                    continue;
                }
                value.kind = Kind::Faulty;
                members.insert((*key).to_owned(), value);
                finding.help(advice)
            }
            Replacement::Unneeded(advice) => finding.severity(Severity::Warning).help(advice),
        });
    }
}

/// The rules keep their order, since the last match wins.
fn move_into_rules(path: &[&str], permission: &Node) -> Vec<Change> {
    let rules = KeyPath::ROOT.permission().rules().key();
    let written = At::<Permission>::root(permission);
    if let Some(action) = written.cast::<Action>().get() {
        let value = serde_json::json!({ rules: { "*": action } });
        return vec![Change::Replace { path: joined(path, &[]), value }];
    }
    let flat = Vec::from_iter(written.other_members().map(|(key, _)| key));
    if flat.is_empty() {
        return Vec::new();
    }
    if flat.len() == written.members().count() {
        return vec![Change::Move { from: joined(path, &[]), to: joined(path, &[rules]) }];
    }
    // They are added at the end, which is their place only if they are written after `rules`.
    if written.rules().is_set()
        && written.other_members().any(|(_, rule)| rule.key_span() < written.rules().key_span())
    {
        return Vec::new();
    }
    let move_one =
        |key| Change::Move { from: joined(path, &[key]), to: joined(path, &[rules, key]) };
    flat.into_iter().map(move_one).collect()
}

/// What says the same as a map of tools, if that is certain. A `true` only ever repeats the default,
/// except after a wildcard that is `false`.
fn replace_switches(path: &[&str], tools: &Node) -> Option<Vec<Change>> {
    let mut switches: Vec<(&str, bool)> = Vec::new();
    for (name, value) in tools.members()? {
        switches.push((name.as_str(), value.scalar()?.as_bool()?));
    }
    let named = |wanted| switches.iter().filter(move |(_, is_on)| *is_on == wanted);
    let denied = Vec::from_iter(named(false).map(|(name, _)| our_permission(name)));
    let mut kept = our_list(named(true).map(|(name, _)| *name));
    kept.retain(|name| !denied.contains(&our_permission(name)));

    if switches.first() == Some(&("*", false)) && !kept.is_empty() {
        let is_exact = !switches[1..].iter().any(|(name, _)| has_wildcard(name));
        let list = Change::Replace { path: joined(path, &[]), value: kept.into() };
        return is_exact.then(|| vec![list]);
    }
    // `{read: true, grep: true}` takes nothing away there, and reads like a list that does.
    if denied.is_empty() && !kept.iter().any(|name| our_permission(name) == Tool::Edit.permission())
    {
        return None;
    }
    let may_be_denied = |name: &&str| our_name(name).is_none() || denied.contains(&"*");
    if denied.iter().any(|name| has_wildcard(name)) && kept.iter().any(may_be_denied) {
        return None;
    }
    let rules = KeyPath::ROOT.permission().rules();
    let agent = joined(&path[..path.len() - 1], rules.steps());
    let deny = |name: &str| Change::Add {
        path: joined(&agent, &[name]),
        value: serde_json::json!(Action::Deny),
    };
    Some(denied.into_iter().map(deny).chain([Change::Remove(joined(path, &[]))]).collect())
}

/// The first rule that is not under `rules`.
fn direct_rule(permission: &Node) -> Option<Span> {
    if permission.as_str().is_some() {
        return Some(permission.key_span);
    }
    let is_rule = |(key, value): &(&str, At<'_, Value>)| {
        our_name(key).is_some() || value.cast::<Action>().get().is_some()
    };
    let (_, rule) = At::<Permission>::root(permission).other_members().find(is_rule)?;
    Some(rule.key_span())
}

/// See "Presets" in the Zuno model routing guide, which refuses this flat form.
fn direct_route(preset: &Node) -> Option<Span> {
    let (_, route) = At::<Preset>::root(preset).other_members().find(|(_, value)| {
        let route = value.cast::<ModelChoice>();
        route.bare().text().is_some() || route.detailed().model().is_set()
    })?;
    Some(route.key_span())
}

fn reject(node: &mut Node, span: Span, message: &str) -> Diagnostic {
    node.kind = Kind::Faulty;
    RULE.report(message).at(span, "legacy shape")
}
