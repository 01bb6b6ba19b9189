//! A whole run, derived from its events.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use zuno_schema::agenda::Agenda;
use zuno_schema::event::*;
use zuno_schema::{AgentName, Digest, JobId, NodeId, SessionId};

use super::files::Files;
use super::session::SessionState;
use super::shared::{Shared, input_of};
use super::steps::{StepState, Steps};
use crate::refusal::Refusal;

/// The id of the primary agent's session.
pub const PRIMARY: &str = "main";

/// How a run stands.
pub struct RunState {
    /// What it was started with.
    pub started: RunStarted,
    /// As they were last set.
    pub settings: Settings,
    /// The time of its first record.
    pub start_time: Timestamp,
    /// The time of its latest record.
    pub last_time: Timestamp,
    /// The `seq` of its latest record.
    pub last_seq: u64,
    /// Time during which it was being worked on.
    pub running_time: Duration,
    /// In the order in which they began.
    pub sessions: IndexMap<SessionId, SessionState>,
    /// The nodes that have ended, by the call that ran their workflow and their path.
    pub nodes: IndexMap<(Option<Caller>, NodeId), NodeRecord>,
    /// The councils whose seats have ended, by the call that convened them.
    pub councils: IndexMap<Option<Caller>, CouncilResult>,
    /// Its background jobs.
    pub jobs: IndexMap<JobId, Job>,
    /// What all its requests used.
    pub usage: Usage,
    /// Every call that was refused.
    pub denials: Vec<Denial>,
    /// The warnings since it was last started or resumed.
    pub warnings: Vec<String>,
    /// Absent while the run is at work, or if its process died.
    pub finished: Option<RunFinished>,
    /// How the run's own work ended, which more work for a child does not change.
    pub outcome: Option<Outcome>,

    /// Every piece of work that a session was given.
    pub(crate) assigned: HashMap<Cause, Assigned>,
    /// The sessions that have not been given the work that they were started for.
    unassigned: HashMap<Cause, SessionId>,
    /// For the position of each session that has children, their positions.
    pub(super) children: HashMap<usize, Vec<usize>>,
    /// The positions of the sessions that a person has written to.
    addressed: BTreeSet<usize>,
    steps: Steps,
    files: Files,
    agenda: Agenda,
    /// The calls that have changed it.
    agenda_calls: HashSet<Caller>,
    lifted_asks: HashSet<Digest>,
    title: Option<String>,
    /// The session of each later prompt, by its number.
    pub(crate) follow_ups: BTreeMap<usize, SessionId>,
    /// One for each of `warnings`.
    advice: Vec<Option<Advice>>,
    charge: Charge,
    digest: Digest,
    agent: AgentName,
    /// Whether the latest resume only gave a child more work.
    is_for_child: bool,
    /// Whether the latest records are those of an undo, whose time is not the run's.
    is_being_undone: bool,
}

pub(crate) struct Assigned {
    pub session: SessionId,
    pub input: Option<Shared<Input>>,
    pub outcome: Option<Outcome>,
}

/// A node that has ended.
pub struct NodeRecord {
    /// How it ended.
    pub result: NodeResult,
    /// Absent if it never ran here.
    pub session: Option<SessionId>,
    /// The digest of what it was given, if it ran under the run's current plan.
    pub inputs: Option<Digest>,
}

/// A background job.
#[derive(Clone)]
pub struct Job {
    /// The call that started it.
    pub caller: Caller,
    /// What becomes of its report.
    pub delivery: Delivery,
    /// Absent until it has ended.
    pub outcome: Option<Outcome>,
    /// Whether its parent's model has had the report.
    pub delivered: bool,
}

/// A record that cannot follow those before it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutOfPlace(&'static str);

impl RunState {
    /// The state after a run's first record.
    pub fn new(first: &Record) -> Result<Self, OutOfPlace> {
        let Event::RunStarted(started) = &first.event else {
            return Err(OutOfPlace("the first record is not `run_started`"));
        };
        Ok(Self {
            started: (**started).clone(),
            settings: started.settings.clone(),
            start_time: first.time,
            last_time: first.time,
            last_seq: first.seq,
            running_time: Duration::ZERO,
            sessions: IndexMap::new(),
            nodes: IndexMap::new(),
            councils: IndexMap::new(),
            jobs: IndexMap::new(),
            usage: Usage::default(),
            denials: Vec::new(),
            warnings: Vec::new(),
            finished: None,
            outcome: None,
            assigned: HashMap::new(),
            unassigned: HashMap::new(),
            children: HashMap::new(),
            addressed: BTreeSet::new(),
            steps: Steps::default(),
            files: Files::new(started),
            agenda: Agenda::default(),
            agenda_calls: HashSet::new(),
            lifted_asks: HashSet::new(),
            title: None,
            follow_ups: BTreeMap::new(),
            advice: Vec::new(),
            charge: Charge::default(),
            digest: started.digest.clone(),
            agent: started.agent.clone(),
            is_for_child: false,
            is_being_undone: false,
        })
    }

    /// Like [`RunState::fold`], but copies the record, and keeps each session's `history` and
    /// `pending`.
    pub fn apply(&mut self, record: &Record) -> Result<(), OutOfPlace> {
        self.fold(&Arc::new(record.clone()))?;
        let id = record.session.as_deref().unwrap_or(PRIMARY);
        if let Some(session) = self.sessions.get_mut(id) {
            session.update_copies();
        }
        Ok(())
    }

    /// Takes in the next record. Its text is shared, not copied.
    pub fn fold(&mut self, record: &Arc<Record>) -> Result<(), OutOfPlace> {
        if self.last_seq.checked_add(1) != Some(record.seq) {
            return Err(OutOfPlace("its `seq` does not follow the one before"));
        }
        match record.event {
            Event::UndoRequested => {
                self.is_being_undone = true;
                self.clear_warnings();
            }
            Event::RunResumed { .. } => self.is_being_undone = false,
            _ => {}
        }
        let was_at_work = self.finished.is_none()
            && !self.is_being_undone
            && !matches!(record.event, Event::RunResumed { .. } | Event::PlanChanged { .. });
        if was_at_work {
            let passed = Duration::try_from(record.time.duration_since(self.last_time));
            self.running_time = self.running_time.saturating_add(passed.unwrap_or_default());
        }
        self.last_seq = record.seq;
        self.last_time = record.time;
        if let Some(spent) = record.event.spent() {
            self.usage += spent.usage;
            self.charge += spent.charge;
        }
        self.steps.fold(record);
        self.files.fold(record);
        match &record.event {
            Event::RunStarted(_) => return Err(OutOfPlace("the run has already started")),
            Event::RunResumed { settings, aside, .. } => self.resume(settings, aside.is_some()),
            Event::PlanChanged { digest, agent, settings, primary } => {
                self.settings = settings.clone();
                self.change_plan(digest, agent, primary.as_deref());
            }
            Event::Warning { message } => {
                self.warnings.push(message.clone());
                self.advice.push(record.advice.clone());
            }
            Event::Titled { title, .. } => self.title.clone_from(title),
            Event::AskLifted { keys, .. } => self.lifted_asks.extend(keys.iter().cloned()),
            Event::McpConnected { .. }
            | Event::AskAnswered { .. }
            | Event::ConditionEvaluated(_)
            | Event::ItemsListed(_)
            | Event::CommandStarted(_)
            | Event::ApprovalRequested(_)
            | Event::ApprovalDecided(_)
            | Event::Checkpoint(_)
            | Event::CheckpointFailed { .. }
            | Event::WorktreeOpened(_)
            | Event::MergeRequested { .. }
            | Event::UndoRequested
            | Event::RewriteStarted(_)
            | Event::RewriteFinished { .. }
            | Event::BranchUpdated(_) => {}
            Event::PermissionDenied(denial) if record.session.is_none() => {
                self.denials.push(denial.clone());
            }
            Event::NodeFinished { caller, node, inputs } => {
                let (session, inputs) = (record.session.clone(), inputs.clone());
                let ended = NodeRecord { result: node.clone(), session, inputs };
                self.nodes.insert((caller.clone(), node.id.clone()), ended);
            }
            Event::CouncilFinished { caller, result } => {
                self.councils.insert(caller.clone(), result.clone());
            }
            Event::JobFinished { job, outcome } => self.job(job)?.outcome = Some(outcome.clone()),
            Event::JobDelivered { job } => self.job(job)?.delivered = true,
            Event::RunFinished(finished) => {
                self.finished = Some((**finished).clone());
                if !self.is_for_child {
                    self.outcome = Some(finished.outcome.clone());
                }
            }
            _ => self.fold_into_session(record)?,
        }
        Ok(())
    }

    fn resume(&mut self, settings: &Settings, is_for_child: bool) {
        self.is_for_child = is_for_child;
        if !is_for_child {
            self.outcome = None;
        }
        self.settings = settings.clone();
        self.finished = None;
        self.clear_warnings();
    }

    fn clear_warnings(&mut self) {
        self.warnings.clear();
        self.advice.clear();
    }

    fn change_plan(
        &mut self,
        digest: &Digest,
        agent: &AgentName,
        primary: Option<&SessionStarted>,
    ) {
        self.digest = digest.clone();
        self.agent = agent.clone();
        if let (Some(session), Some(started)) = (self.sessions.get_mut(PRIMARY), primary) {
            // The first cause says where the session stands in the tree, so it stays.
            session.restart(SessionStarted {
                cause: session.started.cause.clone(),
                ..started.clone()
            });
        }
        // Reuse compares against the current plan, which these nodes did not run under.
        for node in self.nodes.values_mut() {
            node.inputs = None;
        }
    }

    fn fold_into_session(&mut self, record: &Arc<Record>) -> Result<(), OutOfPlace> {
        let id = record.session.as_ref().ok_or(OutOfPlace("it names no session"))?;
        if let Event::SessionStarted(started) = &record.event {
            let parent = started.cause.caller().map(|caller| &caller.session);
            let lacks_parent = parent.is_some_and(|parent| !self.sessions.contains_key(parent));
            if self.sessions.contains_key(id) || lacks_parent {
                return Err(OutOfPlace("its session exists already, or has no parent"));
            }
            let session = SessionState::new((**started).clone(), record.time, self.running_time);
            if let Some(parent) = parent.and_then(|parent| self.sessions.get_index_of(parent)) {
                self.children.entry(parent).or_default().push(self.sessions.len());
            }
            self.sessions.insert(id.clone(), session);
            self.unassigned.entry(started.cause.clone()).or_insert_with(|| id.clone());
            return Ok(());
        }
        let (position, _, session) =
            self.sessions.get_full_mut(id).ok_or(OutOfPlace("its session never started"))?;
        session.fold(record, self.running_time);
        match &record.event {
            Event::InputQueued { .. } => {
                self.addressed.insert(position);
            }
            Event::Assigned { cause, .. } => {
                self.unassigned.remove(cause);
                let assigned =
                    Assigned { session: id.clone(), input: input_of(record), outcome: None };
                let is_new = self.assigned.insert(cause.clone(), assigned).is_none();
                if is_new && let Cause::FollowUp { number } = cause {
                    session.take_input(InputMode::Prompt);
                    self.follow_ups.insert(*number, id.clone());
                }
            }
            Event::SessionFinished(outcome) => {
                let assigned = Assigned {
                    session: id.clone(),
                    input: session.assignment.clone(),
                    outcome: Some(outcome.clone()),
                };
                self.assigned.insert(session.cause.clone(), assigned);
            }
            Event::PermissionDenied(denial) => self.denials.push(denial.clone()),
            Event::AgendaChanged { call, agenda } => {
                self.agenda = Agenda::clone(agenda);
                self.agenda_calls.insert(Caller { session: id.clone(), call: *call });
            }
            Event::JobQueued { job, call, delivery } => {
                let caller = Caller { session: id.clone(), call: *call };
                let queued = Job { caller, delivery: *delivery, outcome: None, delivered: false };
                self.jobs.insert(job.clone(), queued);
            }
            Event::Noted { note: Note::Report(job), .. } => self.job(job)?.delivered = true,
            _ => {}
        }
        Ok(())
    }

    fn job(&mut self, id: &JobId) -> Result<&mut Job, OutOfPlace> {
        self.jobs.get_mut(id).ok_or(OutOfPlace("its job was never queued"))
    }

    /// The digest of the plan in force.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// The primary agent under that plan.
    pub fn agent(&self) -> &AgentName {
        &self.agent
    }

    /// What counts against the run's budget.
    pub fn charge(&self) -> Charge {
        self.charge
    }

    /// Each of `warnings` with its advice.
    pub fn advised_warnings(&self) -> impl Iterator<Item = (&str, Option<&Advice>)> {
        self.warnings.iter().map(String::as_str).zip(self.advice.iter().map(Option::as_ref))
    }

    /// The primary agent's session. A run of a workflow or a council has none.
    pub fn primary(&self) -> Option<(&SessionId, &SessionState)> {
        self.sessions.get_key_value(PRIMARY)
    }

    /// The session that was started or continued for `cause`.
    pub fn session_for(&self, cause: &Cause) -> Option<(&SessionId, &SessionState)> {
        let assigned = self.assigned.get(cause).map(|assigned| &assigned.session);
        self.sessions.get_key_value(assigned.or_else(|| self.unassigned.get(cause))?)
    }

    /// The sessions that a person has written to, in the order in which they began.
    pub(crate) fn addressed(&self) -> impl Iterator<Item = (&SessionId, &SessionState)> {
        self.addressed.iter().filter_map(|position| self.sessions.get_index(*position))
    }

    /// The conditions, lists, commands and approvals of its workflows.
    pub fn steps(&self) -> &Steps {
        &self.steps
    }

    /// Its checkpoints, worktrees and changes.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// What a model has called it, if one was asked.
    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    /// Its plan of work and its to-do list.
    pub fn agenda(&self) -> &Agenda {
        &self.agenda
    }

    /// Whether a person has said "always" to each of the asks that `keys` stand for.
    pub(crate) fn has_lifted(&self, keys: &[Digest]) -> bool {
        !keys.is_empty() && keys.iter().all(|key| self.lifted_asks.contains(key))
    }

    pub(crate) fn has_changed_agenda(&self, caller: &Caller) -> bool {
        self.agenda_calls.contains(caller)
    }

    /// The approvals that nobody has decided yet, and that some work still waits for.
    pub fn waiting_approvals(&self) -> impl Iterator<Item = (&Instance, &Question)> {
        let is_open = |Caller { session, call }: &Caller| {
            let session = self.sessions.get(session);
            session.is_some_and(|session| session.open_calls().any(|(open, _)| open == *call))
        };
        let undecided = self.steps.iter().filter(move |(instance, step)| {
            step.ruling().is_none() && instance.caller.as_ref().is_none_or(is_open)
        });
        undecided.filter_map(|(instance, step)| Some((instance, step.question()?)))
    }

    /// How `instance` ended, if it has.
    pub(crate) fn result_of(&self, instance: &Instance) -> Option<&NodeResult> {
        let ended = self.nodes.get(&(instance.caller.clone(), instance.node.clone()))?;
        Some(&ended.result)
    }

    /// The calls of session `id` that have no result yet.
    pub(crate) fn open_calls_of(&self, id: &SessionId) -> Vec<Caller> {
        let open = self.sessions[id].open_calls();
        open.map(|(call, _)| Caller { session: id.clone(), call }).collect()
    }

    /// The commands that have begun for the call, or for a session below it.
    pub(crate) fn commands_for<'s>(
        &'s self,
        caller: &'s Caller,
    ) -> impl Iterator<Item = (&'s Instance, &'s StepState)> {
        let commands = self.steps.iter().filter(|(_, step)| step.command().is_some());
        commands.filter(move |(instance, _)| self.is_for(instance, caller))
    }

    /// Whether the call, or a session below it, started the workflow of `instance`.
    pub(crate) fn is_for(&self, instance: &Instance, caller: &Caller) -> bool {
        instance.caller.as_ref().is_some_and(|own| {
            own == caller
                || self.lineage(&own.session).any(|(_, above)| above.cause.caller() == Some(caller))
        })
    }

    /// The number of the latest later prompt, or 0.
    pub(crate) fn last_follow_up(&self) -> usize {
        self.follow_ups.last_key_value().map_or(0, |(number, _)| *number)
    }

    /// The outcome of the work for `cause`, if that is complete.
    pub(crate) fn completed(&self, cause: &Cause) -> Option<&Outcome> {
        self.assigned.get(cause)?.outcome.as_ref().filter(|outcome| outcome.is_completed())
    }

    /// The session with this id, or else the latest one of the node with this id.
    pub fn find_session(&self, name: &str) -> Result<(&SessionId, &SessionState), Refusal> {
        let runs_node = |(_, session): &(&SessionId, &SessionState)| {
            session.started.cause.node().is_some_and(|node| node.as_str() == name)
        };
        let by_id = self.sessions.get_key_value(name);
        if let Some(found) = by_id.or_else(|| self.sessions.iter().rfind(runs_node)) {
            return Ok(found);
        }
        let node = self.nodes.values().find(|node| node.result.id.as_str() == name);
        Err(match node.and_then(|node| node.result.reused_from.clone()) {
            Some(from) => Refusal::Reused { node: name.into(), from },
            None => Refusal::unknown("session", name, self.sessions.keys()),
        })
    }

    /// Whether any work was begun for the call.
    pub fn has_begun(&self, caller: &Caller) -> bool {
        self.assigned.keys().any(|cause| cause.caller() == Some(caller))
            || self.commands_for(caller).next().is_some()
    }

    /// What each agent's sessions used.
    pub fn usage_by_agent(&self) -> BTreeMap<AgentName, Usage> {
        let mut agents: BTreeMap<AgentName, Usage> = BTreeMap::new();
        for session in self.sessions.values() {
            *agents.entry(session.started.agent.clone()).or_default() += session.usage;
        }
        agents
    }
}
