use zuno_diagnostics::{Change, Diagnostic, Rule, Severity, Span, Suggestion, is_typo_of, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Actions, Cursor};
use zuno_schema::permission;
use zuno_schema::tool::{mcp_prefix, wire_name};

use crate::cursor::At;
use crate::findings::Findings;
use crate::foreign_tools::{has_no_counterpart, known_names, our_list, our_name, our_permission};
use crate::names::has_wildcard;
use crate::resolve::Team;
use crate::tree::joined;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-tool",
    severity: Severity::Error,
    summary: "A permission rule or a `tools` list names a tool that does not exist.",
    explanation: "\
        A rule for `shel` does not protect `shell`. The finding is an error if the name is close \
        to a real tool's name, or if a rule denies or asks under that name. It is a warning if the \
        name is only used to grant, if it is a tool that only another program has, or if it may be \
        a tool of an MCP server that another project configures. zuno accepts wildcards, \
        `<server>_<tool>` for a configured server, and tools that the config format defines but \
        zuno does not provide.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let config = team.root();
    let servers = config.mcp().names().map(mcp_prefix).collect();
    let tools = Tools { servers, may_lack_servers: config.mcp().is_faulty() };

    let permissions = config.agents().values().map(|agent| agent.permission());
    let rule_maps = permissions.chain([config.permission()]).map(|owner| owner.rules().untyped());
    for map in rule_maps.chain([config.tools().untyped()]) {
        for (name, rule) in map.members() {
            if tools.is_unknown(name) && out.has_room() {
                let meant = closest(name).map(|meant| {
                    let name = if map.key() == config.tools().key() {
                        meant.name
                    } else {
                        our_permission(meant.name)
                    };
                    map.uncertain_if_taken(Suggestion { name, ..meant })
                });
                out.extend(tools.report(name, rule.key_span(), meant, restricts(rule)));
            }
        }
    }
    for (key, agent) in config.agents().entries() {
        let list = agent.tools();
        let names = Vec::from_iter(list.texts().map(|(name, _)| name));
        let ours = our_list(names.iter().copied());
        for (name, span) in list.texts() {
            if has_wildcard(name) {
                out.push(
                    RULE.report(format!("`tools` takes exact names, and `{name}` is a wildcard"))
                        .at(span, "matches nothing")
                        .help("list each tool, or use a permission rule"),
                );
            } else if tools.is_unknown(name)
                && out.has_room()
                && let Some(mut finding) = tools.report(name, span, closest(name), false)
            {
                // `Edit` and `MultiEdit` are one tool here, and a list may not name one twice.
                if ours.len() < names.len() && our_name(name).is_some() {
                    let path = joined(&[config.agents().key()], &[key, list.key()]);
                    finding.fix = None;
                    finding.changes = vec![Change::Replace { path, value: ours.clone().into() }];
                }
                out.push(finding);
            }
        }
    }
}

/// Whether an agent's own rules have a name with an error, so that they do not say what is meant.
pub(super) fn has_typo(rules: At<'_, serde_json::Value>) -> bool {
    let is_known = |name: &str| known_names().any(|known| known == name);
    rules.members().any(|(name, _)| !is_known(name) && closest(name).is_some())
}

/// Whether a rule, or a switch of the top-level `tools`, takes something away.
fn restricts(rule: At<'_, serde_json::Value>) -> bool {
    rule.cast::<Actions>().restricts() || rule.cast::<bool>().get() == Some(false)
}

fn closest(name: &str) -> Option<Suggestion<'static>> {
    if has_no_counterpart(name) || has_wildcard(name) {
        return None;
    }
    let ours = our_name(name).map(|name| Suggestion { name, certain: true });
    ours.or_else(|| suggest(name, known_names()))
}

/// The tools that a name may stand for.
struct Tools {
    /// The prefixes of the configured MCP servers.
    servers: Vec<String>,
    may_lack_servers: bool,
}

impl Tools {
    fn is_unknown(&self, name: &str) -> bool {
        let stem = name.split(['*', '?']).next().unwrap_or(name);
        let is_of_server = |prefix: &String| {
            name.starts_with(prefix) || (has_wildcard(name) && prefix.starts_with(stem))
        };
        let may_be_mcp = self.may_lack_servers || self.servers.iter().any(is_of_server);
        let is_native = known_names().any(|known| permission::matches(name, known));
        let is_known = is_native || (may_be_mcp && is_spelt_like_a_tool(name));
        !is_known && !name.trim().is_empty()
    }

    /// The same name for a configured server, if it is in Claude Code's form or has a typo.
    fn with_known_server(&self, name: &str) -> Option<String> {
        if let Some(rest) = name.strip_prefix("mcp__") {
            let (server, tool) = rest.split_once("__").unwrap_or((rest, "*"));
            return Some(format!("{}{tool}", mcp_prefix(server)));
        }
        let ends = name.match_indices(['_', '*', '.', ':', '/']).map(|(end, _)| end);
        ends.chain([name.len()]).find_map(|end| {
            let is_meant = |prefix: &&String| {
                let server = prefix.trim_end_matches('_');
                server == &name[..end] || is_typo_of(&name[..end], server)
            };
            let tool = name.get(end + 1..).filter(|tool| !tool.is_empty()).unwrap_or("*");
            Some(format!("{}{tool}", self.servers.iter().find(is_meant)?))
        })
    }

    fn report(
        &self,
        name: &str,
        span: Span,
        meant: Option<Suggestion<'_>>,
        restricts: bool,
    ) -> Option<Diagnostic> {
        let finding = RULE.report(format!("unknown tool `{name}`")).at(span, "no such tool");
        if meant.is_some() {
            return Some(finding.did_you_mean(name, meant));
        }
        let severity = if restricts { Severity::Error } else { Severity::Warning };
        if !is_spelt_like_a_tool(name) && !name.contains("__") {
            let help = r#"a pattern goes under its tool, as in `"shell": {"git push *": "deny"}`"#;
            return Some(finding.severity(severity).help(help));
        }
        if let Some(meant) = self.with_known_server(name) {
            return Some(finding.severity(severity).help(format!("did you mean `{meant}`?")));
        }
        if has_no_counterpart(name) {
            return Some(
                finding.severity(Severity::Warning).help("zuno has no such tool; remove it"),
            );
        }
        if has_wildcard(name) {
            return None;
        }
        let severity = if name.contains('_') { Severity::Warning } else { severity };
        let help = "an MCP tool is named `<server>_<tool>`, after a server under `mcp`";
        Some(finding.severity(severity).help(help))
    }
}

fn is_spelt_like_a_tool(name: &str) -> bool {
    let letters = name.replace(['*', '?'], "");
    wire_name(&letters) == letters
}
