//! How a run ended: its result for standard output, and a short account for standard error.

use zuno_diagnostics::text::{count, printable, shorten};
use zuno_executor::state::RunState;
use zuno_schema::event::{Failure, FailureKind, NodeResult, RunFinished, Usage, belongs_to};

use super::next_step::next_step;
use super::run::RunView;
use super::tree::Folding;
use super::{approval, changes, tree};
use crate::ledger::Brief;
use crate::{advice, terminal};

const MAX_DENIALS: usize = 20;
const MAX_REUSED: usize = 64;
/// How much is shown of what a failed command printed.
const TAIL_LINES: usize = 30;
const MAX_QUESTIONS: usize = 10;

/// Prints the output. A workflow that has none prints nothing, not even `null`.
pub(crate) fn print_result(finished: &RunFinished) {
    if finished.nodes.is_none() || !finished.outcome.value().is_null() {
        terminal::out_foreign(&finished.outcome.text());
    }
}

/// `secret_names` are the variables that a resume will need and cannot find by itself.
pub(crate) fn summary(state: &RunState, secret_names: &[String]) -> String {
    let Some(finished) = &state.finished else { return String::new() };
    let mut text = String::new();
    if state.started.dry_run {
        let requests = state.sessions.values().map(|session| session.progress.turns).sum();
        text += &reuse_line(state);
        text += &format!("Dry run: {} shown, none sent", count(requests, "request"));
        match state.steps().iter().filter(|(_, step)| step.command().is_some()).count() {
            0 => text += ".\n",
            commands => text += &format!("; {} shown, none run.\n", count(commands, "command")),
        }
    } else {
        text += &finished_work(finished);
        text += &account(state, finished);
    }
    if let Some(error) = &finished.outcome.error {
        for (instance, question) in state.waiting_approvals().take(MAX_QUESTIONS) {
            text += &approval::question(state, instance, question);
        }
        if error.kind != FailureKind::Waiting {
            text += &command_output(state, error);
            text += &terminal::error(&advice::in_failure(error).message, None);
        }
        if !state.started.dry_run {
            text += &next_step(state, error, secret_names);
        }
    }
    text
}

/// The end of what the command printed that `error` is about, or whose loop it is about.
fn command_output(state: &RunState, error: &Failure) -> String {
    let is_named = |path: &str| error.message.starts_with(&format!("node `{path}`: "));
    let Some(((_, failed), _)) =
        state.nodes.iter().find(|((caller, path), _)| caller.is_none() && is_named(path))
    else {
        return String::new();
    };
    let mut latest_first = state.nodes.values().rev().map(|node| &node.result);
    let command = latest_first.find(|result| {
        let is_failed_command = result.exit_code.is_some() && !result.outcome.is_completed();
        is_failed_command
            && !result.outcome.text().trim().is_empty()
            && belongs_to(&result.id, failed)
    });
    let Some(command) = command else { return String::new() };
    excerpt(command, TAIL_LINES)
}

/// The outputs of the paid nodes that completed in a workflow that failed. They may be the only
/// copy, since a CI job can discard the journal, or the journal may have failed.
fn finished_work(finished: &RunFinished) -> String {
    let Some(error) =
        finished.outcome.error.as_ref().filter(|error| error.kind != FailureKind::Waiting)
    else {
        return String::new();
    };
    let max_lines = if error.kind == FailureKind::Journal { usize::MAX } else { TAIL_LINES };
    let paid = finished
        .nodes
        .iter()
        .flatten()
        .filter(|node| node.outcome.is_completed() && node.usage != Usage::default());
    paid.filter(|node| node.outcome.value() != finished.outcome.value())
        .map(|node| excerpt(node, max_lines))
        .collect()
}

/// The last lines of an output, each marked as foreign text.
fn excerpt(result: &NodeResult, max_lines: usize) -> String {
    let output = result.outcome.text();
    let skipped = output.trim_end().lines().count().saturating_sub(max_lines);
    let what = if skipped == 0 { "The output" } else { "The end of the output" };
    let lines = output.trim_end().lines().skip(skipped);
    let max_columns = max_lines.saturating_mul(100);
    let marked = lines.map(|line| format!("  | {}\n", printable(&shorten(line, max_columns))));
    super::line(&format!("{what} of `{}`:", result.id)) + &String::from_iter(marked)
}

fn account(state: &RunState, finished: &RunFinished) -> String {
    let mut text = String::new();
    let rows = tree::rows(
        state,
        finished.nodes.iter().flatten().map(|node| &node.id),
        false,
        Folding::Folded,
    );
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
    text += &reuse_line(state);
    // A waiting approval lists the changed files itself.
    if state.waiting_approvals().next().is_none() || state.files().branch().is_some() {
        text += &changes::account(state, changes::FEW);
    }
    let run = RunView::brief(Brief::new(state), false);
    text + &format!("Run {} {}: {}\n", run.run, finished.outcome.status, run.totals())
}

fn reuse_line(state: &RunState) -> String {
    let Some(earlier) = &state.started.reuse else { return String::new() };
    let own = state
        .nodes
        .iter()
        .filter(|((caller, _), node)| caller.is_none() && node.result.reused_from.is_some());
    let mut paths = Vec::from_iter(own.map(|((_, path), _)| path.to_string()));
    if paths.len() > MAX_REUSED {
        let more = paths.drain(MAX_REUSED..).count();
        paths.push(format!("and {more} more"));
    }
    let reused = super::list(paths);
    super::line(&format!("Reused from run {earlier}: {reused}."))
}
