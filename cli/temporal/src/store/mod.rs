//! The store that a batch's submitter and workers share. Every object is written once.
//!
//! ```text
//! BATCH/order.json, plan.json, attachment-N   what is to be done
//! BATCH/rounds/N.json                         the settings and decisions of each round
//! BATCH/runs/TARGET/N.tar                     the segments of each run
//! ```

mod bucket;
mod segment;

pub(crate) use self::bucket::{Bucket, Created, DefinitionError};
pub(crate) use self::segment::{Part, Segments, StoredRun};
