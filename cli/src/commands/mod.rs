//! One module for each command, and the steps that they share.

pub(crate) mod batch;
mod batches;
mod changes;
pub(crate) mod chat;
pub(crate) mod check;
pub(crate) mod diff;
pub(crate) mod exec;
pub(crate) mod import;
pub(crate) mod init;
mod inputs;
pub(crate) mod inspect;
mod live_tools;
pub(crate) mod lsp;
pub(crate) mod models;
mod new_test;
pub(crate) mod plan;
pub(crate) mod probe;
pub(crate) mod reference;
pub(crate) mod resume;
pub(crate) mod runs;
pub(crate) mod test;
mod transfer;
pub(crate) mod trust;
pub(crate) mod usage;

use std::path::{Path, PathBuf};

use tokio::runtime::Builder;
use zuno_batch::Shelf;
use zuno_compiler::{Compilation, Environment, Options, ReasoningFlag};
use zuno_diagnostics::Severity;
use zuno_diagnostics::text::count;
use zuno_executor::{Refusal, Store};

use crate::args::CompileFlags;
use crate::exit::{CommandError, Exit};
use crate::ledger::{Ledger, Listing};
use crate::terminal;

fn workspace() -> Result<PathBuf, CommandError> {
    Path::new(".")
        .canonicalize()
        .map_err(|error| CommandError::usage(format!("cannot find the working folder: {error}")))
}

/// The options of a compilation in the working folder, with no flags.
fn default_options() -> Result<Options, CommandError> {
    let (folder, environment) = (workspace()?, Environment::of_process());
    Ok(Options { folder, environment, ..Options::default() })
}

fn options(flags: CompileFlags) -> Result<Options, CommandError> {
    let thinking = flags.thinking.then_some(ReasoningFlag::Thinking);
    Ok(Options {
        configs: flags.configs,
        isolated: flags.isolated,
        trust_project: flags.trust_project,
        preset: flags.preset.map(Into::into),
        agent: flags.agent.map(Into::into),
        model: flags.model.map(Into::into),
        reasoning: flags.variant.map(ReasoningFlag::Variant).or(thinking),
        sandbox: flags.sandbox,
        catalog: flags.catalog,
        ..default_options()?
    })
}

/// Compiles for a command whose result is something else: errors and warnings go to standard error.
fn compile(options: &Options) -> Compilation {
    let compilation = zuno_compiler::compile(options);
    let mut shown = compilation.diagnostics.clone();
    shown.retain(|diagnostic| diagnostic.severity > Severity::Note);
    terminal::err_findings(&shown, &compilation.sources);
    compilation
}

fn config_errors(compilation: &Compilation) -> CommandError {
    CommandError::new(format!(
        "the config has {}",
        count(compilation.count(Severity::Error), "error")
    ))
}

fn state_folder() -> Result<PathBuf, CommandError> {
    let folder = Environment::of_process().state_folder().ok_or_else(|| {
        CommandError::usage("there is no folder for runs").help("set `HOME` or `ZUNO_STATE_DIR`")
    })?;
    Ok(workspace()?.join(folder))
}

fn store() -> Result<Store, CommandError> {
    Ok(Store::new(&state_folder()?))
}

fn shelf() -> Result<Shelf, CommandError> {
    Ok(Shelf::new(&state_folder()?))
}

fn ledger() -> Result<Ledger, CommandError> {
    Ok(Ledger::new(&state_folder()?))
}

/// Warns of each run that cannot be read.
fn listing(ledger: &Ledger) -> Result<Listing, CommandError> {
    let listing = ledger.list().map_err(failed)?;
    for (_, fault) in &listing.faults {
        terminal::warn(&fault.to_string());
    }
    Ok(listing)
}

/// A refusal with exit code 1, for commands that start no run. Code 3 is only for a refused run.
fn failed(refusal: Refusal) -> CommandError {
    CommandError::from(refusal).exit(Exit::Failure)
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), CommandError> {
    zuno_executor::write_atomically(path, content.as_ref())
        .map_err(|error| CommandError::new(format!("cannot write `{}`: {error}", path.display())))
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T, CommandError> {
    block_on_with(Builder::new_current_thread().enable_all(), work)
}

/// For work that only waits for other threads. The I/O driver would open a pair of sockets.
fn block_on_offline<T>(work: impl Future<Output = T>) -> Result<T, CommandError> {
    block_on_with(&mut Builder::new_current_thread(), work)
}

fn block_on_with<T>(
    builder: &mut Builder,
    work: impl Future<Output = T>,
) -> Result<T, CommandError> {
    let runtime = builder.build();
    let runtime = runtime.map_err(|error| CommandError::new(format!("cannot start: {error}")))?;
    let done = runtime.block_on(work);
    // A cancelled search or an unanswered question must not hold up the exit.
    runtime.shutdown_background();
    Ok(done)
}
