//! The expressions of workflows: a subset of CEL (<https://github.com/google/cel-spec>).
//!
//! The `cel` crate parses and evaluates. This module keeps it to a fixed list of functions, bounds
//! what an expression may cost, and converts JSON by its schema. The compiler checks the types.

mod cost;
mod datum;
mod evaluate;
mod parse;
mod tokens;
mod tree;
mod types;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::cost::MAX_COST;
pub use self::datum::{Datum, EvalError};
pub use self::evaluate::Bindings;
pub use self::parse::{MAX_BYTES, MAX_DEPTH, Problem, SyntaxError};
pub use self::tree::{Expr, Function, Kind, Loop, Operator, Read, Variable};
pub use self::types::{Field, Presence, Shape, Type};

/// An expression that parses, and is in the subset. In JSON it is its text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Expression(Arc<Parsed>);

struct Parsed {
    text: String,
    tree: Expr,
    reads: Vec<Read>,
    program: cost::Metered,
}

impl Expression {
    /// Parses `text`, within [`MAX_BYTES`] and [`MAX_DEPTH`].
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let parse::Syntax { library, tree, patterns } = parse::parse(text)?;
        let program = cost::Metered::new(library, patterns);
        Ok(Self(Arc::new(Parsed { text: text.to_owned(), reads: tree.reads(), tree, program })))
    }

    /// The expression as it was written.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Its syntax tree.
    pub fn tree(&self) -> &Expr {
        &self.0.tree
    }

    /// Every use of a variable, in written order.
    pub fn reads(&self) -> &[Read] {
        &self.0.reads
    }

    /// Whether it uses `variable` anywhere.
    pub fn uses(&self, variable: &Variable) -> bool {
        self.reads().iter().any(|read| read.variable == *variable)
    }

    /// Its value, with the keys of objects sorted. This can take as long as [`MAX_COST`] allows.
    pub fn evaluate(&self, bindings: &Bindings) -> Result<Value, EvalError> {
        evaluate::evaluate(&self.0.program, bindings)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text().trim())
    }
}

impl TryFrom<String> for Expression {
    type Error = SyntaxError;

    fn try_from(text: String) -> Result<Self, SyntaxError> {
        Self::parse(&text)
    }
}

impl From<Expression> for String {
    fn from(expression: Expression) -> Self {
        expression.text().to_owned()
    }
}

impl JsonSchema for Expression {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
