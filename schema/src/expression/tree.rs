//! The syntax tree of an expression. It can hold nothing that is outside the subset.

use std::fmt;
use std::ops::Range;

use serde_json::Value;
use strum::{Display, EnumString, VariantNames};

use crate::NodeId;

/// A part of an expression. Its ranges are in bytes of the expression's text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expr {
    /// What it is.
    pub kind: Kind,
    /// All of it.
    pub range: Range<usize>,
    /// Its own word: the name, the field, the function or the operator.
    pub word: Range<usize>,
}

/// The forms of an expression.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Kind {
    /// `null`, a boolean, a number or a string.
    Literal(Value),
    /// A variable, or the variable of a loop.
    Variable(Variable),
    /// `a.b`, or `a['b']`.
    Field(Box<Expr>, String),
    /// `a[b]`, where `b` is no literal string.
    Index(Box<Expr>, Box<Expr>),
    /// `has(a.b)` or `has(a)`, with what is tested.
    Has(Box<Expr>),
    /// `[a, b]`.
    List(Vec<Expr>),
    /// `{'a': b}`.
    Object(Vec<(String, Expr)>),
    /// `!a`.
    Not(Box<Expr>),
    /// `-a`.
    Negate(Box<Expr>),
    /// `a + b` and the like.
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// `a ? b : c`.
    Choice(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A call. What stands before the dot is the first argument.
    Call(Function, Vec<Expr>),
    /// `all`, `exists`, `exists_one`, `filter` or `map`.
    Loop(Box<Loop>),
}

/// A macro that goes through a list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loop {
    /// The list.
    pub list: Expr,
    /// The name of each of its items.
    pub variable: String,
    /// What is asked of each item. Only `map` can lack it.
    pub test: Option<Expr>,
    /// What each item becomes, if the result is a list.
    pub result: Option<Expr>,
}

/// Something that an expression reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Variable {
    /// `inputs`.
    Inputs,
    /// `nodes.ID`.
    Node(NodeId),
    /// `item`, under `forEach`.
    Item,
    /// `index`, under `forEach` or `repeat`.
    Index,
    /// `previous`, under `repeat`.
    Previous,
    /// The node's own `output`.
    Output,
    /// The node's own `exitCode`.
    ExitCode,
    /// The node's own `denials`.
    Denials,
    /// The variable of a loop in the expression itself.
    Local(String),
    /// A name that workflows do not define.
    Other(String),
}

impl Variable {
    /// Those that have a fixed name.
    pub const NAMED: [Self; 7] = [
        Self::Inputs,
        Self::Item,
        Self::Index,
        Self::Previous,
        Self::Output,
        Self::ExitCode,
        Self::Denials,
    ];

    pub(super) fn named(name: &str) -> Self {
        let known = Self::NAMED.into_iter().find(|variable| variable.to_string() == name);
        known.unwrap_or_else(|| Self::Other(name.to_owned()))
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Inputs => "inputs",
            Self::Node(id) => return write!(f, "nodes.{id}"),
            Self::Item => "item",
            Self::Index => "index",
            Self::Previous => "previous",
            Self::Output => "output",
            Self::ExitCode => "exitCode",
            Self::Denials => "denials",
            Self::Local(name) | Self::Other(name) => name,
        })
    }
}

/// One use of a variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Read {
    /// The variable.
    pub variable: Variable,
    /// The one field of it that is read, if not all of it is.
    pub field: Option<String>,
    /// Where the variable is written.
    pub range: Range<usize>,
}

/// An operator between two values. It parses from the name that CEL gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is shown as it is written")]
pub enum Operator {
    #[strum(serialize = "_&&_", to_string = "&&")]
    And,
    #[strum(serialize = "_||_", to_string = "||")]
    Or,
    #[strum(serialize = "_==_", to_string = "==")]
    Equal,
    #[strum(serialize = "_!=_", to_string = "!=")]
    NotEqual,
    #[strum(serialize = "_<_", to_string = "<")]
    Less,
    #[strum(serialize = "_<=_", to_string = "<=")]
    LessOrEqual,
    #[strum(serialize = "_>_", to_string = ">")]
    Greater,
    #[strum(serialize = "_>=_", to_string = ">=")]
    GreaterOrEqual,
    #[strum(serialize = "@in", to_string = "in")]
    In,
    #[strum(serialize = "_+_", to_string = "+")]
    Add,
    #[strum(serialize = "_-_", to_string = "-")]
    Subtract,
    #[strum(serialize = "_*_", to_string = "*")]
    Multiply,
    #[strum(serialize = "_/_", to_string = "/")]
    Divide,
    #[strum(serialize = "_%_", to_string = "%")]
    Remainder,
}

/// Every function that an expression can call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "`usage` says how each is called")]
pub enum Function {
    Size,
    Contains,
    StartsWith,
    EndsWith,
    Matches,
    Trim,
    LowerAscii,
    Split,
    Join,
    Int,
    Double,
    String,
}

impl Function {
    /// An example of a call.
    pub fn usage(self) -> &'static str {
        match self {
            Self::Size => "size(list)",
            Self::Contains => "text.contains('a')",
            Self::StartsWith => "text.startsWith('a')",
            Self::EndsWith => "text.endsWith('a')",
            Self::Matches => "text.matches('^a+$')",
            Self::Trim => "text.trim()",
            Self::LowerAscii => "text.lowerAscii()",
            Self::Split => "text.split(',')",
            Self::Join => "list.join(', ')",
            Self::Int => "int(value)",
            Self::Double => "double(value)",
            Self::String => "string(value)",
        }
    }

    /// Whether it can be called with this many arguments between its parentheses.
    pub(super) fn takes(self, is_method: bool, arguments: usize) -> bool {
        let total = arguments + usize::from(is_method);
        match self {
            Self::Size => total == 1,
            Self::Matches => total == 2,
            Self::Int | Self::Double | Self::String => !is_method && total == 1,
            Self::Trim | Self::LowerAscii => is_method && total == 1,
            Self::Join => is_method && total <= 2,
            Self::Contains | Self::StartsWith | Self::EndsWith | Self::Split => {
                is_method && total == 2
            }
        }
    }
}

impl Expr {
    /// Its value, if it is a literal.
    pub fn literal(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn reads(&self) -> Vec<Read> {
        let mut reads = Vec::new();
        self.add_reads(None, &mut reads);
        reads
    }

    fn add_reads(&self, field: Option<&String>, reads: &mut Vec<Read>) {
        match &self.kind {
            Kind::Variable(Variable::Local(_)) => {}
            Kind::Variable(variable) => reads.push(Read {
                variable: variable.clone(),
                field: field.cloned(),
                range: self.range.clone(),
            }),
            Kind::Field(object, name) => object.add_reads(Some(name), reads),
            other => {
                for part in other.parts() {
                    part.add_reads(None, reads);
                }
            }
        }
    }
}

impl Kind {
    /// The expressions directly inside it, in written order.
    pub fn parts(&self) -> Vec<&Expr> {
        match self {
            Self::Literal(_) | Self::Variable(_) => Vec::new(),
            Self::Field(part, _) | Self::Has(part) | Self::Not(part) | Self::Negate(part) => {
                vec![part]
            }
            Self::Index(left, right) | Self::Binary(_, left, right) => vec![left, right],
            Self::Choice(test, then, otherwise) => vec![test, then, otherwise],
            Self::List(parts) | Self::Call(_, parts) => parts.iter().collect(),
            Self::Object(members) => members.iter().map(|(_, value)| value).collect(),
            Self::Loop(each) => {
                [&each.list].into_iter().chain(&each.test).chain(&each.result).collect()
            }
        }
    }
}
