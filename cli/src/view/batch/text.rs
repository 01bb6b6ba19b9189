//! A batch for a terminal: its progress bar and its table.

use std::time::Duration;

use console::truncate_str;
use zuno_batch::{Budget, Counts, Error, Order, Progress, Row, Spend};
use zuno_diagnostics::text::count;

use super::data::{BatchView, Brief};
use crate::terminal;
use crate::view::table::Table;
use crate::view::{cost, dollars, or_dash, progress_bar, time, tokens};

const BAR_COLUMNS: usize = 16;
/// In a narrower terminal the id of a run would be split, and the lines below the table give one.
const MIN_COLUMNS_FOR_RUNS: usize = 120;
/// If more targets than this have not begun, they are only counted.
const MAX_UNBEGUN_ROWS: usize = 20;

pub(crate) fn opening(order: &Order) -> String {
    let (batch, targets) = (&order.batch, count(order.targets.len(), "target"));
    if order.dry_run {
        String::new()
    } else if order.remote.is_some() {
        format!(
            "Batch {batch}: {targets}, on Temporal. Ctrl-C cancels it; if this process ends in any other \
             way, it goes on.\n"
        )
    } else {
        format!("Batch {batch}: {targets}\n")
    }
}

/// One line, narrower than `columns`.
pub(crate) fn progress(
    counts: Counts,
    spend: Spend,
    budget: Budget,
    left: Option<Duration>,
    columns: usize,
) -> String {
    let ended = counts.completed + counts.waiting + counts.failed;
    let charge = spend.charge;
    let spent = match (budget.max_cost, budget.max_tokens) {
        (Some(max), _) => format!("{} of ${max}", dollars(charge.cost)),
        (None, Some(max)) => format!("{} of {max} tokens", charge.tokens),
        // Its models have no price.
        (None, None) if charge.cost == 0.0 => format!("{} tokens", charge.tokens),
        (None, None) => dollars(charge.cost),
    };
    let mut parts = vec![progress_bar(ended, ended + counts.due, BAR_COLUMNS), spent];
    parts.extend(left.map(|left| format!("{} left", time(left))));
    for (number, word) in
        [(counts.failed, "failed"), (counts.waiting, "waiting"), (counts.running, "running")]
    {
        if number > 0 {
            parts.push(format!("{number} {word}"));
        }
    }
    truncate_str(&parts.join(", "), columns.saturating_sub(1), "").into_owned()
}

pub(crate) fn table(view: &BatchView<'_>) -> Result<String, Error> {
    let (order, book) = (view.items.order, view.items.book);
    let shows_runs = terminal::width().is_none_or(|width| width >= MIN_COLUMNS_FOR_RUNS);
    let has_begun = |row: &Row| row.verdict.is_some() || row.progress == Progress::Begun;
    let shows_all = book.rows().iter().filter(|row| !has_begun(row)).count() <= MAX_UNBEGUN_ROWS;
    let run_title = if shows_runs { "RUN" } else { "" };
    let mut table = Table::new(["#", "TARGET", "STATUS", run_title, "FILES", "COST", "RESULT"])
        .with_numbers(4..6);
    for number in order.numbers().filter(|number| shows_all || has_begun(book.row(*number))) {
        let item = view.items.get(number)?;
        let has_run = item.run.is_some();
        let note = if !order.dry_run || item.error.is_some() {
            item.note()
        } else if order.target(number).is_cloned() {
            "its URL was not tried".to_owned()
        } else {
            String::new()
        };
        table.row([
            order.padded(number),
            item.name.clone(),
            item.status.to_string(),
            if shows_runs { or_dash(item.run.as_ref()) } else { String::new() },
            or_dash(has_run.then_some(item.changed_files)),
            or_dash(has_run.then(|| cost(&item.usage))),
            note,
        ]);
    }
    Ok(table.to_string())
}

pub(crate) fn list(briefs: &[Brief]) -> String {
    let mut table = Table::new(["BATCH", "STATUS", "TARGETS", "COST", "WORK"]).with_numbers(3..4);
    for brief in briefs {
        let (batch, status) = (brief.batch.to_string(), brief.status.to_string());
        table.row([batch, status, counts(brief), cost(&brief.usage), brief.title.clone()]);
    }
    table.to_string()
}

pub(in crate::view) fn counts(brief: &Brief) -> String {
    crate::view::list(brief.counts.iter().map(|(standing, number)| format!("{number} {standing}")))
}

pub(in crate::view) fn totals(Brief { duration_ms, usage, .. }: &Brief) -> String {
    let duration = Duration::from_millis((*duration_ms).try_into().unwrap_or(u64::MAX));
    format!("{}, tokens: {}, cost: {}", time(duration), tokens(usage), cost(usage))
}
