use std::collections::BTreeSet;

use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Suggestion, is_typo_of, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Keys};

use super::foreign_keys::{self, ForeignKeys};
use super::unknown_option;
use crate::builtin::ROSTER;
use crate::request_options::{REQUEST_OPTIONS, WIRE_NAMES};
use crate::tree::Node;
use crate::written::Written;

pub(crate) static RULE: Rule = Rule {
    id: "near-miss-key",
    severity: Severity::Warning,
    summary: "A key in an open map is close to a known one, or is another program's.",
    explanation: "\
        Agents, models, options and MCP entries accept keys that zuno does not know. A typo there \
        passes the schema, but the setting that you meant is not applied. The finding is an error \
        if that setting restricts an agent, or says where requests go or what they cost. Examples \
        are `permissions`, `disallowedTools` and `baseUrl`. If an agent has a key that belongs to \
        another program, such as `hooks`, zuno does not send that key to the provider.",
};

/// An object that takes keys which zuno does not know.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Open {
    Agent,
    /// The `options` of an agent or a model.
    Options,
    ProviderOptions,
    Model,
    Limit,
    Cost,
    Modalities,
    Variant,
    McpServer,
}

/// How the rest of the layer is read after a finding about a key.
pub(crate) enum Outcome {
    Keep,
    Drop,
    /// As if it were this key.
    ReadAs(&'static str),
    /// As if it were written at this path.
    MoveTo(Vec<String>),
}

impl Open {
    pub(crate) fn knows(self, key: &str) -> bool {
        let is_wire_name = || self.takes_options() && WIRE_NAMES.contains(&key);
        self.keys().any(|known| known == key) || is_wire_name() || self.tolerated().contains(&key)
    }

    fn keys(self) -> impl Iterator<Item = &'static str> {
        let fields = match self {
            Self::Agent => config::Agent::KEYS,
            Self::Options => &[],
            Self::ProviderOptions => config::ProviderOptions::KEYS,
            Self::Model => config::Model::KEYS,
            Self::Limit => config::Limit::KEYS,
            Self::Cost => config::Cost::KEYS,
            Self::Modalities => config::Modalities::KEYS,
            Self::Variant => config::Variant::KEYS,
            Self::McpServer => config::McpServer::KEYS,
        };
        let options: &[_] = if self.takes_options() { &REQUEST_OPTIONS } else { &[] };
        fields.iter().chain(options).copied()
    }

    fn takes_options(self) -> bool {
        matches!(self, Self::Agent | Self::Options | Self::ProviderOptions | Self::Variant)
    }

    /// Keys that another rule reports, or that other programs read here.
    fn tolerated(self) -> &'static [&'static str] {
        match self {
            Self::Agent => &["maxSteps"],
            Self::Options => &["model"],
            Self::ProviderOptions => &["name"],
            Self::Variant => &["options"],
            _ => &[],
        }
    }

    /// The keys without which a run would have more authority, another host or no price.
    fn guards(self) -> &'static [&'static str] {
        match self {
            Self::Agent => &["permission", "tools", "delegates", "disable", "steps", "mode"],
            Self::ProviderOptions => &["baseURL", "endpoint", "apiKey", "apiKeyCommand"],
            Self::Model => &["provider", "cost"],
            Self::Cost => &["input", "output"],
            Self::Variant => &["disabled"],
            Self::McpServer => &["enabled", "type", "command", "url"],
            Self::Options | Self::Limit | Self::Modalities => &[],
        }
    }

    /// The keys of other programs: those that restrict something, and the rest.
    fn foreign(self) -> (ForeignKeys, ForeignKeys) {
        match self {
            Self::Agent => (foreign_keys::GUARDS_IN_AGENT, foreign_keys::IN_AGENT),
            Self::McpServer => (foreign_keys::GUARDS_IN_MCP_SERVER, foreign_keys::IN_MCP_SERVER),
            Self::Model => (foreign_keys::GUARDS_IN_MODEL, foreign_keys::IN_MODEL),
            Self::Options | Self::Variant => (foreign_keys::GUARDS_IN_OPTIONS, &[]),
            Self::ProviderOptions => (foreign_keys::GUARDS_IN_PROVIDER_OPTIONS, &[]),
            _ => (&[], &[]),
        }
    }
}

/// Whether `key`, which `object` does not know, may be one of ours from another place.
pub(crate) fn may_be_misplaced(object: Open, key: &str) -> bool {
    let (guards, others) = object.foreign();
    match object {
        Open::Agent | Open::McpServer => {
            foreign_keys::advice(guards, key).or(foreign_keys::advice(others, key)).is_none()
        }
        // Any other may well be a field of the request, as `name` and `reasoning` are.
        Open::Options | Open::Variant => {
            ["permission", "delegates", "disable", "baseURL", "apiKey", "limit", "cost"]
                .contains(&key)
        }
        _ => true,
    }
}

/// Reports `key`, which `object` does not know, unless it may well be meant.
pub(crate) fn judge(
    object: Open,
    key: &str,
    value: &Node,
    is_taken: impl Fn(&str) -> bool,
) -> Option<(Diagnostic, Outcome)> {
    let span = value.key_span;
    let finding =
        RULE.report(format!("`{key}` is not a known key here")).at(span, "not understood");
    let (guards, others) = object.foreign();
    if let Some(advice) = foreign_keys::advice(guards, key) {
        let severity =
            if restricts_nothing(key, value) { Severity::Warning } else { Severity::Error };
        return Some((finding.severity(severity).help(advice), Outcome::Drop));
    }
    if let Some(advice) = foreign_keys::advice(others, key) {
        return Some((finding.help(advice), Outcome::Drop));
    }
    let Some(meant) = suggest(key, object.keys()) else {
        if object == Open::Agent {
            return Some((unknown_option::report(key, value), Outcome::Keep));
        }
        return None;
    };
    let certain = meant.certain && !is_taken(meant.name);
    let finding = finding.did_you_mean(key, Some(Suggestion { certain, ..meant }));
    // `mode` and `model` are one letter apart, and a name is as close to either.
    let is_near = |guard: &&str| *guard == meant.name || is_typo_of(key, guard);
    if object.guards().iter().any(is_near) {
        return Some((finding.severity(Severity::Error), Outcome::ReadAs(meant.name)));
    }
    Some((finding, Outcome::Keep))
}

/// Whether a foreign guard has the value with which it would take nothing away.
fn restricts_nothing(key: &str, value: &Node) -> bool {
    match value.scalar() {
        Some(Value::Bool(is_on)) => *is_on == key.eq_ignore_ascii_case("enabled"),
        Some(Value::String(mode)) => {
            ["default", "acceptEdits", "bypassPermissions"].contains(&mode.as_str())
        }
        Some(other) => other.is_null(),
        None => false,
    }
}

/// A new agent with neither a prompt nor a description was probably meant to amend a built-in one.
pub(crate) fn check_agent_names(written: &Written) -> Vec<Diagnostic> {
    let built_in = || ROSTER.iter().map(|role| role.name);
    let mut findings = Vec::new();
    for (key, agent) in written.root().agents().entries() {
        if !agent.prompt().is_set()
            && !agent.description().is_set()
            && built_in().all(|name| name != key)
            && let Some(meant) = built_in().find(|name| key.len() > 2 && is_typo_of(key, name))
        {
            let restricts = Open::Agent
                .guards()
                .iter()
                .any(|guard| agent.untyped().member::<Value>(guard).is_set());
            findings.push(
                RULE.report(format!("`{key}` is a new agent, and leaves `{meant}` as it is"))
                    .severity(if restricts { Severity::Error } else { Severity::Warning })
                    .at(agent.key_span(), "not built in")
                    .help(format!("did you mean `{meant}`? If not, give it a `description`")),
            );
        }
    }
    findings
}

/// A provider without models, beside one of nearly its name, was meant to amend that one.
pub(crate) fn check_provider_names(
    written: &Written,
    with_models: &BTreeSet<&str>,
) -> Vec<Diagnostic> {
    const MAX_COMPARED: usize = 256;
    let mut findings = Vec::new();
    for (id, provider) in written.root().provider().entries() {
        // `xai` and `zai` are both real.
        if id.len() > 3
            && !with_models.contains(id)
            && !provider.models().is_set()
            && let Some(meant) =
                with_models.iter().take(MAX_COMPARED).find(|other| is_typo_of(id, other))
        {
            findings.push(
                RULE.report(format!(
                    "`{id}` is a new provider without models, and leaves `{meant}` as it is"
                ))
                .severity(Severity::Error)
                .at(provider.key_span(), "no route can use this")
                .help(format!("did you mean `{meant}`? If not, give it `models`")),
            );
        }
    }
    findings
}
