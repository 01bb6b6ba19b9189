//! Admits a run's requests by leases from its batch's workflow. A request that no limit of the batch
//! applies to needs none, and costs Temporal nothing.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use temporalio_client::WorkflowExecuteUpdateOptions;
use temporalio_client::errors::{WorkflowInteractionError, WorkflowUpdateError};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use zuno_batch::Budget;
use zuno_executor::admission::{Admission, Demand, Permit};
use zuno_schema::event::{Charge, Failure, FailureKind};
use zuno_schema::plan::Plan;
use zuno_schema::{ProviderId, SessionId};

use super::upload::Uploader;
use crate::workflow::{
    Answer, Ask, BatchHandle, BatchWorkflow, CoolDown, Holder, Settlement, is_leased, is_open,
    provider_limits,
};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_millis(500);
const MAX_LAST_WAIT: Duration = Duration::from_secs(3);

/// One queue for each provider of a batch. A worker's requests ask for their leases in turn, so
/// that only one at a time polls the workflow.
pub(super) struct Queues(BTreeMap<ProviderId, Queue>);

struct Queue {
    has_limits: bool,
    turn: Mutex<()>,
}

impl Queues {
    pub(super) fn new(plan: &Plan) -> Self {
        let limited = provider_limits(plan);
        let queue = |id: &ProviderId| {
            (id.clone(), Queue { has_limits: limited.contains_key(id), turn: ().into() })
        };
        Self(plan.providers.keys().map(queue).collect())
    }
}

/// The `Admission` of one attempt. It talks to the workflow from tasks on the worker's runtime, so
/// that a lease is still settled after its request is cancelled.
#[derive(Clone)]
pub(super) struct Lessee {
    pub batch: Arc<BatchHandle>,
    pub holder: Holder,
    pub budget: Budget,
    pub queues: Arc<Queues>,
    pub uploader: Arc<Uploader>,
    pub interrupt: CancellationToken,
    pub runtime: Handle,
    pub tasks: TaskTracker,
    pub serial: Arc<AtomicU64>,
}

impl Lessee {
    /// The queue of a provider whose requests need leases.
    fn queue(&self, provider: &ProviderId) -> Option<&Queue> {
        self.queues.0.get(provider).filter(|queue| queue.has_limits || is_leased(&self.budget))
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(task, &self.runtime);
    }

    /// Asks until there is an answer, or nobody wants one. A lease that is dropped is given back.
    async fn acquire(self, ask: Ask, mut wanted: oneshot::Sender<Result<Lease, Failure>>) {
        let Some(queue) = self.queue(&ask.provider) else { return };
        let _turn = tokio::select! {
            turn = queue.turn.lock() => turn,
            () = wanted.closed() => return,
        };
        let mut pause = FIRST_PAUSE;
        while !wanted.is_closed() {
            let answer = self
                .update(|| {
                    self.batch.execute_update(BatchWorkflow::lease, ask.clone(), Default::default())
                })
                .await;
            if answer != Answer::Wait {
                let lease = || Lease {
                    lessee: self.clone(),
                    serial: ask.serial,
                    since: Instant::now(),
                    charge: Charge::default(),
                };
                let _ = wanted.send(self.verdict(answer).map(|()| lease()));
                return;
            }
            sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
            pause = (pause * 2).min(MAX_PAUSE);
        }
    }

    /// Sends an update until it is answered, which outlasts a restart of the server.
    async fn update<F>(&self, send: impl Fn() -> F) -> Answer
    where
        F: Future<Output = Result<Answer, WorkflowUpdateError>>,
    {
        let answered = async {
            loop {
                match send().await {
                    Ok(answer) => return answer,
                    Err(WorkflowUpdateError::Failed(_)) => return Answer::Wait,
                    Err(WorkflowUpdateError::NotFound(_)) if self.has_batch_ended().await => {
                        return Answer::Dismissed;
                    }
                    Err(_) => sleep(MAX_PAUSE).await,
                }
            }
        };
        tokio::select! {
            answer = answered => answer,
            () = self.time_to_give_up() => Answer::Dismissed,
        }
    }

    /// Ends soon after the run is interrupted. There may be no worker left to answer by then, and
    /// the workflow reclaims what is open when it hears that this attempt has ended.
    async fn time_to_give_up(&self) {
        self.interrupt.cancelled().await;
        sleep(MAX_LAST_WAIT).await;
    }

    /// Tells a batch that has ended from one that has just continued as new. An update fails with
    /// `NotFound` in both cases.
    async fn has_batch_ended(&self) -> bool {
        match self.batch.describe(Default::default()).await {
            Ok(description) => !is_open(description.status()),
            Err(error) => matches!(error, WorkflowInteractionError::NotFound(_)),
        }
    }

    fn verdict(&self, answer: Answer) -> Result<(), Failure> {
        match answer {
            Answer::Granted => Ok(()),
            Answer::Spent(limit) => Err(Budget::failure(limit)),
            Answer::Wait | Answer::Dismissed => Err(self.give_up()),
        }
    }

    fn give_up(&self) -> Failure {
        self.interrupt.cancel();
        FailureKind::Interrupted.because("this worker no longer has the run")
    }

    async fn settle(self, settlement: Settlement) {
        let send = || self.batch.signal(BatchWorkflow::settle, settlement, Default::default());
        let delivered = async {
            while let Err(WorkflowInteractionError::Rpc(_)) = send().await {
                sleep(MAX_PAUSE).await;
            }
        };
        tokio::select! {
            () = delivered => {}
            () = self.time_to_give_up() => {}
        }
    }
}

impl Admission for Lessee {
    fn slot(&self) -> LocalBoxFuture<'_, Box<dyn Any>> {
        Box::pin(async { Box::new(()) as Box<dyn Any> })
    }

    fn session<'a>(&'a self, _: &'a SessionId) -> LocalBoxFuture<'a, Result<(), Failure>> {
        Box::pin(async {
            if self.budget.max_sessions.is_none() {
                return Ok(());
            }
            let own = self.clone();
            let add = async move {
                // Temporal drops a repeat of an update id, so a resend counts no second session.
                let id = format!("session-{:032x}", fastrand::u128(..));
                let options =
                    || WorkflowExecuteUpdateOptions::builder().update_id(id.clone()).build();
                let send =
                    || own.batch.execute_update(BatchWorkflow::add_session, own.holder, options());
                loop {
                    match own.update(send).await {
                        Answer::Wait => sleep(MAX_PAUSE).await,
                        answer => return answer,
                    }
                }
            };
            self.verdict(self.tasks.spawn_on(add, &self.runtime).await.unwrap_or(Answer::Dismissed))
        })
    }

    fn request<'a>(
        &'a self,
        provider: &'a ProviderId,
        Demand { worst, prompt_tokens, .. }: Demand,
    ) -> LocalBoxFuture<'a, Result<Box<dyn Permit + 'a>, Failure>> {
        Box::pin(async move {
            let mut permit: Box<dyn Permit> = Box::new(Unleased);
            if self.queue(provider).is_some() {
                let (holder, serial) = (self.holder, self.serial.fetch_add(1, Ordering::Relaxed));
                let (wanted, lease) = oneshot::channel();
                let ask = Ask { holder, serial, provider: provider.clone(), worst, prompt_tokens };
                self.spawn(self.clone().acquire(ask, wanted));
                permit = Box::new(lease.await.map_err(|_| self.give_up())??);
            }
            let uploader = self.uploader.clone();
            match self.runtime.spawn_blocking(move || uploader.check_is_owner()).await {
                Ok(Ok(())) => Ok(permit),
                _ => Err(self.give_up()),
            }
        })
    }

    fn cool_down(&self, provider: &ProviderId, wait: Duration) {
        if self.queue(provider).is_some() {
            let (batch, message) =
                (self.batch.clone(), CoolDown { provider: provider.clone(), wait });
            // If the signal is lost, the other workers are throttled by the provider itself.
            self.spawn(async move {
                _ = batch.signal(BatchWorkflow::cool_down, message, Default::default()).await
            });
        }
    }
}

/// Permission for one request. Dropping it reports `charge` to the workflow.
struct Lease {
    lessee: Lessee,
    serial: u64,
    since: Instant,
    charge: Charge,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Self { lessee, serial, since, charge } = &*self;
        let settlement = Settlement {
            holder: lessee.holder,
            serial: *serial,
            charge: *charge,
            age: since.elapsed(),
        };
        lessee.spawn(lessee.clone().settle(settlement));
    }
}

impl Permit for Lease {
    fn answered(mut self: Box<Self>, charge: Charge) {
        self.charge = charge;
    }

    fn failed(self: Box<Self>, charge: Charge) {
        self.answered(charge);
    }

    fn throttled(self: Box<Self>, charge: Charge) -> Duration {
        self.answered(charge);
        Duration::ZERO
    }
}

struct Unleased;

impl Permit for Unleased {
    fn answered(self: Box<Self>, _: Charge) {}

    fn failed(self: Box<Self>, _: Charge) {}

    fn throttled(self: Box<Self>, _: Charge) -> Duration {
        Duration::ZERO
    }
}
