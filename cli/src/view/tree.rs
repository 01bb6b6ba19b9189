//! A run's work as rows: its sessions, and the nodes and jobs that have none.

use std::time::Duration;

use zuno_diagnostics::text::shorten;
use zuno_executor::state::{RunState, SessionState};
use zuno_schema::event::{Cause, Usage};
use zuno_schema::{NodeId, SessionId};

use super::run::{Standing, working_time};
use super::table::Table;
use super::{cost, time, tokens};

pub(crate) const COLUMNS: [&str; 7] =
    ["SESSION", "AGENT", "STATUS", "MODEL", "TIME", "TOKENS", "COST"];

#[derive(Clone)]
pub(crate) struct Row {
    name: String,
    status: String,
    work: Option<Work>,
    /// Present while it is running.
    pub activity: Option<String>,
}

#[derive(Clone)]
struct Work {
    session: SessionId,
    route: String,
    time: Duration,
    usage: Usage,
}

impl Row {
    fn without_session(name: String, status: impl ToString) -> Self {
        Self { name, status: status.to_string(), work: None, activity: None }
    }

    pub(crate) fn session(&self) -> Option<&SessionId> {
        self.work.as_ref().map(|work| &work.session)
    }

    pub(crate) fn cells(&self) -> [String; 7] {
        let (name, status) = (self.name.clone(), self.status.clone());
        match &self.work {
            Some(Work { session, route, time: spent, usage }) => [
                session.to_string(),
                name,
                status,
                route.clone(),
                time(*spent),
                tokens(usage),
                cost(usage),
            ],
            None => ["-", &name, &status, "", "", "", ""].map(str::to_owned),
        }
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

/// `nodes` are those of the run's own workflow.
pub(crate) fn rows<'a>(
    state: &RunState,
    nodes: impl IntoIterator<Item = &'a NodeId>,
    live: bool,
) -> Vec<Row> {
    let sessions = state.tree().into_iter().map(|(depth, id, session)| {
        let job =
            state.jobs.iter().find(|(_, job)| Some(&job.caller) == session.started.cause.caller());
        let job = job.map(|(id, _)| format!(" [job {id}]")).unwrap_or_default();
        let standing = Standing::of_session(session, live);
        Row {
            name: format!("{}{}{job}", "  ".repeat(depth), label(session)),
            status: standing.to_string(),
            activity: (standing == Standing::Running).then(|| session.activity.clone()),
            work: Some(Work {
                session: id.clone(),
                route: session.route().to_string(),
                time: working_time(state, session, live),
                usage: session.usage,
            }),
        }
    });
    let jobs =
        state.jobs.iter().filter(|(_, job)| !state.has_begun(&job.caller)).map(|(id, job)| {
            let status =
                job.outcome.as_ref().map_or("queued".to_owned(), |it| it.status.to_string());
            Row::without_session(format!("job {id}"), status)
        });
    let has_session = |id: &NodeId| {
        state
            .sessions
            .values()
            .any(|it| it.parent().is_none() && it.started.cause.node() == Some(id))
    };
    let nodes = nodes.into_iter().filter(|id| !has_session(id)).map(|id| {
        match state.nodes.get(&(None, id.clone())).map(|node| &node.result) {
            Some(node) if node.reused_from.is_some() => {
                Row::without_session(id.to_string(), "reused")
            }
            Some(node) => Row::without_session(id.to_string(), node.outcome.status),
            None => Row::without_session(id.to_string(), "waiting"),
        }
    });
    sessions.chain(jobs).chain(nodes).collect()
}

pub(crate) fn table(rows: &[Row]) -> Table<7> {
    let mut table = Table::new(COLUMNS);
    rows.iter().for_each(|row| table.row(row.cells()));
    table
}
