//! The findings of one expression, and the places in its text that they point at.

use std::ops::Range;

use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Span, suggest};
use zuno_schema::expression::{Expr, Shape, Type, Variable};

use super::facts::Facts;
use super::names::Names;
use super::observed::Observed;
use crate::raised::{unknown_name, wrong_type};

/// The type of a part and, for a condition, what it shows.
pub(super) struct Typed {
    pub kind: Type,
    pub if_true: Facts,
    pub if_false: Facts,
    /// Its value, if that is the same in every run.
    pub known: Option<bool>,
}

impl From<Type> for Typed {
    fn from(kind: Type) -> Self {
        Self { kind, if_true: Facts::default(), if_false: Facts::default(), known: None }
    }
}

impl Typed {
    /// A condition that shows `facts` when it is true.
    pub(super) fn showing(facts: impl Into<Facts>) -> Self {
        Self { if_true: facts.into(), ..Type::Bool.into() }
    }

    pub(super) fn negated(self) -> Self {
        let known = self.known.map(|value| !value);
        Self { kind: self.kind, if_true: self.if_false, if_false: self.if_true, known }
    }
}

/// The checks of one expression. A faulty part has the type `Never`, which fits anywhere, so that
/// each fault is reported once.
pub(super) struct Checker<'a> {
    text: &'a str,
    span_of: &'a dyn Fn(&Range<usize>) -> Span,
    pub findings: Vec<Diagnostic>,
    /// Set once the text is known to be misread, so that more findings would only mislead.
    is_muted: bool,
    /// The place that an editor asks about, and what was found there.
    pub focus: Option<Span>,
    pub observed: Option<Observed>,
}

impl<'a> Checker<'a> {
    pub(super) fn new(text: &'a str, span_of: &'a dyn Fn(&Range<usize>) -> Span) -> Self {
        Self { text, span_of, findings: Vec::new(), is_muted: false, focus: None, observed: None }
    }

    pub(super) fn span(&self, range: &Range<usize>) -> Span {
        (self.span_of)(range)
    }

    pub(super) fn text_of(&self, expr: &Expr) -> &'a str {
        self.text.get(expr.range.clone()).unwrap_or_default()
    }

    pub(super) fn report(&mut self, finding: Diagnostic) -> Type {
        if !self.is_muted {
            self.findings.push(finding);
        }
        Type::Never
    }

    /// Reports that `expr` is of type `found` where `wanted` belongs.
    pub(super) fn mismatch(&mut self, expr: &Expr, found: &Type, wanted: &str) -> Type {
        self.report(wrong_type::report(self.text_of(expr), found, wanted, self.span(&expr.range)))
    }

    pub(super) fn unknown_variable(
        &mut self,
        expr: &Expr,
        variable: &Variable,
        names: &Names<'_>,
    ) -> Type {
        let (mut ids, mut others) = (Vec::new(), vec!["nodes".to_owned()]);
        for known in names.all() {
            match known {
                Variable::Node(id) => ids.push(id.as_str()),
                other => others.push(other.to_string()),
            }
        }
        let span = self.span(&expr.word);
        let Variable::Node(id) = variable else {
            let is_alone = self.text.trim() == self.text_of(expr);
            return self.report(unknown_name::variable(variable, is_alone, &others, &ids, span));
        };
        if names.may_lack_nodes {
            return Type::Never;
        }
        let finding = unknown_name::RULE.report(format!("there is no node `{id}` here"));
        let finding = finding.at(span, "no such node").help(format!(
            "an expression sees the nodes beside its own and those around its group: {}",
            quoted(&ids)
        ));
        self.unknown_member(finding, expr, "nodes", id, &ids)
    }

    pub(super) fn unknown_field(
        &mut self,
        expr: &Expr,
        object: &Expr,
        name: &str,
        shape: &Shape,
    ) -> Type {
        let known = Vec::from_iter(shape.fields.keys().map(String::as_str));
        let object = self.text_of(object);
        let help = if known.is_empty() {
            "it has no fields; declare the field in its schema".to_owned()
        } else {
            format!("its fields are {}", quoted(&known))
        };
        let finding = unknown_name::RULE.report(format!("`{object}` has no field `{name}`"));
        let finding = finding.at(self.span(&expr.word), "no such field").help(help);
        self.unknown_member(finding, expr, object, name, &known)
    }

    fn unknown_member(
        &mut self,
        finding: Diagnostic,
        expr: &Expr,
        object: &str,
        name: &str,
        known: &[&str],
    ) -> Type {
        let written = self.text.get(expr.word.start..).unwrap_or_default();
        let with_dash =
            known.iter().filter(|known| known.contains('-') && written.starts_with(**known));
        let Some(meant) = with_dash.max_by_key(|known| known.len()) else {
            return self.report(finding.did_you_mean(name, suggest(name, known.iter().copied())));
        };
        self.report(finding.help(format!("`-` subtracts here, so write `{object}['{meant}']`")));
        self.is_muted = true;
        Type::Never
    }
}
