//! The arguments of each native tool.
//!
//! A tool's definition and its parser both come from one of these types, so they cannot drift.
//! Models read the doc comments: changing one changes every plan's digest.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Definition, Tool};
use crate::tidy::tidy;

/// Reads a text file with line numbers, shows an image or a PDF, or lists a folder.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Read {
    /// The path, relative to the workspace.
    pub file_path: String,
    /// The first line to show, counted from 1.
    pub offset: Option<usize>,
    /// The most lines to show.
    pub limit: Option<usize>,
}

/// Lists the files whose paths match a glob, leaving out ignored ones.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Glob {
    /// Such as `src/**/*.rs`. Without a slash it matches file names at any depth.
    pub pattern: String,
    /// The folder to search. Default: the workspace.
    pub path: Option<String>,
}

/// Searches file contents with a regular expression, and shows `path:line: text` for each match.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Grep {
    /// A regular expression. Start it with `(?i)` to ignore case.
    pub pattern: String,
    /// The file or folder to search. Default: the workspace.
    pub path: Option<String>,
    /// A glob for the files to search, such as `*.{ts,tsx}`.
    pub include: Option<String>,
}

/// Creates a file, or replaces all of one that you have read. To change a part of a file, use `edit`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Write {
    /// The path, relative to the workspace. Missing folders are created.
    pub file_path: String,
    /// The whole new content.
    pub content: String,
}

/// Replaces exact text in a file. Read the file first, and leave out the line numbers.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Edit {
    /// The path, relative to the workspace.
    pub file_path: String,
    /// The text to replace, with enough around it to occur only once.
    pub old_string: String,
    /// The text to put in its place.
    pub new_string: String,
    /// Replace every occurrence.
    pub replace_all: Option<bool>,
}

/// Runs a shell command without input, in a sandbox that may forbid writing and the network.
/// `$TMPDIR` is writable. Nothing that it starts outlives it. Prefer the file tools for files.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Shell {
    /// The command line.
    pub command: String,
    /// Milliseconds before it is killed. Default: 120000; at most 3600000.
    pub timeout: Option<u64>,
    /// The folder to run in. Default: the workspace.
    pub workdir: Option<String>,
    /// What the command is for.
    pub description: Option<String>,
}

/// Fetches a web page or a text file over HTTP.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Webfetch {
    /// An http or https address.
    pub url: String,
    /// `html` gives the source; otherwise a page is turned into Markdown.
    pub format: Option<PageFormat>,
    /// Seconds to wait. Default: 30; at most 120.
    pub timeout: Option<u64>,
}

/// The form in which a page is returned.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PageFormat {
    /// Converted to Markdown.
    Markdown,
    /// The same as `markdown`.
    Text,
    /// As it was served.
    Html,
}

/// Lists skills, loads one's instructions, or reads a file that belongs to one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Skill {
    /// What to do.
    pub action: SkillAction,
    /// The skill, for `load` and `read_resource`.
    pub name: Option<String>,
    /// Its source, where two skills share a name.
    pub source: Option<String>,
    /// For `read_resource`: a file or folder, relative to the skill.
    pub path: Option<String>,
    /// For `read_resource`: the first line to show.
    pub offset: Option<usize>,
    /// For `list`: text to look for.
    pub query: Option<String>,
}

/// What the `skill` tool is to do.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SkillAction {
    /// Show the skills that match a query.
    #[serde(alias = "search")]
    List,
    /// Return one skill's text.
    Load,
    /// Read a file from a skill's folder.
    ReadResource,
}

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

/// How this version of zuno describes `tool` to a model. A run uses the copy in its plan.
pub(crate) fn definition(tool: Tool) -> Definition {
    let mut parameters = match tool {
        Tool::Read => schema::<Read>(),
        Tool::Glob => schema::<Glob>(),
        Tool::Grep => schema::<Grep>(),
        Tool::Write => schema::<Write>(),
        Tool::Edit => schema::<Edit>(),
        Tool::Shell => schema::<Shell>(),
        Tool::Webfetch => schema::<Webfetch>(),
        Tool::Skill => schema::<Skill>(),
        Tool::Task => schema::<Task>(),
        Tool::Workflow => schema::<Workflow>(),
        Tool::CouncilRun => schema::<CouncilRun>(),
        Tool::Job => schema::<Job>(),
        Tool::JobCancel => schema::<JobCancel>(),
    };
    let description = parameters.remove("description").unwrap_or_default();
    let description = description.as_str().unwrap_or_default();
    Definition::new(description, crate::json::object(parameters.to_value()))
}

fn schema<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    generator.into_root_schema_for::<T>()
}

/// Keeps to the subset of JSON Schema that every provider reads: no references, no unions.
fn simplify(schema: &mut Schema) {
    // An optional enum is a union of the enum and null.
    if let Some(Value::Array(mut choices)) = schema.remove("anyOf")
        && let Some(Value::Object(choice)) = choices.first_mut().map(Value::take)
    {
        for (key, value) in choice {
            schema.ensure_object().entry(key).or_insert(value);
        }
    }
    tidy(schema);
    for key in ["title", "format", "default"] {
        schema.remove(key);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind @ Value::Array(_)) = schema.get_mut("type") {
        *kind = kind[0].take();
    }
}
