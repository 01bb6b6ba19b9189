//! A run's work as rows: its sessions, and the nodes and jobs that have none.

use std::time::Duration;

use zuno_diagnostics::text::shorten;
use zuno_executor::state::{RunState, SessionState};
use zuno_schema::event::{Cause, Usage};
use zuno_schema::{NodeId, SessionId};

use super::standing::{Standing, working_time};
use super::table::Table;
use super::{cost, time, tokens};

pub(crate) const COLUMNS: [&str; 7] =
    ["SESSION", "AGENT", "STATUS", "MODEL", "TIME", "TOKENS", "COST"];

pub(crate) struct Row {
    name: String,
    status: String,
    details: Option<Details>,
    /// Present while it is running.
    pub activity: Option<String>,
}

/// What only a row with a session has.
struct Details {
    session: SessionId,
    route: String,
    time: Duration,
    usage: Usage,
}

impl Row {
    fn without_session(name: String, status: impl ToString) -> Self {
        Self { name, status: status.to_string(), details: None, activity: None }
    }

    pub(crate) fn status(&self) -> &str {
        &self.status
    }

    pub(crate) fn session(&self) -> Option<&SessionId> {
        self.details.as_ref().map(|details| &details.session)
    }

    pub(crate) fn cells(&self) -> [String; 7] {
        let (name, status) = (self.name.clone(), self.status.clone());
        match &self.details {
            Some(Details { session, route, time: spent, usage }) => [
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
    let mut rows = Vec::new();
    for (depth, id, session) in state.tree() {
        let mut name = "  ".repeat(depth) + &label(session);
        let caller = session.started.cause.caller();
        if let Some((job, _)) = state.jobs.iter().find(|(_, job)| Some(&job.caller) == caller) {
            name += &format!(" [job {job}]");
        }
        let standing = Standing::of_session(session, live);
        let details = Details {
            session: id.clone(),
            route: session.route().to_string(),
            time: working_time(state, session, live),
            usage: session.usage,
        };
        let activity = (standing == Standing::Running).then(|| session.activity.clone());
        rows.push(Row { name, status: standing.to_string(), details: Some(details), activity });
    }
    for (id, job) in &state.jobs {
        if !state.has_begun(&job.caller) {
            let status = job
                .outcome
                .as_ref()
                .map_or("queued".to_owned(), |outcome| outcome.status.to_string());
            rows.push(Row::without_session(format!("job {id}"), status));
        }
    }
    for id in nodes {
        let runs_node = |session: &SessionState| {
            session.parent().is_none() && session.started.cause.node() == Some(id)
        };
        if state.sessions.values().any(runs_node) {
            continue;
        }
        let status = match state.nodes.get(&(None, id.clone())) {
            Some(node) if node.result.reused_from.is_some() => "reused".to_owned(),
            Some(node) => node.result.outcome.status.to_string(),
            None => "waiting".to_owned(),
        };
        rows.push(Row::without_session(id.to_string(), status));
    }
    rows
}

pub(crate) fn table(rows: &[Row]) -> Table<7> {
    let mut table = Table::new(COLUMNS);
    for row in rows {
        table.row(row.cells());
    }
    table
}
