//! The arguments of the tools that show progress to a person, or ask them.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::agenda::{Priority, StepStatus, TodoStatus};

/// Shows the plan of work, which all agents of this run share.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PlanGet {}

/// Writes the plan of work that a person follows. Keep one for work of several steps.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PlanUpdate {
    /// `create` replaces the plan, `append` adds steps, `patch` changes them by `id`, `push` starts
    /// a sub-plan, and `pop` ends that.
    pub action: PlanAction,
    /// Fails the call if the plan has another revision.
    pub expected_revision: Option<u64>,
    /// What the plan is for.
    pub title: Option<String>,
    /// The new or changed steps.
    #[serde(default)]
    pub steps: Vec<StepChange>,
}

/// What `plan_update` is to do.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanAction {
    /// Replace all plans with a new one.
    Create,
    /// Change steps.
    Patch,
    /// Add steps.
    Append,
    /// Set the plan aside for a sub-plan.
    Push,
    /// Return to the plan that was set aside.
    Pop,
}

/// A new step, or what changes of one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct StepChange {
    /// For `patch`.
    pub id: Option<String>,
    /// What is to be done.
    pub title: Option<String>,
    /// Default: `pending`.
    pub status: Option<StepStatus>,
}

/// Shows the to-do list, which all agents of this run share.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TodoGet {}

/// Changes the to-do list.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TodoUpdate {
    /// All of them are made, or none.
    pub changes: Vec<TodoChange>,
}

/// One change to the to-do list.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct TodoChange {
    /// What to do.
    pub action: TodoAction,
    /// The item. `add` makes one up if there is none.
    pub id: Option<String>,
    /// Fails the call if the item has another revision.
    pub expected_revision: Option<u64>,
    /// What is to be done, in a line.
    pub subject: Option<String>,
    /// More about it.
    pub description: Option<String>,
    /// Default: `pending`.
    pub status: Option<TodoStatus>,
    /// Default: `medium`.
    pub priority: Option<Priority>,
    /// The ids of the items that come first.
    pub dependencies: Option<Vec<String>>,
}

/// What becomes of an item.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TodoAction {
    /// It is new.
    Add,
    /// The fields that are given change.
    Update,
    /// It is taken off the list.
    Remove,
}

/// Asks the person you work for, and waits. Only for what you cannot find out or decide yourself.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Questions {
    /// Up to 8.
    pub questions: Vec<Inquiry>,
}

/// One question of a model's.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct Inquiry {
    /// The whole question.
    pub question: String,
    /// Its topic, in a word or two.
    #[serde(default)]
    pub header: String,
    /// Up to 9 answers to choose from. The person can always write another.
    #[serde(default)]
    pub options: Vec<InquiryOption>,
    /// Whether several may be chosen.
    pub multiple: Option<bool>,
}

/// An answer that a person can choose.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct InquiryOption {
    /// The answer.
    pub label: String,
    /// What it means.
    #[serde(default)]
    pub description: String,
}
