//! Checks one test against a plan.

use serde_json::Value;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Sources, Span, suggest};
use zuno_schema::plan::{Plan, Workflow, path};
use zuno_schema::test::TestFile;

use super::given::Given;
use super::paths;
use super::test::{Expectation, Test};
use super::values::mismatch;
use crate::cursor::At;
use crate::raised::{invalid_expression, invalid_value, unknown_name};
use crate::resolve::expressions::Parsed;
use crate::rules::{missing_key, unknown_agent, unknown_workflow};
use crate::typing::PlanTypes;

/// What the tests of one plan share.
pub(super) struct TestChecker<'p> {
    pub plan: &'p Plan,
    pub types: PlanTypes<'p>,
}

impl TestChecker<'_> {
    /// `file` is written at `at`. The test may be run only if this finds no error.
    pub(super) fn check(
        &mut self,
        mut file: TestFile,
        at: At<'_, Value>,
        sources: &Sources,
        out: &mut Vec<Diagnostic>,
    ) -> Option<Test> {
        let (plan, member) = (self.plan, |key| at.member::<Value>(key));
        // No key names the test, so a finding about all of it marks its first.
        let top = at.members().next().map_or(at.span(), |(_, first)| first.key_span());
        let mut workflow = None;
        if let Some(name) = &file.workflow {
            workflow = plan.workflows.get_key_value(name);
            if workflow.is_none() {
                let known = Vec::from_iter(plan.workflows.keys().map(|name| name.as_str()));
                out.push(unknown_workflow::report(name, member("workflow").span(), &known));
                return None;
            }
        } else if file.prompt.is_none() || !file.inputs.is_empty() || file.only.is_some() {
            let finding = missing_key::RULE.report("the test names no `workflow`").at(top, "here");
            out.push(finding.help("name one, or give only a `prompt` to test the primary agent"));
            return None;
        }
        check_agent(plan, &file, member("agent").span(), out);
        let nodes = workflow.map(|(_, workflow)| workflow.nodes.as_slice());
        if let Some((_, workflow)) = workflow {
            check_inputs(workflow, &file, member("inputs"), member("workflow").span(), out);
            if let Some(only) = &file.only
                && let Err(bad) = path::parse_path(plan, &workflow.nodes, only)
            {
                out.push(unknown_name::path(only, &bad, member("only").span()));
            }
        }

        let mut given = Given { plan, nodes, stand_ins: Vec::new(), mcp_tools: Vec::new(), out };
        for (key, stand_in) in std::mem::take(&mut file.given) {
            given.add(&stand_in, member("given").member(&key));
        }
        let Given { stand_ins, mcp_tools, .. } = given;

        if file.expect.is_empty() {
            let finding = missing_key::RULE.report("the test expects nothing").at(top, "here");
            out.push(finding.help("add a list such as `expect: [status == 'completed']`"));
        }
        let name = workflow.map(|(name, _)| name.as_str());
        let ending = self.types.ending(name, file.only.is_some(), &mcp_tools);
        let mut expectations = Vec::new();
        let places = at.member::<Vec<Value>>("expect").items();
        for (text, place) in std::mem::take(&mut file.expect).into_iter().zip(places) {
            let parsed = Parsed::new(text, place.span(), sources);
            match &parsed.result {
                Ok(expression) => {
                    let types = self.types.check(&ending, (expression, &parsed), out);
                    paths::check(plan, nodes, (expression, &parsed), out);
                    expectations.push(Expectation {
                        expression: expression.clone(),
                        types,
                        parsed,
                    });
                }
                Err(error) => {
                    let span = parsed.span_of(&error.range);
                    out.push(invalid_expression::report("expect", &parsed.text, error, span));
                }
            }
        }
        let given = member("given").key_span_if_set().unwrap_or(top);
        Some(Test { run: file, stand_ins, expectations, given, mcp_tools })
    }
}

fn check_agent(plan: &Plan, file: &TestFile, span: Span, out: &mut Vec<Diagnostic>) {
    let Some(name) = &file.agent else { return };
    let leaders = plan.agents.iter().filter(|(_, agent)| agent.mode.can_lead());
    let known = Vec::from_iter(leaders.map(|(name, _)| name.as_str()));
    if known.contains(&name.as_str()) {
        return;
    }
    let finding = unknown_agent::RULE
        .report(format!("there is no primary agent `{name}`"))
        .at(span, "not a primary agent");
    out.push(if plan.agents.contains_key(name) {
        finding.help("it is a subagent; test it as a node of a workflow, or as a `child`")
    } else {
        let finding = finding.help(format!("the primary agents are {}", quoted(&known)));
        finding.did_you_mean(name, suggest(name, known.iter().copied()))
    });
}

/// `named` is where the workflow is named.
fn check_inputs(
    workflow: &Workflow,
    file: &TestFile,
    at: At<'_, Value>,
    named: Span,
    out: &mut Vec<Diagnostic>,
) {
    let mut lacking = Vec::from_iter(workflow.inputs.keys().map(String::as_str));
    lacking.retain(|name| !file.inputs.contains_key(*name));
    for (name, value) in &file.inputs {
        let place = at.member::<Value>(name);
        let Some(schema) = workflow.inputs.get(name) else {
            let meant = suggest(name, lacking.iter().copied());
            lacking.retain(|known| meant.is_none_or(|meant| meant.name != *known));
            let finding = unknown_name::RULE.report(format!("the workflow has no input `{name}`"));
            let help = format!("its inputs are {}", quoted(workflow.inputs.keys()));
            out.push(
                finding.at(place.key_span(), "no such input").help(help).did_you_mean(name, meant),
            );
            continue;
        };
        if let Some((problem, span)) = mismatch(schema, value, place) {
            let message = format!("input `{name}` does not match its schema: {problem}");
            out.push(invalid_value::RULE.report(message).at(span, "here"));
        }
    }
    for name in lacking.into_iter().filter(|name| !workflow.inputs[*name].contains_key("default")) {
        let finding = missing_key::RULE.report(format!("the test lacks the input `{name}`"));
        out.push(finding.at(named, "this needs it").help("give it under `inputs`"));
    }
}
