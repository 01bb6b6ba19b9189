//! Checks the node paths that an expectation compares with. With a misspelt path, an expectation
//! that nothing happens there would always pass.

use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::expression::{Expr, Expression, Kind, Operator, Variable};
use zuno_schema::plan::path::{self, Hop};
use zuno_schema::plan::{Node, Plan};
use zuno_schema::test::PRIMARY_PATH;

use crate::raised::unknown_name;
use crate::resolve::expressions::Parsed;

/// The lists whose entries have a `path`.
const LISTS: [&str; 3] = ["requests", "calls", "commands"];

/// `nodes` are those of the test's workflow, if it has one.
pub(super) fn check(
    plan: &Plan,
    nodes: Option<&[Node]>,
    (expression, parsed): (&Expression, &Parsed),
    out: &mut Vec<Diagnostic>,
) {
    let search = Search { plan, nodes, parsed, expression };
    search.visit(expression.tree(), &[], out);
}

struct Search<'a> {
    plan: &'a Plan,
    nodes: Option<&'a [Node]>,
    parsed: &'a Parsed,
    expression: &'a Expression,
}

impl Search<'_> {
    /// `entries` are the variables of the loops around `expr` that go through one of [`LISTS`].
    fn visit(&self, expr: &Expr, entries: &[&str], out: &mut Vec<Diagnostic>) {
        match &expr.kind {
            Kind::Loop(each) => {
                self.visit(&each.list, entries, out);
                let mut inner = entries.to_vec();
                inner.retain(|name| *name != each.variable);
                if self.is_list(&each.list) {
                    inner.push(&each.variable);
                }
                for part in each.test.iter().chain(&each.result) {
                    self.visit(part, &inner, out);
                }
                return;
            }
            Kind::Binary(Operator::In, key, map) if is_variable(map, &["instances"]) => {
                if let Some((written, span)) = self.text(key) {
                    out.extend(self.hops(written, span).err().map(|finding| *finding));
                }
            }
            Kind::Binary(Operator::Equal | Operator::NotEqual, left, right) => {
                for (own, other) in [(left, right), (right, left)] {
                    if self.is_path(own, entries) {
                        out.extend(self.fault_of(other));
                    }
                }
            }
            Kind::Binary(Operator::In, own, list) if self.is_path(own, entries) => {
                if let Kind::List(items) = &list.kind {
                    out.extend(items.iter().filter_map(|item| self.fault_of(item)));
                }
            }
            _ => {}
        }
        for part in expr.kind.parts() {
            self.visit(part, entries, out);
        }
    }

    fn is_list(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Loop(each) => {
                self.expression.text().get(expr.word.clone()) == Some("filter")
                    && self.is_list(&each.list)
            }
            _ => is_variable(expr, &LISTS),
        }
    }

    /// Whether `expr` is the `path` of an entry.
    fn is_path(&self, expr: &Expr, entries: &[&str]) -> bool {
        let Kind::Field(entry, field) = &expr.kind else { return false };
        field == "path"
            && match &entry.kind {
                Kind::Variable(Variable::Local(name)) => entries.contains(&name.as_str()),
                Kind::Index(list, _) => self.is_list(list),
                _ => false,
            }
    }

    fn text<'e>(&self, expr: &'e Expr) -> Option<(&'e str, Span)> {
        Some((expr.literal()?.as_str()?, self.parsed.span_of(&expr.range)))
    }

    fn hops(&self, written: &str, span: Span) -> Result<Vec<Hop<'_>>, Box<Diagnostic>> {
        let hops = path::parse_path(self.plan, self.nodes.unwrap_or_default(), written);
        hops.map_err(|bad| unknown_name::path(written, &bad, span).into())
    }

    /// Why no entry can have `expr` for its path.
    fn fault_of(&self, expr: &Expr) -> Option<Diagnostic> {
        let (written, span) = self.text(expr)?;
        let report = |help: String| {
            let finding = unknown_name::RULE.report(format!("nothing has the path `{written}`"));
            finding.at(span, "no such path").help(help)
        };
        // A child's path is its parent's, a slash and its agent.
        let mut own = written;
        while let Some((parent, _)) = own.rsplit_once('/')
            && self.hops(own, span).is_err()
        {
            let agents = || self.plan.agents.keys().map(|name| name.as_str());
            let Some(agent) = agents().find(|name| own.ends_with(&format!("/{name}"))) else {
                let help = format!("after `{parent}/` comes one of {}", quoted(agents()));
                return Some(report(help));
            };
            own = &own[..own.len() - agent.len() - 1];
        }
        if self.nodes.is_none() {
            let help = format!("the primary agent's path is `{PRIMARY_PATH}`");
            return (own != PRIMARY_PATH).then(|| report(help));
        }
        let hops = match self.hops(own, span) {
            Ok(hops) => hops,
            Err(finding) => return Some(*finding),
        };
        let help = if !self.plan.nodes_inside(hops.last()?.node).is_empty() {
            "only an agent or a command has one, so name a node inside this one"
        } else if !hops.iter().all(Hop::is_work) {
            "a `path` has the index of each item and round; compare `node` for all of them"
        } else {
            return None;
        };
        Some(report(help.to_owned()))
    }
}

fn is_variable(expr: &Expr, names: &[&str]) -> bool {
    matches!(&expr.kind, Kind::Variable(Variable::Other(name)) if names.contains(&name.as_str()))
}
