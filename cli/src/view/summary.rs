//! How a run ended: its result for standard output, and a short account for standard error.

use console::style;
use zuno_diagnostics::text::{count, one_line};
use zuno_executor::state::RunState;
use zuno_schema::event::{FailureKind, RunFinished, Status};

use super::run::RunView;
use super::tree;
use crate::advice;
use crate::terminal::{foreign, warning};

const MOST_DENIALS: usize = 20;

/// The output. Where a workflow did not complete, the output of each node that did.
pub(crate) fn result(finished: &RunFinished) -> String {
    let text = match finished.nodes.as_ref().filter(|_| !finished.outcome.is_completed()) {
        Some(nodes) => {
            let completed = nodes.iter().filter(|node| node.outcome.is_completed());
            completed.map(|node| format!("### {}\n{}\n\n", node.id, node.outcome.text())).collect()
        }
        None => finished.outcome.text().into_owned(),
    };
    match text.trim_end() {
        "" => String::new(),
        text => foreign(text) + "\n",
    }
}

pub(crate) fn summary(state: &RunState, finished: &RunFinished) -> String {
    let run = RunView::brief(state, false);
    let error = finished.outcome.error.as_ref();
    let error_line = error.map(|error| {
        format!(
            "{} {}\n",
            style("error:").red().bold().for_stderr(),
            one_line(&advice::in_failure(error).message)
        )
    });
    let nodes = finished.nodes.iter().flatten();
    let reused: Vec<_> =
        nodes.clone().filter(|node| node.reused_from.is_some()).map(|node| &node.id).collect();
    let reuse_line = state.started.reuse.as_ref().map(|earlier| {
        one_line(&format!("Reused from run {earlier}: {}.", super::list(reused))) + "\n"
    });
    if state.started.dry_run {
        let sent =
            count(state.sessions.values().map(|session| session.progress.turns).sum(), "request");
        return format!(
            "{}Dry run: {sent} shown, none sent.\n{}",
            reuse_line.unwrap_or_default(),
            error_line.unwrap_or_default()
        );
    }

    let mut text = String::new();
    let rows = tree::rows(state, nodes.map(|node| &node.id), false);
    if rows.len() > 1 {
        text += &format!("\n{}", tree::table(&rows).for_stderr());
    }
    text.extend(
        finished.denials.iter().take(MOST_DENIALS).map(|denial| super::denial(denial) + "\n"),
    );
    text.extend(
        finished
            .denials
            .len()
            .checked_sub(MOST_DENIALS + 1)
            .map(|more| format!("and {} more denials\n", more + 1)),
    );
    text.extend(
        state.advised_warnings().map(|(fact, advice)| warning(&advice::after(fact, advice))),
    );
    text.extend(reuse_line);
    text += &format!("Run {} {}: {}\n", run.run, finished.outcome.status, run.totals());
    text.extend(error_line);
    if error.is_some_and(|error| error.kind != FailureKind::ContextOverflow) {
        let uncertain = state.sessions.iter().find(|(_, it)| it.uncertain_call().is_some());
        let uncertain = uncertain.filter(|_| finished.outcome.status == Status::Uncertain);
        let choice =
            uncertain.map(|(id, _)| format!(" --retry {id} (or --skip {id})")).unwrap_or_default();
        let is_spent = error.is_some_and(|error| error.kind == FailureKind::Budget);
        let how = if is_spent { ", add a higher limit to" } else { "" };
        text += &format!("To go on{how}: zuno resume {}{choice}\n", run.run);
    }
    text
}
