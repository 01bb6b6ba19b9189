//! A line for each run that says how it stands and what it spent, so that a listing reads no journal.

mod brief;
mod files;
mod report;
mod spend;

pub(crate) use self::brief::Brief;
pub(crate) use self::files::{Entry, Ledger, Listing};
pub(crate) use self::report::{Grouping, Report, Row};
pub(crate) use self::spend::Tally;
