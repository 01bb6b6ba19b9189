//! What may be written at a place: its keys, its values, or the names in an expression.

use strum::VariantNames;
use zuno_schema::config;
use zuno_schema::config::fields::*;
use zuno_schema::expression::{Function, Type};
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

use super::analysis::Analysis;
use super::place::Place;
use super::types::spell;
use crate::builtin::COUNCIL_CATEGORY;
use crate::cursor::At;
use crate::key_path::{KeyPath, is_rules};
use crate::outline::Outline;
use crate::resolve::{Agent, Team};
use crate::symbols::{Kind, Role, role_of_key, role_of_value, within_schema};
use crate::typing::Among;
use crate::validate::{KEYWORDS, TYPES};

/// What sort of thing a completion is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChoiceKind {
    /// A key that the format has.
    Key,
    /// A fixed word.
    Word,
    /// `true` or `false`.
    Boolean,
    /// The name of an agent, a model, a node or the like.
    Name,
    /// A variable or a field in an expression.
    Field,
    /// A function in an expression.
    Function,
}

pub(super) struct Choice {
    pub kind: ChoiceKind,
    pub name: String,
    pub detail: String,
}

impl ChoiceKind {
    fn named(self, name: &str, detail: impl Into<String>) -> Choice {
        Choice { kind: self, name: name.to_owned(), detail: detail.into() }
    }

    fn all<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Vec<Choice> {
        names.into_iter().map(|name| self.named(name, "")).collect()
    }
}

/// The keys that `object` does not have yet.
pub(super) fn keys(analysis: &Analysis, object: &Place<'_>) -> Vec<Choice> {
    let path = object.keys();
    let node = At::<config::Node>::root(object.value);
    let is_node = object.key().is_none() && path.last() == Some(&node.nodes().key());
    let mut choices = Vec::new();
    for (key, field) in object.outline().map(Outline::fields).unwrap_or_default() {
        // Top-level keys without a schema are accepted only for other programs, so they are not
        // offered.
        let is_unused = path.is_empty() && field.is_free_form();
        if !is_unused && (!is_node || node.can_have(key)) {
            choices.push(ChoiceKind::Key.named(key, field.description()));
        }
    }
    if is_rules(&path) {
        let tools =
            Tool::ALL.iter().filter(|tool| tool.has_own_permission()).map(|tool| tool.permission());
        choices.extend(ChoiceKind::Word.all(tools.chain([EXTERNAL_DIRECTORY])));
    }
    if within_schema(&path).is_some_and(|keys| keys.last() != Some(&"properties")) {
        let common = ["type", "description", "properties", "required", "items", "enum", "default"];
        choices.extend(ChoiceKind::Key.all(common.into_iter().chain(KEYWORDS)));
    }
    if let Some(team) = &analysis.compilation.team {
        choices.extend(names_as_keys(team, object));
    }
    choices.retain(|choice| {
        object.value.members().is_none_or(|members| !members.contains_key(&choice.name))
    });
    choices
}

fn names_as_keys(team: &Team, object: &Place<'_>) -> Vec<Choice> {
    if let Some(holder) = object.holder()
        && let node = At::<config::Node>::root(holder.value)
        && object.key() == Some(node.with().key())
        && let Some(called) = node.workflow().text()
    {
        return ChoiceKind::Name.all(team.root().workflows().entry(called).inputs().names());
    }
    match role_of_key(&[&object.keys()[..], &[""]].concat()) {
        Some((Kind::Agent, _)) => agents(team, |_| true),
        Some((Kind::Category, _)) => {
            ChoiceKind::Name.all(team.used_categories().into_iter().chain([COUNCIL_CATEGORY]))
        }
        _ => Vec::new(),
    }
}

pub(super) fn values(analysis: &Analysis, place: &Place<'_>) -> Vec<Choice> {
    let (agent, path) = (KeyPath::ROOT.agents().any(), place.keys());
    let (outline, role) = (place.outline(), role_of_value(&path));
    let mut choices = ChoiceKind::Word.all(outline.map(Outline::words).unwrap_or_default());
    if outline.is_some_and(|outline| outline.takes("boolean") && !outline.takes("string")) {
        choices.extend(ChoiceKind::Boolean.all(["true", "false"]));
    }
    if agent.tools().matches(&path) {
        choices.extend(ChoiceKind::Word.all(Tool::ALL.iter().map(|tool| tool.name())));
    }
    if within_schema(&path).is_some_and(|keys| keys.last() == Some(&"type")) {
        choices.extend(ChoiceKind::Word.all(TYPES));
    }
    let team = analysis.compilation.team.as_ref();
    match (role, team) {
        (Some((_, Role::Definition)), _) => {}
        (Some((Kind::Node, _)), _) => choices.extend(nodes_in_sight(place)),
        (Some((Kind::Agent, _)), Some(team)) if KeyPath::ROOT.default_agent().matches(&path) => {
            choices.extend(agents(team, |agent| agent.mode.can_lead()));
        }
        (Some((Kind::Agent, _)), Some(team)) => {
            choices.extend(agents(team, |agent| agent.mode.can_be_child()))
        }
        (Some((Kind::Model, _)), Some(team)) => {
            choices
                .extend(ChoiceKind::Name.all(team.catalog.models().map(|model| model.id.as_str())));
        }
        (Some((kind, _)), _) => {
            let owner = if kind == Kind::Field { path.get(1).copied() } else { None };
            let defined =
                analysis.mentions.iter().filter(|mention| mention.role == Role::Definition);
            let symbols = defined.map(|mention| &mention.symbol);
            let fitting = symbols
                .filter(|symbol| symbol.kind == kind && symbol.owner == owner.unwrap_or_default());
            choices.extend(ChoiceKind::Name.all(fitting.map(|symbol| symbol.name.as_str())));
        }
        (None, Some(team)) if agent.required_skills().matches(&path) => {
            choices.extend(
                ChoiceKind::Name.all(team.skills.iter().map(|skill| skill.frozen.name.as_str())),
            );
        }
        (None, _) => {}
    }
    if role.is_some_and(|(kind, _)| kind == Kind::Workflow) {
        choices.retain(|choice| path.get(1) != Some(&choice.name.as_str()));
    }
    let listed = place.holder().map(|list| list.value.items()).unwrap_or_default();
    choices.retain(|choice| listed.iter().all(|item| item.as_str() != Some(&choice.name)));
    choices
}

fn agents(team: &Team, is_wanted: impl Fn(&Agent) -> bool) -> Vec<Choice> {
    let wanted = team.agents.values().filter(|agent| is_wanted(agent));
    wanted.map(|agent| ChoiceKind::Name.named(&agent.name, agent.description())).collect()
}

/// The nodes beside the one that holds `place`, and beside each group around it.
fn nodes_in_sight(place: &Place<'_>) -> Vec<Choice> {
    let holds_place = |item: &&crate::tree::Node| {
        place.above.iter().any(|(above, _)| std::ptr::eq(*above, *item))
    };
    let items = place.above.iter().rev().flat_map(|(above, _)| above.items());
    let nodes = items.filter(|item| !holds_place(item)).map(At::<config::Node>::root);
    ChoiceKind::Name.all(nodes.filter_map(|node| node.id().text()))
}

/// The strings that a value can be, whose members are `among`.
pub(super) fn compared_with(among: &Among) -> Vec<Choice> {
    match among {
        Among::MembersOf(owner) if let Type::OneOf(values) = owner.without_null() => {
            ChoiceKind::Word.all(values.iter().filter_map(|value| value.as_str()))
        }
        _ => Vec::new(),
    }
}

pub(super) fn in_expression(among: &Among, place: &Place<'_>) -> Vec<Choice> {
    let typed = |(name, kind): &(String, Type)| ChoiceKind::Field.named(name, spell(kind));
    match among {
        Among::Nodes(nodes) => {
            // A node cannot read itself, or a group that it is in.
            let own = Vec::from_iter(
                place.above.iter().map(|(above, _)| At::<config::Node>::root(above).name()),
            );
            nodes.iter().filter(|(id, _)| !own.contains(&id.as_str())).map(typed).collect()
        }
        Among::Variables(variables) => {
            let others = [
                ChoiceKind::Field.named("nodes", "the nodes in sight"),
                ChoiceKind::Function.named("has", "has(a.b)"),
            ];
            variables.iter().map(typed).chain(others).chain(functions(None)).collect()
        }
        Among::MembersOf(owner) => match owner.without_null().base() {
            Type::Object(shape) => shape
                .fields
                .iter()
                .map(|(name, field)| ChoiceKind::Field.named(name, spell(&field.kind)))
                .collect(),
            Type::String => functions(Some("text")).collect(),
            Type::List(_) => {
                let loops = ["all", "exists", "exists_one", "filter", "map"];
                let loops = loops
                    .map(|name| ChoiceKind::Function.named(name, format!("list.{name}(x, …)")));
                functions(Some("list")).chain(loops).collect()
            }
            _ => Vec::new(),
        },
    }
}

/// The functions whose usage calls them on `receiver`, or on nothing.
fn functions(receiver: Option<&str>) -> impl Iterator<Item = Choice> {
    Function::VARIANTS.iter().filter_map(move |name| {
        let usage = name.parse::<Function>().ok()?.usage();
        let own = usage.split_once('.').map(|(own, _)| own);
        (own == receiver).then(|| ChoiceKind::Function.named(name, usage))
    })
}
