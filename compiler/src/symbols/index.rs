//! Walks layers, and lists the names that they mention.

use std::collections::HashSet;
use std::ops::Range;

use zuno_diagnostics::{Sources, Span};
use zuno_schema::config;
use zuno_schema::config::fields::*;
use zuno_schema::expression::{self, Expr, Expression, Variable};

use super::mention::{Kind, Mention, Role, Symbol};
use super::roles::{role_of_key, role_of_value};
use crate::cursor::At;
use crate::key_path::KeyPath;
use crate::nodes::Text;
use crate::parse::locate;
use crate::tree::Node;

/// Every mention in `layers`, in written order. The layers need not be valid.
pub(crate) fn mentions<'a>(
    layers: impl IntoIterator<Item = &'a Node>,
    sources: &'a Sources,
) -> Vec<Mention> {
    let mut index = Index { sources, path: Vec::new(), lists: Vec::new(), found: Vec::new() };
    for layer in layers {
        index.value(layer);
    }
    index.found
}

struct Index<'a> {
    sources: &'a Sources,
    path: Vec<&'a str>,
    /// The lists of nodes in sight with their ids, outermost first.
    lists: Vec<(Span, HashSet<&'a str>)>,
    found: Vec<Mention>,
}

impl<'a> Index<'a> {
    fn value(&mut self, value: &'a Node) {
        if let Some(text) = value.as_str() {
            self.string(text, value.span);
        }
        for item in value.items() {
            self.value(item);
        }
        let node = At::<config::Node>::root(value);
        let in_workflow = KeyPath::ROOT.workflows().any().strip_from(&self.path).is_some();
        // These keys see the nodes of the workflow or the group that they are written in.
        let see_members =
            [node.nodes().key(), node.output().key(), node.assert().key(), node.repeat().key()];
        for (key, member) in value.members().into_iter().flatten() {
            let depth = self.lists.len();
            if in_workflow && node.nodes().has_items() && see_members.contains(&key.as_str()) {
                let ids = node.nodes().items().map(At::name).collect();
                self.lists.push((node.nodes().span(), ids));
            }
            self.path.push(key);
            if let Some((kind, role)) = role_of_key(&self.path) {
                let span = self.part_of(member.key_span, key, 0..key.len());
                self.add(kind, role, self.owner(kind), key, span);
            }
            self.value(member);
            self.path.pop();
            self.lists.truncate(depth);
        }
        if in_workflow && let Some(called) = node.workflow().text() {
            for (input, site) in node.with().entries() {
                let span = self.part_of(site.key_span(), input, 0..input.len());
                self.add(Kind::Field, Role::Use, called, input, span);
            }
        }
    }

    fn string(&mut self, text: &'a str, span: Span) {
        match (role_of_value(&self.path), text.split_once('/')) {
            (Some((Kind::Model, role)), Some((provider, model))) => {
                let before = self.part_of(span, text, 0..provider.len());
                let after = self.part_of(span, text, provider.len() + 1..text.len());
                self.add(Kind::Provider, role, "", provider, before);
                self.add(Kind::Model, role, provider, model, after);
            }
            (Some((kind, role)), _) => {
                self.add(
                    kind,
                    role,
                    self.owner(kind),
                    text,
                    self.part_of(span, text, 0..text.len()),
                );
            }
            (None, _) => {
                if Text::at(&self.path) == Some(Text::Expression)
                    && let Ok(expression) = Expression::parse(text)
                {
                    self.expression(expression.tree(), text, span);
                }
            }
        }
    }

    /// `expr` is a part of `text`, which is written at `span`.
    fn expression(&mut self, expr: &Expr, text: &str, span: Span) {
        for part in expr.kind.parts() {
            self.expression(part, text, span);
        }
        let (kind, name) = match &expr.kind {
            expression::Kind::Variable(Variable::Node(id)) => (Kind::Node, id.as_str()),
            expression::Kind::Field(_, name) => (Kind::Field, name.as_str()),
            expression::Kind::Literal(serde_json::Value::String(name)) => {
                (Kind::Value, name.as_str())
            }
            _ => return,
        };
        let spelling = self.sources.text(span.file).get(span.range()).unwrap_or_default();
        let start = text.get(expr.range.clone()).and_then(|whole| whole.rfind(name));
        let in_text = start.map(|start| expr.range.start + start);
        let inner = in_text.and_then(|start| locate(spelling, text, start..start + name.len()));
        self.add(kind, Role::Use, self.owner(kind), name, within(span, inner.unwrap_or_default()));
    }

    fn owner(&self, kind: Kind) -> &'a str {
        let has_owner = matches!(kind, Kind::Model | Kind::Node | Kind::Field | Kind::Value);
        if has_owner { self.path.get(1).copied().unwrap_or_default() } else { "" }
    }

    /// The span of `part` of `text`, if the file spells out that text at `span`.
    fn part_of(&self, span: Span, text: &str, part: Range<usize>) -> Span {
        let spelling = self.sources.text(span.file).get(span.range()).unwrap_or_default();
        if spelling.trim_matches(['"', '\'']) != text {
            return within(span, 0..0);
        }
        let quote = usize::from(spelling.starts_with(['"', '\'']));
        within(span, part.start + quote..part.end + quote)
    }

    fn add(&mut self, kind: Kind, role: Role, owner: &str, name: &str, span: Span) {
        let mut list = None;
        if kind == Kind::Node {
            list = self.lists.iter().rfind(|(_, ids)| ids.contains(name)).map(|(span, _)| *span);
        }
        let symbol = Symbol { kind, owner: owner.to_owned(), name: name.to_owned() };
        self.found.push(Mention { symbol, role, span, list });
    }
}

fn within(outer: Span, part: Range<usize>) -> Span {
    let start = outer.range().start;
    Span::new(outer.file, start + part.start..start + part.end)
}
