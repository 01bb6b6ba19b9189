use jsonschema::JsonType;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, suggest};

use super::repeats;
use crate::resolve::Team;
use crate::tree::At;
use crate::tree::Node;

pub(crate) static RULE: Rule = Rule {
    id: "invalid-value",
    severity: Severity::Error,
    summary: "A value has the wrong type, is out of range, or is blank.",
    explanation: "\
        Each layer is checked against the schema that `zuno schema config` prints. Besides that, \
        `tools`, `delegates` and `requiredSkills` may not be empty or name something twice, and \
        names and node prompts may not be blank.",
};

/// What the schema wanted.
pub(crate) enum Expected {
    Types(Vec<JsonType>),
    OneOf(Vec<String>),
    Range { least: Option<f64>, most: Option<f64> },
    Described(&'static str),
}

/// A value is quoted only where a fixed word was expected; any other might be a credential.
pub(crate) fn report(path: &[String], node: &Node, expected: &Expected) -> Diagnostic {
    let name =
        if path.is_empty() { "a config file".to_owned() } else { format!("`{}`", path.join(".")) };
    let finding = |message: String, label: &str| RULE.report(message).at(node.span, label);
    match expected {
        Expected::Types(types) => {
            let wanted: Vec<_> =
                types.iter().filter(|it| **it != JsonType::Null).map(|it| noun(*it)).collect();
            let found =
                node.to_json().map_or("something else", |value| noun(JsonType::from(&value)));
            let finding = finding(
                format!("{name} must be {}", wanted.join(" or ")),
                &format!("this is {found}"),
            );
            match node.at().str() {
                Some(_) if types.contains(&JsonType::Array) => finding.help("put it in `[ ]`"),
                Some(text) if text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok() => {
                    finding.help("remove the quotes")
                }
                _ => finding,
            }
        }
        Expected::OneOf(names) => {
            let written = node.at().str().unwrap_or_default();
            finding(format!("{name} must be one of {}", quoted(names)), "not one of these")
                .did_you_mean(written, suggest(written, names.iter().map(String::as_str)))
        }
        Expected::Range { least, most } => {
            // A maximum that only guards against overflow would confuse.
            let value = node.at().scalar().and_then(|it| it.as_f64());
            let most = most.filter(|most| *most < 1e9 || value > Some(*most));
            let range = match (least.unwrap_or(0.0), most) {
                (least, Some(most)) => format!("between {least} and {most}"),
                (least, None) => format!("at least {least}"),
            };
            finding(format!("{name} must be {range}"), "out of range")
        }
        Expected::Described(description) => {
            finding(format!("{name} has the wrong form"), "here").help(*description)
        }
    }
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

pub(super) fn check(team: &Team, out: &mut Vec<Diagnostic>) {
    for (key, agent) in team.at("agents").members() {
        if key.trim().is_empty() {
            out.push(RULE.report("an agent's name is blank").at(agent.key_span(), "blank"));
        }
        not_blank("name", agent.key("name"), out);
        for key in ["tools", "delegates", "requiredSkills"] {
            let list = agent.key(key);
            if list.is_set() && !list.is_faulty() && list.items().next().is_none() {
                let help =
                    "name at least one, or remove the key; a permission rule can deny them all";
                out.push(
                    RULE.report(format!("`{key}` is empty")).at(list.span(), "empty").help(help),
                );
            }
            distinct(key, list, out);
        }
    }
    for (_, provider) in team.at("provider").members() {
        for (_, span) in provider.key("env").strings().filter(|(name, _)| !is_variable_name(name)) {
            let finding = RULE.report("`env` takes the names of variables").at(span, "not a name");
            out.push(
                finding.help("write the bare name, such as `MY_KEY`, and never the key itself"),
            );
        }
    }
    for (_, node) in team.nodes() {
        for key in ["id", "agent", "category", "prompt"] {
            not_blank(key, node.key(key), out);
        }
        distinct("dependsOn", node.key("dependsOn"), out);
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn not_blank(key: &str, at: At<'_>, out: &mut Vec<Diagnostic>) {
    if at.str().is_some_and(|text| text.trim().is_empty()) {
        out.push(RULE.report(format!("`{key}` has a blank value")).at(at.span(), "blank"));
    }
}

fn distinct(key: &str, list: At<'_>, out: &mut Vec<Diagnostic>) {
    list.items().for_each(|item| not_blank(key, item, out));
    for (name, again, first) in repeats(list.strings()) {
        let finding = RULE.report(format!("`{key}` names `{name}` twice"));
        out.push(finding.at(again, "again").at(first, "first here").help("remove one"));
    }
}
