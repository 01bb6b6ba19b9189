//! How some work ended. Events record it, and expressions read it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How some work ended. `uncertain`: a side effect began and its end is unknown. `skipped` and
/// `omitted` are for nodes only. `waiting`: it goes on once a person has decided an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[derive(strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// It succeeded.
    Completed,
    /// It met an error.
    Failed,
    /// It was stopped from outside.
    Cancelled,
    /// A side effect began, and its end is unknown.
    Uncertain,
    /// A node never ran, because one that it depends on did not complete.
    Skipped,
    /// A node was not to run, which is no failure.
    Omitted,
    /// It goes on once a person has decided an approval.
    Waiting,
}
