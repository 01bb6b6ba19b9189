//! The arguments of the commands that start, resume and show runs.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use zuno_schema::config::OnUnavailable;

use super::batch::{BatchFlags, NewBatchFlags};
use super::config::CompileFlags;
use super::history::ListArgs;
use super::values::{Format, one_of, positive, seconds};

// The flags of both a new and a resumed run.
#[derive(Args)]
#[command(next_help_heading = "Run flags")]
pub(crate) struct RunFlags {
    /// `json` prints one event a line
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Print text while it arrives: `delta` events in JSON, or else the primary agent's words
    #[arg(long)]
    pub stream: bool,
    /// Attach a text file, an image or a PDF; repeatable
    #[arg(long = "file", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Cancel the other nodes when one fails
    #[arg(long)]
    pub fail_fast: bool,
    /// Fail the run if a call was denied
    #[arg(long)]
    pub fail_on_denial: bool,
    #[command(flatten)]
    pub limits: LimitFlags,
}

// What a run may do and spend, with or without a person.
#[derive(Args)]
#[command(next_help_heading = "Run flags")]
pub(crate) struct LimitFlags {
    /// Grant every permission ask. This approves no `approval` node
    #[arg(long, short)]
    pub yes: bool,
    /// Stop once this many US dollars are spent
    #[arg(long, value_name = "USD", value_parser = positive)]
    pub max_cost: Option<f64>,
    /// Stop once this many tokens are spent
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_tokens: Option<u64>,
    /// Stop before starting more sessions than this
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_sessions: Option<u64>,
    /// Stop after this much running time
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// What to do with `shell` where the sandbox cannot be enforced
    #[arg(long, value_name = "ACTION", value_parser = one_of::<OnUnavailable>())]
    pub sandbox_on_unavailable: Option<OnUnavailable>,
}

// What a new run is to do.
#[derive(Args)]
#[command(next_help_heading = None)]
pub(crate) struct StartArgs {
    /// What to do; `-` reads it from standard input
    pub prompt: Option<String>,
    /// Run this workflow
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Give the workflow an input, which is read by its schema; repeatable
    #[arg(long = "input", value_name = "NAME=VALUE", value_parser = assignment, requires = "workflow")]
    pub inputs: Vec<(String, String)>,
    /// Give it the inputs in a JSON or YAML file. `--input` overrides them
    #[arg(long = "inputs", value_name = "FILE", requires = "workflow")]
    pub inputs_file: Option<PathBuf>,
    /// Run only this node, such as `each[3]`, and what it needs
    #[arg(long, value_name = "PATH", requires = "workflow")]
    pub only: Option<String>,
    /// Put the prompt to this council, such as `balanced-review`
    #[arg(long, value_name = "NAME", conflicts_with = "workflow")]
    pub council: Option<String>,
    /// Show each request and command instead of making it; needs no network and no credentials
    #[arg(long)]
    pub dry_run: bool,
    /// In a dry run, show the prompts too
    #[arg(long, short, requires = "dry_run")]
    pub verbose: bool,
    /// Load a skill into the primary agent; repeatable
    #[arg(long = "skill", value_name = "NAME", conflicts_with_all = ["workflow", "council"])]
    pub skills: Vec<String>,
    /// Adopt the nodes of RUN whose inputs are unchanged
    #[arg(long, value_name = "RUN")]
    pub reuse: Option<String>,
    /// Work in a private checkout, and leave the changes on a new branch
    #[arg(long)]
    pub worktree: bool,
    /// Run only the plan that has this digest
    #[arg(long)]
    pub digest: Option<String>,
    #[command(flatten)]
    pub flags: RunFlags,
}

#[derive(Args)]
pub(crate) struct ExecArgs {
    /// A file written by `zuno plan -o`
    pub plan: PathBuf,
    /// Use another primary agent of the plan, on its own frozen route
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub work: StartArgs,
}

#[derive(Args)]
#[command(
    mut_arg("fail_fast", |flag| flag.help("Begin no more targets once one has failed, and cancel a run's other nodes when one fails")),
    mut_arg("reuse", |flag| flag.value_name("BATCH").help("Adopt the nodes of BATCH's runs whose inputs are unchanged")),
    mut_arg("stream", |flag| flag.help("With `--format json`, print the events and deltas of every run too")),
)]
pub(crate) struct BatchArgs {
    #[command(flatten)]
    pub exec: ExecArgs,
    #[command(flatten)]
    pub batch: NewBatchFlags,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub work: StartArgs,
    #[command(flatten)]
    pub compile: CompileFlags,
}

#[derive(Args)]
#[command(group = ArgGroup::new("ruling").multiple(true).conflicts_with("text"))]
pub(crate) struct ResumeArgs {
    /// The id of a run or a batch, a unique prefix of one, `last` or `batch-last`
    pub run: String,
    /// More work for the session, taken literally; `-` reads it from standard input
    pub text: Option<String>,
    /// The session or node that gets TEXT. Default: the primary agent
    #[arg(long, value_name = "ID", requires = "text")]
    pub session: Option<String>,
    /// Make the uncertain call or command of this node or session again; repeatable
    #[arg(long, value_name = "NODE")]
    pub retry: Vec<String>,
    /// Go on without making it again; repeatable
    #[arg(long, value_name = "NODE")]
    pub skip: Vec<String>,
    /// Say yes to the approval that waits at PATH; repeatable
    #[arg(long, value_name = "PATH", group = "ruling")]
    pub approve: Vec<String>,
    /// Say no to it, which fails its node; repeatable
    #[arg(long, value_name = "PATH", group = "ruling")]
    pub reject: Vec<String>,
    /// Put TEXT on the record with each of those decisions
    #[arg(long, value_name = "TEXT", requires = "ruling", allow_hyphen_values = true)]
    pub comment: Option<String>,
    #[command(flatten)]
    pub flags: RunFlags,
    /// Go on with this target alone, named by its number or its workspace; repeatable
    #[arg(long = "target", value_name = "TARGET", help_heading = "Batch flags")]
    pub targets: Vec<String>,
    /// Go on at this Temporal server, since the one that had the batch is gone for good
    #[arg(long, help_heading = "Batch flags")]
    pub new_server: bool,
    #[command(flatten)]
    pub batch: BatchFlags,
}

#[derive(Subcommand)]
pub(crate) enum RunsCommand {
    /// List the runs, newest first
    List(ListArgs),
    /// List the batches, newest first
    Batches {
        /// How to print them
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Show a run's tree of sessions and the files that it changed, one transcript, or a batch
    Show {
        /// The id of a run or a batch, a unique prefix of one, `last` or `batch-last`
        run: String,
        /// Show the transcript of this session or node, or the output of a node that has none
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// `html` is one self-contained page
        #[arg(long, default_value = "text")]
        format: ShowFormat,
    },
    /// Print what a run changed, as a patch that `git apply` takes
    Diff {
        /// A run's id, a unique prefix of one, or `last`
        run: String,
        /// Only the changes of this node, such as `each[3]`, or of this session
        #[arg(long, value_name = "PATH")]
        node: Option<String>,
        /// Write to FILE instead of standard output
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Take a run's changes out of its workspace. Doing so again brings them back
    Undo {
        /// A run's id, a unique prefix of one, or `last`
        run: String,
        /// Only the changes of this node, such as `each[3]`, or of this session
        #[arg(long, value_name = "PATH")]
        node: Option<String>,
    },
    /// Write a run to one file, for another machine to go on with
    Export {
        /// A run's id, a unique prefix of one, or `last`
        run: String,
        /// Write to FILE instead of standard output
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Take in an exported run, to go on in this folder, and print its id
    Import {
        /// A file written by `zuno runs export`; `-` reads standard input
        file: PathBuf,
        /// Take only a run of the plan that has this digest
        #[arg(long)]
        digest: Option<String>,
    },
    /// Remove old runs with their checkpoints and clones, of every workspace. A live run is never removed
    Prune {
        /// Remove runs that ended more than DAYS ago. Default: 30, or 0 with --keep
        #[arg(long, value_name = "DAYS")]
        older_than: Option<u32>,
        /// Keep the newest N runs
        #[arg(long, value_name = "N")]
        keep: Option<usize>,
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum ShowFormat {
    Text,
    Json,
    Html,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[derive(Args)]
pub(crate) struct ProbeArgs {
    /// A plan file. Without one, the config is compiled
    #[arg(value_name = "PLAN", conflicts_with = "CompileFlags")]
    pub plan: Option<PathBuf>,
    /// Try only the routes to this provider or model; repeatable
    #[arg(long, value_name = "PROVIDER[/MODEL]")]
    pub only: Vec<String>,
    /// Stop once this many US dollars are spent
    #[arg(long, value_name = "USD", value_parser = positive)]
    pub max_cost: Option<f64>,
    /// Say what would be tried and what that could cost, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    /// How to print the results
    #[arg(long, default_value = "text")]
    pub format: Format,
    #[command(flatten)]
    pub compile: CompileFlags,
}
