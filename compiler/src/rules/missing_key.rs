use std::fmt::Arguments;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::config::{McpKind, ModelChoice, Provider};

use crate::cursor::At;
use crate::findings::Findings;
use crate::nodes::Node;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "missing-key",
    severity: Severity::Error,
    summary: "A required key is in none of the layers.",
    explanation: "\
        A config layer may be incomplete, so zuno looks for required keys after it merges the \
        layers. A route needs `model`, and a node needs `id`. A `forEach` needs `in` and `max`, \
        and a `repeat` needs `until` and `max`. A node that runs a workflow must give that \
        workflow's required inputs. A `cost` needs both its input and output prices, and each of \
        its `tiers` needs `tier.size`. An enabled MCP server needs `type`, and either `command` or \
        `url`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    check_routes(team, out);
    for node in team.written.nodes() {
        require(node, node.id(), format_args!("a node"), out);
        let (id, each, repeat) = (node.name(), node.for_each(), node.repeat());
        for key in [each.list().untyped(), each.max().untyped()] {
            require(each, key, format_args!("the `forEach` of `{id}`"), out);
        }
        for key in [repeat.until().untyped(), repeat.max().untyped()] {
            require(repeat, key, format_args!("the `repeat` of `{id}`"), out);
        }
        check_inputs(team, node, out);
    }
    for setting in team.root().skills().config().items() {
        require(setting, setting.path(), format_args!("an entry of `skills.config`"), out);
    }
    // The catalog may hold the price that the config leaves out.
    for model in team.catalog.models().filter(|model| model.price().is_none()) {
        let cost = team.model_entry(model).cost();
        for price in [cost.input(), cost.output()] {
            require(cost, price, format_args!("the cost of `{}`", model.id), out);
        }
    }
    for (id, provider) in team.root().provider().entries() {
        check_provider(id, provider, out);
    }
    check_servers(team, out);
}

fn check_provider(id: &str, provider: At<'_, Provider>, out: &mut Findings<'_>) {
    let command = provider.options().api_key_command();
    let has_program = command.texts().next().is_some_and(|(word, _)| !word.trim().is_empty());
    if command.is_set() && !command.has_fault_within() && !has_program {
        let finding = RULE.report(format!("the `apiKeyCommand` of `{id}` has no program"));
        out.push(finding.at(command.span(), "empty"));
    }
    for (key, model) in provider.models().entries() {
        for cost in model.cost().tiers().items() {
            let owner = format_args!("a price tier of `{id}/{key}`");
            for part in [cost.input().untyped(), cost.output().untyped(), cost.tier().untyped()] {
                require(cost, part, owner, out);
            }
            require(cost.tier(), cost.tier().size(), owner, out);
        }
    }
}

/// Reports `key` if the object that should hold it is written without it. `owner` names the object.
fn require<T, U>(object: At<'_, T>, key: At<'_, U>, owner: Arguments<'_>, out: &mut Findings<'_>) {
    if object.is_object() && !object.is_faulty() && !key.is_set() {
        out.push(
            RULE.report(format!("{owner} has no `{}`", key.key()))
                .at(object.key_span(), "incomplete")
                .help(format!("add `{}`", key.key())),
        );
    }
}

/// A node that runs a workflow must give each of its inputs that has no default.
fn check_inputs(team: &Team, node: Node<'_>, out: &mut Findings<'_>) {
    let Some((name, span)) = node.workflow().spanned_text() else { return };
    for (input, schema) in team.root().workflows().entry(name).inputs().entries() {
        let has_default = schema.untyped().member::<()>("default").node().is_some();
        if !has_default && !node.with().entry(input).is_set() && !node.with().is_faulty() {
            out.push(
                RULE.report(format!("node `{}` does not give the input `{input}`", node.name()))
                    .at(span, "this workflow needs it")
                    .at(schema.key_span(), "declared here")
                    .help(format!("add `{input}` to the node's `with`")),
            );
        }
    }
}

fn check_routes(team: &Team, out: &mut Findings<'_>) {
    for preset in team.root().presets().values() {
        for (name, route) in preset.agents().entries().chain(preset.categories().entries()) {
            require(route, route.detailed().model(), format_args!("the route of `{name}`"), out);
            check_fallbacks(name, route.detailed().fallback(), out);
        }
    }
    for (name, agent) in team.root().agents().entries() {
        check_fallbacks(name, agent.fallback(), out);
    }
}

fn check_fallbacks(name: &str, fallbacks: At<'_, Vec<ModelChoice>>, out: &mut Findings<'_>) {
    for fallback in fallbacks.items() {
        require(fallback, fallback.detailed().model(), format_args!("a fallback of `{name}`"), out);
    }
}

fn check_servers(team: &Team, out: &mut Findings<'_>) {
    for (name, config) in team.written.enabled_servers() {
        let server = team.root().mcp().entry(name);
        let needed = match config.kind {
            Some(McpKind::Local) => server.command().untyped(),
            Some(McpKind::Remote) => server.url().untyped(),
            None => server.kind().untyped(),
        };
        require(server, needed, format_args!("MCP server `{name}`"), out);
        if config.command.as_ref().is_some_and(Vec::is_empty) && !server.command().is_faulty() {
            let finding =
                RULE.report(format!("the `command` of MCP server `{name}` has no program"));
            out.push(finding.at(server.command().span(), "empty"));
        }
    }
}
