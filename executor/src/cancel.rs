//! Cancellation that flows down the tree of sessions and says why.

use std::cell::OnceCell;
use std::pin::pin;
use std::rc::Rc;

use tokio_util::sync::CancellationToken;
use zuno_schema::event::Failure;

#[derive(Clone, Default)]
pub(crate) struct Cancel(Rc<Scope>);

#[derive(Default)]
struct Scope {
    token: CancellationToken,
    reason: OnceCell<Failure>,
    parent: Option<Cancel>,
}

impl Cancel {
    /// A scope that ends with this one, and can also end alone.
    pub(crate) fn child(&self) -> Self {
        let token = self.0.token.child_token();
        Self(Rc::new(Scope { token, reason: OnceCell::new(), parent: Some(self.clone()) }))
    }

    /// The first reason stands.
    pub(crate) fn cancel(&self, reason: Failure) {
        if self.check().is_ok() {
            self.0.reason.get_or_init(|| reason);
            self.0.token.cancel();
        }
    }

    pub(crate) fn check(&self) -> Result<(), Failure> {
        match (self.0.reason.get(), &self.0.parent) {
            (Some(reason), _) => Err(reason.clone()),
            (None, Some(parent)) => parent.check(),
            (None, None) => Ok(()),
        }
    }

    /// Drops `work` if the scope ends first. It is for work that has nothing to clean up or record.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let mut work = pin!(work);
        loop {
            self.check()?;
            if let Some(done) = self.0.token.run_until_cancelled(&mut work).await {
                return Ok(done);
            }
        }
    }

    /// Ends the scope when `trigger` fires, and still lets `work` drain.
    pub(crate) async fn on<T>(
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
