//! Runs and batches as self-contained pages without scripts. maud escapes every value in them.

mod batch;
mod changes;
mod graph;
mod markdown;
mod parts;
mod run;

pub(crate) use self::batch::write_report;
pub(crate) use self::changes::ListWithPatch;
pub(crate) use self::run::page;
