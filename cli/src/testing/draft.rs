//! The parts of a new test: stand-ins from a run's journal, and expectations from how a run ended.

use serde_json::Value;
use zuno_compiler::testing::Pattern;
use zuno_executor::SavedRun;
use zuno_executor::state::{NodeRecord, RunState};
use zuno_schema::event::{
    Caller, Cause, FailureKind, Instance, NodeResult, Outcome, Status, Target,
};
use zuno_schema::json::Object;
use zuno_schema::plan::path::{Hop, parse_path};
use zuno_schema::plan::{Action, Plan};
use zuno_schema::test::{Call, PRIMARY_PATH, StandIn, TestFile, Turn};
use zuno_schema::tool::Tool;
use zuno_schema::{Bounded, SessionId};

use super::calls::{Calls, Fate, calls};
use super::rehearsal::Rehearsal;

/// Each instance of the run's own workflow, in the order in which the nodes are written.
fn instances<'r>(plan: &'r Plan, state: &'r RunState) -> Vec<(Vec<Hop<'r>>, &'r NodeRecord)> {
    let Target::Workflow(name) = &state.started.target else { return Vec::new() };
    let nodes = plan.workflows.get(name).map_or(&[][..], |workflow| &workflow.nodes);
    let own = state.nodes.iter().filter(|((caller, _), _)| caller.is_none());
    let mut all = Vec::from_iter(
        own.filter_map(|((_, path), node)| Some((parse_path(plan, nodes, path).ok()?, node))),
    );
    all.sort_by_cached_key(|(hops, _)| Pattern::new(hops));
    all
}

/// A test that takes the way of `run`, which is of a workflow or of the primary agent.
pub(crate) fn from_run(run: &SavedRun) -> TestFile {
    let (plan, state, started) = (&run.plan, &run.state, &run.state.started);
    let (mut test, recorded) =
        (TestFile::default(), Recorded { state, calls: calls(&run.records) });
    if let Target::Workflow(name) = &started.target {
        test.workflow = Some(name.clone());
    }
    if started.agent != plan.default_agent {
        test.agent = Some(started.agent.clone());
    }
    let prompt = started.input.without_attachments().text();
    if !prompt.is_empty() || test.workflow.is_none() {
        test.prompt = Some(prompt);
    }
    (test.inputs, test.only) = (started.inputs.clone(), started.only.clone());
    test.yes = state.settings.yes || was_let_start(run);
    (test.fail_fast, test.fail_on_denial) =
        (state.settings.fail_fast, state.settings.fail_on_denial);

    if let Some((id, session)) = state.primary() {
        let stand_in = recorded.agent(id, session.outcome.as_ref()).0;
        test.given.insert(PRIMARY_PATH.to_owned(), stand_in);
    }
    for (hops, node) in instances(plan, state) {
        if let Some(stand_in) = hops.last().and_then(|hop| recorded.stand_in(hop, node)) {
            test.given.insert(node.result.id.to_string(), stand_in);
        }
    }
    test.expect = expectations(plan, state, Depth::All);
    test
}

/// Whether a person said yes to starting the run's own workflow.
fn was_let_start(run: &SavedRun) -> bool {
    use zuno_schema::event::Event::AskAnswered;
    run.records
        .iter()
        .any(|record| matches!(record.event, AskAnswered { call: None, granted: true, .. }))
}

struct Recorded<'r> {
    state: &'r RunState,
    calls: Calls<'r>,
}

impl Recorded<'_> {
    fn stand_in(&self, hop: &Hop<'_>, node: &NodeRecord) -> Option<StandIn> {
        let result = &node.result;
        let work = match &hop.node.action {
            _ if !hop.is_work() => None,
            None => self.of_agent(node),
            Some(Action::Run(_)) => self.of_command(result),
            Some(Action::Approval(_)) => self.of_approval(result),
            Some(Action::Nodes(_) | Action::Workflow(_)) => None,
        };
        let failure = result.outcome.error.as_ref();
        if !failure
            .is_some_and(|own| own.kind == FailureKind::Conflict && !own.is_of_a_part(&result.id))
        {
            return work;
        }
        let mut stand_in = work.unwrap_or_default();
        stand_in.conflict = true;
        Some(stand_in)
    }

    fn of_agent(&self, NodeRecord { result, session, .. }: &NodeRecord) -> Option<StandIn> {
        // An answer that failed its `assert` or its merge is an answer all the same.
        let mut outcome = result.outcome.clone();
        if result.has_output() {
            outcome = Outcome::completed(outcome.value().clone());
        }
        let (mut stand_in, scripted) = match session {
            Some(id) => self.agent(id, Some(&outcome)),
            None if result.reused_from.is_some() => (ending(Some(&outcome)), 0),
            None => return None,
        };
        stand_in.denials = count(result.denials.saturating_sub(scripted));
        Some(stand_in)
    }

    /// The session's children and its denied calls, since no other call can change the run's way.
    /// Returns how many denials those have too.
    fn agent(&self, id: &SessionId, outcome: Option<&Outcome>) -> (StandIn, usize) {
        let (mut stand_in, mut denials, mut kept) = (ending(outcome), 0, Vec::new());
        for (number, made) in self.calls.get(id).into_iter().flatten().enumerate() {
            let mut call = Call::default();
            call.tool = made.call.name.clone();
            call.arguments =
                serde_json::from_str::<Object>(&made.call.arguments).unwrap_or_default();
            let cause = Cause::Task { caller: Caller { session: id.clone(), call: number } };
            match self.state.session_for(&cause) {
                Some((child, session))
                    if session.started.cause == cause && call.tool == Tool::Task.name() =>
                {
                    let (script, inner) = self.agent(child, session.outcome.as_ref());
                    call.arguments
                        .retain(|name, _| name != "background" && name != "reportDelivery");
                    call.child = Some(Box::new(script));
                    denials += inner;
                }
                _ if made.fate == Fate::Denied => denials += 1,
                _ => continue,
            }
            kept.push(call);
        }
        // In one turn, they count as one step, and cannot look like a model that repeats itself.
        match kept.len() {
            0 => {}
            1 => stand_in.turns.push(Turn::One(kept.remove(0))),
            _ => stand_in.turns.push(Turn::Several(kept)),
        }
        (stand_in, denials)
    }

    fn of_command(&self, result: &NodeResult) -> Option<StandIn> {
        self.state.steps().get(&Instance::new(None, result.id.clone()))?.command()?;
        let (mut stand_in, output) = (StandIn::default(), result.outcome.value());
        if !output.is_null() || result.has_output() {
            stand_in.output = Some(output.clone());
        }
        if let Some(failure) = &result.outcome.error {
            match result.exit_code {
                Some(1..) => stand_in.exit_code = result.exit_code,
                Some(0) if !result.output_absent => {}
                Some(0) => {
                    (stand_in.exit_code, stand_in.fail) = (Some(0), Some(failure.message.clone()))
                }
                _ => stand_in.fail = Some(failure.message.clone()),
            }
        }
        stand_in.denials = count(result.denials);
        Some(stand_in)
    }

    fn of_approval(&self, result: &NodeResult) -> Option<StandIn> {
        let step = self.state.steps().get(&Instance::new(None, result.id.clone()))?;
        step.question()?;
        let mut stand_in = StandIn::default();
        stand_in.wait = step.ruling().is_none();
        if let Some(ruling) = step.ruling() {
            stand_in.approve = Some(ruling.approved);
            stand_in.comment = (!ruling.comment.is_empty()).then(|| ruling.comment.clone());
        }
        Some(stand_in)
    }
}

fn ending(outcome: Option<&Outcome>) -> StandIn {
    let mut stand_in = StandIn::default();
    match outcome {
        Some(Outcome { error: Some(failure), .. }) => stand_in.fail = Some(failure.message.clone()),
        Some(outcome) => stand_in.output = Some(outcome.value().clone()),
        None => stand_in.fail = Some("it never ended".to_owned()),
    }
    stand_in
}

fn count(denials: usize) -> Option<Bounded<0, 1_000_000>> {
    (denials > 0).then(|| Bounded::nearest(denials as u64))
}

/// Whether something outside the workflow stopped the run, which no stand-in can do again.
pub(crate) fn was_stopped(state: &RunState) -> bool {
    let outcomes = state.nodes.values().map(|node| &node.result.outcome).chain(&state.outcome);
    let mut failures = outcomes.filter_map(|outcome| outcome.error.as_ref());
    state.outcome.is_none()
        || failures.any(|failure| {
            matches!(failure.kind.status(), Status::Cancelled | Status::Uncertain)
                || matches!(
                    failure.kind,
                    FailureKind::Budget | FailureKind::Journal | FailureKind::Worktree
                )
        })
}

#[derive(Clone, Copy, PartialEq)]
enum Depth {
    /// Only the workflow's own nodes.
    Top,
    All,
}

/// That a run ends as `state` has.
fn expectations(plan: &Plan, state: &RunState, depth: Depth) -> Vec<String> {
    let status = state.outcome.as_ref().map_or(Status::Failed, |outcome| outcome.status);
    let (mut expect, all) = (vec![format!("status == '{status}'")], instances(plan, state));
    for (hops, NodeRecord { result, .. }) in &all {
        let is_top = matches!(hops[..], [Hop { item: None, round: None, .. }]);
        if !is_top && depth == Depth::Top {
            continue;
        }
        let name = member(if is_top { "nodes" } else { "instances" }, &result.id);
        expect.push(format!("{name}.status == '{}'", result.outcome.status));
        if is_top && result.denials > 0 {
            expect.push(format!("{name}.denials == {}", result.denials));
        }
    }
    if all.iter().any(|(hops, _)| !matches!(hops[..], [Hop { item: None, round: None, .. }]))
        && depth == Depth::All
    {
        expect.push(format!("size(instances) == {}", all.len()));
    }
    expect
}

/// `object.name`, or `object['name']` where CEL would not take that.
fn member(object: &str, name: &str) -> String {
    let dotted = format!("{object}.{name}");
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_word && zuno_schema::expression::Expression::parse(&dotted).is_ok() {
        dotted
    } else if name.contains(|letter: char| letter.is_control() || "'\\".contains(letter)) {
        format!("{object}[{}]", Value::from(name))
    } else {
        format!("{object}['{name}']")
    }
}

impl Rehearsal {
    /// Moves out of `test`, which is the one that was run, the stand-ins that the run never came to.
    pub(crate) fn take_unused(&self, test: &mut TestFile) -> Vec<(String, StandIn)> {
        let notes = self.stage.notes();
        let used = Vec::from_iter(
            notes.used.iter().map(|position| &self.stage.test.stand_ins[*position].pattern),
        );
        let is_unused = |path: &String| !used.contains(&&Pattern::new(&self.stage.hops(path)));
        test.given.extract_if(.., |path, _| is_unused(path)).collect()
    }

    /// That each of the workflow's own nodes ends as it has here.
    pub(crate) fn expectations(&self) -> Vec<String> {
        expectations(&self.stage.plan, &self.state, Depth::Top)
    }
}
