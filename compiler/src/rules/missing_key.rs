use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::McpKind;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::tree::Kind;
use crate::untyped::At;

pub(crate) static RULE: Rule = Rule {
    id: "missing-key",
    severity: Severity::Error,
    summary: "A required key is in none of the layers.",
    explanation: "\
        A layer may be partial, so required keys are looked for after the merge: a route's \
        `model`, a node's `id`, both prices of a `cost`, and the `type` and the `command` or \
        `url` of an enabled MCP server.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut require = |object: At<'_>, key: &str, owner: &str| {
        let is_object = matches!(object.kind(), Some(Kind::Object(_)));
        if is_object && !object.is_faulty() && !object.key(key).is_set() {
            let finding = RULE.report(format!("{owner} has no `{key}`"));
            out.push(finding.at(object.key_span(), "incomplete").help(format!("add `{key}`")));
        }
    };
    let presets = team.at("presets").members().flat_map(|(_, preset)| preset.members());
    let routes = || presets.clone().flat_map(|(_, routes)| routes.members());
    for (name, route) in routes() {
        require(route, "model", &format!("the route of `{name}`"));
    }
    for (name, owner) in routes().chain(team.at("agents").members()) {
        for fallback in owner.key("fallback").items() {
            require(fallback, "model", &format!("a fallback of `{name}`"));
        }
    }
    for (_, node) in team.nodes() {
        require(node, "id", "a node");
    }
    for setting in team.at("skills").key("config").items() {
        require(setting, "path", "an entry of `skills.config`");
    }
    for model in team.catalog.models().filter(|model| model.price().is_none()) {
        for key in ["input", "output"] {
            require(
                team.model_entry(model).key("cost"),
                key,
                &format!("the cost of `{}`", model.id),
            );
        }
    }
    for (name, config) in team.written.enabled_servers() {
        let server = team.at("mcp").key(name);
        let key = match config.kind {
            Some(McpKind::Local) => "command",
            Some(McpKind::Remote) => "url",
            None => "type",
        };
        require(server, key, &format!("MCP server `{name}`"));
    }
    for (name, server) in team.written.enabled_servers() {
        let command = team.at("mcp").key(name).key("command");
        if server.command.as_ref().is_some_and(Vec::is_empty) && !command.is_faulty() {
            let finding =
                RULE.report(format!("the `command` of MCP server `{name}` has no program"));
            out.push(finding.at(command.span(), "empty"));
        }
    }
}
