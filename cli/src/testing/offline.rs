//! The seams of a run that reaches nothing, and so has nothing to wait for.

use std::any::Any;
use std::future::ready;
use std::io;
use std::path::Path;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use zuno_executor::admission::{Admission, Demand, Limits, Permit};
use zuno_executor::runner::{Command, CommandRunner, Exit};
use zuno_schema::ProviderId;
use zuno_schema::event::{Charge, Failure};
use zuno_tools::sandbox::{NoNamespaces, Unavailable};

/// Keeps to the plan's slots, and to no provider's rate.
pub(super) struct Unthrottled(pub Limits);

impl Admission for Unthrottled {
    fn slot(&self) -> LocalBoxFuture<'_, Box<dyn Any>> {
        self.0.slot()
    }

    fn request<'a>(
        &'a self,
        _: &'a ProviderId,
        _: Demand,
    ) -> LocalBoxFuture<'a, Result<Box<dyn Permit + 'a>, Failure>> {
        Box::pin(ready(Ok(Box::new(Free) as Box<dyn Permit>)))
    }

    fn cool_down(&self, _: &ProviderId, _: Duration) {}
}

struct Free;

impl Permit for Free {
    fn answered(self: Box<Self>, _: Charge) {}

    fn failed(self: Box<Self>, _: Charge) {}

    fn throttled(self: Box<Self>, _: Charge) -> Duration {
        Duration::ZERO
    }
}

/// Claims a whole sandbox without trying one, so that the gate judges alike on every machine.
pub(super) struct NoCommands;

impl CommandRunner for NoCommands {
    fn can_confine(&self) -> Result<(), Unavailable> {
        Ok(())
    }

    fn can_isolate(&self, _: &Path) -> Result<(), NoNamespaces> {
        Ok(())
    }

    fn run<'a>(
        &'a self,
        _: Command,
        _: &'a mut dyn FnMut(&[u8]),
    ) -> LocalBoxFuture<'a, io::Result<Exit>> {
        Box::pin(ready(Err(io::Error::other("a test starts no command"))))
    }
}
