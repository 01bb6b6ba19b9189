//! A batch for a terminal: its progress bar, its table, and what to do next.

use std::collections::BTreeMap;
use std::time::Duration;

use console::truncate_str;
use zuno_batch::{Budget, Counts, Error, Order, Spend, Stop, TargetNumber};
use zuno_diagnostics::text::count;
use zuno_schema::RunId;
use zuno_schema::event::{Limit, Status};
use zuno_schema::plan::shell_word;

use super::data::{BatchView, Brief, ItemView};
use crate::advice::flag_of;
use crate::terminal;
use crate::view::standing::Standing;
use crate::view::table::Table;
use crate::view::{cost, dollars, line, or_dash, time, tokens};

const BAR_COLUMNS: usize = 16;
/// How many different questions, calls and warnings are spelt out.
const MAX_KINDS: usize = 10;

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
    let total = ended + counts.due;
    let filled = BAR_COLUMNS * ended / total.max(1);
    let bar = "#".repeat(filled) + &"-".repeat(BAR_COLUMNS - filled);
    let charge = spend.charge;
    let spent = match (budget.max_cost, budget.max_tokens) {
        (Some(max), _) => format!("{} of ${max}", dollars(charge.cost)),
        (None, Some(max)) => format!("{} of {max} tokens", charge.tokens),
        // Its models have no price.
        (None, None) if charge.cost == 0.0 => format!("{} tokens", charge.tokens),
        (None, None) => dollars(charge.cost),
    };
    let mut parts = vec![format!("[{bar}] {ended}/{total}"), spent];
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
    let mut table =
        Table::new(["#", "TARGET", "STATUS", "RUN", "FILES", "COST", "RESULT"]).with_numbers(4..6);
    for item in view.items.iter() {
        let item = item?;
        let has_run = item.run.is_some();
        table.row([
            item.number.to_string(),
            item.name.clone(),
            item.status.to_string(),
            or_dash(item.run.as_ref()),
            or_dash(has_run.then_some(item.changed_files)),
            or_dash(has_run.then(|| cost(&item.usage))),
            if view.items.order.dry_run && item.error.is_none() {
                String::new()
            } else {
                item.note()
            },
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

/// The first target of those that have something in common, and how many they are.
struct Group {
    first: TargetNumber,
    size: usize,
}

/// What many targets have in common, so that each thing is said once.
#[derive(Default)]
struct Findings {
    /// By path and question.
    approvals: BTreeMap<(String, String), Group>,
    /// By path.
    uncertain: BTreeMap<String, Group>,
    warnings: BTreeMap<String, Group>,
    denied: usize,
    changed: Option<RunId>,
    failed: Option<RunId>,
}

impl Findings {
    fn add(&mut self, item: ItemView) {
        fn count_in<K: Ord>(groups: &mut BTreeMap<K, Group>, key: K, first: TargetNumber) {
            if groups.len() < MAX_KINDS || groups.contains_key(&key) {
                groups.entry(key).or_insert(Group { first, size: 0 }).size += 1;
            }
        }
        for approval in item.approvals {
            count_in(&mut self.approvals, (approval.path, approval.question.text), item.number);
        }
        for call in item.uncertain {
            count_in(&mut self.uncertain, call.path, item.number);
        }
        for warning in item.warnings {
            count_in(&mut self.warnings, warning, item.number);
        }
        self.denied += usize::from(item.denials > 0);
        if item.changed_files > 0 && self.changed.is_none() {
            self.changed = item.run.clone();
        }
        if item.status == Standing::Ended(Status::Failed) && self.failed.is_none() {
            self.failed = item.run;
        }
    }
}

/// The totals, and what to do next.
pub(crate) fn account(view: &BatchView<'_>) -> Result<String, Error> {
    let (brief, order, mut findings) = (&view.brief, view.items.order, Findings::default());
    for item in view.items.iter() {
        findings.add(item?);
    }
    let (batch, mut text) = (&brief.batch, String::new());
    for (warning, Group { first, size }) in &findings.warnings {
        let others = if *size > 1 { format!(" and {} more", size - 1) } else { String::new() };
        text += &terminal::warning(&format!("{}{others}: {warning}", order.target(*first).name()));
    }
    if findings.denied > 0 {
        let targets = count(findings.denied, "target");
        text += &terminal::warning(&format!(
            "calls were denied in {targets}; `zuno runs show RUN` lists them"
        ));
    }
    if let Some(Stop::Refused(number)) = brief.stopped
        && let Some(problem) = view.items.get(number)?.error
    {
        text += &terminal::error(&problem.message, None);
    }
    if order.dry_run {
        return Ok(
            text + &format!("Dry run: {}; nothing was cloned, sent or run.\n", counts(brief))
        );
    }
    text += &format!("Batch {batch} {} ({}): {}\n", brief.status, counts(brief), totals(brief));
    if let Some(report) = &view.report {
        text += &line(&format!("Report: {}", report.display()));
    }
    text.extend(
        findings
            .changed
            .iter()
            .map(|run| format!("To see a target's patch: zuno runs diff {run}\n")),
    );
    text.extend(
        findings.failed.iter().map(|run| format!("To see why one failed: zuno runs show {run}\n")),
    );
    Ok(text + &decisions(&findings, batch) + &next_step(view))
}

fn decisions(findings: &Findings, batch: &str) -> String {
    let mut text = String::new();
    for ((path, question), Group { first, size }) in &findings.approvals {
        let (targets, word) = (count(*size, "target"), shell_word(path));
        text += &line(&format!("Waiting for `{path}`, in {targets}: {question}"));
        text += &line(&format!(
            "  To approve one: zuno resume {batch} --approve {word} --target {first}"
        ));
        text += &line(&format!(
            "  To approve all: zuno resume {batch} --approve {word} (or --reject {word})"
        ));
    }
    for (path, Group { first, size }) in &findings.uncertain {
        let (targets, word) = (count(*size, "target"), shell_word(path));
        text += &line(&format!(
            "A call of `{path}` is uncertain, in {targets}. Check whether it took effect, then:"
        ));
        text += &line(&format!(
            "  zuno resume {batch} --target {first} --retry {word} (or --skip {word})"
        ));
    }
    text
}

fn next_step(view: &BatchView<'_>) -> String {
    let (Brief { batch, stopped, status, counts, .. }, book) = (&view.brief, view.items.book);
    let needs_no_decision = |(standing, _): &(Standing, usize)| {
        !matches!(
            standing,
            Standing::Ended(Status::Completed | Status::Waiting | Status::Uncertain)
        )
    };
    if *status == Standing::Running || !counts.iter().any(needs_no_decision) {
        return String::new();
    }
    let budget = book.round().map(|round| round.settings.budget).unwrap_or_default();
    let spend = book.totals().1;
    let (limit, doubled) = match stopped {
        Some(Stop::Budget(Limit::Cost)) => {
            let cost = spend.charge.cost.max(budget.max_cost.unwrap_or_default());
            (Limit::Cost, (cost * 200.0).ceil() / 100.0)
        }
        Some(Stop::Budget(Limit::Tokens)) => (
            Limit::Tokens,
            2.0 * spend.charge.tokens.max(budget.max_tokens.unwrap_or_default()) as f64,
        ),
        Some(Stop::Budget(Limit::Sessions)) => {
            (Limit::Sessions, 2.0 * budget.max_sessions.unwrap_or_default() as f64)
        }
        Some(Stop::Budget(_)) => return format!("The time is up. To go on: zuno resume {batch}\n"),
        Some(Stop::Failures) => {
            return format!("It stopped after too many failures. To go on: zuno resume {batch}\n");
        }
        _ => return format!("To go on with what is unfinished: zuno resume {batch}\n"),
    };
    format!(
        "The budget is spent. To go on with a higher limit: zuno resume {batch} {} {doubled}\n",
        flag_of(limit)
    )
}
