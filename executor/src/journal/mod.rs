//! The journal: one JSON record a line, only ever appended to. Beside it lie the run's plan and
//! its large values, each in a file of its own.

mod encode;
mod places;
mod replay;
mod seam;
mod values;
mod writer;

pub(crate) use self::encode::{Encoded, encode_small};
pub(crate) use self::replay::{
    Detail, Replayed, first_record, read_plan, read_plan_with_digest, replay,
};
pub(crate) use self::seam::plan_file;
pub use self::seam::{Discard, JOURNAL_FILE, Journal, JournalStore};
pub(crate) use self::values::Values;
pub(crate) use self::writer::Writer;
