//! The `zuno` binary: arguments in, text out, no policy.

mod acp;
mod advice;
mod args;
mod asking;
mod batch;
mod chat;
mod checkpoints;
mod ci_log;
mod commands;
mod conversation;
mod exit;
mod ledger;
mod live;
mod lsp;
mod probe;
mod replica;
mod terminal;
mod testing;
mod traces;
mod view;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command};
use crate::exit::{CommandError, Exit};

fn main() -> ExitCode {
    zuno_tools::runner::run_helper_if_requested();
    let cli = Cli::parse();
    terminal::set_color(cli.color);
    let exit = match (run(cli), terminal::write_error()) {
        (Err(error), _) => error.report(),
        (Ok(_), Some(error)) => {
            CommandError::new(format!("cannot write to standard output: {error}")).report()
        }
        (Ok(exit), None) => exit,
    };
    exit.into()
}

fn run(Cli { folder, command, .. }: Cli) -> Result<Exit, CommandError> {
    if let Some(folder) = folder {
        std::env::set_current_dir(&folder).map_err(|error| {
            CommandError::usage(format!("cannot enter `{}`: {error}", folder.display()))
        })?;
    }
    match command {
        Command::Init(args) => commands::init::run(args),
        Command::Import(args) => commands::import::run(args),
        Command::Check(args) => commands::check::run(args),
        Command::Test(args) => commands::test::run(args),
        Command::Trust(args) => commands::trust::run(args),
        Command::Plan(args) => commands::plan::run(args),
        Command::Diff(args) => commands::diff::run(args),
        Command::Probe(args) => commands::probe::run(args),
        Command::Exec(args) => commands::exec::exec(args),
        Command::Run(args) => commands::exec::run(args),
        Command::Chat(args) => commands::chat::chat(args),
        Command::Batch(args) => commands::batch::start(args),
        Command::Resume(args) => commands::resume::run(args),
        Command::Runs(args) => commands::runs::run(args),
        Command::Usage(args) => commands::usage::run(args),
        Command::Models(args) => commands::models::run(args),
        Command::Agent(args) => commands::inspect::agent(args),
        Command::Debug(args) => commands::inspect::debug(args),
        Command::Acp(args) => commands::chat::acp(args),
        Command::Lsp(args) => commands::lsp::run(args),
        Command::Explain(args) => commands::reference::explain(args),
        Command::Schema(args) => commands::reference::schema(args),
        Command::Completions(args) => commands::reference::completions(args),
        Command::Man(args) => commands::reference::man(args),
    }
}
