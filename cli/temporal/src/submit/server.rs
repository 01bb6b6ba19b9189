//! What the submitter asks of Temporal.

use std::time::Duration;

use futures_util::TryStreamExt;
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowUpdateError,
};
use temporalio_client::{Client, RpcOptions, WorkflowQueryOptions, WorkflowStartOptions};
use temporalio_common::UntypedWorkflow;
use tokio::time::timeout;
use zuno_batch::{Definition, Error, Remote, Stop};
use zuno_schema::BatchId;

use crate::connection::connect;
use crate::log::root_cause;
use crate::workflow::{
    BatchHandle, BatchWorkflow, NewRound, Place, Snapshot, State, handle_of, is_open,
    provider_limits,
};

/// A worker answers a query in milliseconds, if there is one.
const MAX_QUERY_TIME: Duration = Duration::from_secs(5);
const MAX_UPDATE_TIME: Duration = Duration::from_secs(60);

/// The state of a batch's workflow on the server.
pub(super) enum Found {
    /// It never had it, or has forgotten it.
    Absent,
    Terminated,
    Open(Snapshot),
    Closed(Snapshot),
}

/// Why that state cannot be found out at the moment.
pub(super) enum Delay {
    Server(String),
    NoWorker,
    /// The batch's workflow is gone, and those of some targets go on.
    Orphans,
}

pub(super) struct Server {
    client: Client,
    batch: BatchId,
    handle: BatchHandle,
    /// Its address and namespace.
    pub name: String,
}

impl Server {
    pub(super) async fn connect(batch: &BatchId) -> Result<Self, Error> {
        let (client, name) = connect().await?;
        Ok(Self { handle: handle_of(&client, batch), client, batch: batch.clone(), name })
    }

    pub(super) async fn look(&self) -> Result<Found, Delay> {
        match self.handle.describe(Default::default()).await {
            Ok(description) if is_open(description.status()) => self.query().await,
            Ok(_) => self.result().await,
            Err(WorkflowInteractionError::NotFound(_)) => Ok(Found::Absent),
            Err(error) => Err(Delay::Server(root_cause(&error))),
        }
    }

    async fn query(&self) -> Result<Found, Delay> {
        let options = WorkflowQueryOptions::builder()
            .rpc_options(RpcOptions::builder().timeout(MAX_QUERY_TIME).build());
        let answer = timeout(
            MAX_QUERY_TIME,
            self.handle.query(BatchWorkflow::snapshot, (), options.build()),
        )
        .await;
        answer.ok().and_then(Result::ok).map(Found::Open).ok_or(Delay::NoWorker)
    }

    async fn result(&self) -> Result<Found, Delay> {
        // The timeout is for a workflow that was just started again, whose end `get_result` would
        // wait for.
        let result = timeout(MAX_QUERY_TIME, self.handle.get_result(Default::default())).await;
        let snapshot = match result.map_err(|_| Delay::NoWorker)? {
            Ok(snapshot) => Some(snapshot),
            Err(WorkflowGetResultError::Cancelled { details }) => details.deserialize().ok(),
            Err(WorkflowGetResultError::Rpc(status)) => {
                return Err(Delay::Server(root_cause(&status)));
            }
            Err(_) => None,
        };
        match snapshot {
            Some(snapshot) => Ok(Found::Closed(snapshot)),
            None if self.open_targets().await?.is_empty() => Ok(Found::Terminated),
            None => Err(Delay::Orphans),
        }
    }

    /// The ids of the targets' workflows that have not ended.
    async fn open_targets(&self) -> Result<Vec<String>, Delay> {
        let query =
            format!("WorkflowId STARTS_WITH '{}/' AND ExecutionStatus = 'Running'", self.batch);
        let listed = self
            .client
            .list_workflows(query, Default::default())
            .map_ok(|workflow| workflow.id().to_owned());
        listed.try_collect().await.map_err(|error| Delay::Server(root_cause(&error)))
    }

    /// Asks the server to cancel the batch. Returns false if the request did not get through.
    pub(super) async fn cancel(&self) -> bool {
        !matches!(
            self.handle.cancel(Default::default()).await,
            Err(WorkflowInteractionError::Rpc(_))
        )
    }

    pub(super) async fn cancel_orphans(&self) {
        for id in self.open_targets().await.unwrap_or_default() {
            let _ = self
                .client
                .get_workflow_handle::<UntypedWorkflow>(id)
                .cancel(Default::default())
                .await;
        }
    }

    /// Gives the round to the batch's workflow, which is started unless it is open.
    pub(super) async fn send(
        &self,
        definition: &Definition,
        remote: &Remote,
        mut round: NewRound,
    ) -> Result<(), Error> {
        let batch = &self.batch;
        let cannot = |cause: String| {
            Error::new(format!("Temporal did not take {batch}: {cause}"))
                .help(format!("mend that, then `zuno resume {batch}`"))
        };
        // An update fails with `NotFound` if the workflow ends or continues as new just then, so
        // check again and retry.
        while self
            .handle
            .describe(Default::default())
            .await
            .is_ok_and(|latest| is_open(latest.status()))
        {
            let update =
                self.handle.execute_update(BatchWorkflow::go_on, round.clone(), Default::default());
            match timeout(MAX_UPDATE_TIME, update)
                .await
                .map_err(|_| cannot("no worker answered".to_owned()))?
            {
                Ok(()) => return Ok(()),
                Err(WorkflowUpdateError::NotFound(_)) => {}
                Err(WorkflowUpdateError::Failed(failure)) => return Err(cannot(failure.message)),
                Err(error) => return Err(cannot(root_cause(&error))),
            }
        }
        // Its last targets may have ended since their spend was added up.
        if let Ok(Found::Closed(last)) = self.look().await {
            round.spend = round.spend.max(last.spend);
        }
        let (store, digest) = (remote.store.clone(), definition.order.digest.clone());
        let place =
            Place { batch: batch.clone(), store, digest, worker_timeout: remote.worker_timeout };
        let state = State::new(place, provider_limits(&definition.plan), round);
        let options = WorkflowStartOptions::new(&remote.task_queue, batch.as_str()).build();
        let started = self.client.start_workflow(BatchWorkflow::run, state, options).await;
        started.map(drop).map_err(|error| cannot(root_cause(&error)))
    }
}

impl Found {
    /// A batch that was terminated, or that Temporal has forgotten, counts as interrupted.
    pub(super) fn into_snapshot(self) -> Snapshot {
        match self {
            Self::Open(snapshot) | Self::Closed(snapshot) => snapshot,
            Self::Absent | Self::Terminated => {
                let mut snapshot = Snapshot::default();
                snapshot.schedule.stop(Stop::Interrupted);
                snapshot
            }
        }
    }
}
