//! The places where config names an agent or a skill. Several rules check them.

use zuno_diagnostics::Span;
use zuno_schema::config::fields::*;

use crate::builtin::GENERAL;
use crate::resolve::{Agent, Team};

/// A place that names an agent.
pub(super) struct Mention<'a> {
    pub name: &'a str,
    /// Absent where the name is a default.
    pub span: Option<Span>,
    /// The agent whose `delegates` holds the name.
    pub parent: Option<&'a Agent>,
}

/// Every agent that a node or a `delegates` list names. A node's `category` names `general`.
pub(super) fn children(team: &Team) -> impl Iterator<Item = Mention<'_>> {
    let nodes = team.written.nodes().filter_map(|node| {
        let (name, span) = match node.agent().spanned_text() {
            Some(named) => named,
            None => (GENERAL, node.category().span_if_set()?),
        };
        Some(Mention { name, span: Some(span), parent: None })
    });
    let delegates = team.agents.values().flat_map(|agent| {
        let names = team.entry(agent).delegates().texts();
        names.map(move |(name, span)| Mention { name, span: Some(span), parent: Some(agent) })
    });
    nodes.chain(delegates).filter(|mention| !mention.name.trim().is_empty())
}

/// The children, and then the primary agent unless a fault hides which one that is.
pub(super) fn agents(team: &Team) -> impl Iterator<Item = Mention<'_>> {
    let chosen = team.root().default_agent();
    let primary = if chosen.is_faulty() {
        None
    } else {
        Some(Mention { name: &team.selected, span: chosen.span_if_set(), parent: None })
    };
    children(team).chain(primary)
}

/// Every name in a `requiredSkills` list.
pub(super) fn required_skills(team: &Team) -> impl Iterator<Item = (&str, Span)> {
    let names = team.agents.values().flat_map(|agent| team.entry(agent).required_skills().texts());
    names.filter(|(name, _)| !name.trim().is_empty())
}
