//! Drafts a test from a run's journal.

use zuno_compiler::testing::MAX_NODES;
use zuno_executor::SavedRun;
use zuno_executor::state::{NodeRecord, RunState};
use zuno_schema::event::{
    Caller, Cause, Event, FailureKind, Instance, NodeResult, Outcome, Record, Status, Target,
};
use zuno_schema::json::Object;
use zuno_schema::plan::path::{self, Hop};
use zuno_schema::plan::{Action, Node};
use zuno_schema::test::{Call, PRIMARY_PATH, StandIn, TestFile, Turn};
use zuno_schema::tool::Tool;
use zuno_schema::{Bounded, SessionId};

use super::calls::{Calls, Fate, calls};
use super::expected::{self, was_cut_off};

/// A test that takes the way of `run`, which is of a workflow or of the primary agent.
pub(crate) fn from_run(run: &SavedRun) -> TestFile {
    let (plan, state, started) = (&run.plan, &run.state, &run.state.started);
    let mut test = TestFile::default();
    if let Target::Workflow(name) = &started.target {
        test.workflow = Some(name.clone());
    }
    // `--agent` changes the default of the run's plan, so that says nothing of the config's.
    test.agent = Some(started.agent.clone());
    let prompt = started.input.without_attachments().text();
    if !prompt.is_empty() || test.workflow.is_none() {
        test.prompt = Some(prompt);
    }
    (test.inputs, test.only) = (started.inputs.clone(), started.only.clone());
    test.yes = state.settings.yes || run.records.iter().any(|record| grants_a_start(record));
    test.fail_on_denial = state.settings.fail_on_denial;

    let recorded = Recorded { state, calls: calls(&run.records), grants_asks: test.yes };
    let all = expected::instances(plan, state);
    // What `--fail-fast` cuts off is a matter of timing, so the test leaves that flag out.
    let has_failed_fast = state.settings.fail_fast
        && !matches!(expected::status(state), Status::Completed | Status::Waiting)
        && all.iter().any(|(_, node)| node.result.outcome.status == Status::Failed);
    for (hops, node) in &all {
        if !(has_failed_fast && was_cut_off(&node.result))
            && let Some(stand_in) = hops.last().and_then(|hop| recorded.stand_in(hop, node))
        {
            test.given.insert(node.result.id.to_string(), stand_in);
        }
    }
    if has_failed_fast && let Some(name) = &test.workflow {
        for (path, node) in path::walk(plan, &plan.workflows[name].nodes).take(MAX_NODES) {
            if let Some(stand_in) = cut_off(node) {
                test.given.entry(path.to_string()).or_insert(stand_in);
            }
        }
        test.expect = expected::of_finished_work(&all);
    } else {
        test.expect = expected::of_instances(state, &all);
    }
    if let Some((id, session)) = state.primary() {
        let (stand_in, denials) = recorded.agent(id, session.outcome.as_ref());
        test.given.insert(PRIMARY_PATH.to_owned(), stand_in);
        if test.workflow.is_none() {
            test.expect.push(format!("denials == {denials}"));
        }
    }
    test
}

/// Whether a person lets a workflow, a command or a child start, which the test must do too.
fn grants_a_start(record: &Record) -> bool {
    let Event::AskAnswered { call, tool, granted: true, .. } = &record.event else { return false };
    call.is_none() || tool == Tool::Task.name()
}

/// For the instances of `node` that have no end of their own.
fn cut_off(node: &Node) -> Option<StandIn> {
    let mut stand_in = StandIn::default();
    match node.action {
        Some(Action::Nodes(_) | Action::Workflow(_)) => return None,
        Some(Action::Approval(_)) => stand_in.approve = Some(false),
        Some(Action::Run(_)) | None => stand_in.fail = Some("it was cancelled".to_owned()),
    }
    Some(stand_in)
}

struct Recorded<'r> {
    state: &'r RunState,
    calls: Calls<'r>,
    /// Whether the test says `yes`, and so would allow a call that was not approved.
    grants_asks: bool,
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
        let has_conflict = failure
            .is_some_and(|own| own.kind == FailureKind::Conflict && !own.is_of_a_part(&result.id));
        if !has_conflict {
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
                _ if made.fate == Fate::NotApproved && self.grants_asks => continue,
                _ if made.fate.is_denial() => denials += 1,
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
        // A command that was refused has not started, and under `yes` it would.
        if result.outcome.error.as_ref().is_none_or(|error| error.kind != FailureKind::Denied) {
            self.state.steps().get(&Instance::new(None, result.id.clone()))?.command()?;
        }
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
        Some(Outcome { error: Some(failure), .. }) => {
            // The test's run names the provider and the model again.
            let said =
                failure.message.strip_prefix("provider `").and_then(|rest| rest.split_once("`: "));
            stand_in.fail = Some(said.map_or(&*failure.message, |(_, rest)| rest).to_owned());
        }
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
    use FailureKind::{Budget, Cancelled, Interrupted, Journal, Uncertain, Worktree};
    let outcomes = state.nodes.values().map(|node| &node.result.outcome).chain(&state.outcome);
    let mut kinds = outcomes.filter_map(|outcome| Some(outcome.error.as_ref()?.kind));
    state.outcome.is_none()
        || kinds.any(|kind| match kind {
            Budget | Interrupted | Journal | Worktree => true,
            Cancelled | Uncertain => !state.settings.fail_fast,
            _ => false,
        })
}
