//! A batch runs one plan on many targets, each of which becomes an ordinary run.
//!
//! An [`Order`] says what is to be done, and never changes. Starting or resuming the batch is a
//! [`Round`]: a [`Schedule`] says which target is next, a [`Job`] runs it, and its [`Item`] goes into
//! the batch's [`Book`]. `zuno` drives these on one machine, and `zuno-temporal` on many. Nothing
//! here prints or knows Temporal.

mod book;
mod choice;
mod clone;
mod error;
mod inbox;
mod item;
mod job;
mod limits;
mod list;
mod notice;
mod number;
mod order;
mod round;
mod schedule;
mod shelf;

pub use book::{Book, Counts, Ending, Progress, Row};
pub use choice::next_round;
pub use error::Error;
pub use inbox::{Taken, hand_over};
pub use item::{Approval, Item, Problem, UncertainCall, Verdict};
pub use job::{Ended, Job};
pub use limits::{Budget, SharedLimits, Spend};
pub use list::{List, MAX_LIST_BYTES, Source, Target, read_list};
pub use notice::Notice;
pub use number::{Numbers, TargetNumber};
pub use order::{Definition, ORDER_FILE, Order, PLAN_FILE, Remote, store_url};
pub use round::{Decisions, Request, Round, RoundNumber, Settings};
pub use schedule::{Queued, Schedule, Stop};
pub use shelf::{LAST_BATCH, Shelf, is_batch_name};
