//! The state of a run that lives only in this process, and is never journaled.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use tokio::sync::Notify;
use zuno_schema::SessionId;
use zuno_schema::event::{Decision, Failure, Instance};

use crate::cancel::Cancel;

#[derive(Default)]
pub(crate) struct Activity {
    at_work: RefCell<HashMap<SessionId, AtWork>>,
    /// Sessions whose uncertain call may be made again, once.
    retries: RefCell<HashSet<SessionId>>,
    /// A person's decision, retry or skip, on each uncertain command. Each is used once.
    decisions: RefCell<HashMap<Instance, Decision>>,
    /// Whether a resume keeps the results of failed commands instead of running them again.
    keeps_failures: Cell<bool>,
    /// Sessions that this process was told to stop in the middle of a side effect.
    interrupted: RefCell<HashSet<SessionId>>,
    /// Once set, no request and no side effect begins.
    halted: RefCell<Option<Failure>>,
    changed: Notify,
}

struct AtWork {
    cancel: Cancel,
    /// False once its loop has ended, while its ending is still being recorded.
    reads_inbox: bool,
}

impl Activity {
    pub(crate) fn new(retries: HashSet<SessionId>) -> Self {
        Self { retries: RefCell::new(retries), ..Self::default() }
    }

    /// Marks a session as at work. Returns false if it is already.
    pub(crate) fn enter(&self, id: &SessionId, cancel: &Cancel) -> bool {
        if self.is_at_work(id) {
            return false;
        }
        self.interrupted.borrow_mut().remove(id);
        self.at_work
            .borrow_mut()
            .insert(id.clone(), AtWork { cancel: cancel.clone(), reads_inbox: true });
        true
    }

    pub(crate) fn stop_reading(&self, id: &SessionId) {
        if let Some(session) = self.at_work.borrow_mut().get_mut(id) {
            session.reads_inbox = false;
        }
    }

    pub(crate) fn leave(&self, id: &SessionId) {
        self.at_work.borrow_mut().remove(id);
        self.notify();
    }

    pub(crate) fn is_at_work(&self, id: &SessionId) -> bool {
        self.at_work.borrow().contains_key(id)
    }

    /// Whether the session will look at its inbox again before it completes.
    pub(crate) fn reads_inbox(&self, id: &SessionId) -> bool {
        self.at_work.borrow().get(id).is_some_and(|session| session.reads_inbox)
    }

    /// What cancels the session's work, if it is at work.
    pub(crate) fn cancel_of(&self, id: &SessionId) -> Option<Cancel> {
        self.at_work.borrow().get(id).map(|session| session.cancel.clone())
    }

    pub(crate) fn note_interrupted(&self, id: &SessionId) {
        self.interrupted.borrow_mut().insert(id.clone());
    }

    /// Whether the holder of the handle knows why the session has an unfinished side effect: it is
    /// still running, or they interrupted it themselves.
    pub(crate) fn is_accounted_for(&self, id: &SessionId) -> bool {
        self.is_at_work(id) || self.interrupted.borrow().contains(id)
    }

    pub(crate) fn may_retry(&self, id: &SessionId) -> bool {
        self.retries.borrow().contains(id)
    }

    /// Uses up the session's permission to repeat its uncertain call. Returns whether it had one.
    pub(crate) fn take_retry(&self, id: &SessionId) -> bool {
        self.retries.borrow_mut().remove(id)
    }

    pub(crate) fn decide(&self, decisions: HashMap<Instance, Decision>) {
        self.decisions.replace(decisions);
    }

    /// Keeps failed commands from being run again. A resume that rejects an approval calls this.
    pub(crate) fn keep_failures(&self) {
        self.keeps_failures.set(true);
    }

    pub(crate) fn keeps_failures(&self) -> bool {
        self.keeps_failures.get()
    }

    pub(crate) fn take_decision(&self, command: &Instance) -> Option<Decision> {
        self.decisions.borrow_mut().remove(command)
    }

    /// Lets nothing new begin, while work in flight ends and is recorded. Returns the first reason
    /// that was given.
    pub(crate) fn halt(&self, reason: Failure) -> Failure {
        self.halted.borrow_mut().get_or_insert(reason).clone()
    }

    pub(crate) fn halted(&self) -> Option<Failure> {
        self.halted.borrow().clone()
    }

    pub(crate) fn lift_halt(&self) {
        self.halted.take();
    }

    /// Tells those who wait that a session or a job has settled, or that an inbox has grown.
    pub(crate) fn notify(&self) {
        self.changed.notify_waiters();
    }

    /// Waits until `holds`, which is asked again after each `notify`.
    pub(crate) async fn wait_until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.changed.notified().await;
        }
    }
}
