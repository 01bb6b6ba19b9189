//! Runs tests on the real executor, with stand-ins at its seams, and judges how they ended.

mod calls;
pub(crate) mod coverage;
pub(crate) mod draft;
pub(crate) mod ending;
mod expected;
mod explain;
mod offline;
mod player;
mod run;
mod scratch;
mod verdict;

pub(crate) use self::run::Setup;
pub(crate) use self::verdict::{Verdict, judge};
