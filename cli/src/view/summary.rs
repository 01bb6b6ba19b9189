//! How a run ended: its result for standard output, and a short account for standard error.

use zuno_diagnostics::text::{count, one_line};
use zuno_executor::state::RunState;
use zuno_schema::event::RunFinished;

use super::next_step::next_step;
use super::run::RunView;
use super::tree;
use crate::{advice, terminal};

const MAX_DENIALS: usize = 20;

/// Prints the output. Where a workflow did not complete, prints that of each node that did.
pub(crate) fn print_result(finished: &RunFinished) {
    match &finished.nodes {
        Some(nodes) if !finished.outcome.is_completed() => {
            let completed = nodes.iter().filter(|node| node.outcome.is_completed());
            for (position, node) in completed.enumerate() {
                let gap = if position == 0 { "" } else { "\n" };
                terminal::out_foreign(&format!("{gap}### {}", node.id));
                terminal::out_foreign(&node.outcome.text());
            }
        }
        _ => terminal::out_foreign(&finished.outcome.text()),
    }
}

/// `secret_names` are the variables that a resume will need and cannot find by itself.
pub(crate) fn summary(state: &RunState, secret_names: &[String]) -> String {
    let Some(finished) = &state.finished else { return String::new() };
    let mut text = String::new();
    if state.started.dry_run {
        let requests = state.sessions.values().map(|session| session.progress.turns).sum();
        text += &reuse_line(state, finished);
        text += &format!("Dry run: {} shown, none sent.\n", count(requests, "request"));
    } else {
        text += &account(state, finished);
    }
    if let Some(error) = &finished.outcome.error {
        text += &terminal::error(&advice::in_failure(error).message, None);
        if !state.started.dry_run {
            text += &next_step(state, error, secret_names);
        }
    }
    text
}

fn account(state: &RunState, finished: &RunFinished) -> String {
    let mut text = String::new();
    let rows = tree::rows(state, finished.nodes.iter().flatten().map(|node| &node.id), false);
    if rows.len() > 1 {
        text += &format!("\n{}", tree::table(&rows).for_stderr());
    }
    for denial in finished.denials.iter().take(MAX_DENIALS) {
        text += &format!("{}\n", super::denial(&advice::in_denial(denial)));
    }
    if finished.denials.len() > MAX_DENIALS {
        text += &format!("and {} more denials\n", finished.denials.len() - MAX_DENIALS);
    }
    for (fact, advice) in state.advised_warnings() {
        text += &terminal::warning(&advice::after(fact, advice));
    }
    text += &reuse_line(state, finished);
    let run = RunView::brief(state, false);
    text + &format!("Run {} {}: {}\n", run.run, finished.outcome.status, run.totals())
}

fn reuse_line(state: &RunState, finished: &RunFinished) -> String {
    let Some(earlier) = &state.started.reuse else { return String::new() };
    let reused = finished.nodes.iter().flatten().filter(|node| node.reused_from.is_some());
    let reused = super::list(reused.map(|node| &node.id));
    one_line(&format!("Reused from run {earlier}: {reused}.")) + "\n"
}
