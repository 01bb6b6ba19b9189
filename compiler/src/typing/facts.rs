//! What a guard such as `has(a.b)` has shown about the values that it mentions.

use std::sync::Arc;

use zuno_schema::event::Status;
use zuno_schema::expression::{Expr, Kind, Presence, Type, Variable};

/// The way from a variable to a value inside it, as text. Two expressions with one path have one
/// value, since nothing changes while an expression is evaluated.
#[derive(Clone, PartialEq)]
pub(super) struct Path(String);

impl Path {
    pub(super) fn of_variable(variable: &Variable) -> Self {
        Self(format!("<{variable:?}>"))
    }

    /// `None` for a value that is computed.
    pub(super) fn of(expr: &Expr) -> Option<Self> {
        match &expr.kind {
            Kind::Variable(variable) => Some(Self::of_variable(variable)),
            Kind::Field(object, name) => Some(Self::of(object)?.field(name)),
            Kind::Index(object, index) => Self::of(object)?.at(index),
            _ => None,
        }
    }

    pub(super) fn field(&self, name: &str) -> Self {
        Self(format!("{}.{name:?}", self.0))
    }

    /// The path of `self[index]`.
    pub(super) fn at(&self, index: &Expr) -> Option<Self> {
        let key = match index.literal() {
            Some(serde_json::Value::String(name)) => return Some(self.field(name)),
            Some(number) => number.to_string(),
            None => Self::of(index)?.0,
        };
        Some(Self(format!("{}[{key}]", self.0)))
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Fact {
    Present(Path),
    NotNull(Path),
}

#[derive(Clone, Default)]
pub(super) struct Facts(Vec<Fact>);

impl From<Option<Fact>> for Facts {
    fn from(fact: Option<Fact>) -> Self {
        Self(Vec::from_iter(fact))
    }
}

impl Facts {
    pub(super) fn has(&self, fact: &Fact) -> bool {
        self.0.contains(fact)
    }

    pub(super) fn and(&self, more: &Self) -> Self {
        Self([self.0.as_slice(), &more.0].concat())
    }

    /// What holds if either these or `others` do.
    pub(super) fn or(&self, others: &Self) -> Self {
        Self(self.0.iter().filter(|fact| others.has(fact)).cloned().collect())
    }

    /// Drops what is known of `variable`, whose name now means another value.
    pub(super) fn forget(&mut self, variable: &Variable) {
        let Path(name) = Path::of_variable(variable);
        self.0.retain(|(Fact::Present(path) | Fact::NotNull(path))| !path.0.contains(&name));
    }

    /// The fields of the `object` at `path` that are there once `is_ruled_out` holds for some of
    /// the statuses that it can have.
    pub(super) fn by_status(
        path: &Path,
        object: &Type,
        is_ruled_out: impl Fn(&Status) -> bool,
    ) -> Self {
        let Type::Object(shape) = object else { return Self::default() };
        let present = shape.fields.iter().filter(|(_, field)| {
            matches!(&field.presence, Presence::Unless(statuses) if statuses.iter().all(&is_ruled_out))
        });
        Self(present.map(|(name, _)| Fact::Present(path.field(name))).collect())
    }

    /// The type of the value at `path`, narrowed by these facts, so that they still hold once the
    /// value is bound to another name.
    pub(super) fn narrow(&self, path: &Path, kind: &Type) -> Type {
        let is_mentioned =
            |(Fact::Present(known) | Fact::NotNull(known)): &Fact| known.0.starts_with(&path.0);
        if !self.0.iter().any(is_mentioned) {
            return kind.clone();
        }
        let kind = if self.has(&Fact::NotNull(path.clone())) { kind.without_null() } else { kind };
        let Type::Object(shape) = kind else { return kind.clone() };
        let mut shape = (**shape).clone();
        for (name, field) in &mut shape.fields {
            let inner = path.field(name);
            field.kind = self.narrow(&inner, &field.kind);
            if self.has(&Fact::Present(inner)) {
                field.presence = Presence::Always;
            }
        }
        Type::Object(Arc::new(shape))
    }
}
