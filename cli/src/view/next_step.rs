//! The command that takes a failed run further. It must not merely fail in the same way again.

use zuno_diagnostics::text::{one_line, quoted};
use zuno_executor::state::{RunState, SessionState};
use zuno_schema::event::{Advice, Failure, FailureKind, Limit};

use crate::advice::flag_of;

/// So many sessions can start before any of them makes a request, and a spent budget stops them all.
const MAX_SESSIONS_AT_ONCE: f64 = 64.0;

/// `secret_names` are the variables that a resume will need and cannot find by itself.
pub(super) fn next_step(state: &RunState, error: &Failure, secret_names: &[String]) -> String {
    let mut failures = vec![error];
    let nodes = state.finished.iter().flat_map(|finished| finished.nodes.iter().flatten());
    let node_failures = nodes.clone().filter_map(|node| node.outcome.error.as_ref());
    failures.extend(node_failures.filter(|failure| failure.kind != FailureKind::Dependency));

    let mut text = String::new();
    if failures.iter().any(|failure| cure(failure) != Cure::AnotherPlan) {
        text += &resume_command(state, error, secret_names);
    }
    if failures.iter().any(|failure| cure(failure) != Cure::Resume) {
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

/// What can get a run past a failure.
#[derive(PartialEq)]
enum Cure {
    Resume,
    /// Another try may go better, and if it does not, the config has to change.
    Either,
    /// A resume would send the same request to the same end.
    AnotherPlan,
}

fn cure(failure: &Failure) -> Cure {
    use FailureKind::*;
    match failure.kind {
        ContextOverflow | Truncated | Unsupported => Cure::AnotherPlan,
        Provider | Timeout | Refused | EmptyAnswer | InvalidOutput | Repetition | Quorum => {
            Cure::Either
        }
        Auth | Quota | RateLimit | Network | Mcp | Dependency | Budget | Journal | Interrupted
        | Cancelled | Uncertain | Command | Waiting => Cure::Resume,
        Assertion | Exhausted | Expression | TooManyItems | Rejected | Denied => Cure::AnotherPlan,
    }
}

fn resume_command(state: &RunState, error: &Failure, secret_names: &[String]) -> String {
    let mut text = String::new();
    let mut command = format!("zuno resume {}", state.started.run);
    for (id, session) in &state.sessions {
        let Some((_, call)) = session.uncertain_call() else { continue };
        if is_in_a_job(state, session) {
            text += &one_line(&format!(
                "Check whether `{call}` took effect. It was in a background job, which is not replayed."
            ));
        } else {
            text += &one_line(&format!(
                "Check whether `{call}` took effect, then pass --retry {id} (or --skip {id})."
            ));
            command += &format!(" --retry {id}");
        }
        text.push('\n');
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
    text + &format!("To go on{how}: {command}\n")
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
