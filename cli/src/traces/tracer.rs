//! The thread that traces a run, and the run's handle on it.

use std::fs;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::mpsc::{self, Sender, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::time::timeout;
use zuno_executor::journal::JournalStore;
use zuno_executor::{Store, Update};
use zuno_schema::Environment;
use zuno_schema::event::{Event, Record};
use zuno_tools::files;

use super::context::{Parent, Trace};
use super::export::export;
use super::otlp::Span;
use super::settings::Settings;
use super::spans::Spans;

/// In the folder of a run that was traced. It holds the parent that the run began under, if any.
pub(crate) const PARENT_FILE: &str = "traceparent";
/// An imported run can bring a file of any size.
const MAX_PARENT_BYTES: u64 = 1 << 20;

/// How long the last spans may take. It leaves room for the rest of the exit within 2 s.
const MAX_FLUSH: Duration = Duration::from_millis(1800);

/// Gives the first of a run's warnings about traces, and no other.
struct Warner {
    warn: Box<dyn Fn(String) + Send + Sync>,
    has_warned: AtomicBool,
    /// Without a path or a user, which may hold a key.
    collector: String,
}

impl Warner {
    fn spans_are_lost(&self, reason: impl std::fmt::Display) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            (self.warn)(format!(
                "spans did not reach the collector at {}: {reason}",
                self.collector
            ));
        }
    }
}

pub(crate) struct Tracer {
    updates: UnboundedSender<Update>,
    is_done: oneshot::Receiver<()>,
    warner: Arc<Warner>,
}

impl Tracer {
    /// Returns `None` if no traces are wanted, or if none can be sent, of which it warns.
    pub(crate) fn start(
        environment: &Environment,
        store: Store,
        warn: impl Fn(String) + Send + Sync + 'static,
    ) -> Option<Self> {
        let settings = Settings::read(environment);
        let settings = settings
            .inspect_err(|error| warn(format!("this run is not traced: {error}")))
            .ok()??;
        let warner = Arc::new(Warner {
            warn: Box::new(warn),
            has_warned: AtomicBool::new(false),
            collector: settings.collector.url.origin().ascii_serialization(),
        });
        Self::spawn(settings, store, warner.clone())
            .inspect_err(|error| warner.spans_are_lost(error))
            .ok()
    }

    fn spawn(settings: Settings, store: Store, warner: Arc<Warner>) -> io::Result<Self> {
        let ((updates, received), (done, is_done)) =
            (mpsc::unbounded_channel(), oneshot::channel());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let tracer = Self { updates, is_done, warner: warner.clone() };
        std::thread::Builder::new().name("zuno-traces".to_owned()).spawn(move || {
            runtime.block_on(trace(&settings, &store, received, &warner));
            let _ = done.send(());
        })?;
        Ok(tracer)
    }

    pub(crate) fn take(&self, update: &Update) {
        if let Update::History(_) | Update::Record(_) | Update::Measured(_) = update {
            let _ = self.updates.send(update.clone());
        }
    }

    /// Waits a little for the last spans to go out.
    pub(crate) async fn finish(self) {
        drop(self.updates);
        if timeout(MAX_FLUSH, self.is_done).await.is_err() {
            self.warner.spans_are_lost("it is too slow, and the run does not wait for it");
        }
    }
}

async fn trace(
    settings: &Settings,
    store: &Store,
    updates: UnboundedReceiver<Update>,
    warner: &Warner,
) {
    let (queue, spans) = mpsc::channel(settings.collector.max_queue);
    let report = |error| warner.spans_are_lost(error);
    tokio::join!(
        fold(settings, store, updates, queue, warner),
        export(&settings.collector, spans, report)
    );
}

/// Returns once the run has ended, or at once if it is not to be traced.
async fn fold(
    settings: &Settings,
    store: &Store,
    mut updates: UnboundedReceiver<Update>,
    queue: Sender<Span>,
    warner: &Warner,
) -> Option<()> {
    let history = match updates.recv().await? {
        Update::History(records) => records,
        Update::Record(first) => vec![first],
        _ => return None,
    };
    let (mut spans, mut other_parent) = catch_up(settings, store, &history, warner)?;
    drop(history);
    loop {
        for span in spans.ended.drain(..) {
            if queue.try_send(span).is_err() {
                warner.spans_are_lost("it is too slow, and the queue is full");
            }
        }
        match updates.recv().await? {
            Update::Record(record) => {
                spans.add(&record);
                if let Some(parent) = other_parent.take() {
                    spans.link(parent.link());
                }
            }
            Update::Measured(measures) => spans.measure(&measures),
            _ => {}
        }
    }
}

/// Joins the run's trace, or begins it. Also returns this process's parent, if the run has another.
fn catch_up(
    settings: &Settings,
    store: &Store,
    history: &[Arc<Record>],
    warner: &Warner,
) -> Option<(Spans, Option<Parent>)> {
    let first = history.first()?;
    let Event::RunStarted(started) = &first.event else { return None };
    if started.dry_run {
        return None;
    }
    let path = store.location(&started.run, PARENT_FILE);
    let saved = files::read_text(&path, MAX_PARENT_BYTES).ok();
    let parent = match &saved {
        Some(text) => {
            text.split_once('\n').and_then(|(parent, state)| Parent::parse(parent, state))
        }
        None => settings.parent.clone(),
    };
    let trace = Trace::new(&started.run, first, parent.clone());
    let is_sampled = trace.is_sampled(settings.sampler);
    // Without the file, a resume sends the earlier spans, even those that a parent has declined.
    if saved.is_none() && (is_sampled || parent.as_ref().is_some_and(|parent| !parent.is_sampled()))
    {
        let _ = fs::write(&path, parent.as_ref().map(Parent::to_text).unwrap_or_default());
    }
    if !is_sampled {
        return None;
    }
    let (plan, _) =
        store.plan(&started.run).inspect_err(|error| warner.spans_are_lost(error)).ok()?;
    let mut spans = Spans::new(plan, (**started).clone(), trace, settings.capture);
    for record in history {
        spans.add(record);
        if saved.is_some() {
            spans.ended.clear();
        }
    }
    Some((spans, settings.parent.clone().filter(|own| Some(own) != parent.as_ref())))
}
