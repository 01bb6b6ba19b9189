//! Runs tests on the real executor, with stand-ins at its seams, and judges how they ended.

mod calls;
pub(crate) mod coverage;
pub(crate) mod draft;
pub(crate) mod ending;
mod expected;
mod explain;
mod offline;
mod rehearsal;
mod scratch;
mod stage;
mod verdict;

pub(crate) use self::rehearsal::Setting;
pub(crate) use self::verdict::{Verdict, judge};
