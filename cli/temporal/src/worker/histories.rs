//! Checks that this version can go on with workflows that another has begun.

use std::fs;
use std::path::{Path, PathBuf};

use futures_util::TryStreamExt;
use temporalio_client::{NamespacedClient, WorkflowExecutionInfo, WorkflowHistory};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use zuno_batch::Error;
use zuno_schema::BatchId;

use super::target::TargetWorkflow;
use crate::connection::{connect, unknown_batch};
use crate::log::{self, with_causes};
use crate::workflow::BatchWorkflow;

/// Writes a file for each run of the batch's workflows. Temporal's own command prints another
/// JSON, which the SDK cannot read.
pub(crate) async fn record(batch: &BatchId, folder: &Path) -> Result<(), Error> {
    let cannot = |error: &dyn std::error::Error| {
        Error::new(format!("cannot read the histories of {batch}: {}", with_causes(error)))
    };
    let (client, _) = connect().await?;
    let mut listed =
        client.list_workflows(format!("WorkflowId STARTS_WITH '{batch}'"), Default::default());
    let mut count = 0;
    while let Some(run) = listed.try_next().await.map_err(|error| cannot(&error))? {
        let info = WorkflowExecutionInfo::builder()
            .namespace(client.namespace())
            .workflow_id(run.id())
            .run_id(run.run_id());
        let history = info.build().bind_untyped(client.clone()).fetch_history(Default::default());
        let json = history.to_json().await.map_err(|error| cannot(&error))?;
        count += 1;
        let file = folder.join(format!("{batch}-{count}.json"));
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&file, json))
            .map_err(|error| Error::file("write", &file, error))?;
    }
    if count == 0 {
        return Err(unknown_batch(batch));
    }
    log::line(&format!("Wrote {count} histories to `{}`.", folder.display()));
    Ok(())
}

/// Fails unless the workflows would give the commands that each history has.
pub(crate) async fn replay(files: &[PathBuf]) -> Result<(), Error> {
    let cannot = |error: &dyn std::error::Error| {
        Error::new(format!("cannot replay: {}", with_causes(error)))
    };
    let options = WorkflowReplayerOptions::new()
        .register_workflow::<BatchWorkflow>()
        .and_then(|options| options.register_workflow::<TargetWorkflow>())
        .map_err(|error| cannot(&error))?;
    let replayer = WorkflowReplayer::new(options.build()).map_err(|error| cannot(&error))?;
    for file in files {
        let bytes = fs::read(file).map_err(|error| Error::file("read", file, error))?;
        let history =
            WorkflowHistory::from_json(&bytes).map_err(|error| Error::file("read", file, error))?;
        replayer.replay_workflow(history).await.map_err(|error| {
            Error::file("replay", file, with_causes(&error))
                .help("let that batch end, or cancel it, before the workers change to this version")
        })?;
        log::line(&format!("`{}` replays.", file.display()));
    }
    Ok(())
}
