//! The arguments of the commands that a person talks through.

use std::path::PathBuf;

use clap::Args;

use super::config::CompileFlags;
use super::run::LimitFlags;

#[derive(Args)]
pub(crate) struct ChatArgs {
    /// Go on with this run: its id, a unique prefix of one, or `last`
    pub run: Option<String>,
    #[command(flatten)]
    pub team: TeamArgs,
}

// The team that a person talks to.
#[derive(Args)]
pub(crate) struct TeamArgs {
    /// Offer only what this frozen plan holds, and read no config
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "configs", "isolated", "preset", "model", "variant", "thinking", "catalog", "sandbox", "trust_project",
    ])]
    pub plan: Option<PathBuf>,
    /// Use only the plan that has this digest
    #[arg(long, requires = "plan")]
    pub digest: Option<String>,
    #[command(flatten)]
    pub limits: LimitFlags,
    #[command(flatten)]
    pub compile: CompileFlags,
}
