//! Runs a test, and says what is wrong in how it ended.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use zuno_compiler::testing::{Expectation, Part, Test, TestCase};
use zuno_diagnostics::text::shorten;
use zuno_diagnostics::{Diagnostic, FileId, Rule, Severity, Span};
use zuno_executor::Refusal;
use zuno_schema::event::{Caller, Cause};
use zuno_schema::expression::{Bindings, Datum, Variable};
use zuno_schema::plan::Action;

use super::calls::{Fate, calls};
use super::explain::Explainer;
use super::run::{NoRun, Setup, TestRun, run_test};
use crate::advice;

/// How much of an expression or of a tool's answer a message quotes.
const MAX_QUOTED_CHARS: usize = 300;

const fn rule(id: &'static str, summary: &'static str) -> Rule {
    Rule { id, severity: Severity::Error, summary, explanation: "" }
}

static FAILED: Rule = rule("failed-expectation", "An expectation is not true.");
static MISSING: Rule = rule("missing-stand-in", "The run came to a node that has no stand-in.");
static UNUSED: Rule =
    rule("unused-stand-in", "The run never came to a stand-in, or to a part of one.");
static MALFORMED: Rule =
    rule("malformed-call", "A scripted call was refused before the gate could judge it.");
static FAILED_CALL: Rule = rule("failed-call", "A scripted call was really made, and failed.");
static REFUSED: Rule = rule("refused-run", "The test's run could not begin.");

pub(crate) struct Verdict {
    pub name: String,
    pub file: Option<FileId>,
    /// The test has passed if none is an error.
    pub diagnostics: Vec<Diagnostic>,
    /// Absent if it has an error as it is written, or if its run was refused.
    pub run: Option<TestRun>,
    pub duration: Duration,
}

impl Verdict {
    pub(crate) fn has_passed(&self) -> bool {
        self.diagnostics.iter().all(|finding| finding.severity < Severity::Error)
    }
}

pub(crate) async fn judge(setup: &Setup, case: TestCase) -> Verdict {
    let TestCase { name, file, mut diagnostics, test, .. } = case;
    let (start, mut run) = (Instant::now(), None);
    if let Some(test) = test.map(Arc::new) {
        match run_test(setup, test.clone()).await {
            Ok(ended) => diagnostics.extend(findings(run.insert(ended))),
            Err(reason) => diagnostics.push(refused(&reason, &test)),
        }
    }
    Verdict { name, file, diagnostics, run, duration: start.elapsed() }
}

fn refused(reason: &NoRun, test: &Test) -> Diagnostic {
    let mut finding = REFUSED.report(reason.to_string()).at(test.given, "nothing was run");
    finding.help = match reason {
        NoRun::Refused(Refusal::NotApproved { .. }) => {
            Some("`yes: true` grants every ask".to_owned())
        }
        NoRun::Refused(Refusal::Unconfined { .. }) => {
            Some("a test runs no command without a sandbox, so give it a stand-in".to_owned())
        }
        NoRun::Refused(refusal) => advice::for_refusal(refusal),
        NoRun::Copy(_) => None,
    };
    finding
}

fn findings(run: &TestRun) -> Vec<Diagnostic> {
    // Each of these faults can cause the later ones, which would then only echo it.
    let mut unplayed = unplayed(run);
    let is_bad_call =
        |finding: &Diagnostic| [MALFORMED.id, FAILED_CALL.id].contains(&finding.rule.id);
    if unplayed.iter().any(is_bad_call) {
        unplayed.retain(is_bad_call);
        return unplayed;
    }
    let missing = missing(run);
    if !missing.is_empty() {
        return missing;
    }
    let (mut findings, mut values) = (Vec::new(), HashMap::new());
    for expectation in &run.player.test.expectations {
        let mut bindings = Bindings::new();
        for (variable, kind) in &expectation.types {
            let value = values.entry(variable).or_insert_with(|| run.value(variable).map(Arc::new));
            if let Some(value) = value {
                bindings.insert(
                    Variable::clone(variable),
                    Arc::new(Datum::typed(value.clone(), kind.clone())),
                );
            }
        }
        findings.extend(unmet(expectation, &bindings));
    }
    findings.extend(unplayed);
    findings
}

/// One finding for each node, however many of its instances lack a stand-in.
fn missing(TestRun { player, .. }: &TestRun) -> Vec<Diagnostic> {
    let mut places = Vec::from_iter(player.notes().missing.iter().map(|path| player.place(path)));
    places.sort_by(|first, second| first.order.cmp(&second.order));
    let (mut findings, mut reported) = (Vec::new(), HashSet::new());
    for place in &places {
        let (node, path) = (&place.node, &place.path);
        if !reported.insert(node) {
            continue;
        }
        let help = match player.hops(path).last().and_then(|hop| hop.node.action.as_ref()) {
            Some(Action::Approval(_)) => format!("add `{node}: {{ approve: true }}`"),
            Some(_) => {
                format!("add `{node}: {{ output: … }}`, or let it run with `--run-commands`")
            }
            None => format!("add `{node}: {{ output: … }}`"),
        };
        let finding = MISSING.report(format!("`{path}` has no stand-in"));
        findings.push(finding.at(player.test.given, "not in `given`").help(help));
    }
    findings
}

fn unmet(expectation: &Expectation, bindings: &Bindings) -> Option<Diagnostic> {
    let expression = &expectation.expression;
    let (tree, explainer) = (expression.tree(), Explainer { text: expression.text(), bindings });
    let (mut remarks, ending) = match expression.evaluate(bindings) {
        Ok(value) if value == true => return None,
        Ok(_) => (explainer.why(tree, false), "is false".to_owned()),
        Err(error) => {
            let absent = explainer
                .absent(tree)
                .map(|read| (read.range.clone(), "this is absent".to_owned()));
            (Vec::from_iter(absent), format!("has no value: {error}"))
        }
    };
    if remarks.is_empty() {
        remarks.push((tree.range.clone(), "here".to_owned()));
    }
    let finding =
        FAILED.report(format!("`{}` {ending}", shorten(&expression.to_string(), MAX_QUOTED_CHARS)));
    Some(
        remarks.into_iter().fold(finding, |finding, (range, remark)| {
            finding.at(expectation.span_of(&range), remark)
        }),
    )
}

/// The stand-ins, and the calls in them, that the run made no use of.
fn unplayed(TestRun { player, state, records }: &TestRun) -> Vec<Diagnostic> {
    let (notes, made) = (player.notes(), calls(records));
    // A stand-in for many instances is reported once.
    let mut findings: BTreeMap<Span, Diagnostic> = BTreeMap::new();
    let mut report = |rule: &'static Rule, span, message: String, help: &str| {
        findings.entry(span).or_insert_with(|| rule.report(message).at(span, "here").help(help));
    };
    for (position, stand_in) in player.test.stand_ins.iter().enumerate() {
        if !notes.used.contains(&position) {
            let message = match stand_in.part {
                Part::Conflict => {
                    "the run never came to the merge that `conflict` fails".to_owned()
                }
                _ => "the run never used this stand-in".to_owned(),
            };
            report(
                &UNUSED,
                stand_in.span,
                message,
                "remove it, unless the run should have come here",
            );
        }
    }
    for (cause, work) in &notes.work {
        let Some((session, _)) = state.session_for(cause) else { continue };
        for (number, call) in player.calls_of(work) {
            let made = made.get(session).and_then(|made| made.get(number));
            let child = Cause::Task { caller: Caller { session: session.clone(), call: number } };
            let told = made.map_or("", |made| made.result).replace('\n', " ");
            let told = shorten(&told, MAX_QUOTED_CHARS);
            match made.map_or(Fate::Unjudged, |made| made.fate) {
                Fate::Unjudged => {
                    let message = "the agent never got to make this call".to_owned();
                    report(&UNUSED, call.span, message, "it was stopped first, as by its `steps`");
                }
                Fate::Malformed => {
                    let message = format!("this call never came to the gate: {told}");
                    report(&MALFORMED, call.span, message, "correct its `arguments`");
                }
                Fate::Allowed
                    if player.executes(call) && made.is_some_and(|made| made.is_error) =>
                {
                    let help =
                        "correct its `arguments`, or give it a `result` so that it is not made";
                    report(&FAILED_CALL, call.span, format!("this call failed: {told}"), help);
                }
                _ if call.child.is_some() && !notes.work.contains_key(&child) => {
                    let message = format!("this call started no child: {told}");
                    report(
                        &UNUSED,
                        call.span,
                        message,
                        "remove its `child`, unless it should have",
                    );
                }
                _ => {}
            }
        }
    }
    findings.into_values().collect()
}
