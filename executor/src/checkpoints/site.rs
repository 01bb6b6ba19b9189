//! One folder that tools act on: the user's workspace, or a checkout.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use tokio::sync::Notify;
use zuno_schema::event::{Instance, ObjectId};
use zuno_tools::checkpoint::{Scanned, Scope, Store, Tracker};

use crate::offload;

pub(crate) struct Site {
    /// The instance whose worktree it is. Absent for the run's own folder.
    pub worktree: Option<Instance>,
    /// The root of the workspace inside this folder.
    pub root: PathBuf,
    pub(super) scanner: Scanner,
    /// Held from the start of a scan until its checkpoint is recorded.
    pub(super) scan_lock: tokio::sync::Mutex<()>,
    /// When the latest scan of all files began.
    pub(super) last_scan: Cell<Option<Instant>>,
    /// One of its files that Git ignores, and that no checkpoint has.
    pub ignored: RefCell<Option<PathBuf>>,
    /// Set once a checkpoint has failed. This process then takes no more here.
    pub(super) has_failed: Cell<bool>,
    claimed: RefCell<HashSet<PathBuf>>,
    released: Notify,
}

pub(super) enum Origin {
    /// The user's own workspace, with the paths that are hidden in it.
    Workspace(Vec<PathBuf>),
    /// A checkout, with the path of its top folder.
    Checkout(PathBuf),
}

/// The part of a site that works on other threads.
#[derive(Clone)]
pub(super) struct Scanner {
    origin: Arc<Origin>,
    tracker: Arc<Mutex<Option<Tracker>>>,
}

/// While it is held, no file tool and no merge but its holder changes these files.
pub(super) struct Claim {
    site: Rc<Site>,
    files: Vec<PathBuf>,
}

impl Site {
    pub(super) fn new(
        worktree: Option<Instance>,
        root: PathBuf,
        origin: Origin,
        tracker: Option<Tracker>,
    ) -> Self {
        Self {
            worktree,
            root,
            scanner: Scanner { origin: Arc::new(origin), tracker: Arc::new(Mutex::new(tracker)) },
            scan_lock: tokio::sync::Mutex::new(()),
            last_scan: Cell::new(None),
            ignored: RefCell::default(),
            has_failed: Cell::new(false),
            claimed: RefCell::default(),
            released: Notify::new(),
        }
    }

    /// The top of the checkout, unless it is the user's own workspace.
    pub(crate) fn checkout(&self) -> Option<&PathBuf> {
        match &*self.scanner.origin {
            Origin::Checkout(top) => Some(top),
            Origin::Workspace(_) => None,
        }
    }

    /// Whether a scan of all files began at or after `asked`, so that its checkpoint can be reused.
    pub(super) fn was_scanned_since(&self, asked: Instant) -> bool {
        self.last_scan.get().is_some_and(|start| start >= asked)
    }

    /// Waits until nobody has a claim on any of `files`.
    pub(super) async fn claim(self: &Rc<Self>, files: Vec<PathBuf>) -> Claim {
        while files.iter().any(|file| self.claimed.borrow().contains(file)) {
            self.released.notified().await;
        }
        self.claimed.borrow_mut().extend(files.iter().cloned());
        Claim { site: self.clone(), files }
    }

    /// Drops the tracker, with its scratch folder.
    pub(super) async fn release(&self) {
        let tracker = self.scanner.tracker.clone();
        offload::blocking(move || {
            drop(tracker.lock().unwrap_or_else(PoisonError::into_inner).take())
        })
        .await;
    }
}

impl Scanner {
    /// `last` is the latest checkpoint in the journal. This blocks.
    pub(super) fn scan(
        &self,
        store: &Arc<Store>,
        last: Option<&ObjectId>,
        scope: &Scope,
        until: Option<SystemTime>,
    ) -> io::Result<Scanned> {
        let mut slot = self.tracker.lock().unwrap_or_else(PoisonError::into_inner);
        let mut tracker = match (slot.take(), &*self.origin) {
            (Some(tracker), _) => tracker,
            (None, Origin::Workspace(hidden)) => {
                Tracker::of_workspace(store.clone(), hidden, last)?
            }
            (None, Origin::Checkout(_)) => return Err(io::Error::other("an earlier one failed")),
        };
        let scanned = tracker.scan(scope, until)?;
        *slot = Some(tracker);
        Ok(scanned)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claimed = self.site.claimed.borrow_mut();
        for file in &self.files {
            claimed.remove(file);
        }
        self.site.released.notify_waiters();
    }
}
