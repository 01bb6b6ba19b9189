use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

use crate::discover::Origin;
use crate::resolve::Team;
use crate::tree::Node;

pub(crate) static RULE: Rule = Rule {
    id: "duplicate-agent",
    severity: Severity::Error,
    summary: "Two agents have the same name.",
    explanation: "\
        Two Markdown files of one config folder define the same agent, or `name` renames an \
        agent to a name that is taken. Files in different layers may share a name: they are \
        merged.",
};

/// `seen` holds the Markdown agents so far, by config folder and name.
pub(crate) fn check_file(
    layer: &Node,
    origin: &Origin,
    seen: &mut HashMap<(PathBuf, String), Span>,
    out: &mut Vec<Diagnostic>,
) {
    let agents =
        origin.folder.ancestors().find(|it| it.ends_with("agent") || it.ends_with("agents"));
    let folder = agents.and_then(Path::parent).unwrap_or(&origin.folder);
    for (name, agent) in layer.at().key("agents").members() {
        let earlier = seen.insert((folder.to_owned(), name.to_owned()), agent.span());
        out.extend(earlier.map(|earlier| report(name, agent.span(), Some(earlier))));
    }
}

pub(super) fn check(team: &Team, out: &mut Vec<Diagnostic>) {
    for (key, entry) in team.at("agents").members() {
        let name = entry.key("name").str().unwrap_or(key);
        let is_disabled = entry.key("disable").scalar().is_some_and(|it| *it == true);
        if let Some(holder) =
            team.agents.get(name).filter(|it| it.key.as_str() != key && !is_disabled)
        {
            let other = team.entry(holder);
            out.push(report(
                name,
                entry.key("name").span(),
                other.is_set().then(|| other.key("name").span()),
            ));
        }
    }
}

fn report(name: &str, again: Span, first: Option<Span>) -> Diagnostic {
    RULE.report(format!("there are two agents named `{name}`"))
        .at(again, "named again")
        .at(first, "first here")
        .help("rename or remove one")
}
