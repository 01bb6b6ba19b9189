//! Starts a conversation's thread, and sends it a front end's requests.

use std::sync::Arc;

use tokio::runtime::Builder;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::link::{Link, Notify};
use super::opening::Opening;
use super::protocol::{Notice, Request, Ticket};
use super::worker::Worker;
use crate::exit::CommandError;

/// As much as a main thread has, since the compiler recurses.
const STACK_BYTES: usize = 8 << 20;

/// Sends requests to a conversation's thread. Dropping it closes the conversation.
pub(crate) struct Conversation {
    requests: UnboundedSender<(Ticket, Request)>,
    tickets: u64,
}

impl Conversation {
    /// `notify` is called on the conversation's thread.
    pub(crate) fn open(
        opening: Opening,
        notify: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Self, CommandError> {
        let Opening { setup, in_force, team, warnings } = opening;
        let (sender, requests) = unbounded_channel();
        let serve = move || {
            let guard = CloseOnDrop(Arc::new(notify));
            let Ok(runtime) = Builder::new_current_thread().enable_all().build() else { return };
            let worker = Worker::new(Link::new(setup, guard.0.clone()), team, in_force, requests);
            warnings.into_iter().map(Notice::Warning).for_each(&*guard.0);
            runtime.block_on(worker.run());
            runtime.shutdown_background();
        };
        let thread = std::thread::Builder::new().name("zuno-conversation".to_owned());
        thread.stack_size(STACK_BYTES).spawn(serve).map_err(CommandError::no_thread)?;
        Ok(Self { requests: sender, tickets: 0 })
    }

    pub(crate) fn request(&mut self, request: Request) -> Ticket {
        self.tickets += 1;
        let _ = self.requests.send((Ticket(self.tickets), request));
        Ticket(self.tickets)
    }
}

/// Sends [`Notice::Closed`] when the thread ends, even by a panic.
struct CloseOnDrop(Notify);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        (self.0)(Notice::Closed);
    }
}
