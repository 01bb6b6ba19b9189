//! The arguments of the tools that act on a workspace, or on the web.

use schemars::JsonSchema;
use serde::Deserialize;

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

/// Changes several files at once, or none if a part does not fit. Read the files first.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApplyPatch {
    /// Sections between the lines `*** Begin Patch` and `*** End Patch`. Each starts with
    /// `*** Add File: PATH` (then `+` lines), `*** Delete File: PATH`, or `*** Update File: PATH`
    /// (then perhaps `*** Move to: PATH`, and hunks). A hunk is `@@`, perhaps with a line above the
    /// change, and lines that start with a space, `-` or `+`.
    pub patch_text: String,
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
    /// Whether it runs beside the session. A run describes this to an agent that has `bg`.
    #[schemars(skip)]
    pub background: Option<bool>,
}

/// Follows the commands that `shell` has started in the background.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Bg {
    /// `output` gives what is new, and `wait` first waits for the end.
    pub action: BgAction,
    /// The id that `shell` returned.
    #[serde(rename = "taskID")]
    pub task_id: Option<String>,
    /// The byte of the output to start at.
    pub cursor: Option<usize>,
    /// The most bytes to show. Default: 16384.
    pub limit: Option<usize>,
    /// Milliseconds to wait. Default: 30000; at most 60000.
    pub timeout: Option<u64>,
}

/// What the `bg` tool is to do.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BgAction {
    /// Say how each command stands.
    List,
    /// Show a command's output.
    Output,
    /// Wait for its end, and show its output.
    Wait,
    /// Kill it.
    Cancel,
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

/// Asks a language server where a symbol is defined or used, or what it is.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lsp {
    /// What to ask.
    pub operation: LspOperation,
    /// A source file. For `workspaceSymbol`, any in the language.
    pub file_path: String,
    /// The symbol's line, counted from 1.
    pub line: Option<usize>,
    /// Its column, counted from 1.
    pub character: Option<usize>,
    /// For `workspaceSymbol`: a part of the name.
    pub query: Option<String>,
}

/// What the `lsp` tool is to ask.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum LspOperation {
    /// Where the symbol is defined.
    GoToDefinition,
    /// Where it is used.
    FindReferences,
    /// Its type and its documentation.
    Hover,
    /// The symbols of the file.
    DocumentSymbol,
    /// The symbols of the workspace that match a query.
    WorkspaceSymbol,
    /// What implements it.
    GoToImplementation,
    /// The function that it names.
    PrepareCallHierarchy,
    /// What calls that.
    IncomingCalls,
    /// What that calls.
    OutgoingCalls,
}

/// Searches the web, and gives the address and an excerpt of each page.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WebSearch {
    /// A few different queries, which run together.
    pub queries: Vec<String>,
}
