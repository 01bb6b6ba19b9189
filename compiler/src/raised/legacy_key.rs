use std::sync::LazyLock;

use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Cursor, ModelChoice, Permission, Preset};
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;

use crate::cursor::At;
use crate::key_path::KeyPath;
use crate::tree::{Kind, Node};

pub(crate) static RULE: Rule = Rule {
    id: "legacy-key",
    severity: Severity::Error,
    summary: "A key or a shape from an earlier version of the format is used.",
    explanation: "\
        These spellings are no longer read. The finding names the replacement, and `--fix` \
        applies those that are a plain rename.",
};

/// Old keys of one kind of object, and what to write instead.
type OldKeys = (KeyPath, &'static [&'static str], Replacement);

#[derive(Clone, Copy)]
enum Replacement {
    /// The same value under this key.
    Rename(&'static str),
    /// Something that only the writer can do.
    Advice(&'static str),
}

static OLD_KEYS: LazyLock<Vec<OldKeys>> = LazyLock::new(|| {
    use Replacement::{Advice, Rename};
    const GONE: Replacement = Advice("remove it; it has no replacement");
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
        (top, &["theme", "keybinds", "tui"], Advice("move it to `tui.json`")),
        (
            top,
            &["share", "autoshare", "autoupdate", "username", "enterprise", "experimental"],
            GONE,
        ),
        (top, &["plugin", "plugin_runtime", "layout", "authorization"], GONE),
        (root.server().untyped(), &["mdns", "cors"], GONE),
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
        place.visit_mut(layer, |object| replace_keys(object, keys, *replacement, out));
    }
    let root = KeyPath::ROOT;
    for place in [root.permission(), root.agents().any().permission()] {
        place.visit_mut(layer, |permission| {
            if holds_rules_directly(permission) {
                let help = r#"write `{"mode": "standard", "rules": {"shell": "ask"}}`"#;
                reject(permission, "`permission` cannot hold rules directly", help, out);
            }
        });
    }
    root.agents().any().tools().visit_mut(layer, |tools| {
        if let Kind::Object(_) = tools.kind {
            let help = "list the tools to keep, such as `[\"read\", \"grep\"]`";
            reject(tools, "an agent's `tools` is a list, not a map", help, out);
        }
    });
    root.presets().any().visit_mut(layer, |preset| {
        if holds_routes_directly(preset) {
            let help = "put them under `agents` or `categories`";
            reject(preset, "a preset cannot hold routes directly", help, out);
        }
    });
}

fn replace_keys(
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
            Replacement::Rename(new) if members.contains_key(new) => {
                finding.help(format!("move its content to `{new}`"))
            }
            Replacement::Rename(new) => {
                members.shift_insert(index, new.to_owned(), value);
                finding.help(format!("use `{new}`")).rename(key, new)
            }
            Replacement::Advice(advice) => {
                value.kind = Kind::Faulty;
                members.insert((*key).to_owned(), value);
                finding.help(advice)
            }
        });
    }
}

fn holds_rules_directly(permission: &Node) -> bool {
    let is_rule = |(key, value): (&str, At<'_, Value>)| {
        key.parse::<Tool>().is_ok() || key == "bash" || value.cast::<Action>().get().is_some()
    };
    permission.as_str().is_some() || At::<Permission>::root(permission).other_members().any(is_rule)
}

/// See "Presets" in the Zuno model routing guide, which refuses this flat form.
fn holds_routes_directly(preset: &Node) -> bool {
    At::<Preset>::root(preset).other_members().any(|(_, value)| {
        let route = value.cast::<ModelChoice>();
        route.bare().text().is_some() || route.detailed().model().is_set()
    })
}

fn reject(node: &mut Node, message: &str, help: &str, out: &mut Vec<Diagnostic>) {
    out.push(RULE.report(message).at(node.key_span, "legacy shape").help(help));
    node.kind = Kind::Faulty;
}
