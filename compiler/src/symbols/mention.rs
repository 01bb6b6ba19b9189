//! A name, and one place where it is written.

use zuno_diagnostics::Span;

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Agent,
    Category,
    /// An input of a workflow, or a property in one of its schemas.
    Field,
    Model,
    Node,
    Preset,
    Provider,
    /// An item of an `enum` in a schema.
    Value,
    Workflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Definition,
    Use,
}

/// A name, which may have no definition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Symbol {
    pub kind: Kind,
    /// The provider of a model, or the workflow of a node, a field or a value. Otherwise empty.
    pub owner: String,
    pub name: String,
}

/// One place that names a symbol.
#[derive(Clone, Debug)]
pub(crate) struct Mention {
    pub symbol: Symbol,
    pub role: Role,
    /// The name without its quotes. It is empty where the text does not spell the name, as when a
    /// file's name gives it.
    pub span: Span,
    /// For a node, the list that holds it, since two groups may each have a node of one id.
    pub list: Option<Span>,
}

impl Mention {
    pub(crate) fn is_spelt(&self) -> bool {
        !self.span.range().is_empty()
    }

    pub(crate) fn names_the_same_as(&self, other: &Self) -> bool {
        self.symbol == other.symbol && self.list == other.list
    }
}
