//! The arguments of the tools that start children and manage jobs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Delegates one bounded task to a child agent, which sees nothing of this conversation.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Task {
    /// The agent to delegate to.
    pub agent: String,
    /// The outcome to reach, in a sentence.
    pub objective: String,
    /// What the child must hand back.
    pub deliverable: String,
    /// How to go about it, with the paths and facts that the child needs.
    pub instructions: String,
    /// What would show that it succeeded.
    pub success_evidence: String,
    /// Paths to stay in, and to stay out of.
    pub scope: Option<TaskScope>,
    /// Rules for the child.
    pub constraints: Option<TaskConstraints>,
    /// A short label for people. It does not replace `objective`.
    pub intent: Option<String>,
    /// Continues the earlier child with this id, which keeps its history and its model.
    pub task_id: Option<String>,
    /// Returns a job id at once. Only for when you have other work to do meanwhile.
    pub background: Option<bool>,
    /// With `background`: `nextStep` (default) wakes you with the report, `quiet` only stores it.
    #[serde(rename = "reportDelivery")]
    pub report_delivery: Option<Delivery>,
    /// The child's model, in place of its usual one.
    pub model: Option<String>,
    /// A variant of `model`.
    pub effort: Option<String>,
}

/// `nextStep` wakes the parent with the job's report; `quiet` only stores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    /// The report wakes the parent.
    #[default]
    NextStep,
    /// The report waits until the parent asks for it.
    Quiet,
}

/// The paths of a task.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskScope {
    /// Paths to stay in.
    #[schemars(description = "")]
    pub include: Vec<String>,
    /// Paths to stay out of.
    #[schemars(description = "")]
    pub exclude: Vec<String>,
}

/// The rules of a task.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskConstraints {
    /// What the child has to do.
    #[schemars(description = "")]
    pub must: Vec<String>,
    /// What it may not do.
    #[schemars(description = "")]
    pub must_not: Vec<String>,
}

/// Runs a configured workflow, whose agents and order are fixed, and returns each node's output.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Workflow {
    /// The workflow to run.
    pub workflow: String,
    /// What it should work on. Every node receives this.
    pub prompt: String,
    /// The workflow's inputs. A run describes them by the schemas in its plan.
    #[schemars(skip)]
    pub inputs: Option<crate::json::Object>,
    /// A short label for people.
    pub description: Option<String>,
    /// Returns a job id at once.
    pub background: Option<bool>,
    /// With `background`: `nextStep` (default) wakes you with the report, `quiet` only stores it.
    pub report_delivery: Option<Delivery>,
}

/// Has several agents assess one question independently, and returns a synthesis of their reports.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CouncilRun {
    /// The question, with all the context that the seats need.
    pub question: String,
    /// The council to convene.
    pub preset: Option<String>,
    /// A short label for people.
    pub description: Option<String>,
    /// Returns a job id at once.
    pub background: Option<bool>,
    /// With `background`: `nextStep` (default) wakes you with the report, `quiet` only stores it.
    pub report_delivery: Option<Delivery>,
}

/// Checks on one of your background jobs.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Job {
    /// The id that starting the job returned.
    #[serde(rename = "jobID")]
    pub job_id: String,
    /// `status` gives its state, `result` (default) also its report, `wait` waits for the report.
    pub action: Option<JobAction>,
}

/// What the `job` tool is to do.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobAction {
    /// Say how the job stands.
    Status,
    /// Wait for its report.
    Wait,
    /// Return its report if it has one.
    Result,
}

/// Cancels one of your background jobs, and waits until it has stopped.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct JobCancel {
    /// The id that starting the job returned.
    #[serde(rename = "jobID")]
    pub job_id: String,
}
