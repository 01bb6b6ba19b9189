//! A batch and its items, as every format shows them.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::Value;
use zuno_batch::{
    Approval, Book, Error, Item, Order, Progress, Row, Stop, TargetNumber, UncertainCall,
};
use zuno_diagnostics::text::shorten;
use zuno_schema::event::{Charge, FailureKind, Status, Target, Usage};
use zuno_schema::{BatchId, Digest, RunId};

use crate::advice;
use crate::exit::Exit;
use crate::view::standing::Standing;

const MAX_NOTE_CHARS: usize = 160;

#[derive(Serialize)]
pub(crate) struct Brief {
    pub batch: BatchId,
    pub status: Standing,
    /// Why its latest round began no more targets.
    #[serde(serialize_with = "stop_name")]
    pub stopped: Option<Stop>,
    pub title: String,
    pub started: Timestamp,
    pub digest: Digest,
    pub duration_ms: u128,
    pub usage: Usage,
    /// The most that the requests of dead workers can have cost, beside `usage`.
    pub lost: Charge,
    /// How many targets have each status.
    #[serde(serialize_with = "as_map")]
    pub counts: Vec<(Standing, usize)>,
}

#[derive(Serialize)]
pub(crate) struct BatchView<'a> {
    #[serde(flatten)]
    pub brief: Brief,
    pub report: Option<PathBuf>,
    pub items: Items<'a>,
}

/// Each is read when it is shown, so that no more than one is in memory.
pub(crate) struct Items<'a> {
    pub order: &'a Order,
    pub book: &'a Book,
    is_live: bool,
}

#[derive(Serialize)]
pub(crate) struct ItemView {
    pub number: TargetNumber,
    pub workspace: String,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub commit: Option<String>,
    pub run: Option<RunId>,
    pub status: Standing,
    pub output: Value,
    pub error: Option<ProblemView>,
    pub usage: Usage,
    pub duration_ms: u64,
    pub branch: Option<String>,
    pub files: Vec<String>,
    pub changed_files: usize,
    pub approvals: Vec<Approval>,
    pub uncertain: Vec<UncertainCall>,
    pub denials: usize,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub name: String,
}

#[derive(Serialize)]
pub(crate) struct ProblemView {
    pub kind: Option<FailureKind>,
    pub message: String,
    /// The message without its advice.
    #[serde(skip)]
    pub fact: String,
    #[serde(skip)]
    pub is_final: bool,
}

impl<'a> BatchView<'a> {
    pub(crate) fn new(order: &'a Order, book: &'a Book, is_live: bool) -> Self {
        let mut counts: Vec<(Standing, usize)> = Vec::new();
        for standing in book.rows().iter().map(|row| standing(row, is_live)) {
            match counts.iter_mut().find(|(known, _)| *known == standing) {
                Some((_, count)) => *count += 1,
                None => counts.push((standing, 1)),
            }
        }
        counts.sort_by_key(|(standing, _)| standing.to_string());
        let ended = book.ending().map(|ending| status(&counts, ending.stop));
        // A limit that the last target reached has stopped nothing.
        let stopped = if ended == Some(Status::Completed) {
            None
        } else {
            book.ending().and_then(|ending| ending.stop)
        };
        let brief = Brief {
            batch: order.batch.clone(),
            status: Standing::of(ended, is_live),
            stopped,
            title: title(order),
            started: order.created,
            digest: order.digest.clone(),
            duration_ms: book.duration().as_millis(),
            usage: book.totals().0,
            lost: book.lost(),
            counts,
        };
        Self { brief, report: None, items: Items { order, book, is_live } }
    }

    pub(crate) fn exit(&self) -> Exit {
        match (self.brief.status, self.brief.stopped) {
            (Standing::Ended(Status::Completed), _) => Exit::Success,
            (Standing::Ended(Status::Waiting), _) => Exit::Waiting,
            (_, Some(Stop::Interrupted)) => Exit::Interrupted,
            (_, Some(Stop::Budget(_))) => Exit::BudgetSpent,
            (_, Some(Stop::Refused(_))) => Exit::Refused,
            _ => Exit::Failure,
        }
    }
}

fn title(order: &Order) -> String {
    match (&order.work, &order.prompt) {
        (Target::Workflow(name), _) => format!("workflow {name}"),
        (Target::Council(name), _) => format!("council {name}"),
        (Target::Agent, Some(prompt)) => {
            shorten(prompt.trim().lines().next().unwrap_or_default(), 60)
        }
        (Target::Agent, None) => "the prompts of its list".to_owned(),
    }
}

fn standing(row: &Row, is_live: bool) -> Standing {
    match row.progress {
        Progress::Begun => Standing::of(None, is_live),
        _ if is_live && row.is_due => Standing::Queued,
        Progress::Ended(status) => Standing::Ended(status),
        Progress::Queued => Standing::Ended(Status::Skipped),
        _ => Standing::Ended(Status::Omitted),
    }
}

/// A batch has completed only if every target that was asked for has.
fn status(counts: &[(Standing, usize)], stop: Option<Stop>) -> Status {
    use Status::*;
    let has_only = |allowed: &[Status]| {
        counts.iter().all(
            |(standing, _)| matches!(standing, Standing::Ended(status) if allowed.contains(status)),
        )
    };
    if has_only(&[Completed, Omitted]) {
        Completed
    } else if stop == Some(Stop::Interrupted) {
        Cancelled
    } else if has_only(&[Completed, Omitted, Waiting]) {
        Waiting
    } else if has_only(&[Completed, Omitted, Waiting, Uncertain]) {
        Uncertain
    } else {
        Failed
    }
}

impl Items<'_> {
    pub(crate) fn get(&self, number: TargetNumber) -> Result<ItemView, Error> {
        let row = self.book.row(number);
        let item = self.book.item(number)?.unwrap_or_else(|| Item::without_run(Status::Skipped));
        let mut view = ItemView::ended(self.order, number, item);
        view.status = standing(row, self.is_live);
        if row.has_run && row.progress == Progress::Begun {
            view.run = Some(self.order.run_id(number));
        }
        if !matches!(view.status, Standing::Ended(_)) {
            (view.error, view.approvals, view.uncertain) = (None, Vec::new(), Vec::new());
        }
        Ok(view)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Result<ItemView, Error>> {
        self.order.numbers().map(|number| self.get(number))
    }
}

impl Serialize for Items<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for item in self.iter() {
            list.serialize_element(&item.map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}

impl ItemView {
    pub(crate) fn ended(order: &Order, number: TargetNumber, item: Item) -> Self {
        let target = order.target(number);
        let has_lost_its_clone = order.remote.is_some() && target.is_cloned();
        let error = item.error.map(|problem| ProblemView {
            kind: problem.kind,
            message: advice::after(&problem.message, problem.advice.as_ref()),
            fact: problem.message,
            is_final: problem.is_final,
        });
        let warnings =
            item.warnings.iter().map(|(fact, advice)| advice::after(fact, advice.as_ref()));
        Self {
            number,
            workspace: target.workspace.clone(),
            reference: target.reference().map(str::to_owned),
            commit: item.commit,
            run: item.run,
            status: Standing::Ended(item.status),
            output: item.output,
            error,
            usage: item.usage,
            duration_ms: item.duration_ms,
            branch: if has_lost_its_clone { None } else { item.branch },
            files: item.files,
            changed_files: item.changed_files,
            approvals: item.approvals,
            uncertain: item.uncertain,
            denials: item.denials,
            warnings: warnings.collect(),
            name: target.name(),
        }
    }

    /// The output as a person reads it.
    pub(crate) fn text(&self) -> String {
        match &self.output {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            json => json.to_string(),
        }
    }

    /// What stands in its way, or else the start of its output.
    pub(crate) fn note(&self) -> String {
        let note = match (&self.error, self.approvals.first(), self.uncertain.first()) {
            (
                Some(ProblemView { kind: Some(_), .. }),
                _,
                Some(UncertainCall { path, call, .. }),
            ) => {
                format!("`{path}` may or may not have taken effect: {call}")
            }
            (Some(ProblemView { kind: Some(FailureKind::Waiting), .. }), Some(approval), _) => {
                format!("`{}`: {}", approval.path, approval.question.text)
            }
            (Some(problem), ..) => problem.fact.clone(),
            _ => self.text(),
        };
        shorten(note.trim().lines().next().unwrap_or_default(), MAX_NOTE_CHARS)
    }

    /// One line, for the moment when it has ended.
    pub(crate) fn brief(&self) -> String {
        match self.error {
            Some(_) => format!("{} {}: {}", self.name, self.status, self.note()),
            None => format!("{} {}", self.name, self.status),
        }
    }
}

fn stop_name<S: Serializer>(stop: &Option<Stop>, serializer: S) -> Result<S::Ok, S::Error> {
    let name = stop.map(|stop| match stop {
        Stop::Budget(_) => "budget",
        Stop::Failures => "failures",
        Stop::Refused(_) => "refused",
        _ => "interrupted",
    });
    name.serialize(serializer)
}

fn as_map<S: Serializer>(counts: &[(Standing, usize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(counts.iter().copied())
}
