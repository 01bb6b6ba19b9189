//! The one list of native tools.

pub mod arguments;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::json::Object;

/// What a model is told about a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ToolDefinition")]
#[non_exhaustive]
pub struct Definition {
    /// What the tool does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Object,
}

impl Definition {
    /// A definition with this description and argument schema.
    pub fn new(description: impl Into<String>, parameters: Object) -> Self {
        Self { description: description.into(), parameters }
    }
}

/// A tool that the executor implements. Tools are offered to a model in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tool {
    /// Shows a file or lists a folder.
    Read,
    /// Finds files by name.
    Glob,
    /// Finds lines by content.
    Grep,
    /// Creates or replaces a file.
    Write,
    /// Replaces text in a file.
    Edit,
    /// Runs a command line.
    Shell,
    /// Fetches a page.
    Webfetch,
    /// Lists and loads skills.
    Skill,
    /// Delegates to one child.
    Task,
    /// Runs a workflow.
    Workflow,
    /// Convenes a council.
    CouncilRun,
    /// Checks on a background job.
    Job,
    /// Stops a background job.
    JobCancel,
    /// Changes several files at once.
    ApplyPatch,
    /// Shows the plan of work.
    PlanGet,
    /// Changes it.
    PlanUpdate,
    /// Shows the to-do list.
    TodoGet,
    /// Changes it.
    TodoUpdate,
    /// Asks the person who is there.
    Question,
    /// Follows a command that runs in the background.
    Bg,
    /// Asks a language server about code.
    Lsp,
    /// Searches the web.
    WebSearch,
}

impl Tool {
    /// Every tool, in the order in which they are offered.
    pub const ALL: &[Tool] = Self::VARIANTS;

    /// The name that a model calls the tool by.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The key under which permission rules govern the tool.
    pub fn permission(self) -> &'static str {
        match self {
            Self::Write | Self::ApplyPatch => Self::Edit.name(),
            tool => tool.name(),
        }
    }

    /// Whether rules know it by its own name, and not by another tool's.
    pub fn has_own_permission(self) -> bool {
        self.permission() == self.name()
    }

    /// Whether it is one of the file tools that write.
    pub fn changes_files(self) -> bool {
        matches!(self, Self::Write | Self::Edit | Self::ApplyPatch)
    }

    /// Whether plans of the first format knew it.
    pub fn is_of_format_1(self) -> bool {
        self <= Self::JobCancel
    }

    /// Whether it delegates.
    pub fn starts_children(self) -> bool {
        matches!(self, Self::Task | Self::Workflow | Self::CouncilRun)
    }

    /// Whether it shows or changes the plan of work or the to-do list.
    pub fn tracks_progress(self) -> bool {
        matches!(self, Self::PlanGet | Self::PlanUpdate | Self::TodoGet | Self::TodoUpdate)
    }

    /// Whether it acts on background jobs.
    pub fn manages_jobs(self) -> bool {
        matches!(self, Self::Job | Self::JobCancel)
    }
}

/// Tools of the Zuno format that stay valid in config although zuno does not provide them.
pub const NOT_PROVIDED: &[&str] = &[
    "execute",
    "experience_search",
    "goal_get",
    "goal_propose",
    "goal_update",
    "job_reconcile",
    "list",
    "memory_read",
    "memory_update",
    "plan_enter",
    "plan_exit",
    "report_write",
    "task_report",
    "tool_search",
];

/// The permission for paths outside the workspace.
pub const EXTERNAL_DIRECTORY: &str = "external_directory";

/// Permission keys that are not tools.
pub const OTHER_PERMISSIONS: &[&str] = &[EXTERNAL_DIRECTORY, "doom_loop"];

/// What the ids of an MCP server's tools start with.
pub fn mcp_prefix(server: &str) -> String {
    format!("{}_", wire_name(server))
}

/// `name` in the alphabet that every provider accepts for a tool.
pub fn wire_name(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}
