//! What an engine hands to a run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use zuno_schema::Environment;
use zuno_schema::mask::Mask;
use zuno_tools::runner::CommandRunner;

use crate::admission::{Admission, Limits};
use crate::ask::Presence;
use crate::backend::Backend;
use crate::clock::Clock;
use crate::journal::{Journal, JournalStore, Values, Writer};
use crate::link::{Command, Link};
use crate::recorder::Recording;
use crate::refusal::Refusal;
use crate::stand_ins::StandIns;
use crate::verify::Verified;

/// Everything outside the plan that a run depends on.
#[derive(Clone)]
pub(crate) struct Seams {
    pub environment: Environment,
    pub store: Arc<dyn JournalStore>,
    /// Default: the plan's providers.
    pub backend: Option<Arc<dyn Backend>>,
    pub runner: Arc<dyn CommandRunner>,
    pub stand_ins: Option<Arc<dyn StandIns>>,
    pub clock: Arc<dyn Clock>,
    pub admission: Arc<dyn Fn(Limits) -> Box<dyn Admission> + Send + Sync>,
    pub is_attended: bool,
    pub presence: Presence,
    pub shows_deltas: bool,
    pub stays_open: bool,
    pub gives_titles: bool,
    /// Whether a new run works in a worktree of its own.
    pub in_worktree: bool,
}

impl Seams {
    pub(crate) fn starts_programs(&self) -> bool {
        self.stand_ins.as_ref().is_none_or(|stand_ins| stand_ins.runs_commands())
    }
}

/// The seams, and the run's end of its handle.
pub(crate) struct Launch {
    pub seams: Seams,
    pub link: Arc<Link>,
    pub commands: mpsc::UnboundedReceiver<Command>,
    /// The plans that the run had before its present one.
    pub earlier_plans: Vec<Verified>,
}

impl Launch {
    /// Gives up setting a run up when it is cancelled, or after its whole time budget.
    pub(super) async fn set_up<T>(
        &self,
        timeout_ms: Option<u64>,
        work: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let (stop, limit) =
            (self.link.stop(), timeout_ms.map_or(Duration::MAX, Duration::from_millis));
        tokio::select! {
            biased;
            () = stop.cancelled() => Err(Refusal::Interrupted),
            done = work => done,
            () = self.seams.clock.sleep(limit) => Err(Refusal::OutOfTime(limit)),
        }
    }

    /// Starts writing to `journal`, which holds `values` already.
    pub(super) fn recording(
        &self,
        journal: Box<dyn Journal>,
        location: PathBuf,
        values: Values,
        mask: Arc<Mask>,
    ) -> Result<Recording, Refusal> {
        let writer = Writer::start(journal, location, values, self.link.outbox.clone())
            .map_err(Refusal::Thread)?;
        Ok(Recording {
            writer,
            mask,
            clock: self.seams.clock.clone(),
            shows_deltas: self.seams.shows_deltas,
        })
    }
}
