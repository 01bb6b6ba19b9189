//! Questions about the config that several rules ask.

use zuno_diagnostics::Span;

use crate::builtin::GENERAL;
use crate::catalog::Model;
use crate::resolve::routes::Resolved;
use crate::resolve::{Agent, Team};
use crate::untyped::At;

/// A place that names an agent.
pub(super) struct Mention<'a> {
    pub name: &'a str,
    /// Absent where the name is a default.
    pub span: Option<Span>,
    /// The agent whose `delegates` holds the name.
    pub parent: Option<&'a Agent>,
}

impl Team {
    /// Every name in a node or in a `delegates` list.
    pub(super) fn child_mentions(&self) -> impl Iterator<Item = Mention<'_>> {
        let nodes = self.nodes().filter_map(|(_, at)| {
            let category = || Some((GENERAL, at.key("category").span_if_set()?));
            let (name, span) =
                at.key("agent").str().map(|it| (it, at.key("agent").span())).or_else(category)?;
            Some(Mention { name, span: Some(span), parent: None })
        });
        let delegates = self.agents.values().flat_map(|agent| {
            let names = self.entry(agent).key("delegates").strings();
            names.map(move |(name, span)| Mention { name, span: Some(span), parent: Some(agent) })
        });
        nodes.chain(delegates).filter(|mention| !mention.name.trim().is_empty())
    }

    pub(super) fn primary_mention(&self) -> Option<Mention<'_>> {
        let at = self.at("default_agent");
        (!at.is_faulty()).then(|| Mention {
            name: &self.selected,
            span: at.span_if_set(),
            parent: None,
        })
    }

    pub(super) fn agent_names(&self) -> impl Iterator<Item = &str> {
        self.agents.keys().map(|name| name.as_str())
    }

    pub(super) fn is_unknown_agent(&self, name: &str) -> bool {
        !self.agents.contains_key(name)
            && !self.disabled.contains_key(name)
            && !self.at("agents").is_faulty()
    }

    pub(super) fn required_skills(&self) -> impl Iterator<Item = (&str, Span)> {
        let names =
            self.agents.values().flat_map(|it| self.entry(it).key("requiredSkills").strings());
        names.filter(|(name, _)| !name.trim().is_empty())
    }

    /// The agent's own route, or else the one that it inherits from the selected primary agent.
    pub(super) fn usual_route<'a>(&'a self, agent: &'a Agent) -> Option<Resolved<'a>> {
        agent.winners().next().or_else(|| self.primary()?.as_primary.winner())
    }

    /// Where a model is declared.
    pub(super) fn model_entry(&self, model: &Model) -> At<'_> {
        self.at("provider").key(&model.provider_id).key("models").key(&model.key)
    }
}
