//! The command that takes a failed run further. It must not merely fail in the same way again.

use zuno_diagnostics::text::quoted;
use zuno_executor::state::{NodeRecord, RunState, SessionState};
use zuno_schema::event::{Advice, Failure, FailureKind, Instance, Limit};
use zuno_schema::plan::shell_word;

use super::line;
use crate::advice::flag_of;

/// Added to a suggested `--max-sessions`, since this many can start before any makes a request.
const MAX_SESSIONS_AT_ONCE: f64 = 64.0;

/// `secret_names` are the variables that a resume will need and cannot find by itself.
pub(super) fn next_step(state: &RunState, error: &Failure, secret_names: &[String]) -> String {
    let mut failures = vec![error];
    let nodes = state.finished.iter().flat_map(|finished| finished.nodes.iter().flatten());
    let node_failures =
        nodes.clone().filter(|node| !node.tolerated).filter_map(|node| node.outcome.error.as_ref());
    failures.extend(node_failures.filter(|failure| failure.kind != FailureKind::Dependency));

    let mut text = String::new();
    let needs =
        |wanted: &[Cure]| failures.iter().any(|failure| wanted.contains(&cure(failure, state)));
    if nodes.clone().any(|node| node.outcome.is_completed()) && error.kind != FailureKind::Waiting {
        text += &format!(
            "To see a node's output: zuno runs show {} --session NODE\n",
            state.started.run
        );
    }
    let has_loose_ends = state.waiting_approvals().next().is_some()
        || failures.iter().any(|failure| failure.kind == FailureKind::Uncertain);
    if has_loose_ends || (needs(&[Cure::Resume, Cure::Either]) && !needs(&[Cure::AnotherRun])) {
        text += &resume_command(state, error, secret_names);
    }
    if needs(&[Cure::AnotherRun]) {
        text += "That result is on the record, so no resume can make this run succeed. Start a new run.\n";
    }
    if needs(&[Cure::Rework]) {
        text += &rework(state, &failures);
    }
    if needs(&[Cure::Either, Cure::AnotherPlan]) {
        text += "A resume keeps the run's plan, so a change of config needs a new run.";
        if nodes.clone().any(|node| node.outcome.is_completed()) {
            text += &format!(
                " `--reuse {}` keeps the nodes that the change does not affect.",
                state.started.run
            );
        }
        text.push('\n');
    }
    text
}

fn rework(state: &RunState, failures: &[&Failure]) -> String {
    let run = &state.started.run;
    let patch = failures.iter().find_map(|failure| match &failure.advice {
        Some(Advice::ReviewPatch { name }) => {
            Some(format!("To see that patch: zuno runs diff {run} --node {}", shell_word(name)))
        }
        _ => None,
    });
    // Work is reused only where the workspace has its edits.
    let when =
        if state.files().branch().is_some() { "Once you have merged the branch, a" } else { "A" };
    format!(
        "{}A resume only tries the merge again. {when} new run with `--reuse {run}` keeps the agents' \
         work that was merged, and does the rest again.\n",
        patch.as_deref().map(line).unwrap_or_default()
    )
}

/// What can get a run past a failure.
#[derive(PartialEq)]
enum Cure {
    Resume,
    /// Another try may go better, and if it does not, the config has to change.
    Either,
    /// A resume would send the same request to the same end.
    AnotherPlan,
    /// The work is done, and was judged.
    AnotherRun,
    /// The work is done, on files that have changed since.
    Rework,
}

fn cure(failure: &Failure, state: &RunState) -> Cure {
    use FailureKind::*;
    match failure.kind {
        ContextOverflow | Truncated | Unsupported | Expression | TooManyItems => Cure::AnotherPlan,
        // A command that failed is run again.
        Assertion | Denied
            if state.nodes.values().any(|node| is_failed_command(state, node, failure)) =>
        {
            Cure::Resume
        }
        Assertion | Exhausted | Rejected | Denied | BadImage => Cure::AnotherRun,
        Conflict => Cure::Rework,
        Provider | Timeout | Refused | EmptyAnswer | InvalidOutput | Repetition | Quorum
        | StaleReasoning => Cure::Either,
        Auth | Quota | RateLimit | Network | Mcp | Dependency | Budget | Journal | Interrupted
        | Cancelled | Uncertain | Command | Waiting | Worktree => Cure::Resume,
    }
}

fn is_failed_command(state: &RunState, node: &NodeRecord, failure: &Failure) -> bool {
    let result = &node.result;
    let is_same =
        result.outcome.error.as_ref().is_some_and(|own| failure.message.ends_with(&own.message));
    let has_run = || {
        state
            .steps()
            .get(&Instance::new(None, result.id.clone()))
            .is_some_and(|step| step.command().is_some())
    };
    is_same && !result.tolerated && (failure.kind == FailureKind::Denied || has_run())
}

fn resume_command(state: &RunState, error: &Failure, secret_names: &[String]) -> String {
    let mut text = String::new();
    let mut command = format!("zuno resume {}", state.started.run);
    for (id, session) in &state.sessions {
        let Some((_, call)) = session.uncertain_call() else { continue };
        if is_in_a_job(state, session) {
            text += &line(&format!(
                "Check whether `{call}` took effect. It was in a background job, which is not replayed."
            ));
        } else {
            text += &line(&format!(
                "Check whether `{call}` took effect, then pass --retry {id} (or --skip {id})."
            ));
            command += &format!(" --retry {id}");
        }
    }
    for (instance, step) in state.steps().iter() {
        let Some(launched) = step.uncertain_command() else { continue };
        let (call, path) = (&launched.command, shell_word(&instance.to_string()));
        text += &line(&format!(
            "Check whether `{call}` took effect, then pass --retry {path} (or --skip {path}, which counts it as a success)."
        ));
        command += &format!(" --retry {path}");
    }
    // Each is a decision of its own, so the command holds only the first.
    let mut waiting =
        state.waiting_approvals().map(|(instance, _)| shell_word(&instance.to_string()));
    if let Some(path) = waiting.next() {
        if let more @ 1.. = waiting.count() {
            text += &format!(
                "{} more wait; `zuno runs show {}` lists them.\n",
                more, state.started.run
            );
        }
        text += &line(&format!(
            "To say no, pass --reject {path} instead. --comment TEXT is put on the record."
        ));
        command += &format!(" --approve {path}");
    }
    if !secret_names.is_empty() {
        text +=
            &format!("First set {} to what the config has written out.\n", quoted(secret_names));
    }
    let limits = higher_limits(state, error);
    for (limit, value) in &limits {
        command += &format!(" {} {value}", flag_of(*limit));
    }
    let how = if limits.is_empty() { "" } else { " with a higher limit" };
    text + &line(&format!("To go on{how}: {command}"))
}

fn is_in_a_job(state: &RunState, session: &SessionState) -> bool {
    let mut lineage =
        std::iter::successors(Some(session), |session| state.sessions.get(session.parent()?));
    lineage
        .any(|session| state.jobs.values().any(|job| Some(&job.caller) == session.cause.caller()))
}

/// For each limit that is used up, twice what has been used.
fn higher_limits(state: &RunState, error: &Failure) -> Vec<(Limit, f64)> {
    let (budget, charge) = (&state.settings.budget, state.charge());
    let mut limits = Vec::new();
    for (limit, used, max) in [
        (Limit::Cost, charge.cost, budget.max_cost),
        (Limit::Tokens, charge.tokens as f64, budget.max_tokens.map(|max| max as f64)),
        (Limit::Sessions, state.sessions.len() as f64, Some(budget.max_sessions as f64)),
        (
            Limit::Time,
            state.running_time.as_secs_f64(),
            budget.timeout_ms.map(|max| max as f64 / 1000.0),
        ),
    ] {
        let Some(max) = max else { continue };
        if used >= max || error.advice == Some(Advice::RaiseLimit { limit }) {
            let mut doubled = 2.0 * used.max(max);
            if limit == Limit::Sessions {
                doubled += MAX_SESSIONS_AT_ONCE;
            }
            // Money is rounded up to cents, and the others to whole numbers.
            let steps = if limit == Limit::Cost { 100.0 } else { 1.0 };
            limits.push((limit, (doubled * steps).ceil() / steps));
        }
    }
    limits
}
