//! The command line.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use strum::VariantNames;
use zuno_schema::config::{Network, OnUnavailable, SandboxMode};

/// A config compiler and lean executor for teams of LLM agents.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  zuno init ollama/qwen3                  Write a starter config
  zuno check                              Lint it
  zuno plan -o zuno.plan.json             Show the routes and freeze them
  zuno exec zuno.plan.json \"Fix the bug\"  Run the frozen plan

Exit codes: 0 success, 1 findings or a failed run, 2 usage, 3 run refused, 4 budget spent,
130 interrupted."
)]
pub(crate) struct Cli {
    /// Work in DIR, as if started there. Other paths are relative to it
    #[arg(short = 'C', global = true, value_name = "DIR", display_order = 900)]
    pub folder: Option<PathBuf>,
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 901)]
    pub color: ColorChoice,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a starter config for one provider and model
    #[command(after_help = "\
Examples:
  zuno init anthropic/MODEL
  zuno init ollama/qwen3
  zuno init llama.cpp/smol --base-url http://127.0.0.1:8080/v1
  zuno init --provider mygateway --model MODEL --base-url https://llm.example.com/v1 --env MY_KEY")]
    Init(InitArgs),
    /// Lint the config, and report every fault
    #[command(after_help = "\
Examples:
  zuno check
  zuno check --isolated --deny-warnings --format github
  zuno check --fix")]
    Check(CheckArgs),
    /// Show the resolved routes, and freeze them into a plan
    #[command(after_help = "\
Examples:
  zuno plan --isolated -o zuno.plan.json
  zuno plan --isolated --check zuno.plan.json
  zuno plan --why explorer")]
    Plan(PlanArgs),
    /// Show what changed in meaning between two plans
    #[command(after_help = "Example:\n  zuno diff old.plan.json zuno.plan.json --format markdown")]
    Diff(DiffArgs),
    /// Run a frozen plan, without reading config
    #[command(after_help = "\
Examples:
  zuno exec zuno.plan.json \"Why does the build fail?\"
  zuno exec zuno.plan.json --workflow release-check --dry-run
  git diff | zuno exec zuno.plan.json - --council balanced-review --max-cost 2")]
    Exec(ExecArgs),
    /// Plan, then exec, in one step
    #[command(after_help = "\
Examples:
  zuno run \"Explain this repository\"
  zuno run --workflow release-check --reuse last \"Review v1.2.0\"")]
    Run(RunArgs),
    /// Go on with a run that stopped, or give one of its sessions more work
    #[command(after_help = "\
Examples:
  zuno resume last --max-cost 5
  zuno resume last --retry upgrade
  zuno resume last --session s2 \"Also check the tests\"")]
    Resume(ResumeArgs),
    /// List, inspect and remove past runs
    #[command(subcommand, after_help = "Example:\n  zuno runs show last --format html > run.html")]
    Runs(RunsCommand),
    /// List the models that routes can name
    #[command(after_help = "Example:\n  zuno models openai --verbose --refresh")]
    Models(ModelsArgs),
    /// Inspect the agents
    #[command(subcommand, after_help = "Example:\n  zuno agent list --format json")]
    Agent(AgentCommand),
    /// Inspect config, permissions, prompts and the sandbox
    #[command(subcommand, after_help = "Example:\n  zuno debug agent explorer")]
    Debug(DebugCommand),
    /// Explain a rule of `zuno check`, or list them all
    #[command(after_help = "Example:\n  zuno explain dead-grant")]
    Explain(ExplainArgs),
    /// Print the JSON Schema of a published format
    #[command(after_help = "Example:\n  zuno schema config > zuno.schema.json")]
    Schema(SchemaArgs),
    /// Print shell completions
    #[command(after_help = "Example:\n  source <(zuno completions bash)")]
    Completions(CompletionsArgs),
}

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
    /// Select the primary agent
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
    /// Let the project's files start programs, widen the sandbox and read outside the worktree
    #[arg(long)]
    pub trust_project: bool,
}

/// The flags of both a new and a resumed run.
#[derive(Args)]
#[command(next_help_heading = "Run flags")]
pub(crate) struct RunFlags {
    /// `json` prints one event a line
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Attach a text file, an image or a PDF; repeatable
    #[arg(long = "file", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Cancel the other nodes when one fails
    #[arg(long)]
    pub fail_fast: bool,
    /// Grant every permission ask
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

/// What a new run is to do.
#[derive(Args)]
#[command(next_help_heading = None)]
pub(crate) struct Work {
    /// What to do; `-` reads it from standard input
    pub prompt: Option<String>,
    /// Run this workflow
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Put the prompt to this council, such as `balanced-review`
    #[arg(long, value_name = "NAME", conflicts_with = "workflow")]
    pub council: Option<String>,
    /// Show each request instead of sending it; needs no network and no credentials
    #[arg(long)]
    pub dry_run: bool,
    /// Load a skill into the primary agent; repeatable
    #[arg(long = "skill", value_name = "NAME", conflicts_with_all = ["workflow", "council"])]
    pub skills: Vec<String>,
    /// Adopt the nodes of RUN whose inputs are unchanged
    #[arg(long, value_name = "RUN")]
    pub reuse: Option<String>,
    /// Run only the plan that has this digest
    #[arg(long)]
    pub digest: Option<String>,
    #[command(flatten)]
    pub flags: RunFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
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

#[derive(Args)]
pub(crate) struct ExecArgs {
    /// A file written by `zuno plan -o`
    pub plan: PathBuf,
    /// Use another primary agent of the plan, on its own frozen route
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub work: Work,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub work: Work,
    #[command(flatten)]
    pub compile: CompileFlags,
}

#[derive(Args)]
pub(crate) struct ResumeArgs {
    /// A run's id, a unique prefix of one, or `last`
    pub run: String,
    /// More work for the session, taken literally; `-` reads it from standard input
    pub text: Option<String>,
    /// The session or node that gets TEXT. Default: the primary agent
    #[arg(long, value_name = "ID", requires = "text")]
    pub session: Option<String>,
    /// Make the uncertain call of this node or session again; repeatable
    #[arg(long, value_name = "NODE")]
    pub retry: Vec<String>,
    /// Go on without making the uncertain call of this node or session again; repeatable
    #[arg(long, value_name = "NODE")]
    pub skip: Vec<String>,
    #[command(flatten)]
    pub flags: RunFlags,
}

#[derive(Subcommand)]
pub(crate) enum RunsCommand {
    /// List the runs, newest first
    List {
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Show a run's tree of sessions, or one transcript
    Show {
        /// A run's id, a unique prefix of one, or `last`
        run: String,
        /// Show the transcript of this session or node
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// `html` is one self-contained page
        #[arg(long, default_value = "text")]
        format: ShowFormat,
    },
    /// Remove old runs, of every workspace. A live run is never removed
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

/// The flags of every view of the config.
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
        #[command(flatten)]
        view: ViewFlags,
    },
    /// Show the permission rules in force
    Permissions(ViewFlags),
    /// Show where each part of a run's prompts came from
    Prompt {
        /// A run's id, a unique prefix of one, or `last`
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
}

#[derive(Args)]
pub(crate) struct CompletionsArgs {
    pub shell: clap_complete::Shell,
}

fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("it must be a number above 0")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    Duration::try_from_secs_f64(positive(text)?).map_err(|_| "it is too large")
}
