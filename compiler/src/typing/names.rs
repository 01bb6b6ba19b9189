//! The variables that an expression can see.

use indexmap::IndexMap;
use zuno_schema::expression::{Field, Presence, Type, Variable};

use super::facts::Facts;

/// One scope, inside those around it.
#[derive(Default)]
pub(super) struct Names<'o> {
    own: IndexMap<Variable, Field>,
    outer: Option<&'o Names<'o>>,
    /// What the guards around the present expression have shown.
    pub facts: Facts,
    /// Whether `previous` is there whenever `index` is above 0.
    pub index_guards_previous: bool,
    /// Whether `output` is there whenever `exitCode` is 0.
    pub exit_code_guards_output: bool,
    /// Whether a fault may hide a node, so that an unknown one is not reported.
    pub may_lack_nodes: bool,
}

impl Names<'_> {
    pub(super) fn inner(&self) -> Names<'_> {
        Names { own: IndexMap::new(), outer: Some(self), facts: self.facts.clone(), ..*self }
    }

    /// An inner scope in which `facts` hold too.
    pub(super) fn knowing(&self, facts: &Facts) -> Names<'_> {
        Names { facts: self.facts.and(facts), ..self.inner() }
    }

    pub(super) fn define(&mut self, variable: Variable, kind: Type) {
        self.define_field(variable, Field::new(kind, Presence::Always));
    }

    pub(super) fn define_field(&mut self, variable: Variable, field: Field) {
        self.facts.forget(&variable);
        self.own.insert(variable, field);
    }

    pub(super) fn get(&self, variable: &Variable) -> Option<&Field> {
        self.own.get(variable).or_else(|| self.outer?.get(variable))
    }

    pub(super) fn all(&self) -> Vec<&Variable> {
        let mut all = self.outer.map(Names::all).unwrap_or_default();
        all.extend(self.own.keys());
        all
    }
}
