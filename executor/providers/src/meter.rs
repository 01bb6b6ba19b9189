//! What a provider has streamed so far. It outlives the attempt, which may be dropped at any time.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use crate::reply::Tokens;

/// Written while an answer arrives, and read once its attempt has ended.
#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<Mutex<Option<Streamed>>>);

/// The part of an answer that has arrived.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Streamed {
    /// Of its text, its reasoning and its calls' arguments.
    pub output_bytes: usize,
    /// The provider's latest count, which may be from the start of the answer.
    pub tokens: Option<Tokens>,
    /// When the first of `output_bytes` came.
    pub first_output: Option<Instant>,
}

impl Meter {
    pub(crate) fn set(&self, mut streamed: Streamed) {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        streamed.first_output = latest.and_then(|latest| latest.first_output);
        if streamed.output_bytes > 0 {
            streamed.first_output.get_or_insert_with(Instant::now);
        }
        *latest = Some(streamed);
    }

    /// What has arrived since the last call. `None` if the provider had not begun to answer.
    pub fn take(&self) -> Option<Streamed> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
