//! The arguments of `zuno test`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};

use super::config::CompileFlags;

#[derive(Args)]
#[command(group = ArgGroup::new("new").conflicts_with_all(["filter", "format", "coverage", "run_commands", "verbose"]))]
pub(crate) struct TestArgs {
    /// Run only the tests whose names contain this
    pub filter: Option<String>,
    /// Test this plan file, and read no config
    #[arg(long, value_name = "FILE", conflicts_with_all = ["CompileFlags", "from"])]
    pub plan: Option<PathBuf>,
    /// How to print the results
    #[arg(long, default_value = "text")]
    pub format: TestFormat,
    /// Name the nodes, and the sides of conditions, that no test reaches
    #[arg(long)]
    pub coverage: bool,
    /// Really run commands and scripted edits, sandboxed, in a copy of the workspace
    #[arg(long, value_name = "WHICH", num_args = 0..=1, require_equals = true, default_missing_value = "missing")]
    pub run_commands: Option<RealCommands>,
    /// Show each test's steps, prompts, calls and the output of its commands
    #[arg(long, short)]
    pub verbose: bool,
    /// Write a test that takes the way of RUN: an id, a unique prefix of one, or `last`
    #[arg(long, value_name = "RUN", group = "new", conflicts_with = "CompileFlags")]
    pub from: Option<String>,
    /// Write a first test of WORKFLOW, with values that are made up from its schemas
    #[arg(long, value_name = "WORKFLOW", group = "new")]
    pub scaffold: Option<String>,
    /// Write that test to FILE, and not into .zuno/test/; `-` is standard output
    #[arg(long, short, value_name = "FILE", requires = "new")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub compile: CompileFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum RealCommands {
    /// The commands that have no stand-in, as with the flag alone
    Missing,
    /// Every command, in place of its stand-in
    All,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum TestFormat {
    Text,
    Json,
    Junit,
    /// Text, and an annotation for each finding
    Github,
}
