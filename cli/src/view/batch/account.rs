//! What is said below a batch's table: its totals, and what to do next.

use std::collections::BTreeMap;

use zuno_batch::{Error, Order, Stop, TargetNumber};
use zuno_diagnostics::text::count;
use zuno_schema::RunId;
use zuno_schema::event::{FailureKind, Limit, Status};
use zuno_schema::plan::shell_word;

use super::data::{BatchView, Brief, ItemView};
use super::text::{counts, totals};
use crate::advice::flag_of;
use crate::terminal;
use crate::view::standing::Standing;
use crate::view::{dollars, line};

/// How many different questions, calls and warnings are spelt out.
const MAX_KINDS: usize = 10;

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
    branch: Option<String>,
    /// Whether a resume without a decision could get any further.
    can_go_on: bool,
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
        self.branch = self.branch.take().or(item.branch);
        let is_final = item.error.as_ref().is_some_and(|problem| problem.is_final);
        let is_settled = matches!(
            item.status,
            Standing::Ended(Status::Completed | Status::Waiting | Status::Uncertain)
        );
        self.can_go_on |= !is_settled && !is_final;
        let has_a_fault = item.error.is_some_and(|problem| {
            !matches!(problem.kind, Some(FailureKind::Budget | FailureKind::Rejected))
        });
        if has_a_fault && item.status == Standing::Ended(Status::Failed) && self.failed.is_none() {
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
    if brief.status == Standing::Running {
        text += "Those figures leave out the targets that are at work.\n";
    }
    if brief.lost.tokens > 0 {
        text += &format!(
            "Requests that were lost with a worker count against the budget at their worst: {} and {} tokens more.\n",
            dollars(brief.lost.cost),
            brief.lost.tokens
        );
    }
    if let Some(report) = &view.report {
        text += &line(&format!("Report: {}", report.display()));
    }
    if let Some(branch) = &findings.branch {
        text += &line(&format!("The changes are on a branch in each repository, such as {branch}"));
    }
    if let Some(run) = &findings.changed {
        text += &format!("To see a target's patch, by its number: zuno runs diff {run}\n");
    }
    if let Some(run) = &findings.failed {
        text += &format!("To see why one failed: zuno runs show {run}\n");
    }
    text += &decisions(&findings, order);
    if findings.can_go_on && brief.status != Standing::Running {
        text += &next_step(view);
    }
    Ok(text)
}

fn decisions(findings: &Findings, order: &Order) -> String {
    let (batch, mut text) = (&order.batch, String::new());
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
        if order.remote.is_some() && order.target(*first).is_cloned() {
            text += "  What it changed in its clone may have gone with its worker; `zuno runs diff` shows what is kept.\n";
        }
    }
    text
}

fn next_step(view: &BatchView<'_>) -> String {
    let (Brief { batch, stopped, .. }, book) = (&view.brief, view.items.book);
    let budget = book.round().map(|round| round.settings.budget).unwrap_or_default();
    let spend = book.totals().1;
    let (limit, doubled) = match (budget.reached_by(spend), stopped) {
        // Money is rounded up to cents.
        (Some(Limit::Cost), _) => (Limit::Cost, (spend.charge.cost * 200.0).ceil() / 100.0),
        (Some(Limit::Tokens), _) => (Limit::Tokens, 2.0 * spend.charge.tokens as f64),
        (Some(limit), _) => (limit, 2.0 * spend.sessions as f64),
        (None, Some(Stop::Budget(Limit::Time))) => {
            return format!("The time is up. To go on: zuno resume {batch}\n");
        }
        (None, Some(Stop::Failures)) => {
            return format!(
                "It stopped after too many failures. To go on, with those last: zuno resume {batch}\n"
            );
        }
        (None, _) => return format!("To go on with what is unfinished: zuno resume {batch}\n"),
    };
    format!(
        "The budget is spent. To go on with a higher limit: zuno resume {batch} {} {doubled}\n",
        flag_of(limit)
    )
}
