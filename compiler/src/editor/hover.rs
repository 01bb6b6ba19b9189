//! What a name resolves to, and what a key means.

use zuno_diagnostics::Span;
use zuno_diagnostics::text::{printable, shorten};
use zuno_schema::config::fields::*;
use zuno_schema::expression::Presence;

use super::analysis::Analysis;
use super::place::Place;
use super::types::spell;
use crate::findings::MAX_MESSAGE_CHARS;
use crate::inspect::{AgentView, Decision, Inspector, RouteView, Verdict};
use crate::key_path::KeyPath;
use crate::symbols::{Kind, Mention, Symbol};
use crate::typing::{self, Observed};

/// A few lines about a part of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hover {
    /// The part.
    pub span: Span,
    /// Plain text. It holds what users wrote, so it is no Markdown.
    pub text: String,
}

impl Analysis {
    /// What is known about the name or the key at `place`.
    pub fn hover(&self, place: Span) -> Option<Hover> {
        let (span, text) = self
            .about_name(place)
            .or_else(|| self.about_type(place))
            .or_else(|| self.about_key(place))?;
        let text = match &self.compilation.team {
            Some(team) => team.written.inlined.mask(text),
            None => text,
        };
        Some(Hover { span, text: printable(&shorten(&text, MAX_MESSAGE_CHARS)) })
    }

    fn about_name(&self, place: Span) -> Option<(Span, String)> {
        let (mention, inspector) = (self.mention_at(place)?, self.compilation.inspect()?);
        let Symbol { kind, owner, name } = &mention.symbol;
        let text = match kind {
            Kind::Agent => about_agent(&inspector.agent(name)?),
            Kind::Category => about_category(&inspector, name),
            Kind::Model => about_model(&inspector, &format!("{owner}/{name}"))?,
            Kind::Node => self.about_node(&inspector, mention)?,
            _ => return None,
        };
        Some((mention.span, text))
    }

    fn about_node(&self, inspector: &Inspector<'_>, mention: &Mention) -> Option<String> {
        let definition = *self.definitions(mention.span).first()?;
        let node =
            inspector.team.written.nodes().find(|node| node.id().span().contains(definition))?;
        let mut lines = vec![format!("node `{}` is {}", node.name(), node.node_kind()?.noun())];
        if let Some(agent) = node.agent().text().and_then(|name| inspector.agent(name)) {
            lines.extend(
                agent.as_child.map(|route| format!("`{}` runs on {}", agent.name, decided(&route))),
            );
        }
        lines.extend(node.category().text().map(|name| about_category(inspector, name)));
        lines.extend(typing::observe(inspector.team, &mention.symbol.owner, definition).map(typed));
        Some(lines.join("\n"))
    }

    fn about_type(&self, place: Span) -> Option<(Span, String)> {
        let layer = self.trees.get(&place.file)?;
        let string =
            Place::find(layer, |_, value| value.as_str().is_some() && value.span.contains(place))?;
        let keys = string.keys();
        let workflow = KeyPath::ROOT.workflows().strip_from(&keys)?.first()?;
        let observed = typing::observe(self.compilation.team.as_ref()?, workflow, place)?;
        Some((observed.span, typed(observed)))
    }

    fn about_key(&self, place: Span) -> Option<(Span, String)> {
        let text = self.sources().text(place.file);
        let member = Place::find(self.trees.get(&place.file)?, |key, value| {
            let spelling = text.get(value.key_span.range()).unwrap_or_default();
            value.key_span.contains(place) && key == Some(spelling.trim_matches(['"', '\'']))
        })?;
        let description = member.outline()?.description();
        (!description.is_empty()).then(|| (member.value.key_span, description.to_owned()))
    }
}

fn typed(Observed { text, field, .. }: Observed) -> String {
    let absent = if field.presence == Presence::Always { "" } else { ", and may be absent" };
    format!("`{text}` is {}{absent}", spell(&field.kind))
}

fn about_agent(agent: &AgentView) -> String {
    let mut lines = vec![format!("agent `{}`: {}", agent.name, agent.description)];
    lines.extend(
        agent.as_primary.as_ref().map(|route| format!("as the primary agent: {}", decided(route))),
    );
    lines.extend(agent.as_child.as_ref().map(|route| format!("as a child: {}", decided(route))));
    let held = agent.tools.iter().filter(|tool| tool.held).map(|tool| tool.name.name());
    lines.push(format!("tools: {}", Vec::from_iter(held).join(", ")));
    lines.join("\n")
}

fn decided(decision: &Decision) -> String {
    let winner =
        decision.candidates.iter().find(|candidate| matches!(candidate.verdict, Verdict::Won));
    match decision.route.as_ref().zip(winner) {
        Some((route, winner)) => {
            format!("{}, from `{}` at {}", routed(route), winner.source, route.origin)
        }
        None => "its parent's model, since it has no route".to_owned(),
    }
}

fn routed(route: &RouteView) -> String {
    let mut text = route.model.to_string();
    text.extend(route.reasoning.as_ref().map(|level| format!(", reasoning {level}")));
    text.extend(route.fallback.iter().map(|next| format!(", then {}", next.model)));
    text
}

fn about_category(inspector: &Inspector<'_>, name: &str) -> String {
    let label = format!("category {name}");
    match inspector.other_routes().into_iter().find(|(other, _)| *other == label) {
        Some((_, route)) => {
            format!("category `{name}` runs on {}, from {}", routed(&route), route.origin)
        }
        None => format!("category `{name}` has no route in the active preset"),
    }
}

fn about_model(inspector: &Inspector<'_>, id: &str) -> Option<String> {
    let model = inspector.models().into_iter().find(|model| model.id.as_str() == id)?;
    let mut lines = vec![format!("model `{id}`")];
    lines.extend(model.context.map(|context| format!("context: {context} tokens")));
    if let Some(rates) = model.price.map(|price| price.rates) {
        lines.push(format!(
            "price: ${} in and ${} out, for a million tokens",
            rates.input, rates.output
        ));
    }
    if !model.reasoning.is_empty() {
        lines.push(format!("reasoning: {}", model.reasoning.join(", ")));
    }
    Some(lines.join("\n"))
}
