//! The requests of the last minute, against a provider's limits on requests and tokens.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Rate {
    max_requests: Option<u64>,
    max_tokens: Option<u64>,
    /// When each request began and its tokens, oldest first. It stays empty without a limit.
    recent: VecDeque<(Instant, u64)>,
    /// How many have left `recent`.
    expired: usize,
}

/// Which request of a [`Rate`] is meant.
#[derive(Clone, Copy)]
pub(crate) struct Entry(usize);

impl Rate {
    pub(crate) fn new(max_requests: Option<u64>, max_tokens: Option<u64>) -> Self {
        Self { max_requests, max_tokens, ..Self::default() }
    }

    /// When to ask again, if a request of `tokens` may not begin now. One that is larger than the
    /// limit may begin once it is alone, so that it gets the provider's answer and does not hang.
    pub(crate) fn blocked_until(&mut self, tokens: u64, now: Instant) -> Option<Instant> {
        while self.recent.pop_front_if(|(began, _)| *began + MINUTE <= now).is_some() {
            self.expired += 1;
        }
        let total = || self.recent.iter().fold(tokens, |sum, (_, more)| sum.saturating_add(*more));
        let is_full = self.max_requests.is_some_and(|max| self.recent.len() as u64 >= max)
            || self.max_tokens.is_some_and(|max| total() > max);
        let (oldest, _) = self.recent.front()?;
        if is_full { Some(*oldest + MINUTE) } else { None }
    }

    pub(crate) fn add(&mut self, tokens: u64, now: Instant) -> Entry {
        let entry = Entry(self.expired + self.recent.len());
        if self.max_requests.is_some() || self.max_tokens.is_some() {
            self.recent.push_back((now, tokens));
        }
        entry
    }

    /// Replaces a request's estimate with what it used.
    pub(crate) fn correct(&mut self, Entry(number): Entry, tokens: u64) {
        let position = number.checked_sub(self.expired);
        if let Some((_, counted)) = position.and_then(|position| self.recent.get_mut(position)) {
            *counted = tokens;
        }
    }
}
