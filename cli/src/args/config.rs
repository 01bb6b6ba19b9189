//! The arguments of the commands that write, compile and compare config.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use zuno_compiler::import::Program;
use zuno_schema::config::SandboxMode;

use super::values::one_of;

#[derive(Args)]
#[command(next_help_heading = "Compile flags")]
pub(crate) struct CompileFlags {
    /// Lay FILE over all other config; repeatable
    #[arg(long = "config", value_name = "FILE")]
    pub configs: Vec<PathBuf>,
    /// Use only flags and the project's own files: for CI and committed plans
    #[arg(long)]
    pub isolated: bool,
    /// Use this preset
    #[arg(long, value_name = "NAME")]
    pub preset: Option<String>,
    /// Select the primary agent, or try a subagent alone
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Run the primary agent on this model
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub model: Option<String>,
    /// Run the primary agent with this reasoning level or variant
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
    /// Run the primary agent with `high` reasoning, or else the strongest that it has
    #[arg(long, conflicts_with = "variant")]
    pub thinking: bool,
    /// Lay the declared providers over this models.dev file
    #[arg(long, value_name = "FILE")]
    pub catalog: Option<PathBuf>,
    /// Set the sandbox mode
    #[arg(long, value_name = "MODE", value_parser = one_of::<SandboxMode>())]
    pub sandbox: Option<SandboxMode>,
    /// Trust the project's files like your own config, for this command
    #[arg(long)]
    pub trust_project: bool,
}

#[derive(Args)]
pub(crate) struct InitArgs {
    /// The provider and the model's id there
    #[arg(value_name = "PROVIDER/MODEL", conflicts_with_all = ["provider", "model"])]
    pub route: Option<String>,
    /// openai, anthropic, google, openrouter, ollama, llama.cpp, or any name with --base-url
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// The model's id at the provider
    #[arg(long, value_name = "ID")]
    pub model: Option<String>,
    /// The address of an OpenAI-compatible server, such as http://localhost:8000/v1
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The variable that holds the key
    #[arg(long, value_name = "VARIABLE")]
    pub env: Option<String>,
}

#[derive(Args)]
pub(crate) struct ImportArgs {
    /// The program whose config is in this folder
    #[arg(value_parser = one_of::<Program>())]
    pub program: Program,
    /// List what would be written and what would be left out, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub(crate) struct CheckArgs {
    /// How to print the findings
    #[arg(long, default_value = "human")]
    pub format: CheckFormat,
    /// Exit 1 on warnings too
    #[arg(long)]
    pub deny_warnings: bool,
    /// Drop the warnings and notes of RULE; repeatable
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// Apply the unambiguous repairs, keeping comments and layout
    #[arg(long)]
    pub fix: bool,
    #[command(flatten)]
    pub compile: CompileFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum CheckFormat {
    Human,
    Short,
    Json,
    Github,
    Sarif,
}

#[derive(Args)]
pub(crate) struct LspArgs {
    /// Some editors pass this; there is no other way to connect
    #[arg(long, hide = true)]
    pub stdio: bool,
    #[command(flatten)]
    pub compile: CompileFlags,
}

#[derive(Args)]
pub(crate) struct TrustArgs {
    /// Grant it without a question
    #[arg(short, long)]
    pub yes: bool,
    /// Take back all that the project was granted
    #[arg(long, conflicts_with = "yes")]
    pub revoke: bool,
    /// Lay FILE over all other config, as your runs do; repeatable
    #[arg(long = "config", value_name = "FILE")]
    pub configs: Vec<PathBuf>,
    /// The models.dev file that your runs use
    #[arg(long, value_name = "FILE")]
    pub catalog: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct PlanArgs {
    /// Write the plan to FILE; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// `json` is the plan itself
    #[arg(long, default_value = "table")]
    pub format: PlanFormat,
    /// Show why AGENT has its route and its tools
    #[arg(long, value_name = "AGENT", conflicts_with_all = ["output", "check"])]
    pub why: Option<String>,
    /// Exit 1, with the differences, if the config no longer compiles to FILE
    #[arg(long, value_name = "FILE", conflicts_with = "output")]
    pub check: Option<PathBuf>,
    #[command(flatten)]
    pub compile: CompileFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum PlanFormat {
    Table,
    Json,
    Mermaid,
}

#[derive(Args)]
pub(crate) struct DiffArgs {
    /// The earlier plan
    pub old: PathBuf,
    /// The later plan
    pub new: PathBuf,
    /// How to print the changes
    #[arg(long, default_value = "text")]
    pub format: DiffFormat,
    /// Also show the changed lines of prompts and skills
    #[arg(short, long)]
    pub verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum DiffFormat {
    Text,
    Markdown,
    Json,
}
