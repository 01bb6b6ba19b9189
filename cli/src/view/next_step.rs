//! The command that takes a failed run further. It must not merely fail in the same way again.

use zuno_diagnostics::text::{one_line, quoted};
use zuno_executor::state::RunState;
use zuno_schema::event::{Advice, Failure, FailureKind, Limit};

use crate::advice::flag_of;

pub(super) fn next_step(state: &RunState, error: &Failure, secret_names: &[String]) -> String {
    let run = &state.started.run;
    if needs_another_plan(error) {
        let has_results = state.nodes.values().any(|node| node.result.outcome.is_completed());
        if !has_results {
            return String::new();
        }
        return format!("To keep the completed nodes, start the next run with `--reuse {run}`.\n");
    }

    let mut text = String::new();
    let mut command = format!("zuno resume {run}");
    for (id, session) in &state.sessions {
        if let Some((_, call)) = session.uncertain_call() {
            text += &one_line(&format!(
                "Check whether `{call}` took effect, then pass --retry {id} (or --skip {id})."
            ));
            text.push('\n');
            command += &format!(" --retry {id}");
        }
    }
    if !secret_names.is_empty() {
        text += &format!(
            "A resume reads no config, so first set {} to what the config has written out.\n",
            quoted(secret_names)
        );
    }
    let limits = higher_limits(state, error);
    for (limit, value) in &limits {
        command += &format!(" {} {value}", flag_of(*limit));
    }
    let how = if limits.is_empty() { "" } else { " with a higher limit" };
    text + &format!("To go on{how}: {command}\n")
}

/// A resume keeps the run's plan, and so would send the same request to the same end.
fn needs_another_plan(error: &Failure) -> bool {
    matches!(
        error.kind,
        FailureKind::ContextOverflow | FailureKind::Truncated | FailureKind::Unsupported
    )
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
            let doubled = 2.0 * used.max(max);
            // Money is rounded up to cents, and the others to whole numbers.
            let steps = if limit == Limit::Cost { 100.0 } else { 1.0 };
            limits.push((limit, (doubled * steps).ceil() / steps));
        }
    }
    limits
}
