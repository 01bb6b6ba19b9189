//! The main thread's part: it passes updates to the display, and decides when to stop waiting.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use zuno_executor::state::RunState;
use zuno_executor::{Answer, AskId, Engine, Handle, Presence, Refusal, Update};
use zuno_schema::event::{Event, FailureKind};

use super::display::{Display, Notice, Options};
use super::signals::watch_signals;
use super::watchers::Watchers;
use crate::exit::{CommandError, Exit};
use crate::terminal;
use crate::view::summary::summary;

const BATCH_TIME: Duration = Duration::from_millis(1);
/// How long a run that was told to stop may take to wind down. Only a stuck disk takes this long.
pub(crate) const MAX_WIND_DOWN: Duration = Duration::from_secs(20);
/// After a signal or the time budget, output that makes no progress for this long is given up.
const MAX_STALL: Duration = Duration::from_secs(1);
/// How long the final message may take to print once the process has given up waiting.
const MAX_LAST_PRINT: Duration = Duration::from_millis(200);

/// `open` starts or resumes the run. `time_budget` holds until the run's records give theirs.
pub(crate) async fn supervise(
    engine: Engine,
    state_folder: &Path,
    options: Options,
    time_budget: Option<Duration>,
    open: impl FnOnce(&Engine) -> Handle,
) -> Result<Exit, CommandError> {
    let interrupt = CancellationToken::new();
    let second_signal = watch_signals(interrupt.clone())?;
    let (answer_sender, answers) = unbounded_channel();
    let secret_names = options.secret_names.clone();
    // With `--yes`, nobody is expected to stay at the terminal.
    let is_there = terminal::can_ask() && !options.grants_asks;
    let presence = if is_there { Presence::Answering } else { Presence::Nobody };
    let display = Display::new(options, answer_sender);
    let engine = engine
        .interrupt(interrupt.clone())
        .attended(terminal::can_ask())
        .presence(presence)
        .deltas(display.wants_deltas());
    let handle = open(&engine);

    let (notices, received) = mpsc::channel();
    let (done, mut printed) = oneshot::channel();
    std::thread::Builder::new()
        .name("zuno-display".to_owned())
        .spawn(move || {
            display.run(&received);
            let _ = done.send(());
        })
        .map_err(CommandError::no_thread)?;

    let deadline =
        watch::Sender::new(time_budget.and_then(|budget| Instant::now().checked_add(budget)));
    let has_ended = CancellationToken::new();
    let mut last_state: Option<Arc<RunState>> = None;
    let warnings = notices.clone();
    let warn = move |message| _ = warnings.send(Notice::Warning(message));
    let mut watchers = Watchers::new(state_folder, warn);
    let follow = async {
        let (exit, refusal) = match relay(handle, &notices, &mut watchers, answers, &deadline).await
        {
            Ok(state) => (exit_for(last_state.insert(Arc::new(state))), None),
            Err(refusal) => (Exit::of_refusal(&refusal), Some(Box::new(refusal))),
        };
        watchers.finish(last_state.clone()).await;
        let _ = notices.send(Notice::Ended(refusal));
        has_ended.cancel();
        // The display reports a refusal too, since it must come after all else that it prints.
        (&mut printed).await.map_or(Exit::Failure, |()| exit)
    };
    let error = tokio::select! {
        exit = follow => return Ok(exit),
        () = second_signal => CommandError::new("stopped at once").exit(Exit::Interrupted),
        error = watch_for_stall(&interrupt, deadline.subscribe(), &has_ended) => error,
    };

    let _ = notices.send(Notice::Quit);
    let has_printed_all =
        timeout(MAX_LAST_PRINT, printed).await.is_ok() && has_ended.is_cancelled();
    let exit = error.exit_code();
    let report = move || match last_state {
        Some(state) if !has_printed_all => {
            terminal::err(&summary(&state, &secret_names));
            error
                .help(format!("`zuno runs show {} --format json` has all of it", state.started.run))
                .report()
        }
        _ => error.help("`zuno resume last` goes on with the run").report(),
    };
    // Standard error may be stuck too.
    let _ = timeout(MAX_LAST_PRINT, tokio::task::spawn_blocking(report)).await;
    Ok(exit)
}

/// Carries updates one way and answers the other, until the run has ended.
async fn relay(
    handle: Handle,
    notices: &mpsc::Sender<Notice>,
    watchers: &mut Watchers,
    mut answers: UnboundedReceiver<(AskId, Answer)>,
    deadline: &watch::Sender<Option<Instant>>,
) -> Result<RunState, Refusal> {
    let mut answering = FuturesUnordered::new();
    loop {
        tokio::select! {
            update = next_in_batches(&handle) => {
                let Some(update) = update else { break };
                if let Some(budget) = time_budget_in(&update) {
                    deadline.send_replace(Instant::now().checked_add(budget));
                }
                watchers.take(&update);
                let _ = notices.send(Notice::Update(update));
            }
            Some((ask, answer)) = answers.recv() => answering.push(handle.answer(ask, answer)),
            // An answer fails only if its ask was withdrawn meanwhile.
            Some(_) = answering.next() => {}
        }
    }
    drop(answering);
    handle.finish().await
}

/// Waking two threads for every record would slow a quick run, so updates gather for a moment.
async fn next_in_batches(handle: &Handle) -> Option<Update> {
    if let Some(update) = handle.next().now_or_never() {
        return update;
    }
    sleep(BATCH_TIME).await;
    handle.next().await
}

fn exit_for(state: &RunState) -> Exit {
    let Some(finished) = &state.finished else { return Exit::Failure };
    match finished.outcome.error.as_ref().map(|error| error.kind) {
        None => Exit::Success,
        Some(FailureKind::Budget) => Exit::BudgetSpent,
        Some(FailureKind::Interrupted) => Exit::Interrupted,
        Some(FailureKind::Waiting) => Exit::Waiting,
        Some(_) => Exit::Failure,
    }
}

/// The run's time budget, if `update` is the beginning of its work.
fn time_budget_in(update: &Update) -> Option<Duration> {
    let Update::Record(record) = update else { return None };
    let settings = match &record.event {
        Event::RunStarted(started) => &started.settings,
        Event::RunResumed { settings, .. } => settings,
        _ => return None,
    };
    settings.budget.timeout_ms.map(Duration::from_millis)
}

/// Ends only if the process should have stopped, and the disk or its own output will not let it.
async fn watch_for_stall(
    interrupt: &CancellationToken,
    mut deadline: watch::Receiver<Option<Instant>>,
    has_ended: &CancellationToken,
) -> CommandError {
    let exit = loop {
        let left = deadline.borrow_and_update().map_or(Duration::MAX, |due| due - Instant::now());
        tokio::select! {
            () = interrupt.cancelled() => break Exit::Interrupted,
            () = sleep(left) => break Exit::BudgetSpent,
            Ok(()) = deadline.changed() => {}
        }
    };
    if timeout(MAX_WIND_DOWN, has_ended.cancelled()).await.is_err() {
        return CommandError::new(
            "the run did not stop in time; the disk of its journal may be stuck",
        )
        .exit(exit);
    }
    loop {
        let written = terminal::bytes_written();
        sleep(MAX_STALL).await;
        if terminal::bytes_written() == written {
            return CommandError::new("the output is cut short, because nothing is reading it")
                .exit(exit);
        }
    }
}
