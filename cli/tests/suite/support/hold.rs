//! Keeps a scripted provider from answering until a test is ready.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[derive(Clone, Default)]
pub(crate) struct Hold(Arc<AtomicBool>);

impl Hold {
    pub(crate) fn wait(&self) {
        super::wait_until(|| self.0.load(SeqCst));
    }

    pub(crate) fn release(&self) {
        self.0.store(true, SeqCst);
    }
}
