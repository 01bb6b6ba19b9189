//! What the driver of a round tells the display. `zuno-temporal` sends these as lines of JSON.

use serde::{Deserialize, Serialize};

use crate::book::Counts;
use crate::error::Error;
use crate::item::Item;
use crate::limits::{Budget, Spend};
use crate::number::TargetNumber;

/// Something that has happened in a round.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Notice {
    /// The round has begun, or is being followed again, under this budget.
    Began(Budget),
    /// How the whole batch stands, and what it has spent.
    Totals(Counts, Spend),
    /// A target is at work.
    Started(TargetNumber),
    /// A target has ended.
    Finished(TargetNumber, Box<Item>),
    /// A person should know this. The round goes on.
    Warning(String),
    /// The round cannot begin, or cannot be followed.
    Failed(Error),
}
