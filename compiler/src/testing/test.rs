//! A test that has been checked against a plan.

use std::collections::HashMap;
use std::ops::Range;

use zuno_diagnostics::Span;
use zuno_schema::event::Ruling;
use zuno_schema::expression::{Expression, Type, Variable};
use zuno_schema::json::Object;
use zuno_schema::plan::path::Hop;
use zuno_schema::test::TestFile;

use crate::resolve::expressions::Parsed;

/// A test that can be run.
#[non_exhaustive]
pub struct Test {
    /// What is run, and with what. Its stand-ins and expectations have been moved out.
    pub run: TestFile,
    /// The stand-ins, in written order.
    pub stand_ins: Vec<StandIn>,
    /// The expectations, in written order.
    pub expectations: Vec<Expectation>,
    /// Where a stand-in that is missing belongs.
    pub given: Span,
    /// The MCP tools that its agents call, by the names that models know.
    pub mcp_tools: Vec<String>,
}

/// One entry of `given`.
#[non_exhaustive]
pub struct StandIn {
    /// The instances that it stands for.
    pub pattern: Pattern,
    /// What it does in their place.
    pub part: Part,
    /// Its key.
    pub span: Span,
}

/// What a stand-in does.
#[non_exhaustive]
pub enum Part {
    /// It answers for an agent.
    Agent(Script),
    /// It ends a command.
    Command(Printed),
    /// It decides an approval, or leaves it waiting.
    Approval(Option<Ruling>),
    /// It fails a merge.
    Conflict,
}

/// What an agent's model says.
#[non_exhaustive]
pub struct Script {
    /// The calls of each turn before the answer.
    pub turns: Vec<Vec<Call>>,
    /// What it does then.
    pub answer: Answer,
    /// How many things the sandbox refuses to its commands.
    pub denials: usize,
}

/// How a script ends.
#[non_exhaustive]
pub enum Answer {
    /// The model says this.
    Text(String),
    /// The request fails with this message.
    Fault(String),
}

/// A scripted tool call.
#[non_exhaustive]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub arguments: Object,
    /// What the model is told if the call is allowed, unless it has a child.
    pub result: String,
    /// The script of the child that it starts.
    pub child: Option<Script>,
    /// Where its tool is named.
    pub span: Span,
}

/// How a command ends.
#[non_exhaustive]
pub struct Printed {
    /// All that it prints.
    pub text: String,
    /// Its exit code, which is -1 if it is killed.
    pub exit_code: i32,
    /// Why it fails, if its exit code is not the reason.
    pub failure: Option<String>,
    /// How many things the sandbox refuses to it.
    pub denials: usize,
}

/// A path whose items and rounds may be left open. The order is that in which nodes are written.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern(Vec<(usize, [Option<usize>; 2])>);

impl Pattern {
    /// The pattern of a parsed path.
    pub fn new(hops: &[Hop<'_>]) -> Self {
        Self(hops.iter().map(|hop| (hop.position, [hop.item, hop.round])).collect())
    }

    /// Whether it stands for the instance at `path`.
    pub fn covers(&self, path: &Self) -> bool {
        let fits = |(own, other): (&Option<usize>, &Option<usize>)| own.is_none() || own == other;
        self.0.len() == path.0.len()
            && self.0.iter().zip(&path.0).all(|((position, numbers), (other, others))| {
                position == other && numbers.iter().zip(others).all(fits)
            })
    }

    /// Of two that cover a path, the greater is used: it has more indexes, or the outer ones.
    pub fn precision(&self) -> (usize, Vec<bool>) {
        let given = Vec::from_iter(
            self.0.iter().flat_map(|(_, numbers)| numbers.map(|number| number.is_some())),
        );
        (given.iter().filter(|is_given| **is_given).count(), given)
    }
}

/// One entry of `expect`.
#[non_exhaustive]
pub struct Expectation {
    /// What must be true.
    pub expression: Expression,
    /// The variables that it reads.
    pub types: HashMap<Variable, Type>,
    pub(super) parsed: Parsed,
}

impl Expectation {
    /// Where `range` of the expression is in the test's file.
    pub fn span_of(&self, range: &Range<usize>) -> Span {
        self.parsed.span_of(range)
    }
}
