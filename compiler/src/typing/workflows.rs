//! Walks each workflow, and checks each expression against what it can see there.

use std::collections::{HashMap, HashSet};

use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Span, suggest};
use zuno_schema::config;
use zuno_schema::config::fields::*;
use zuno_schema::event::Status;
use zuno_schema::expression::{Expr, Field, Presence, Type, Variable};
use zuno_schema::plan::{MAX_NESTING, MAX_NODES};

use super::checker::Checker;
use super::facts::{Facts, Path};
use super::names::Names;
use super::observed::{Among, Observed};
use super::operators::are_comparable;
use super::outputs::{self, Output, always_present, node_type, omittable, schema_type};
use crate::cursor::At;
use crate::findings::Findings;
use crate::nodes::{Node, Site};
use crate::raised::{constant_condition, invalid_expression, not_in_enum, unknown_name};
use crate::resolve::Team;
use crate::resolve::workflows::NodeLevel;

pub(crate) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut walk =
        Walk { team, out, outputs: HashMap::new(), depth: 0, focus: None, observed: None };
    for (name, entry) in team.root().workflows().entries() {
        if entry.sites().next().is_some() {
            walk.workflow(name);
        }
    }
}

/// The name in an expression, or the id of a node, that is written at `focus` in `workflow`.
pub(crate) fn observe(team: &Team, workflow: &str, focus: Span) -> Option<Observed> {
    let (name, _) = team.root().workflows().entries().find(|(name, _)| *name == workflow)?;
    let out = &mut Findings::new(&team.written.inlined);
    let mut walk =
        Walk { team, out, outputs: HashMap::new(), depth: 0, focus: Some(focus), observed: None };
    walk.workflow(name);
    walk.observed
}

struct Walk<'t, 'o, 'f> {
    team: &'t Team,
    out: &'o mut Findings<'f>,
    /// Of the workflows that have been walked, or are being.
    outputs: HashMap<&'t str, Output>,
    depth: usize,
    focus: Option<Span>,
    observed: Option<Observed>,
}

/// The ids of the nodes in sight that can be omitted.
type Omittable<'t> = HashSet<&'t str>;

impl<'t> Walk<'t, '_, '_> {
    /// Checks a workflow once, and returns its output. Other rules report one that is missing,
    /// recursive, too deep or too large.
    fn workflow(&mut self, name: &'t str) -> Output {
        if let Some(known) = self.outputs.get(name) {
            return known.clone();
        }
        let entry = self.team.root().workflows().entry(name);
        if self.depth > MAX_NESTING || entry.nodes().with_members().len() > MAX_NODES {
            return Type::Never.into();
        }
        self.outputs.insert(name, Type::Never.into());
        self.depth += 1;
        let mut outer = Names::default();
        outer.define(Variable::Inputs, inputs_type(entry));
        let names = self.level(entry.nodes(), &outer, &Omittable::new());
        let output = if entry.output().is_set() {
            self.value(entry.output(), &names).into()
        } else {
            self.last_output(entry.nodes(), &Omittable::new())
        };
        self.depth -= 1;
        self.outputs.insert(name, output.clone());
        output
    }

    /// Checks a list of nodes, and returns a scope that has them all.
    fn level<'n>(
        &mut self,
        list: At<'t, Vec<config::Node>>,
        outer: &'n Names<'n>,
        omitted: &Omittable<'t>,
    ) -> Names<'n> {
        let level = NodeLevel::new(list);
        let omitted = omittable(&level.nodes, omitted);
        let mut names = outer.inner();
        names.may_lack_nodes |= level.may_lack_ids;
        for node in &level.nodes {
            names.define(Variable::Node(node.name().into()), Type::Never);
        }
        let mut order = Vec::from_iter(0..level.nodes.len());
        if let Some(stages) = level.order(&self.team.expressions).map(|graph| graph.stages()) {
            order.sort_by_key(|position| stages[*position]);
        }
        for node in order.into_iter().map(|position| level.nodes[position]) {
            let kind = self.node(node, &names, &omitted);
            if let Some((id, span)) = node.id().spanned_text()
                && self.focus.is_some_and(|focus| span.contains(focus))
            {
                let (text, field) = (format!("nodes.{id}"), always_present(kind.clone()));
                self.observed =
                    Some(Observed { span, text, field, among: Among::Nodes(Vec::new()) });
            }
            names.define(Variable::Node(node.name().into()), kind);
        }
        names
    }

    /// The output of one instance. It never depends on an expression of the same workflow, which
    /// is why a group's nodes can read it as `previous`.
    fn output(&mut self, node: Node<'t>, omitted: &Omittable<'t>) -> Output {
        if let Some(name) = node.workflow().text() {
            self.workflow(name)
        } else if node.nodes().is_set() {
            self.last_output(node.nodes(), omitted)
        } else if node.output().node().is_some_and(|schema| self.out.has_error_in(schema)) {
            Type::Never.into()
        } else {
            outputs::own_output(node).into()
        }
    }

    fn last_output(&mut self, list: At<'t, Vec<config::Node>>, omitted: &Omittable<'t>) -> Output {
        let nodes = Vec::from_iter(list.items());
        let (Some(&last), omitted) = (nodes.last(), omittable(&nodes, omitted)) else {
            return Type::Never.into();
        };
        let output = self.output(last, &omitted);
        Output::of_last(&node_type(last, &output, Type::Unknown, omitted.contains(last.name())))
    }

    /// Checks a node's expressions in the order of their evaluation, and returns its type.
    fn node(&mut self, node: Node<'t>, outer: &Names<'_>, omitted: &Omittable<'t>) -> Type {
        let mut names = outer.knowing(&sole_dependency_ran(node, outer));
        names.facts = names.facts.and(&self.condition(node.when(), &names));
        let mut item = Type::Never;
        if node.for_each().is_set() {
            let list = node.for_each().list();
            item = self.check(list, |checker, expr| checker.item_of(expr, &names)).unwrap_or(item);
            names.define(Variable::Item, item.clone());
            names.define(Variable::Index, Type::Int);
            names.index_guards_previous = false;
        }

        let output = self.output(node, omitted);
        let until = self.team.expressions.get(node.repeat().until());
        // A command that exits with another code than 0 then has not ended the loop.
        let may_lack_output = until.is_some_and(|until| until.uses(&Variable::ExitCode))
            && !outputs::is_text_command(node);
        let mut in_round = names.inner();
        if node.repeat().is_set() {
            in_round.define(Variable::Index, Type::Int);
            in_round
                .define_field(Variable::Previous, Field::new(output.kind.clone(), Presence::Maybe));
            in_round.index_guards_previous = !output.may_lack && !may_lack_output;
        }
        self.values(node, &in_round);

        let mut after = self.level(node.nodes(), &in_round, omitted);
        after.define(Variable::Denials, Type::Int);
        if node.run().is_set() {
            after.define(Variable::ExitCode, Type::Int);
        }
        after.define_field(Variable::Output, output.field(Vec::new()));
        self.condition(node.assert(), &after);
        if may_lack_output {
            after.define_field(Variable::Output, Field::new(output.kind.clone(), Presence::Maybe));
            after.exit_code_guards_output = true;
        }
        self.condition(node.repeat().until(), &after);
        node_type(node, &output, item, omitted.contains(node.name()))
    }

    /// Checks `with` and `stdin`. A workflow's values must fit its inputs.
    fn values(&mut self, node: Node<'t>, names: &Names<'_>) {
        self.value(node.stdin(), names);
        let called =
            node.workflow().text().map(|name| (name, self.team.root().workflows().entry(name)));
        for (key, site) in node.with().entries() {
            let Some((name, workflow)) = called.filter(|(_, workflow)| workflow.is_object()) else {
                self.value(site, names);
                continue;
            };
            let wanted = schema_type(workflow.inputs().entry(key));
            if wanted.is_none() && !workflow.inputs().is_faulty() {
                let known = || workflow.inputs().names();
                let finding =
                    unknown_name::RULE.report(format!("workflow `{name}` has no input `{key}`"));
                let help = format!("its inputs are {}", quoted(known()));
                let finding = finding.at(site.key_span(), "no such input").help(help);
                self.out.push(finding.did_you_mean(key, suggest(key, known())));
            }
            let wanted = wanted.unwrap_or(Type::Unknown);
            self.check(site, |checker, expr| check_input(checker, expr, names, key, &wanted));
        }
    }

    fn value(&mut self, site: Site<'_>, names: &Names<'_>) -> Type {
        self.check(site, |checker, expr| checker.type_of(expr, names)).unwrap_or(Type::Never)
    }

    /// Returns what the condition shows if it is true.
    fn condition(&mut self, site: Site<'_>, names: &Names<'_>) -> Facts {
        let Some(expression) = self.team.expressions.get(site) else {
            self.value(site, names);
            return Facts::default();
        };
        let checked = self.check(site, |checker, expr| {
            let typed = checker.condition(expr, names);
            let mut known = typed.known;
            if expression.reads().is_empty() {
                known = expression.evaluate(&HashMap::new()).ok().and_then(|value| value.as_bool());
            }
            if let Some(value) = known
                && checker.findings.is_empty()
            {
                let reads_status =
                    expression.reads().iter().any(|read| read.field.as_deref() == Some("status"));
                let span = checker.span(&expr.range);
                checker.report(constant_condition::report(site.key(), value, reads_status, span));
            }
            typed.if_true
        });
        checked.unwrap_or_default()
    }

    /// Gives the expression at `site` to `check`, if one is there that parses.
    fn check<T>(
        &mut self,
        site: Site<'_>,
        check: impl FnOnce(&mut Checker<'_>, &Expr) -> T,
    ) -> Option<T> {
        if !self.out.has_room() {
            return None;
        }
        let parsed = self.team.expressions.at(site)?;
        let expression = match &parsed.result {
            Ok(expression) => expression,
            Err(error) => {
                let span = parsed.span_of(&error.range);
                self.out.push(invalid_expression::report(site.key(), &parsed.text, error, span));
                return None;
            }
        };
        let span_of = |range: &_| parsed.span_of(range);
        let mut checker = Checker::new(&parsed.text, &span_of);
        checker.focus = self.focus;
        let result = check(&mut checker, expression.tree());
        self.observed = checker.observed.or(self.observed.take());
        self.out.extend(checker.findings);
        Some(result)
    }
}

/// An input with a default is always there too.
fn inputs_type(workflow: At<'_, config::Workflow>) -> Type {
    if workflow.inputs().is_faulty() {
        return Type::Never;
    }
    let inputs = workflow.inputs().entries();
    Type::object(
        inputs.map(|(name, schema)| {
            (name, always_present(schema_type(schema).unwrap_or(Type::Never)))
        }),
    )
}

/// A node with one dependency is omitted with it, so where it runs, that one was not omitted.
fn sole_dependency_ran(node: Node<'_>, names: &Names<'_>) -> Facts {
    let [(id, _)] = Vec::from_iter(node.depends_on().texts())[..] else { return Facts::default() };
    let variable = Variable::Node(id.into());
    let Some(dependency) = names.get(&variable) else { return Facts::default() };
    Facts::by_status(&Path::of_variable(&variable), &dependency.kind, |status| {
        *status == Status::Omitted
    })
}

/// The run checks the whole value against the input's schema. This finds what can never pass.
fn check_input(
    checker: &mut Checker<'_>,
    expr: &Expr,
    names: &Names<'_>,
    name: &str,
    wanted: &Type,
) {
    let given = checker.type_of(expr, names);
    if !are_comparable(&given, wanted) || (given == Type::Double && *wanted.base() == Type::Int) {
        checker.mismatch(expr, &given, &wanted.to_string());
    } else if let (Type::OneOf(choices), Some(literal)) = (wanted, expr.literal())
        && !choices.contains(literal)
    {
        checker.report(not_in_enum::report(name, literal, choices, checker.span(&expr.range)));
    }
}
