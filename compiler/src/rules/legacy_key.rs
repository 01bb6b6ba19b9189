use zuno_diagnostics::{Diagnostic, Rule, Severity};
use zuno_schema::tool::Tool;

use crate::tree::At;
use crate::tree::{Kind, Node};

pub(crate) static RULE: Rule = Rule {
    id: "legacy-key",
    severity: Severity::Error,
    summary: "A key or a shape from an earlier version of the format is used.",
    explanation: "\
        These spellings are no longer read. The finding names the replacement, and `--fix` \
        applies those that are a plain rename.",
};

/// The keys that lead to an object (`*` is any), a key of it, and what to write instead.
type Entry = (&'static [&'static str], &'static [&'static str], Replacement);

#[derive(Clone, Copy)]
enum Replacement {
    Rename(&'static str),
    Advice(&'static str),
}

use Replacement::{Advice, Rename};

const GONE: Replacement = Advice("remove it; it has no replacement");
const MCP_READERS: &[&str] =
    &["list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];
const EDITORS: &[&str] = &["write", "apply_patch"];
const GLOBAL_RULES: &[&str] = &["permission", "rules"];
const OWN_RULES: &[&str] = &["agents", "*", "permission", "rules"];

const LEGACY: &[Entry] = &[
    (&[], &["agent", "mode"], Rename("agents")),
    (&[], &["reference"], Rename("references")),
    (&[], &["theme", "keybinds", "tui"], Advice("move it to `tui.json`")),
    (&[], &["share", "autoshare", "autoupdate", "username", "enterprise", "experimental"], GONE),
    (&[], &["plugin", "plugin_runtime", "layout", "authorization"], GONE),
    (&["server"], &["mdns", "cors"], GONE),
    (&["tools"], &["memory_propose"], Rename("memory_update")),
    (&["agents", "*"], &["maxSteps"], Rename("steps")),
    (GLOBAL_RULES, EDITORS, Rename("edit")),
    (GLOBAL_RULES, MCP_READERS, Rename("read")),
    (OWN_RULES, EDITORS, Rename("edit")),
    (OWN_RULES, MCP_READERS, Rename("read")),
    (
        &["provider", "*"],
        &["npm"],
        Advice("use `transport`, such as `\"transport\": \"openai-compatible\"`"),
    ),
    (&["provider", "*", "models", "*", "provider"], &["npm"], Advice("use `transport`")),
    (
        &["presets", "*", "*", "*"],
        &["variant"],
        Advice("a preset takes a provider-neutral `reasoning` level"),
    ),
];

/// Reports each legacy spelling in a layer, and rewrites or drops it so that it does not echo.
pub(crate) fn replace(layer: &mut Node, out: &mut Vec<Diagnostic>) {
    for (path, keys, replacement) in LEGACY {
        each(layer, path, &mut |object| replace_keys(object, keys, *replacement, out));
    }
    each(layer, &["permission"], &mut |permission| flat_permission(permission, out));
    each(layer, &["agents", "*", "permission"], &mut |permission| flat_permission(permission, out));
    each(layer, &["agents", "*", "tools"], &mut |tools| {
        if let Kind::Object(_) = tools.kind {
            let help = "list the tools to keep, such as `[\"read\", \"grep\"]`";
            reject(tools, "an agent's `tools` is a list, not a map", help, out);
        }
    });
    each(layer, &["presets", "*"], &mut |preset| {
        let is_route = |(key, at): (&str, At<'_>)| {
            !["agents", "categories"].contains(&key)
                && (at.str().is_some() || at.key("model").is_set())
        };
        if preset.at().members().any(is_route) {
            reject(
                preset,
                "a preset cannot hold routes directly",
                "put them under `agents` or `categories`",
                out,
            );
        }
    });
}

fn each(node: &mut Node, path: &[&str], visit: &mut dyn FnMut(&mut Node)) {
    let Some((step, rest)) = path.split_first() else { return visit(node) };
    for (key, member) in node.members_mut().into_iter().flatten() {
        if *step == "*" || key == step {
            each(member, rest, visit);
        }
    }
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
            Rename(new @ "agents") if value.at().scalar().is_some() => {
                finding.help(format!("`{new}` defines agents, and `default_agent` chooses one"))
            }
            Rename(new) if !members.contains_key(new) => {
                members.shift_insert(index, new.to_owned(), value);
                finding.help(format!("use `{new}`")).rename(key, new)
            }
            Rename(new) => finding.help(format!("move its content to `{new}`")),
            Advice(advice) => {
                value.kind = Kind::Faulty;
                members.insert((*key).to_owned(), value);
                finding.help(advice)
            }
        });
    }
}

fn flat_permission(permission: &mut Node, out: &mut Vec<Diagnostic>) {
    let is_action = |at: At<'_>| matches!(at.str(), Some("allow" | "ask" | "deny"));
    let is_rule = |(key, at): (&str, At<'_>)| {
        let is_tool = key.parse::<Tool>().is_ok() || key == "bash";
        key != "mode" && key != "rules" && (is_action(at) || is_tool)
    };
    if permission.at().str().is_some() || permission.at().members().any(is_rule) {
        let help = r#"write `{"mode": "standard", "rules": {"shell": "ask"}}`"#;
        reject(permission, "`permission` cannot hold rules directly", help, out);
    }
}

fn reject(node: &mut Node, message: &str, help: &str, out: &mut Vec<Diagnostic>) {
    out.push(RULE.report(message).at(node.key_span, "legacy shape").help(help));
    node.kind = Kind::Faulty;
}
