//! Registers the workflows and the activity, and serves them until a signal.

use std::time::{Duration, Instant};

use temporalio_client::Client;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::signal::unix::{SignalKind, signal};
use zuno_batch::Error;
use zuno_diagnostics::text::count;

use super::attempt::{Attempts, Options};
use super::target::{Activities, TargetWorkflow};
use crate::connection::connect;
use crate::log::{self, with_causes};
use crate::workflow::BatchWorkflow;

/// A cancellation arrives as the answer to a heartbeat, so it takes this long at most.
const MAX_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// A workflow whose worker has died waits this long for it, and no lease is given meanwhile.
const STICKY_TIMEOUT: Duration = Duration::from_secs(2);
const WORKFLOW_SLOTS: usize = 32;
/// A worker is often started together with its server.
const MAX_WAIT_FOR_SERVER: Duration = Duration::from_secs(20);

pub(crate) async fn run(options: Options) -> Result<(), Error> {
    let cannot = |error: &dyn std::error::Error| {
        Error::new(format!("the worker failed: {}", with_causes(error)))
    };
    let runtime =
        Runtime::from_current_tokio(Default::default()).map_err(|error| cannot(&error))?;
    let listen = |kind| signal(kind).map_err(|error| cannot(&error));
    let client = wait_for_server().await?;
    let (mut ctrl_c, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(options.jobs))
        .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    let worker = WorkerOptions::new(&options.task_queue)
        .tuner(tuner.build())
        .max_heartbeat_throttle_interval(MAX_HEARTBEAT_INTERVAL)
        .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
        .graceful_shutdown_period(options.grace)
        .register_activities(Activities { attempts: Attempts::new(options.clone())? })
        .register_workflow::<BatchWorkflow>()
        .and_then(|worker| worker.register_workflow::<TargetWorkflow>())
        .map_err(|error| cannot(&error))?;
    let mut worker =
        Worker::new(&runtime, client, worker.build()).map_err(|error| cannot(&error))?;

    let plans = if options.digests.is_empty() {
        "any plan".to_owned()
    } else {
        count(options.digests.len(), "plan")
    };
    let targets = count(options.jobs, "target");
    log::line(&format!(
        "Worker {} is on the task queue `{}`: {targets} at once, of {plans}.",
        std::process::id(),
        options.task_queue
    ));
    let shut_down = worker.shutdown_handle();
    let mut next_signal = async || {
        tokio::select! {
            _ = ctrl_c.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    let second_signal = async {
        next_signal().await;
        log::line(&format!(
            "Stopping. The targets that are at work have {:?} to end.",
            options.grace
        ));
        shut_down();
        next_signal().await;
    };
    tokio::select! {
        ended = worker.run() => ended.map_err(|error| cannot(&error)),
        () = second_signal => Err(Error::new("stopped at once")),
    }
}

async fn wait_for_server() -> Result<Client, Error> {
    let (start, mut has_warned) = (Instant::now(), false);
    loop {
        match connect().await {
            Ok((client, _)) => return Ok(client),
            Err(error) if start.elapsed() > MAX_WAIT_FOR_SERVER => return Err(error),
            Err(error) if !has_warned => {
                log::line(&format!("warning: {error}; trying again for {MAX_WAIT_FOR_SERVER:?}"));
                has_warned = true;
            }
            Err(_) => {}
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
