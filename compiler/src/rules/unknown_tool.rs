use zuno_diagnostics::{Diagnostic, Rule, Severity, Span, Suggestion, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::tool::{NOT_PROVIDED, OTHER_PERMISSIONS, Tool, mcp_prefix};

use crate::cursor::At;
use crate::findings::Findings;
use crate::names::has_wildcard;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-tool",
    severity: Severity::Error,
    summary: "A permission rule or a `tools` list names a tool that does not exist.",
    explanation: "\
        A rule for `shel` protects nothing. A name that is close to a real tool is an error; any \
        other unknown name is a warning. Wildcards, `<server>_<tool>` for a configured MCP \
        server, and the format's tools that zuno does not provide are all accepted.",
};

/// Names that other agent programs use, with ours.
const ALIASES: [(&str, &str); 3] = [("bash", "shell"), ("fetch", "webfetch"), ("patch", "edit")];

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let config = team.root();
    let prefixes: Vec<String> = config.mcp().names().map(mcp_prefix).collect();
    let is_unknown = |name: &str| {
        let may_be_mcp =
            || config.mcp().is_faulty() || prefixes.iter().any(|prefix| name.starts_with(prefix));
        !name.trim().is_empty() && known_names().all(|known| known != name) && !may_be_mcp()
    };

    let permissions = config.agents().values().map(|agent| agent.permission());
    let rule_maps = permissions.chain([config.permission()]).map(|owner| owner.rules().untyped());
    for map in rule_maps.chain([config.tools().untyped()]) {
        for (name, rule) in map.members() {
            if !has_wildcard(name) && is_unknown(name) {
                out.push(report(name, rule.key_span(), map));
            }
        }
    }
    for list in config.agents().values().map(|agent| agent.tools()) {
        for (name, span) in list.texts() {
            if has_wildcard(name) {
                out.push(
                    RULE.report(format!("`tools` takes exact names, and `{name}` is a wildcard"))
                        .at(span, "matches nothing")
                        .help("list each tool, or use a permission rule"),
                );
            } else if is_unknown(name) {
                out.push(report(name, span, list));
            }
        }
    }
}

fn known_names() -> impl Iterator<Item = &'static str> {
    let native = Tool::ALL.iter().map(|tool| tool.name());
    native.chain(NOT_PROVIDED.iter().chain(OTHER_PERMISSIONS).copied())
}

/// `owner` is the map or list that holds the name.
fn report<T>(name: &str, span: Span, owner: At<'_, T>) -> Diagnostic {
    let meant = match ALIASES.iter().find(|(alias, _)| name.eq_ignore_ascii_case(alias)) {
        Some((_, ours)) => Some(Suggestion { name: ours, certain: true }),
        None => suggest(name, known_names()),
    };
    RULE.report(format!("unknown tool `{name}`"))
        .severity(if meant.is_some() { Severity::Error } else { Severity::Warning })
        .at(span, "no such tool")
        .help("an MCP tool is named `<server>_<tool>`, after a server under `mcp`")
        .did_you_mean(name, meant.map(|meant| owner.uncertain_if_taken(meant)))
}
