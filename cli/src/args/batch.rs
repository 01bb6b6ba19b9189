//! The arguments of `zuno batch`, and those that `zuno resume` takes for a batch.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};

use super::values::seconds;

/// A process has a few files and threads for each run.
pub(crate) const MAX_LOCAL_JOBS: u32 = 256;
/// Each one is a part of what Temporal's workflow hands on to its next run.
const MAX_JOBS: i64 = 5000;

// The flags of both a new and a resumed batch.
#[derive(Args)]
#[command(next_help_heading = "Batch flags")]
pub(crate) struct BatchFlags {
    /// Run this many targets at once. Default: 8
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_JOBS))]
    pub jobs: Option<u32>,
    /// Begin no more targets once this many have failed
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_failures: Option<u32>,
    /// Run only N targets this time, and leave the rest for `zuno resume`
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
    /// For a batch on Temporal, where its plan and runs are kept: a shared folder, or s3://BUCKET/PATH
    #[arg(long, value_name = "URL")]
    pub store: Option<String>,
    /// Leave once Temporal has the batch, and let it go on
    #[arg(long)]
    pub detach: bool,
}

impl BatchFlags {
    /// One that is given, if any is.
    pub(crate) fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("--jobs", self.jobs.is_some()),
            ("--max-failures", self.max_failures.is_some()),
            ("--limit", self.limit.is_some()),
            ("--store", self.store.is_some()),
            ("--detach", self.detach),
        ];
        flags.into_iter().find(|(_, is_given)| *is_given).map(|(name, _)| name)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Batch flags")]
pub(crate) struct NewBatchFlags {
    /// The targets: on each line a folder, a Git URL with an optional #ref, or a JSON object
    /// {workspace, ref, inputs, prompt}. `-` reads them from standard input
    #[arg(long, value_name = "FILE")]
    pub each: PathBuf,
    #[command(flatten)]
    pub flags: BatchFlags,
    /// Run the targets on the workers of a Temporal server, through `zuno-temporal`
    #[arg(long, requires = "store")]
    pub temporal: bool,
    /// The workers' task queue. Default: zuno
    #[arg(long, value_name = "NAME", requires = "temporal")]
    pub task_queue: Option<String>,
    /// Give a worker up for dead when it is silent for this long. Default: 20
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "temporal")]
    pub worker_timeout: Option<Duration>,
}
