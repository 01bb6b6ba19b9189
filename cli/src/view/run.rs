//! A run and its tree of sessions. These types are the JSON output of `zuno runs`.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use zuno_diagnostics::text::one_line;
use zuno_executor::SavedRun;
use zuno_executor::state::{RunState, StepState};
use zuno_schema::event::*;
use zuno_schema::{AgentName, Digest, JobId, ModelId, NodeId, RunId, SessionId};

use super::standing::{Standing, since, working_time};
use super::table::Table;
use super::tree::Folding;
use super::{approval, changes, cost, denial, time, tokens, tree};
use crate::advice;
use crate::ledger::Brief;

const MAX_NOTES: usize = 50;

#[derive(Serialize)]
pub(crate) struct RunView {
    pub run: RunId,
    pub status: Standing,
    pub started: Timestamp,
    pub duration_ms: u64,
    pub workspace: String,
    pub digest: Digest,
    pub agent: AgentName,
    pub target: Target,
    pub usage: Usage,
    pub error: Option<Failure>,
    #[serde(skip)]
    pub title: String,
    #[serde(flatten)]
    pub details: Option<Box<Details>>,
}

#[derive(Serialize)]
pub(crate) struct Details {
    pub output: Value,
    /// Each is followed by its children.
    pub sessions: Vec<SessionView>,
    /// Of the run's own workflow, in template order, as far as they have ended.
    pub nodes: Vec<NodeResult>,
    /// Every node, item and round of every workflow that has ended, in that order.
    pub instances: Vec<InstanceView>,
    /// Every approval that was asked for.
    pub approvals: Vec<ApprovalView>,
    pub councils: Vec<CouncilResult>,
    pub jobs: Vec<JobView>,
    pub denials: Vec<Denial>,
    /// The files that each node or session changed.
    pub changes: Vec<ChangeList>,
    /// For a run in a worktree, the branch that has those changes.
    pub branch: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct InstanceView {
    /// The `workflow` call that ran it; absent in the run's own workflow.
    pub caller: Option<Caller>,
    #[serde(flatten)]
    pub result: NodeResult,
    pub session: Option<SessionId>,
    pub command: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct ApprovalView {
    /// What `--approve` and `--reject` take.
    pub path: String,
    #[serde(flatten)]
    pub question: Question,
    /// Absent until a person has decided.
    pub ruling: Option<Ruling>,
}

#[derive(Serialize)]
pub(crate) struct SessionView {
    pub id: SessionId,
    pub parent: Option<SessionId>,
    pub agent: AgentName,
    pub node: Option<NodeId>,
    pub intent: Option<String>,
    pub status: Standing,
    pub model: ModelId,
    pub reasoning: Option<String>,
    pub started: Timestamp,
    pub duration_ms: u64,
    pub usage: Usage,
    pub denials: usize,
    pub error: Option<Failure>,
}

#[derive(Serialize)]
pub(crate) struct JobView {
    pub id: JobId,
    pub session: SessionId,
    pub status: Standing,
    pub delivered: bool,
    pub output: Value,
}

fn error_of(outcome: Option<&Outcome>) -> Option<Failure> {
    outcome?.error.as_ref().map(advice::in_failure)
}

impl InstanceView {
    pub(crate) fn all(run: &SavedRun) -> impl Iterator<Item = Self> {
        run.state.nodes.iter().map(|((caller, path), node)| {
            let step = run.state.steps().get(&Instance::new(caller.clone(), path.clone()));
            let command = step.and_then(|step| Some(step.command()?.command.clone()));
            let mut result = node.result.clone();
            advice::add_to_outcome(&mut result.outcome);
            Self { caller: caller.clone(), result, session: node.session.clone(), command }
        })
    }

    pub(super) fn instance(&self) -> Instance {
        Instance::new(self.caller.clone(), self.result.id.clone())
    }

    /// Whether `name` means it, and its result was made in this run.
    pub(crate) fn is_own_result_of(&self, name: &str) -> bool {
        self.result.reused_from.is_none() && self.instance().is_named(name)
    }
}

impl SessionView {
    pub(crate) fn new(run: &SavedRun, id: &SessionId) -> Self {
        let session = &run.state.sessions[id];
        Self {
            id: id.clone(),
            parent: session.parent().cloned(),
            agent: session.started.agent.clone(),
            node: session.started.cause.node().cloned(),
            intent: session.started.intent.clone(),
            status: Standing::of_session(session, run.live),
            model: session.route().model.clone(),
            reasoning: session.route().reasoning.clone(),
            started: session.start_time,
            duration_ms: working_time(&run.state, session, run.live).as_millis() as u64,
            usage: session.usage,
            denials: session.denials.len(),
            error: error_of(session.outcome.as_ref()),
        }
    }
}

impl RunView {
    pub(crate) fn brief(brief: Brief, live: bool) -> Self {
        let unrecorded = if live { since(brief.last_time) } else { Duration::ZERO };
        Self {
            run: brief.run,
            status: Standing::of(brief.status, live),
            started: brief.started,
            duration_ms: brief.running_time.saturating_add(unrecorded).as_millis() as u64,
            workspace: brief.workspace,
            digest: brief.digest,
            agent: brief.agent,
            target: brief.target,
            usage: brief.usage,
            error: brief.error.as_ref().map(advice::in_failure),
            title: brief.title,
            details: None,
        }
    }

    pub(crate) fn full(run: &SavedRun) -> Self {
        let SavedRun { state, live, .. } = run;
        let template = run.workflow().into_iter().flat_map(|workflow| &workflow.nodes);
        let jobs = state.jobs.iter().map(|(id, job)| JobView {
            id: id.clone(),
            session: job.caller.session.clone(),
            status: Standing::of(job.outcome.as_ref().map(|outcome| outcome.status), *live),
            delivered: job.delivered,
            output: job.outcome.as_ref().map(|outcome| outcome.value().clone()).unwrap_or_default(),
        });
        let approval = |(instance, step): (&Instance, &StepState)| {
            let (path, ruling) = (instance.to_string(), step.ruling().cloned());
            Some(ApprovalView { path, question: step.question()?.clone(), ruling })
        };
        let mut details = Details {
            output: state
                .outcome
                .as_ref()
                .map(|outcome| outcome.value().clone())
                .unwrap_or_default(),
            sessions: state
                .tree()
                .into_iter()
                .map(|(_, id, _)| SessionView::new(run, id))
                .collect(),
            nodes: template
                .filter_map(|node| Some(state.nodes.get(&(None, node.id.clone()))?.result.clone()))
                .collect(),
            instances: InstanceView::all(run).collect(),
            approvals: state.steps().iter().filter_map(approval).collect(),
            councils: state.councils.values().cloned().collect(),
            jobs: jobs.collect(),
            denials: state.denials.iter().map(advice::in_denial).collect(),
            changes: state.files().lists(),
            branch: state.files().branch().map(|branch| branch.name.clone()),
        };
        for node in &mut details.nodes {
            advice::add_to_outcome(&mut node.outcome);
        }
        for seat in details.councils.iter_mut().flat_map(|council| &mut council.seats) {
            advice::add_to_outcome(&mut seat.outcome);
        }
        Self { details: Some(Box::new(details)), ..Self::brief(Brief::new(state), *live) }
    }

    pub(super) fn totals(&self) -> String {
        let duration = time(Duration::from_millis(self.duration_ms));
        let usage = &self.usage;
        let is_estimate = usage.estimated && usage.input_tokens.is_some();
        let remark = if is_estimate { " (estimated in part)" } else { "" };
        format!("{duration}, tokens: {}, cost: {}{remark}", tokens(usage), cost(usage))
    }
}

pub(crate) fn list(runs: &[RunView]) -> String {
    let mut table = Table::new(["RUN", "STATUS", "WORK", "TIME", "COST", "WORKSPACE"]);
    for run in runs {
        let duration = time(Duration::from_millis(run.duration_ms));
        table.row([
            &run.run,
            run.status.to_string().as_str(),
            &run.title,
            &duration,
            &cost(&run.usage),
            &run.workspace,
        ]);
    }
    table.unwrapped()
}

pub(super) fn rows(run: &SavedRun, folding: Folding) -> Vec<tree::Row> {
    let nodes = run.workflow().into_iter().flat_map(|workflow| &workflow.nodes);
    tree::rows(&run.state, nodes.map(|node| &node.id), run.live, folding)
}

pub(crate) fn show(stored: &SavedRun) -> String {
    let run = RunView::full(stored);
    let mut facts = Table::headless();
    facts.row(["run", &run.run]);
    facts.row(["work", &run.title]);
    facts.row(["status", &run.status.to_string()]);
    facts.row(["used", &run.totals()]);
    facts.row(["workspace", &run.workspace]);
    facts.row(["plan", run.digest.as_str()]);
    if let Some(error) = &run.error {
        facts.row(["error", &error.message]);
    }
    let mut text = format!("{facts}\n{}", tree::table(&rows(stored, Folding::Folded)));
    let notes =
        run.details.as_ref().map(|details| notes(&stored.state, details)).unwrap_or_default();
    if !notes.is_empty() {
        text += &format!("\n{}\n", notes.join("\n"));
    }
    let changes = changes::account(&stored.state, changes::MANY);
    if !changes.is_empty() {
        text += &format!("\n{changes}");
    }
    for (instance, question) in stored.state.waiting_approvals() {
        text += &format!("\n{}", approval::question(&stored.state, instance, question));
    }
    text
}

/// What the table of sessions leaves out.
fn notes(state: &RunState, details: &Details) -> Vec<String> {
    let Details { sessions, instances, approvals, councils, jobs, denials, .. } = details;
    let mut notes = Vec::new();
    for session in sessions {
        if let Some(error) = &session.error {
            notes.push(one_line(&format!("{}: {error}", session.id)));
        }
    }
    for view in instances {
        let (instance, result) = (view.instance(), &view.result);
        let is_told = view.session.as_ref().and_then(|id| state.sessions.get(id)?.outcome.as_ref());
        if let Some(why) = tree::reason_of(result)
            && is_told.is_none_or(Outcome::is_completed)
            && tree::stands_alone(state, &instance, result)
        {
            notes.push(one_line(&format!("{instance}: {why}")));
        }
    }
    if notes.len() > MAX_NOTES {
        let more = notes.drain(MAX_NOTES..).count();
        notes.push(format!("and {more} more, which `--format json` has"));
    }
    for ApprovalView { path, ruling, .. } in approvals {
        if let Some(Ruling { approved: true, comment, .. }) = ruling {
            notes.push(one_line(format!("{path}: approved. {comment}").trim_end()));
        }
    }
    for seat in councils.iter().flat_map(|council| &council.seats) {
        if let Some(error) = &seat.outcome.error {
            notes.push(one_line(&format!("seat {}: no report: {error}", seat.agent)));
        }
    }
    notes.extend(
        jobs.iter().map(|job| format!("job {} of {}: {}", job.id, job.session, job.status)),
    );
    notes.extend(denials.iter().map(denial));
    notes
}
