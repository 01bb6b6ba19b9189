//! The spend of many runs, in groups. These types are the JSON output of `zuno usage`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::files::Account;
use super::spend::{Spend, Sum, day};

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Grouping {
    Agent,
    Model,
    Workflow,
    Workspace,
    Day,
}

#[derive(Serialize)]
pub(crate) struct Report {
    pub by: Grouping,
    pub since: Option<Timestamp>,
    /// By date if grouped by day, and otherwise with the highest cost first.
    pub rows: Vec<Row>,
    pub total: Row,
    /// How many journals and removed runs cannot be read whole, so that spend may be missing.
    pub damaged: usize,
}

#[derive(Serialize)]
pub(crate) struct Row {
    /// Absent for the total, and for the work that was in no workflow.
    pub name: Option<String>,
    pub runs: usize,
    #[serde(flatten)]
    pub sum: Sum,
    /// The part of the input that was read from a cache, from 0 to 1.
    pub cache_hit_rate: Option<f64>,
    /// Absent if that of any request is unknown.
    pub cost: Option<f64>,
    pub estimated: bool,
}

#[derive(Default)]
struct Group {
    sum: Sum,
    runs: usize,
    /// The position of the run that was counted last.
    last_run: Option<usize>,
}

impl Group {
    fn add(&mut self, run: usize, sum: Sum) {
        self.sum += sum;
        if self.last_run.replace(run) != Some(run) {
            self.runs += 1;
        }
    }

    fn into_row(self, name: Option<String>) -> Row {
        let Self { sum, runs, .. } = self;
        let rate = sum.cache_read_tokens as f64 / sum.input_tokens as f64;
        Row {
            name,
            runs,
            sum,
            cache_hit_rate: (sum.input_tokens > 0).then_some(rate),
            cost: (sum.unpriced_requests == 0).then_some(sum.known_cost),
            estimated: sum.estimated_requests > 0,
        }
    }
}

impl Report {
    pub(crate) fn new(accounts: &[Account], by: Grouping, since: Option<Timestamp>) -> Self {
        let (mut groups, mut total) = (BTreeMap::<_, Group>::new(), Group::default());
        let is_recent = |spend: &&Spend| since.is_none_or(|since| spend.until >= since);
        for (run, account) in accounts.iter().enumerate() {
            for spend in account.spend.iter().filter(is_recent) {
                let name = match by {
                    Grouping::Agent => Some(spend.by.agent.to_string()),
                    Grouping::Model => Some(spend.by.model.to_string()),
                    Grouping::Workflow => spend.by.workflow.as_ref().map(ToString::to_string),
                    Grouping::Workspace => Some(account.workspace.clone()),
                    Grouping::Day => Some(day(spend.until).to_string()),
                };
                groups.entry(name).or_default().add(run, spend.sum);
                total.add(run, spend.sum);
            }
        }
        let mut rows = Vec::from_iter(groups.into_iter().map(|(name, group)| group.into_row(name)));
        if by != Grouping::Day {
            rows.sort_by(|Row { sum: first, .. }, Row { sum: second, .. }| {
                let by_cost = second.known_cost.total_cmp(&first.known_cost);
                by_cost.then(second.tokens().cmp(&first.tokens()))
            });
        }
        Self { by, since, rows, total: total.into_row(None), damaged: 0 }
    }
}
