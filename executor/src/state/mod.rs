//! What a run's events add up to. The agent loop, resume and every view read this one fold, so a
//! live run and its journal cannot disagree.

mod session;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use zuno_schema::event::*;
use zuno_schema::{AgentName, Digest, JobId, NodeId, SessionId};

pub(crate) use self::session::UNCERTAIN_RESULT;
pub use self::session::{Message, PendingCall, SessionState};
use crate::Refusal;

pub struct RunState {
    pub started: RunStarted,
    /// As the latest process set them.
    pub settings: Settings,
    pub start_time: Timestamp,
    pub last_time: Timestamp,
    pub last_seq: u64,
    /// Time during which some process was working on the run.
    pub running_time: Duration,
    /// In the order in which they began.
    pub sessions: IndexMap<SessionId, SessionState>,
    pub(crate) work: HashMap<Cause, Work>,
    /// By the call that ran their workflow, and their id.
    pub nodes: IndexMap<(Option<Caller>, NodeId), NodeRecord>,
    pub councils: IndexMap<Option<Caller>, CouncilResult>,
    pub jobs: IndexMap<JobId, Job>,
    /// The session of each text given to `resume`.
    pub(crate) follow_ups: Vec<SessionId>,
    pub usage: Usage,
    pub(crate) charge: Charge,
    pub denials: Vec<Denial>,
    /// Those of the latest process.
    pub warnings: Vec<String>,
    /// Absent while the run is live, or if its process died.
    pub finished: Option<RunFinished>,
    /// How the run's own work ended, which more work for a child does not change.
    pub outcome: Option<Outcome>,
    is_aside: bool,
}

/// One assignment to a session.
pub(crate) struct Work {
    pub session: SessionId,
    pub outcome: Option<Outcome>,
}

pub struct NodeRecord {
    pub result: NodeResult,
    pub session: Option<SessionId>,
    pub inputs: Option<Digest>,
}

pub struct Job {
    pub caller: Caller,
    pub delivery: Delivery,
    pub outcome: Option<Outcome>,
    pub delivered: bool,
}

/// A record that cannot follow those before it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutOfPlace(&'static str);

impl RunState {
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
            work: HashMap::new(),
            nodes: IndexMap::new(),
            councils: IndexMap::new(),
            jobs: IndexMap::new(),
            follow_ups: Vec::new(),
            usage: Usage::default(),
            charge: Charge::default(),
            denials: Vec::new(),
            warnings: Vec::new(),
            finished: None,
            outcome: None,
            is_aside: false,
        })
    }

    pub fn apply(&mut self, record: &Record) -> Result<(), OutOfPlace> {
        if self.last_seq.checked_add(1) != Some(record.seq) {
            return Err(OutOfPlace("its `seq` does not follow the one before"));
        }
        if !matches!(record.event, Event::RunResumed { .. }) {
            let passed = Duration::try_from(record.time.duration_since(self.last_time));
            self.running_time = self.running_time.saturating_add(passed.unwrap_or_default());
        }
        (self.last_seq, self.last_time) = (record.seq, record.time);
        if let Some(spent) = record.event.spent() {
            self.usage += spent.usage;
            self.charge += spent.charge;
        }
        match &record.event {
            Event::RunStarted(_) => return Err(OutOfPlace("the run has already started")),
            Event::RunResumed { settings, aside, .. } => {
                self.is_aside = aside.is_some();
                self.outcome.take_if(|_| !self.is_aside);
                (self.settings, self.finished) = (settings.clone(), None);
                self.warnings.clear();
            }
            Event::Warning { message } => self.warnings.push(message.clone()),
            Event::McpConnected { .. } => {}
            Event::NodeFinished { caller, node, inputs } => {
                let (session, inputs) = (record.session.clone(), inputs.clone());
                let record = NodeRecord { result: node.clone(), session, inputs };
                self.nodes.insert((caller.clone(), node.id.clone()), record);
            }
            Event::CouncilFinished { caller, result } => {
                drop(self.councils.insert(caller.clone(), result.clone()))
            }
            Event::JobFinished { job, outcome } => self.job(job)?.outcome = Some(outcome.clone()),
            Event::JobDelivered { job } => self.job(job)?.delivered = true,
            Event::RunFinished(finished) => {
                self.finished = Some((**finished).clone());
                if !self.is_aside {
                    self.outcome = Some(finished.outcome.clone());
                }
            }
            _ => self.apply_to_session(record)?,
        }
        Ok(())
    }

    fn apply_to_session(&mut self, record: &Record) -> Result<(), OutOfPlace> {
        let id = record.session.as_ref().ok_or(OutOfPlace("it names no session"))?;
        if let Event::SessionStarted(started) = &record.event {
            let has_parent =
                started.cause.caller().is_none_or(|it| self.sessions.contains_key(&it.session));
            if self.sessions.contains_key(id) || !has_parent {
                return Err(OutOfPlace("its session exists already, or has no parent"));
            }
            self.sessions.insert(
                id.clone(),
                SessionState::new((**started).clone(), record.time, self.running_time),
            );
            return Ok(());
        }
        let session = self.sessions.get_mut(id).ok_or(OutOfPlace("its session never started"))?;
        session.apply(record, self.running_time);
        match &record.event {
            Event::Assigned { cause, .. } => {
                self.work.insert(cause.clone(), Work { session: id.clone(), outcome: None });
                self.follow_ups.extend(matches!(cause, Cause::FollowUp { .. }).then(|| id.clone()));
            }
            Event::SessionFinished(outcome) => {
                let work = Work { session: id.clone(), outcome: Some(outcome.clone()) };
                self.work.insert(session.cause.clone(), work);
            }
            Event::PermissionDenied(denial) => self.denials.push(denial.clone()),
            Event::JobQueued { job, call, delivery } => {
                let caller = Caller { session: id.clone(), call: *call };
                self.jobs.insert(
                    job.clone(),
                    Job { caller, delivery: *delivery, outcome: None, delivered: false },
                );
            }
            Event::Noted { note: Note::Report(job), .. } => self.job(job)?.delivered = true,
            _ => {}
        }
        Ok(())
    }

    fn job(&mut self, id: &JobId) -> Result<&mut Job, OutOfPlace> {
        self.jobs.get_mut(id).ok_or(OutOfPlace("its job was never queued"))
    }

    /// The session that was started or continued for `cause`.
    pub fn session_for(&self, cause: &Cause) -> Option<(&SessionId, &SessionState)> {
        match self.work.get(cause) {
            Some(work) => self.sessions.get_key_value(&work.session),
            None => self.sessions.iter().find(|(_, session)| session.started.cause == *cause),
        }
    }

    /// The session with this id, or else the latest one of the node with this id.
    pub fn find_session(&self, name: &str) -> Result<(&SessionId, &SessionState), Refusal> {
        let is_node = |session: &SessionState| {
            session.started.cause.node().is_some_and(|node| node.as_str() == name)
        };
        let found = self
            .sessions
            .get_key_value(name)
            .or_else(|| self.sessions.iter().rfind(|(_, it)| is_node(it)));
        found.ok_or_else(|| {
            let node = self.nodes.values().find(|node| node.result.id.as_str() == name);
            match node.and_then(|node| node.result.reused_from.clone()) {
                Some(from) => Refusal::Reused { node: name.into(), from },
                None => Refusal::unknown("session", name, self.sessions.keys()),
            }
        })
    }

    /// Whether any work was begun for the call.
    pub fn has_begun(&self, caller: &Caller) -> bool {
        self.work.keys().any(|cause| cause.caller() == Some(caller))
    }

    /// The session, then its parent, and so on up.
    pub(crate) fn lineage(
        &self,
        id: &SessionId,
    ) -> impl Iterator<Item = (&SessionId, &SessionState)> + use<'_> {
        std::iter::successors(self.sessions.get_key_value(id), |(_, session)| {
            self.sessions.get_key_value(session.parent()?)
        })
    }

    /// The session and all below it.
    pub(crate) fn family<'s>(
        &'s self,
        root: &SessionId,
    ) -> impl Iterator<Item = (&'s SessionId, &'s SessionState)> {
        let first = self.sessions.get_index_of(root).unwrap_or(usize::MAX);
        self.sessions
            .iter()
            .skip(first)
            .filter(move |(id, _)| self.lineage(id).any(|(it, _)| it == root))
    }

    /// The sessions whose latest work the call gave them, and all below those.
    pub(crate) fn working_for<'s>(
        &'s self,
        caller: &Caller,
    ) -> impl Iterator<Item = (&'s SessionId, &'s SessionState)> {
        let is_called = |(_, session): (_, &SessionState)| session.cause.caller() == Some(caller);
        self.sessions.iter().filter(move |(id, _)| self.lineage(id).any(is_called))
    }

    pub(crate) fn usage_under(&self, root: &SessionId) -> Usage {
        let mut usage = Usage::default();
        self.family(root).for_each(|(_, session)| usage += session.usage);
        usage
    }

    pub fn usage_by_agent(&self) -> BTreeMap<AgentName, Usage> {
        let mut agents: BTreeMap<AgentName, Usage> = BTreeMap::new();
        for session in self.sessions.values() {
            *agents.entry(session.started.agent.clone()).or_default() += session.usage;
        }
        agents
    }

    /// Every session with its depth, each followed by its children.
    pub fn tree(&self) -> Vec<(usize, &SessionId, &SessionState)> {
        let mut children: HashMap<Option<&SessionId>, Vec<_>> = HashMap::new();
        for (id, session) in self.sessions.iter().rev() {
            children.entry(session.parent()).or_default().push((id, session));
        }
        let mut below = |parent, depth| {
            children
                .remove(&parent)
                .into_iter()
                .flatten()
                .map(move |(id, session)| (depth, id, session))
        };
        let mut stack = Vec::from_iter(below(None, 0));
        let mut tree = Vec::new();
        while let Some(entry @ (depth, id, _)) = stack.pop() {
            tree.push(entry);
            stack.extend(below(Some(id), depth + 1));
        }
        tree
    }
}
