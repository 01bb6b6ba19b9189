//! What a test's `expect` can see of a run that has ended. The types come from a plan alone, so
//! that a committed plan can be tested.
//!
//! A test knows how its run goes, so nothing needs a guard: reading what is absent fails the test.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use strum::VariantNames;
use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::event::{FailureKind, Status};
use zuno_schema::expression::{Expr, Expression, Field, Shape, Type, Variable};
use zuno_schema::plan::path::{self, Hop};
use zuno_schema::plan::{Action, Node, Plan, Workflow};
use zuno_schema::test::PRIMARY_PATH;
use zuno_schema::tool::Tool;

use super::checker::Checker;
use super::names::Names;
use super::outputs::always_present;
use crate::raised::{constant_condition, maybe_absent, unknown_name};
use crate::resolve::expressions::Parsed;

/// Past this many paths, a `node` is any string.
const MAX_LISTED_PATHS: usize = 4096;

/// The types of a plan's outputs, each worked out once.
pub(crate) struct PlanTypes<'p> {
    plan: &'p Plan,
    outputs: HashMap<&'p str, Type>,
    /// A dummy span for inferring the types of the plan's own expressions, whose findings are
    /// discarded.
    nowhere: Span,
}

/// The variables of one test.
pub(crate) struct Ending<'p> {
    nodes: &'p [Node],
    names: Names<'static>,
}

impl<'p> PlanTypes<'p> {
    pub(crate) fn new(plan: &'p Plan, nowhere: Span) -> Self {
        Self { plan, outputs: HashMap::new(), nowhere }
    }

    /// For a run of `workflow`, or of the primary agent, that has the MCP tools `more_tools`.
    pub(crate) fn ending(
        &mut self,
        workflow: Option<&'p str>,
        is_partial: bool,
        more_tools: &[String],
    ) -> Ending<'p> {
        let plan = self.plan;
        let (mut names, mut output, mut nodes) = (Names::default(), Type::String, &[][..]);
        let mut paths = vec![PRIMARY_PATH.to_owned()];
        if let Some((name, workflow)) =
            workflow.and_then(|name| Some((name, plan.workflows.get(name)?)))
        {
            names = self.names_in(workflow);
            output = if is_partial { Type::Unknown } else { self.output_of_workflow(name) };
            nodes = &workflow.nodes;
            let all = path::walk(plan, nodes).take(MAX_LISTED_PATHS);
            paths = all.map(|(path, _)| path.to_string()).collect();
        }
        let node = if paths.len() < MAX_LISTED_PATHS { one_of(&paths) } else { Type::String };
        let agent = one_of(plan.agents.keys());
        let native = Tool::ALL.iter().map(|tool| tool.name());
        let tool = one_of(native.chain(more_tools.iter().map(String::as_str)));
        let list_of = |fields: Vec<(&str, Type)>| {
            let place = [("path", Type::String), ("node", node.clone())];
            Type::list(Type::object(
                place.into_iter().chain(fields).map(|(name, kind)| (name, always_present(kind))),
            ))
        };
        let requests = list_of(vec![
            ("agent", agent.clone()),
            ("model", one_of(plan.models.keys())),
            ("reasoning", Type::String),
            ("tools", Type::list(tool.clone())),
            ("system", Type::String),
            ("prompt", Type::String),
        ]);
        let calls = list_of(vec![
            ("agent", agent),
            ("tool", tool),
            ("denied", Type::Bool),
            ("result", Type::String),
        ]);
        let commands =
            list_of(vec![("env", map(Shape::default(), Type::String)), ("stdin", Type::String)]);
        for (name, kind) in [
            ("status", one_of(Status::VARIANTS)),
            ("error", error()),
            ("requests", requests),
            ("calls", calls),
            ("commands", commands),
        ] {
            names.define(Variable::Other(name.to_owned()), kind);
        }
        names.define(Variable::Output, output);
        names.define(Variable::Denials, Type::Int);
        Ending { nodes, names }
    }

    /// Checks one expectation, and returns the types of the variables that it reads.
    pub(crate) fn check(
        &mut self,
        ending: &Ending<'p>,
        (expression, parsed): (&Expression, &Parsed),
        out: &mut Vec<Diagnostic>,
    ) -> HashMap<Variable, Type> {
        let span_of = |range: &Range<usize>| parsed.span_of(range);
        let mut checker = Checker::new(&parsed.text, &span_of);
        let instances = Variable::Other("instances".to_owned());
        let mut shape = Shape::default();
        for read in expression.reads().iter().filter(|read| read.variable == instances) {
            let Some(written) = &read.field else { continue };
            let kind = match path::parse_path(self.plan, ending.nodes, written) {
                Ok(hops) => self.instance(&hops),
                Err(bad) => checker.report(unknown_name::path(written, &bad, span_of(&read.range))),
            };
            shape.fields.insert(written.clone(), always_present(kind));
        }
        let mut names = ending.names.inner();
        names.define(instances, map(shape, Type::object(result(Type::Unknown, true))));

        checker.condition(expression.tree(), &names);
        if expression.reads().is_empty() && checker.findings.is_empty() {
            let holds = expression.evaluate(&HashMap::new()).is_ok_and(|value| value == true);
            let finding = constant_condition::report(
                "expect",
                holds,
                false,
                span_of(&expression.tree().range),
            );
            checker.report(finding);
        }
        out.extend(
            checker.findings.into_iter().filter(|finding| *finding.rule != maybe_absent::RULE),
        );
        let variables = expression.reads().iter().map(|read| &read.variable);
        variables.filter_map(|name| Some((name.clone(), names.get(name)?.kind.clone()))).collect()
    }

    /// The type of the instance that `hops` lead to.
    fn instance(&mut self, hops: &[Hop<'p>]) -> Type {
        match hops.last() {
            Some(Hop { node, item: None, .. }) => self.ended(node, Type::Unknown),
            Some(Hop { node, .. }) => Type::object(self.result_of(node)),
            None => Type::Never,
        }
    }

    /// `inputs` and `nodes`, once all nodes of `workflow` have ended.
    fn names_in(&mut self, workflow: &'p Workflow) -> Names<'static> {
        let mut names = Names::default();
        let inputs = workflow
            .inputs
            .iter()
            .map(|(name, schema)| (name, always_present(Type::of_schema(schema))));
        names.define(Variable::Inputs, Type::object(inputs));
        for node in &workflow.nodes {
            names.define(Variable::Node(node.id.clone()), self.ended(node, Type::Unknown));
        }
        for node in &workflow.nodes {
            if let Some(each) = &node.for_each {
                let item = self.infer(&each.list, |checker, list| checker.item_of(list, &names));
                names.define(Variable::Node(node.id.clone()), self.ended(node, item));
            }
        }
        names
    }

    fn infer(
        &self,
        expression: &Expression,
        infer: impl FnOnce(&mut Checker<'_>, &Expr) -> Type,
    ) -> Type {
        match infer(&mut Checker::new(expression.text(), &|_| self.nowhere), expression.tree()) {
            Type::Never => Type::Unknown,
            kind => kind,
        }
    }

    /// The type of `nodes.ID`, whose items have the type `item`.
    fn ended(&mut self, node: &'p Node, item: Type) -> Type {
        let mut fields = self.result_of(node);
        if node.for_each.is_none() {
            return Type::object(fields);
        }
        fields.push(("item", always_present(item)));
        let mut whole = result(Type::list(self.output_of(node)), false);
        whole.push(("items", always_present(Type::list(Type::object(fields)))));
        Type::object(whole)
    }

    fn result_of(&mut self, node: &'p Node) -> Vec<(&'static str, Field)> {
        result(self.output_of(node), node.command().is_some())
    }

    /// The output of one instance. An agent's text is the test's own, so it is no prose.
    fn output_of(&mut self, node: &'p Node) -> Type {
        match &node.action {
            Some(Action::Run(command)) if command.lines => Type::list(Type::String),
            None | Some(Action::Run(_)) => {
                node.output.as_ref().map_or(Type::String, Type::of_schema)
            }
            Some(Action::Approval(_)) => Type::object([("comment", always_present(Type::String))]),
            Some(Action::Nodes(members)) => self.output_of_last(members),
            Some(Action::Workflow(name)) => self.output_of_workflow(name),
        }
    }

    fn output_of_last(&mut self, nodes: &'p [Node]) -> Type {
        match nodes.last() {
            Some(last) if last.for_each.is_some() => Type::list(self.output_of(last)),
            Some(last) => self.output_of(last),
            None => Type::Unknown,
        }
    }

    fn output_of_workflow(&mut self, name: &'p str) -> Type {
        if let Some(known) = self.outputs.get(name) {
            return known.clone();
        }
        let Some(workflow) = self.plan.workflows.get(name) else { return Type::Unknown };
        self.outputs.insert(name, Type::Unknown);
        let output = match &workflow.output {
            Some(expression) => {
                let names = self.names_in(workflow);
                self.infer(expression, |checker, whole| checker.type_of(whole, &names))
            }
            None => self.output_of_last(&workflow.nodes),
        };
        self.outputs.insert(name, output.clone());
        output
    }
}

fn result(output: Type, is_command: bool) -> Vec<(&'static str, Field)> {
    let mut fields = vec![
        ("status", always_present(one_of(Status::VARIANTS))),
        ("output", always_present(output)),
        ("error", always_present(error())),
        ("denials", always_present(Type::Int)),
    ];
    if is_command {
        fields.push(("exitCode", always_present(Type::Int)));
    }
    fields
}

fn error() -> Type {
    Type::object([
        ("kind", always_present(one_of(FailureKind::VARIANTS))),
        ("message", always_present(Type::String)),
    ])
}

fn one_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> Type {
    Type::OneOf(names.into_iter().map(|name| Value::from(name.as_ref())).collect())
}

/// An object that has the fields of `shape`, and any others of the type `rest`.
fn map(mut shape: Shape, rest: Type) -> Type {
    shape.rest = Some(rest);
    Type::Object(Arc::new(shape))
}
