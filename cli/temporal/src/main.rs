//! The `zuno-temporal` binary: a worker for batches, and the submitter that `zuno batch` calls.
//!
//! A batch is one workflow, which starts a small one for each target, and that runs one activity.
//! Temporal queues them, notices a worker's death, and retries. Its history holds ids and totals
//! only. All else is in the store, and credentials stay on the workers.

mod connection;
mod log;
mod store;
mod submit;
mod worker;
mod workflow;

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use zuno_batch::{Error, Notice, is_batch_name, store_url};
use zuno_schema::BatchId;

/// Runs zuno's batches on many machines, through Temporal.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  zuno-temporal worker
  zuno batch zuno.plan.json --each repos.txt --workflow upgrade --temporal --store s3://runs/zuno

The server is found as by Temporal's own tools: from TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE,
TEMPORAL_API_KEY, TEMPORAL_TLS_*, or a profile in temporal.toml. Default: localhost:7233."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run targets until it is stopped. The plans' credentials must be in its environment
    Worker(WorkerArgs),
    /// Stop a batch in good order. `zuno resume` goes on with it
    Cancel {
        /// The batch's whole id
        #[arg(value_parser = batch_id)]
        batch: BatchId,
    },
    /// Write the histories of a batch's workflows to files
    Record {
        /// The batch's whole id
        #[arg(value_parser = batch_id)]
        batch: BatchId,
        /// Where to write them
        folder: PathBuf,
    },
    /// Check that this version can go on with workflows that another has begun
    Replay {
        /// Histories that `record` has written
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
    /// For `zuno`: does the request on standard input, and prints a line for each notice
    #[command(hide = true)]
    Submit {
        #[command(flatten)]
        batch: BatchArgs,
        #[arg(long)]
        detach: bool,
    },
    /// For `zuno`: copies a batch from its store
    #[command(hide = true)]
    Fetch {
        #[command(flatten)]
        batch: BatchArgs,
        #[arg(long)]
        store: String,
    },
}

#[derive(Args)]
struct BatchArgs {
    #[arg(value_parser = batch_id)]
    batch: BatchId,
    #[arg(long)]
    state_folder: PathBuf,
}

#[derive(Args)]
struct WorkerArgs {
    /// Run this many targets at once. Default: one for each processor
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    /// Run only the plan that has this digest; repeatable. Default: any plan
    #[arg(long = "digest", value_name = "DIGEST", value_parser = digest, value_delimiter = ',')]
    digests: Vec<String>,
    /// Use this store, whichever a batch names
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Take the batches of this task queue
    #[arg(long, value_name = "NAME", default_value = zuno_batch::Remote::DEFAULT_TASK_QUEUE)]
    task_queue: String,
    /// When told to stop, give the targets this long to end. Another worker takes over the rest
    #[arg(long, value_name = "SECONDS", default_value = "20")]
    grace: u32,
}

fn batch_id(text: &str) -> Result<BatchId, &'static str> {
    if is_batch_name(text) {
        Ok(text.into())
    } else {
        Err("the id of a batch begins with `batch-`")
    }
}

fn digest(text: &str) -> Result<String, &'static str> {
    let hex = text.trim().trim_start_matches("sha256:").to_ascii_lowercase();
    if hex.len() != 64 || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("give the whole digest, as `zuno plan` prints it");
    }
    Ok(format!("sha256:{hex}"))
}

fn main() -> ExitCode {
    zuno_tools::runner::run_helper_if_requested();
    let Cli { command } = Cli::parse();
    let is_for_zuno = matches!(command, Command::Submit { .. } | Command::Fetch { .. });
    let ended = tokio::runtime::Runtime::new()
        .map_err(|error| Error::new(format!("cannot start: {error}")));
    let ended = ended.and_then(|runtime| {
        let ended = runtime.block_on(run(command));
        // A read of standard input may never return.
        runtime.shutdown_background();
        ended
    });
    match ended {
        Ok(()) => return ExitCode::SUCCESS,
        Err(error) if is_for_zuno => submit::tell(&Notice::Failed(error)),
        Err(error) => log::error(&error),
    }
    ExitCode::FAILURE
}

async fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Worker(WorkerArgs { jobs, digests, store, task_queue, grace }) => {
            let processors = || std::thread::available_parallelism().map_or(1, usize::from);
            worker::run(worker::Options {
                jobs: jobs.map_or_else(processors, |jobs| jobs.get().into()),
                digests,
                store: store.as_deref().map(store_url).transpose()?,
                task_queue,
                grace: std::time::Duration::from_secs(grace.into()),
            })
            .await
        }
        Command::Cancel { batch } => submit::cancel(&batch).await,
        Command::Record { batch, folder } => worker::record(&batch, &folder).await,
        Command::Replay { files } => worker::replay(&files).await,
        Command::Submit { batch, detach } => {
            submit::run(&batch.state_folder, &batch.batch, detach).await
        }
        Command::Fetch { batch, store } => {
            submit::fetch(&batch.state_folder, &batch.batch, &store).await
        }
    }
}
