//! The arguments of the commands that only show something.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use zuno_schema::config::{Network, SandboxMode};

use super::config::CompileFlags;
use super::values::{Format, one_of};

// The flags of every view of the config.
#[derive(Args)]
pub(crate) struct ViewFlags {
    /// How to print
    #[arg(long, default_value = "text")]
    pub format: Format,
    #[command(flatten)]
    pub compile: CompileFlags,
}

#[derive(Args)]
pub(crate) struct ModelsArgs {
    /// Only this provider's models
    pub provider: Option<String>,
    /// Also show limits, prices and capabilities
    #[arg(short, long)]
    pub verbose: bool,
    /// First download the models.dev catalog into the cache
    #[arg(long)]
    pub refresh: bool,
    #[command(flatten)]
    pub view: ViewFlags,
}

#[derive(Subcommand)]
pub(crate) enum AgentCommand {
    /// List the agents with their routes and tools
    List(ViewFlags),
}

#[derive(Subcommand)]
pub(crate) enum DebugCommand {
    /// Show each merged value with its origin; secrets are masked
    Config(ViewFlags),
    /// Show one agent's route, tools, rules, skills and sandbox
    Agent {
        /// The agent
        name: String,
        /// Start the MCP servers that it can use, and list their tools
        #[arg(long)]
        live: bool,
        #[command(flatten)]
        view: ViewFlags,
    },
    /// Show the permission rules in force
    Permissions(ViewFlags),
    /// Show where each part of a run's prompts came from
    Prompt {
        /// A run's id, a unique prefix of one, or `last`
        #[arg(default_value = "last")]
        run: String,
        /// Only this session or node
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// Also print the text
        #[arg(long)]
        show_sensitive: bool,
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Say whether this machine can sandbox commands
    Sandbox {
        /// The mode to try
        #[arg(long, default_value = "workspace-write", value_parser = one_of::<SandboxMode>())]
        mode: SandboxMode,
        /// The network setting to try
        #[arg(long, default_value = "deny", value_parser = one_of::<Network>())]
        network: Network,
        /// Prove it by trying what should and should not work
        #[arg(long)]
        check: bool,
        #[arg(long, default_value = "text")]
        format: Format,
    },
}

#[derive(Args)]
pub(crate) struct ExplainArgs {
    /// A rule's id. Without one, every rule is printed as Markdown
    pub rule: Option<String>,
}

#[derive(Args)]
pub(crate) struct SchemaArgs {
    pub format: Published,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Published {
    Config,
    Plan,
    Event,
    Test,
}

#[derive(Args)]
pub(crate) struct CompletionsArgs {
    pub shell: clap_complete::Shell,
}

#[derive(Args)]
pub(crate) struct ManArgs {
    /// The folder to write them to. It is created if need be
    #[arg(value_name = "DIR")]
    pub output: PathBuf,
}
