//! What the submitter asks of Temporal.

use std::time::Duration;

use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowUpdateError,
};
use temporalio_client::{Client, RpcOptions, WorkflowQueryOptions, WorkflowStartOptions};
use tokio::time::timeout;
use zuno_batch::{Definition, Error, Remote, Stop};

use crate::log::with_causes;
use crate::workflow::{
    BatchHandle, BatchWorkflow, NewRound, Place, Standing, State, handle_of, is_open,
    provider_limits,
};

/// A worker answers a query in milliseconds, if there is one.
const MAX_QUERY_TIME: Duration = Duration::from_secs(5);
const MAX_UPDATE_TIME: Duration = Duration::from_secs(60);

/// How Temporal has a batch.
pub(super) enum Seen {
    /// It never had it, or has forgotten it.
    Absent,
    Open(Standing),
    Closed(Standing),
}

/// Why there is no answer just now.
pub(super) enum Silence {
    Server(String),
    Workers,
}

pub(super) struct Server {
    client: Client,
    handle: BatchHandle,
}

impl Server {
    pub(super) fn new(client: Client, definition: &Definition) -> Self {
        Self { handle: handle_of(&client, &definition.order.batch), client }
    }

    pub(super) async fn look(&self) -> Result<Seen, Silence> {
        match self.handle.describe(Default::default()).await {
            Ok(description) if is_open(description.status()) => self.query().await,
            Ok(_) => self.result().await,
            Err(WorkflowInteractionError::NotFound(_)) => Ok(Seen::Absent),
            Err(error) => Err(Silence::Server(with_causes(&error))),
        }
    }

    async fn query(&self) -> Result<Seen, Silence> {
        let options = WorkflowQueryOptions::builder()
            .rpc_options(RpcOptions::builder().timeout(MAX_QUERY_TIME).build());
        let answer = timeout(
            MAX_QUERY_TIME,
            self.handle.query(BatchWorkflow::standing, (), options.build()),
        )
        .await;
        answer.ok().and_then(Result::ok).map(Seen::Open).ok_or(Silence::Workers)
    }

    async fn result(&self) -> Result<Seen, Silence> {
        // Somebody may have just started it again, and this would wait for its end.
        let result = timeout(MAX_QUERY_TIME, self.handle.get_result(Default::default())).await;
        let standing = match result.map_err(|_| Silence::Workers)? {
            Ok(standing) => Some(standing),
            Err(WorkflowGetResultError::Cancelled { details }) => details.deserialize().ok(),
            Err(WorkflowGetResultError::Rpc(status)) => {
                return Err(Silence::Server(status.message().to_owned()));
            }
            Err(_) => None,
        };
        Ok(standing.map_or(Seen::Absent, Seen::Closed))
    }

    pub(super) async fn cancel(&self) -> bool {
        !matches!(
            self.handle.cancel(Default::default()).await,
            Err(WorkflowInteractionError::Rpc(_))
        )
    }

    /// Gives the round to the batch's workflow, which is started unless it `is_open`.
    pub(super) async fn send(
        &self,
        definition: &Definition,
        remote: &Remote,
        round: NewRound,
        is_open: bool,
    ) -> Result<(), Error> {
        let batch = &definition.order.batch;
        let cannot = |cause: String| {
            Error::new(format!("Temporal did not take {batch}: {cause}"))
                .help(format!("mend that, then `zuno resume {batch}`"))
        };
        if is_open {
            let update =
                self.handle.execute_update(BatchWorkflow::go_on, round.clone(), Default::default());
            match timeout(MAX_UPDATE_TIME, update)
                .await
                .map_err(|_| cannot("no worker answered".to_owned()))?
            {
                Ok(()) => return Ok(()),
                Err(WorkflowUpdateError::NotFound(_)) => {}
                Err(WorkflowUpdateError::Failed(failure)) => return Err(cannot(failure.message)),
                Err(error) => return Err(cannot(with_causes(&error))),
            }
        }
        let (store, digest) = (remote.store.clone(), definition.order.digest.clone());
        let place =
            Place { batch: batch.clone(), store, digest, worker_timeout: remote.worker_timeout };
        let state = State::new(place, provider_limits(&definition.plan), round);
        let options = WorkflowStartOptions::new(&remote.task_queue, batch.as_str()).build();
        let started = self.client.start_workflow(BatchWorkflow::run, state, options).await;
        started.map(drop).map_err(|error| cannot(with_causes(&error)))
    }
}

impl Seen {
    /// A batch that was terminated, or that Temporal has forgotten, counts as interrupted.
    pub(super) fn into_standing(self) -> Standing {
        match self {
            Self::Open(standing) | Self::Closed(standing) => standing,
            Self::Absent => {
                let mut standing = Standing::default();
                standing.schedule.stop(Stop::Interrupted);
                standing
            }
        }
    }
}
