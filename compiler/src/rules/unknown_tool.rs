use zuno_diagnostics::{Rule, Severity, Span, Suggestion, suggest};
use zuno_schema::tool::{NOT_PROVIDED, OTHER_PERMISSIONS, Tool, mcp_prefix};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::untyped::At;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-tool",
    severity: Severity::Error,
    summary: "A permission rule or a `tools` list names a tool that does not exist.",
    explanation: "\
        A rule for `shel` protects nothing. A name that is close to a real tool is an error; any \
        other unknown name is a warning. Wildcards, `<server>_<tool>` for a configured MCP \
        server, and the format's tools that zuno does not provide are all accepted.",
};

/// Names that other agent programs use.
const ALIASES: [(&str, &str); 3] = [("bash", "shell"), ("fetch", "webfetch"), ("patch", "edit")];

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let known = || {
        let native = Tool::ALL.iter().map(|tool| tool.name());
        native.chain(NOT_PROVIDED.iter().chain(OTHER_PERMISSIONS).copied())
    };
    let servers: Vec<_> = team.at("mcp").keys().map(mcp_prefix).collect();
    let mut inspect = |name: &str, span: Span, owner: At<'_>| {
        let wildcards = owner.items().next().is_none();
        let is_mcp =
            team.at("mcp").is_faulty() || servers.iter().any(|prefix| name.starts_with(prefix));
        let is_wildcard = name.contains(['*', '?']);
        if is_wildcard && !wildcards {
            let finding =
                RULE.report(format!("`tools` takes exact names, and `{name}` is a wildcard"));
            out.push(
                finding
                    .at(span, "matches nothing")
                    .help("list each tool, or use a permission rule"),
            );
        } else if !(is_mcp || is_wildcard || name.trim().is_empty() || known().any(|it| it == name))
        {
            let alias = ALIASES.iter().find(|(alias, _)| name.eq_ignore_ascii_case(alias));
            let meant = alias
                .map(|(_, name)| Suggestion { name, certain: true })
                .or_else(|| suggest(name, known()))
                .map(|it| owner.vacant(it));
            out.push(
                RULE.report(format!("unknown tool `{name}`"))
                    .severity(if meant.is_some() { Severity::Error } else { Severity::Warning })
                    .at(span, "no such tool")
                    .help("an MCP tool is named `<server>_<tool>`, after a server under `mcp`")
                    .did_you_mean(name, meant),
            );
        }
    };
    let agents = || team.at("agents").members().map(|(_, agent)| agent);
    let rules =
        agents().chain([team.written.tree.at()]).map(|it| it.key("permission").key("rules"));
    for map in rules.chain([team.at("tools")]) {
        map.members().for_each(|(name, at)| inspect(name, at.key_span(), map));
    }
    for list in agents().map(|agent| agent.key("tools")) {
        list.strings().for_each(|(name, span)| inspect(name, span, list));
    }
}
