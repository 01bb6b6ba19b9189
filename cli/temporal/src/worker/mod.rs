//! `zuno-temporal worker`: takes targets from a task queue, and runs each in a scratch folder.

mod attempt;

mod histories;
mod lessee;
mod location;
mod packer;
mod scratch;
mod serve;
mod target;
mod upload;

pub(crate) use self::attempt::Options;
pub(crate) use self::histories::{record, replay};
pub(crate) use self::serve::run;
