//! The commands of the submitter.

use std::io;
use std::path::Path;

use temporalio_client::errors::WorkflowInteractionError;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use zuno_batch::{Book, Error, Shelf};
use zuno_schema::BatchId;

use super::submitter::{Submitter, not_on_temporal, read_rounds};
use crate::connection::{connect, unknown_batch};
use crate::log::{self, with_causes};
use crate::store::{Bucket, DefinitionError};
use crate::workflow::{handle_of, is_open};

/// Submits a round for `zuno`. The first line of standard input is the request. Any further line
/// cancels the batch. At the end of the input this returns, and the batch goes on.
pub(crate) async fn run(state_folder: &Path, batch: &BatchId, detach: bool) -> Result<(), Error> {
    let (sender, mut lines) = mpsc::unbounded_channel();
    tokio::task::spawn_blocking(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    let request =
        serde_json::from_str(&lines.recv().await.unwrap_or_default()).map_err(|error| {
            Error::new(format!("cannot read the request: {error}"))
                .help("use `zuno` and `zuno-temporal` of one version")
        })?;
    let cancel = CancellationToken::new();
    let has_left = async {
        while lines.recv().await.is_some() {
            cancel.cancel();
        }
    };
    let work = async {
        Submitter::open(state_folder, batch, cancel.clone()).await?.run(&request, detach).await
    };
    tokio::select! {
        ended = work => ended,
        () = has_left => Ok(()),
    }
}

pub(crate) async fn fetch(state_folder: &Path, batch: &BatchId, store: &str) -> Result<(), Error> {
    let (bucket, shelf) = (Bucket::open(store, batch)?, Shelf::new(state_folder));
    let definition = bucket.definition().await;
    let mut definition = definition
        .map_err(|(DefinitionError::Unreadable(error) | DefinitionError::Altered(error))| error)?;
    let remote = definition.order.remote.as_mut().ok_or_else(|| not_on_temporal(batch))?;
    // A shared folder may be mounted elsewhere here.
    remote.mount = Some(store.to_owned());
    shelf.create(&definition)?;
    read_rounds(&bucket, &mut Book::own(&shelf.folder(batch), &definition.order)?, None).await
}

pub(crate) async fn cancel(batch: &BatchId) -> Result<(), Error> {
    let handle = handle_of(&connect().await?.0, batch);
    let cannot = |error| match error {
        WorkflowInteractionError::NotFound(_) => unknown_batch(batch),
        other => Error::new(format!("cannot cancel {batch}: {}", with_causes(&other))),
    };
    if !is_open(handle.describe(Default::default()).await.map_err(cannot)?.status()) {
        log::line(&format!("{batch} has ended already."));
        return Ok(());
    }
    handle.cancel(Default::default()).await.map_err(cannot)?;
    log::line(&format!(
        "{batch} is stopping. To follow it, and later to go on: zuno resume {batch}"
    ));
    Ok(())
}
