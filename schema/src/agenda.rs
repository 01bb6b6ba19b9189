//! The plan of work and the to-do list, which a run's agents keep for each other and for people.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a run's agents mean to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Agenda {
    /// Counts the changes to `plans`.
    pub revision: u64,
    /// The last one is being worked on. Each before it was set aside for the next.
    pub plans: Vec<WorkPlan>,
    /// The to-do list.
    pub todos: Vec<Todo>,
    /// How many items the list has ever had, so that no id is made up twice.
    pub todos_added: u64,
}

/// Steps towards one end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WorkPlan {
    /// That end.
    pub title: String,
    /// In order.
    pub steps: Vec<WorkStep>,
}

/// One step of a plan of work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WorkStep {
    /// Unique in its plan.
    pub id: String,
    /// What is to be done.
    pub title: String,
    /// How far that is.
    pub status: StepStatus,
}

/// How far a step is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    /// It has not begun.
    #[default]
    Pending,
    /// It is being done.
    InProgress,
    /// It is done.
    Completed,
    /// It is no longer needed.
    Superseded,
}

/// One item of the to-do list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Todo {
    /// Unique in the list.
    pub id: String,
    /// Counts its versions from 1.
    pub revision: u64,
    /// What is to be done.
    pub subject: String,
    /// More about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// How far it is.
    pub status: TodoStatus,
    /// How much it matters.
    pub priority: Priority,
    /// The ids of the items that come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
}

/// How far an item is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TodoStatus {
    /// It has not begun.
    #[default]
    Pending,
    /// It is being done.
    InProgress,
    /// It is done.
    Completed,
    /// It will not be done.
    Cancelled,
    /// It cannot go on.
    Blocked,
}

/// How much an item matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Priority {
    /// More than the others.
    High,
    /// As much.
    #[default]
    Medium,
    /// Less.
    Low,
}
