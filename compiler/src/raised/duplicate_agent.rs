use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};
use zuno_schema::config::fields::*;

use crate::written::{Layer, Written};

pub(crate) static RULE: Rule = Rule {
    id: "duplicate-agent",
    severity: Severity::Error,
    summary: "Two agents have the same name.",
    explanation: "\
        Either two Markdown files in one config folder define the same agent, or `name` renames an \
        agent to a name that is taken. Files in different config layers may use the same name, and \
        zuno merges them.",
};

/// The Markdown agents so far, by config folder and name.
#[derive(Default)]
pub(crate) struct AgentFiles(HashMap<(PathBuf, String), Span>);

impl AgentFiles {
    /// Reports the agent of a Markdown layer if its config folder already has one of that name.
    pub(crate) fn check(&mut self, layer: &Layer, out: &mut Vec<Diagnostic>) {
        let own_folder = &layer.origin.folder;
        let agents_folder = own_folder
            .ancestors()
            .find(|folder| folder.ends_with("agent") || folder.ends_with("agents"));
        let config_folder = agents_folder.and_then(Path::parent).unwrap_or(own_folder);
        for (name, agent) in layer.root().agents().entries() {
            let key = (config_folder.to_owned(), name.to_owned());
            if let Some(earlier) = self.0.insert(key, agent.span()) {
                out.push(report(name, agent.span(), Some(earlier)));
            }
        }
    }
}

/// Reports each entry of `agents` whose name went to another. `key_of` gives the key of the entry
/// that holds a name.
pub(crate) fn check_names<'a>(
    written: &Written,
    key_of: impl Fn(&str) -> Option<&'a str>,
) -> Vec<Diagnostic> {
    let agents = written.root().agents();
    let mut findings = Vec::new();
    for (key, agent) in agents.entries() {
        let name = agent.name().text().unwrap_or(key);
        if agent.disable().get() != Some(true)
            && let Some(holder_key) = key_of(name)
            && holder_key != key
        {
            let holder = agents.entry(holder_key);
            let first = holder.is_set().then(|| holder.name().span());
            findings.push(report(name, agent.name().span(), first));
        }
    }
    findings
}

fn report(name: &str, again: Span, first: Option<Span>) -> Diagnostic {
    RULE.report(format!("there are two agents named `{name}`"))
        .at(again, "named again")
        .at(first, "first here")
        .help("rename or remove one")
}
