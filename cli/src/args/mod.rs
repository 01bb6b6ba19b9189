//! The command line.

mod batch;
mod chat;
mod config;
mod history;
mod inspect;
mod run;
mod test;
mod values;

use std::path::PathBuf;

use clap::{ColorChoice, Parser, Subcommand};

pub(crate) use self::batch::*;
pub(crate) use self::chat::*;
pub(crate) use self::config::*;
pub(crate) use self::history::*;
pub(crate) use self::inspect::*;
pub(crate) use self::run::*;
pub(crate) use self::test::*;
pub(crate) use self::values::Format;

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
5 waiting for an approval, 130 interrupted."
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

// Only the chosen command's arguments are built. A doc comment on one of their structs would then
// replace the command's own.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Write a starter config for one provider and model
    #[command(after_help = "\
Examples:
  zuno init anthropic/MODEL
  zuno init ollama/qwen3
  zuno init llama.cpp/smol --base-url http://127.0.0.1:8080/v1
  zuno init --provider mygateway --model MODEL --base-url https://llm.example.com/v1 --env MY_KEY")]
    Init(InitArgs),
    /// Write zuno config from that of Claude Code or opencode
    #[command(after_help = "\
Examples:
  zuno import claude --dry-run
  zuno import opencode")]
    Import(ImportArgs),
    /// Lint the config, and report every fault
    #[command(after_help = "\
Examples:
  zuno check
  zuno check --isolated --deny-warnings --format github
  zuno check --fix")]
    Check(CheckArgs),
    /// Run the tests in .zuno/test/ on stand-ins, with no key and no side effect
    #[command(after_help = "\
Examples:
  zuno test --coverage
  zuno test review --plan zuno.plan.json --format junit
  zuno test --scaffold review
  zuno test --from last")]
    Test(TestArgs),
    /// Show what the project's config asks for, and remember that you grant it
    #[command(after_help = "\
Examples:
  zuno trust
  zuno trust --yes
  zuno trust --revoke")]
    Trust(TrustArgs),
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
    /// Try each route against its real provider, with a few tiny requests
    #[command(after_help = "\
Examples:
  zuno probe
  zuno probe zuno.plan.json --max-cost 0.50
  zuno probe --only anthropic --dry-run")]
    Probe(ProbeArgs),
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
  zuno run --workflow release-check --reuse last \"Review v1.2.0\"
  zuno run --workflow review --input base=main --only 'each[3]'")]
    Run(RunArgs),
    /// Talk with the team in a full-screen terminal client
    #[command(after_help = "\
Examples:
  zuno chat
  zuno chat last
  zuno chat --plan zuno.plan.json --max-cost 5")]
    Chat(ChatArgs),
    /// Run a frozen plan on many folders or repositories, under one budget
    #[command(after_help = "\
The budget flags hold for all targets together, and so do the limits of each provider.

Examples:
  zuno batch zuno.plan.json --each repos.txt --workflow upgrade --limit 3
  zuno batch zuno.plan.json --each repos.txt \"Which licence is this under?\" --max-cost 5
  zuno batch zuno.plan.json --each repos.txt --workflow upgrade --temporal --store s3://runs/zuno")]
    Batch(BatchArgs),
    /// Go on with a run or a batch that stopped, or give a session more work
    #[command(after_help = "\
Examples:
  zuno resume last --max-cost 5
  zuno resume last --retry upgrade
  zuno resume last --approve ok --comment \"Ship it\"
  zuno resume last --session s2 \"Also check the tests\"
  zuno resume BATCH --approve ok --target billing")]
    Resume(ResumeArgs),
    /// List, inspect, move and remove past runs
    #[command(subcommand, after_help = "Example:\n  zuno runs show last --format html > run.html")]
    Runs(RunsCommand),
    /// Show the tokens and the cost of past runs, removed ones included
    #[command(after_help = "\
Examples:
  zuno usage --since 7d --by workflow
  zuno usage --by day --format csv > spend.csv")]
    Usage(UsageArgs),
    /// List the models that routes can name
    #[command(after_help = "Example:\n  zuno models openai --verbose --refresh")]
    Models(ModelsArgs),
    /// Inspect the agents
    #[command(subcommand, after_help = "Example:\n  zuno agent list --format json")]
    Agent(AgentCommand),
    /// Inspect config, permissions, prompts and the sandbox
    #[command(subcommand, after_help = "Example:\n  zuno debug agent explorer")]
    Debug(DebugCommand),
    /// Let an editor drive the team, by the Agent Client Protocol
    #[command(after_help = "Examples:\n  zuno acp\n  zuno acp --plan zuno.plan.json --max-cost 5")]
    Acp(TeamArgs),
    /// Serve an editor over standard input and output, as a language server
    #[command(after_help = "Example:\n  zuno lsp --isolated")]
    Lsp(LspArgs),
    /// Explain a rule of `zuno check`, or list them all
    #[command(after_help = "Example:\n  zuno explain dead-grant")]
    Explain(ExplainArgs),
    /// Print the JSON Schema of a published format
    #[command(after_help = "Example:\n  zuno schema config > zuno.schema.json")]
    Schema(SchemaArgs),
    /// Print shell completions
    #[command(after_help = "Example:\n  source <(zuno completions bash)")]
    Completions(CompletionsArgs),
    /// Write a man page for zuno, and one for each command
    #[command(after_help = "Example:\n  zuno man ~/.local/share/man/man1")]
    Man(ManArgs),
}
