//! What a listing says of a run.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use zuno_diagnostics::text::shorten;
use zuno_executor::state::RunState;
use zuno_schema::event::{Failure, Status, Target, Usage};
use zuno_schema::{AgentName, Digest, RunId};

const MAX_TITLE_CHARS: usize = 40;

#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    pub run: RunId,
    /// Absent until its own work has ended.
    pub status: Option<Status>,
    /// Whether its end is recorded. If not, it is running, or its process died.
    pub is_finished: bool,
    pub started: Timestamp,
    pub last_time: Timestamp,
    pub running_time: Duration,
    pub workspace: String,
    pub digest: Digest,
    pub agent: AgentName,
    pub target: Target,
    pub usage: Usage,
    pub error: Option<Failure>,
    pub title: String,
}

impl Brief {
    pub(crate) fn new(state: &RunState) -> Self {
        let (started, outcome) = (&state.started, state.outcome.as_ref());
        let title = match &started.target {
            Target::Agent if let Some(title) = state.title() => title.to_owned(),
            Target::Agent => {
                let prompt = started.input.text();
                let first_line = prompt.lines().next().unwrap_or_default();
                format!("{}: {}", started.agent, shorten(first_line, MAX_TITLE_CHARS))
            }
            Target::Workflow(name) => format!("workflow {name}"),
            Target::Council(name) => format!("council {name}"),
        };
        Self {
            run: started.run.clone(),
            status: outcome.map(|outcome| outcome.status),
            is_finished: state.finished.is_some(),
            started: state.start_time,
            last_time: state.last_time,
            running_time: state.running_time,
            workspace: started.workspace.clone(),
            digest: state.digest().clone(),
            agent: state.agent().clone(),
            target: started.target.clone(),
            usage: state.usage,
            error: outcome.and_then(|outcome| outcome.error.clone()),
            title,
        }
    }
}
