use jsonschema::JsonType;
use serde_json::Value;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Change, Diagnostic, Rule, Severity, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Network, NetworkSetting};
use zuno_schema::host::HostPattern;

use crate::cursor::At;
use crate::foreign_tools::{our_list, split_list};
use crate::key_path::KeyPath;
use crate::names::{decides_what_runs, is_variable_name, repeats};
use crate::nodes;
use crate::tree::Node;
use crate::written::Written;

pub(crate) static RULE: Rule = Rule {
    id: "invalid-value",
    severity: Severity::Error,
    summary: "A value has the wrong type, is out of range, or is blank.",
    explanation: "\
        zuno checks each config layer against the schema that `zuno schema config` prints. It also \
        applies these rules. `tools`, `delegates` and `requiredSkills` must not be empty or name \
        something twice. Names and node prompts must not be blank. A path under `sandbox` must not \
        be a pattern. A command's `with` must not set a variable that decides which program runs, \
        such as `PATH`.",
};

/// What the schema wanted.
pub(crate) enum Expected {
    Types(Vec<JsonType>),
    OneOf(Vec<String>),
    Range {
        min: Option<f64>,
        max: Option<f64>,
    },
    /// A form that this description of the key explains.
    Described(&'static str),
}

/// Reports the value `node` at `path`. The message never quotes it, since it might be a credential.
pub(crate) fn report(path: &[String], node: &Node, expected: &Expected) -> Diagnostic {
    let name =
        if path.is_empty() { "a config file".to_owned() } else { format!("`{}`", path.join(".")) };
    let finding = |message: String, label: &str| RULE.report(message).at(node.short_span(), label);
    match expected {
        Expected::Types(types) => {
            let wanted: Vec<_> = types
                .iter()
                .filter(|kind| **kind != JsonType::Null)
                .map(|kind| noun(*kind))
                .collect();
            let found =
                node.to_json().map_or("something else", |value| noun(JsonType::from(&value)));
            let finding = finding(
                format!("{name} must be {}", wanted.join(" or ")),
                &format!("this is {found}"),
            );
            match node.as_str() {
                Some(text) if types.contains(&JsonType::Array) => {
                    let changes = Vec::from_iter(as_list(path, text));
                    Diagnostic { changes, ..finding.help("put it in `[ ]`") }
                }
                Some(text) if text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok() => {
                    finding.help("remove the quotes")
                }
                None if types.contains(&JsonType::String) && !node.is_null() => {
                    finding.help("if it is meant as text or as an expression, put it in quotes")
                }
                _ => finding,
            }
        }
        Expected::OneOf(names) => {
            let written = node.as_str().unwrap_or_default();
            finding(format!("{name} must be one of {}", quoted(names)), "not one of these")
                .did_you_mean(written, suggest(written, names.iter().map(String::as_str)))
        }
        Expected::Range { min, max } => {
            // A huge maximum only guards against overflow, so it is named only if it is passed.
            let value = node.scalar().and_then(Value::as_f64);
            let max = max.filter(|max| *max < 1e9 || value > Some(*max));
            let range = match (min.unwrap_or(0.0), max) {
                (min, Some(max)) => format!("between {min} and {max}"),
                (min, None) => format!("at least {min}"),
            };
            finding(format!("{name} must be {range}"), "out of range")
        }
        Expected::Described(description) => {
            finding(format!("{name} has the wrong form"), "here").help(*description)
        }
    }
}

/// Other programs write an agent's lists of names as one string, with commas.
fn as_list(path: &[String], text: &str) -> Option<Change> {
    let agent = KeyPath::ROOT.agents().any();
    let names = if agent.tools().matches(path) {
        our_list(split_list(text))
    } else if agent.delegates().matches(path) || agent.required_skills().matches(path) {
        split_list(text)
    } else {
        return None;
    };
    (!names.is_empty()).then(|| Change::Replace { path: path.to_vec(), value: names.into() })
}

fn noun(kind: JsonType) -> &'static str {
    match kind {
        JsonType::Array => "a list",
        JsonType::Boolean => "true or false",
        JsonType::Integer => "a whole number",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "an object",
        JsonType::String => "a string",
    }
}

/// Checks the merged config for what the schema cannot say.
pub(crate) fn check(written: &Written) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    let out = &mut findings;
    for (key, agent) in written.root().agents().entries() {
        if key.trim().is_empty() {
            out.push(RULE.report("an agent's name is blank").at(agent.key_span(), "blank"));
        }
        check_not_blank(agent.name(), out);
        check_exact_list(agent.tools(), out);
        check_exact_list(agent.delegates(), out);
        check_exact_list(agent.required_skills(), out);
    }
    let sandbox = written.root().sandbox();
    let lists = written.root().provider().values().map(|provider| provider.env());
    let of_commands = written.nodes().map(|node| node.sandbox().env());
    for (name, span) in lists.chain([sandbox.env()]).chain(of_commands).flat_map(At::texts) {
        if !is_variable_name(name) {
            out.push(
                RULE.report("`env` takes the names of variables")
                    .at(span, "not a name")
                    .help("write the bare name, such as `MY_KEY`, and never the key itself"),
            );
        }
    }
    for path in [sandbox.hidden_paths(), sandbox.readable_paths()].into_iter().flat_map(At::items) {
        check_not_blank(path, out);
    }
    let guards = [sandbox.hidden_paths(), sandbox.protected_paths()];
    let grants = [sandbox.readable_paths(), sandbox.writable_roots()];
    let of_commands = written.nodes().map(|node| node.sandbox().writable_roots());
    for list in guards.into_iter().chain(grants).chain(of_commands) {
        for (_, span) in list.texts().filter(|(path, _)| path.contains('*')) {
            out.push(
                RULE.report(format!("`{}` takes paths, and no patterns", list.key()))
                    .at(span, "this would match nothing")
                    .help("name each file, or a folder, which covers all that is in it"),
            );
        }
    }
    check_hosts(written.network(), out);
    for node in written.nodes() {
        check_not_blank(node.id(), out);
        check_not_blank(node.agent(), out);
        check_not_blank(node.category(), out);
        check_not_blank(node.prompt(), out);
        check_not_blank(node.approval(), out);
        check_not_blank(node.workflow(), out);
        check_names(node.depends_on(), out);
        if node.run().is_set() {
            check_command(node, out);
        }
    }
    findings
}

fn check_command(node: nodes::Node<'_>, out: &mut Vec<Diagnostic>) {
    let (run, arguments) = (node.run(), node.run().arguments());
    check_not_blank(arguments.items().next().unwrap_or(run.line()), out);
    if run.line().text().is_none() && !arguments.has_items() && !run.is_faulty() {
        out.push(RULE.report("`run` is empty").at(run.span(), "empty").help("name a program"));
    }
    check_hosts(node.sandbox().network(), out);
    for (name, value) in node.with().entries() {
        let finding = |problem| {
            RULE.report(format!("a command cannot be given `{name}`")).at(value.key_span(), problem)
        };
        if !is_variable_name(name) || name.starts_with(|first: char| first.is_ascii_digit()) {
            out.push(finding("not the name of a variable").help("use letters, digits and `_`"));
        } else if decides_what_runs(name) {
            let help = "choose another name; to set this one, write its value into the command";
            out.push(finding("a value in it could become code").help(help));
        }
    }
}

fn check_hosts(network: At<'_, NetworkSetting>, out: &mut Vec<Diagnostic>) {
    let hosts = network.listed().hosts();
    let wants_hosts = network.is_object() || network.word().get() == Some(Network::Hosts);
    if wants_hosts && !hosts.has_items() && !network.has_fault_within() {
        let finding = RULE.report("`network` names no host").at(network.span(), "no host");
        out.push(finding.help(r#"write it like `{"hosts": ["example.com"]}`, or use `loopback`"#));
    }
    for (_, span) in hosts.texts().filter(|(host, _)| HostPattern::parse(host).is_none()) {
        let help = "write it like `example.com`, `example.com:443` or `*.example.com`, with no \
                    scheme and no path";
        out.push(RULE.report("`hosts` takes the names of hosts").at(span, "not a host").help(help));
    }
}

fn check_not_blank(at: At<'_, impl AsRef<str>>, out: &mut Vec<Diagnostic>) {
    if at.text().is_some_and(|text| text.trim().is_empty()) {
        out.push(RULE.report(format!("`{}` has a blank value", at.key())).at(at.span(), "blank"));
    }
}

/// Checks a list that replaces a default. An empty one is reported, since it is probably a mistake.
fn check_exact_list(list: At<'_, Vec<impl AsRef<str>>>, out: &mut Vec<Diagnostic>) {
    if list.is_set() && !list.is_faulty() && !list.has_items() {
        out.push(
            RULE.report(format!("`{}` is empty", list.key()))
                .at(list.span(), "empty")
                .help("name at least one, or remove the key; a permission rule can deny them all"),
        );
    }
    check_names(list, out);
}

/// Checks that no name of a list is blank or repeated.
fn check_names(list: At<'_, Vec<impl AsRef<str>>>, out: &mut Vec<Diagnostic>) {
    for item in list.items() {
        check_not_blank(item, out);
    }
    for (name, again, first) in repeats(list.texts()) {
        let finding = RULE.report(format!("`{}` names `{name}` twice", list.key()));
        out.push(finding.at(again, "again").at(first, "first here").help("remove one"));
    }
}
