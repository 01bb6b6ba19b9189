//! A run's work as rows: its sessions, and the instances and jobs that have none.

use std::time::Duration;

use zuno_diagnostics::text::{count, shorten};
use zuno_executor::state::{RunState, SessionState, StepState};
use zuno_schema::event::{Cause, Instance, NodeResult, Status, Usage, belongs_to};
use zuno_schema::{NodeId, SessionId};

use super::fan_out::{FanOuts, Progress};
use super::standing::{Standing, working_time};
use super::table::Table;
use super::{cost, time, tokens};

/// How many rows of folded fan-outs stay in sight because they did not complete.
const MAX_TROUBLED_ROWS: usize = 10;

/// Whether a large fan-out is one row with a progress bar.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Folding {
    Folded,
    Whole,
}

pub(crate) const COLUMNS: [&str; 7] =
    ["SESSION", "AGENT", "STATUS", "MODEL", "TIME", "TOKENS", "COST"];

pub(crate) struct Row {
    name: String,
    status: String,
    session: Option<SessionId>,
    /// Its model, its command or its progress.
    about: String,
    time: Option<Duration>,
    usage: Option<Usage>,
    /// Present while it is running.
    pub activity: Option<String>,
}

impl Row {
    fn new(name: String, status: impl ToString) -> Self {
        let (status, about) = (status.to_string(), String::new());
        Self { name, status, session: None, about, time: None, usage: None, activity: None }
    }

    pub(crate) fn status(&self) -> &str {
        &self.status
    }

    pub(crate) fn session(&self) -> Option<&SessionId> {
        self.session.as_ref()
    }

    pub(crate) fn cells(&self) -> [String; 7] {
        [
            self.session.as_deref().unwrap_or("-").to_owned(),
            self.name.clone(),
            self.status.clone(),
            self.about.clone(),
            self.time.map(time).unwrap_or_default(),
            self.usage.as_ref().map(tokens).unwrap_or_default(),
            self.usage.as_ref().map(cost).unwrap_or_default(),
        ]
    }
}

/// What a session is called where a person reads of it.
pub(crate) fn label(session: &SessionState) -> String {
    let agent = &session.started.agent;
    match (&session.started.cause, &session.started.intent) {
        (Cause::Node { node, .. }, _) => format!("{node} ({agent})"),
        (Cause::Seat { .. }, _) => format!("seat {agent}"),
        (_, Some(intent)) => format!("{agent}: {}", shorten(intent, 30)),
        (_, None) => agent.to_string(),
    }
}

/// The status of a result, or that it was reused.
pub(crate) fn status_of(result: &NodeResult) -> String {
    if result.reused_from.is_some() && result.outcome.is_completed() {
        return "reused".to_owned();
    }
    result.outcome.status.to_string()
}

/// The message of a result's error, or else why it was omitted or cut off.
pub(crate) fn reason_of(result: &NodeResult) -> Option<&String> {
    result.outcome.error.as_ref().map(|error| &error.message).or(result.reason.as_ref())
}

/// Whether a result says something of its own, and does not only add up those inside it.
pub(crate) fn stands_alone(state: &RunState, instance: &Instance, result: &NodeResult) -> bool {
    let step = state.steps().get(instance);
    let is_step = step.is_some_and(|step| step.command().is_some() || step.question().is_some());
    match &result.outcome.error {
        Some(error) => !error.is_of_a_part(&result.id),
        None => is_step || result.reused_from.is_some() || result.outcome.status == Status::Omitted,
    }
}

/// `nodes` are those of the run's own workflow.
pub(crate) fn rows<'a>(
    state: &RunState,
    nodes: impl IntoIterator<Item = &'a NodeId>,
    live: bool,
    folding: Folding,
) -> Vec<Row> {
    let nodes = Vec::from_iter(nodes);
    let fan_outs =
        if folding == Folding::Folded { FanOuts::large(state) } else { FanOuts::default() };
    let mut sheet = Sheet { state, live, fan_outs, troubled: 0, rows: Vec::new() };
    sheet.add_sessions();
    sheet.add_jobs();
    sheet.add_instances(&nodes);
    let mut rows = sheet.rows;
    // Rows that belong to no node come last.
    rows.sort_by_cached_key(|(path, _)| {
        (path.is_none(), path.as_ref().map(|path| order(state, &nodes, path)))
    });
    rows.into_iter().map(|(_, row)| row).collect()
}

/// Written order, then that of items and rounds, then that in which they ended.
fn order(
    state: &RunState,
    nodes: &[&NodeId],
    path: &NodeId,
) -> (Option<usize>, Vec<usize>, Option<usize>) {
    let top = nodes.iter().position(|id| belongs_to(path, id));
    let numbers = path.split('[').skip(1).filter_map(|rest| rest.split_once(']')?.0.parse().ok());
    let is_inner = top.is_none_or(|top| nodes[top] != path);
    let end =
        is_inner.then(|| state.nodes.get_index_of(&(None, path.clone())).unwrap_or(usize::MAX));
    (top, numbers.collect(), end)
}

struct Sheet<'s> {
    state: &'s RunState,
    live: bool,
    fan_outs: FanOuts<'s>,
    /// The rows inside folded fan-outs that are shown because they did not complete.
    troubled: usize,
    /// Each with the instance of the run's own workflow that it belongs to.
    rows: Vec<(Option<NodeId>, Row)>,
}

impl<'s> Sheet<'s> {
    /// Whether something inside a folded fan-out still gets a row.
    fn stays_in_sight(&mut self, standing: Standing) -> bool {
        match standing {
            Standing::Running => true,
            Standing::Ended(Status::Failed | Status::Uncertain | Status::Waiting) => {
                self.troubled += 1;
                self.troubled <= MAX_TROUBLED_ROWS
            }
            _ => false,
        }
    }

    fn add_sessions(&mut self) {
        let state = self.state;
        let (mut path, mut hidden_at) = (None, None);
        for (depth, id, session) in state.tree() {
            if hidden_at.is_some_and(|at| depth > at) {
                continue;
            }
            hidden_at = None;
            let (cause, standing) =
                (&session.started.cause, Standing::of_work(state, id, self.live));
            let is_folded =
                cause.node().is_some_and(|node| self.fan_outs.hide(cause.caller(), node));
            if is_folded && !self.stays_in_sight(standing) {
                hidden_at = Some(depth);
                continue;
            }
            if depth == 0 {
                path = cause.node().cloned();
            }
            let mut row = Row::new("  ".repeat(depth) + &label(session), standing);
            if let Some((job, _)) =
                state.jobs.iter().find(|(_, job)| Some(&job.caller) == cause.caller())
            {
                row.name += &format!(" [job {job}]");
            }
            (row.session, row.about) = (Some(id.clone()), session.route().to_string());
            (row.time, row.usage) =
                (Some(working_time(state, session, self.live)), Some(session.usage));
            row.activity = (standing == Standing::Running).then(|| session.activity.clone());
            self.rows.push((path.clone(), row));
        }
    }

    fn add_jobs(&mut self) {
        for (id, job) in
            self.state.jobs.iter().filter(|(_, job)| !self.state.has_begun(&job.caller))
        {
            let status = job
                .outcome
                .as_ref()
                .map_or("queued".to_owned(), |outcome| outcome.status.to_string());
            self.rows.push((None, Row::new(format!("job {id}"), status)));
        }
    }

    /// The commands, approvals and fan-outs, and the other nodes that have no session.
    fn add_instances(&mut self, nodes: &[&NodeId]) {
        let state = self.state;
        let has_row = |step: &StepState| {
            step.command().is_some() || step.question().is_some() || step.items().is_some()
        };
        for (instance, step) in state.steps().iter().filter(|(_, step)| has_row(step)) {
            let standing = Standing::of_instance(state, instance, self.live);
            if !self.fan_outs.hide(instance.caller.as_ref(), &instance.node)
                || self.stays_in_sight(standing)
            {
                let row = self.step_row(instance, step, standing);
                self.add(instance, row);
            }
        }
        for ((caller, path), node) in state.nodes.iter().filter(|(_, node)| node.session.is_none())
        {
            let instance = Instance::new(caller.clone(), path.clone());
            let is_own = caller.is_none() && nodes.contains(&path);
            let standing = Standing::Ended(node.result.outcome.status);
            if !state.steps().get(&instance).is_some_and(has_row)
                && (is_own || stands_alone(state, &instance, &node.result))
                && (!self.fan_outs.hide(caller.as_ref(), path) || self.stays_in_sight(standing))
            {
                self.add(&instance, Row::new(instance.to_string(), status_of(&node.result)));
            }
        }
        for id in nodes {
            let is_of_node = |path: &NodeId| belongs_to(path, id);
            if !self.rows.iter().filter_map(|(path, _)| path.as_ref()).any(is_of_node) {
                self.rows.push((Some((*id).clone()), Row::new(id.to_string(), "pending")));
            }
        }
    }

    fn step_row(&self, instance: &'s Instance, step: &StepState, standing: Standing) -> Row {
        let mut row = Row::new(instance.to_string(), standing);
        if let Some(launched) = step.command() {
            row.name += " (run)";
            row.about = shorten(&launched.command, 40);
        } else if let Some(items) = step.items() {
            let progress = self.fan_outs.progress(instance);
            row.about = progress.map_or_else(|| count(items.len(), "item"), Progress::bar);
            row.usage = progress.map(|progress| progress.usage);
        } else {
            row.name += " (approval)";
        }
        if standing == Standing::Running {
            row.activity = Some(std::mem::take(&mut row.about));
        }
        row
    }

    fn add(&mut self, instance: &Instance, row: Row) {
        self.rows.push((instance.caller.is_none().then(|| instance.node.clone()), row));
    }
}

pub(crate) fn table(rows: &[Row]) -> Table<7> {
    let mut table = Table::new(COLUMNS);
    for row in rows {
        table.row(row.cells());
    }
    table
}
