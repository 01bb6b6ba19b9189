//! Keeps a whole run within its money and tokens.
//!
//! A request starts only while what is spent, plus the worst case of every request in flight, is
//! under the limit. So however many run at once, the limit is passed by one request at most.

use std::cell::{Cell, RefCell};

use tokio::sync::Notify;
use zuno_schema::event::{Charge, Failure, FailureKind, Spent};
use zuno_schema::plan::Budget;

pub(crate) struct Purse {
    limit: Budget,
    spent: Cell<Charge>,
    reserved: RefCell<Vec<Charge>>,
    settled: Notify,
}

/// The worst case of a request in flight. Dropping it frees what was not spent.
pub(crate) struct Reservation<'a> {
    purse: &'a Purse,
    worst: Charge,
}

impl Purse {
    pub(crate) fn new(limit: Budget, spent: Charge) -> Self {
        Self {
            limit,
            spent: Cell::new(spent),
            reserved: RefCell::default(),
            settled: Notify::new(),
        }
    }

    pub(crate) async fn reserve(&self, worst: Charge) -> Result<Reservation<'_>, Failure> {
        loop {
            let mut committed = self.spent.get();
            if let Some(reason) = self.exceeded_by(committed) {
                return Err(FailureKind::Budget.because(reason));
            }
            self.reserved.borrow().iter().for_each(|reserved| committed += *reserved);
            if self.exceeded_by(committed).is_none() {
                self.reserved.borrow_mut().push(worst);
                return Ok(Reservation { purse: self, worst });
            }
            self.settled.notified().await;
        }
    }

    fn exceeded_by(&self, Charge { tokens, cost }: Charge) -> Option<String> {
        if let Some(most) = self.limit.max_cost.filter(|most| cost >= *most) {
            return Some(format!(
                "the cost budget is spent: ${cost:.4} of ${most}; resume with a higher `--max-cost`"
            ));
        }
        let most = self.limit.max_tokens.filter(|most| tokens >= *most)?;
        Some(format!(
            "the token budget is spent: {tokens} of {most}; resume with a higher `--max-tokens`"
        ))
    }
}

impl Reservation<'_> {
    pub(crate) fn settle(self, spent: &Spent) {
        let mut total = self.purse.spent.get();
        total += spent.charge;
        self.purse.spent.set(total);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut reserved = self.purse.reserved.borrow_mut();
        if let Some(position) = reserved.iter().position(|it| *it == self.worst) {
            reserved.swap_remove(position);
        }
        self.purse.settled.notify_waiters();
    }
}
