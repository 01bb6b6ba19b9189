//! Cancellation that flows down the tree of sessions and says why.

use std::cell::OnceCell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use zuno_schema::event::{Failure, FailureKind};

const GRACE: Duration = Duration::from_secs(10);

/// The reason when a person cancels one session.
pub(crate) fn by_a_person() -> Failure {
    FailureKind::Cancelled.because("a person cancelled it")
}

/// Cancels some work and all work below it. Clones cancel the same work.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Rc<Inner>);

#[derive(Default)]
struct Inner {
    token: CancellationToken,
    reason: OnceCell<Failure>,
    parent: Option<Cancel>,
}

impl Cancel {
    /// For work that is cancelled with this, and can also be cancelled alone.
    pub(crate) fn child(&self) -> Self {
        let token = self.0.token.child_token();
        Self(Rc::new(Inner { token, reason: OnceCell::new(), parent: Some(self.clone()) }))
    }

    /// Cancels the work. If it is cancelled already, the earlier reason is kept.
    pub(crate) fn cancel(&self, reason: Failure) {
        if self.check().is_ok() {
            self.0.reason.get_or_init(|| reason);
            self.0.token.cancel();
        }
    }

    /// Fails with the reason once this is cancelled.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        match (self.0.reason.get(), &self.0.parent) {
            (Some(reason), _) => Err(reason.clone()),
            (None, Some(parent)) => parent.check(),
            (None, None) => Ok(()),
        }
    }

    /// Waits for cancellation, and returns its reason.
    pub(crate) async fn reason(&self) -> Failure {
        loop {
            if let Err(reason) = self.check() {
                return reason;
            }
            self.0.token.cancelled().await;
        }
    }

    /// Drops `work` on cancellation. This is for work that has nothing to clean up or record.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        self.check()?;
        tokio::select! {
            biased;
            done = work => Ok(done),
            reason = self.reason() => Err(reason),
        }
    }

    /// Like `guard`, but gives `work` another `GRACE` after the cancel. This is for work that
    /// records what the cancelled work has changed.
    pub(crate) async fn guard_with_grace<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let given_up = async {
            let reason = self.reason().await;
            tokio::time::sleep(GRACE).await;
            reason
        };
        tokio::select! {
            biased;
            done = work => Ok(done),
            reason = given_up => Err(reason),
        }
    }

    /// Cancels if `trigger` fires before `work` ends, and then still lets `work` wind down.
    pub(crate) async fn when<T>(
        &self,
        trigger: impl Future<Output = Failure>,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        tokio::select! {
            biased;
            done = &mut work => return done,
            reason = trigger => self.cancel(reason),
        }
        work.await
    }
}
