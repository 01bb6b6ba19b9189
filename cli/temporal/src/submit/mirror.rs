//! Copies a run from the store, so that `zuno runs` and `zuno usage` have it like any other.

use std::fs;
use std::io;
use std::path::Path;

use tokio::task::block_in_place;
use zuno_batch::{Definition, Error, Item, Queued, Round, Source, TargetNumber};
use zuno_executor::Store;
use zuno_executor::journal::JournalStore;
use zuno_tools::files::create_private_folder;

use crate::store::{Bucket, Segments, StoredRun};

/// Returns how the target ended, unless no worker ever began it.
pub(super) async fn copy_run(
    bucket: &Bucket,
    definition: &Definition,
    state_folder: &Path,
    number: TargetNumber,
) -> Result<Option<Item>, Error> {
    let (store, run) = (Store::new(state_folder), definition.order.run_id(number));
    let folder = store.location(&run, "");
    let cannot = |error: io::Error| Error::file("write", &folder, error);
    // Beside the runs, so that one rename puts it among them.
    let runs = store.local_folder().unwrap_or(state_folder);
    create_private_folder(runs).map_err(cannot)?;
    let staging = tempfile::Builder::new().prefix(".import-").tempdir_in(runs).map_err(cannot)?;
    let (staged, mut stored) = (Store::new(staging.path()), StoredRun::default());
    Segments::new(bucket.clone(), number)
        .read(definition, &mut stored, &staged.location(&run, ""))
        .await?;
    if stored.worked_in.is_none() {
        return Ok(stored.item);
    }
    block_in_place(|| {
        // The clone has gone with its worker, so the run is listed under its URL.
        if let Source::Git { url, .. } = &definition.order.target(number).source {
            let url = if url.starts_with('/') { format!("file://{url}") } else { url.clone() };
            staged.relocate(&run, Path::new(&url)).map_err(cannot)?;
        }
        if folder.exists() {
            fs::rename(&folder, staging.path().join("replaced")).map_err(cannot)?;
        }
        fs::rename(staged.location(&run, ""), &folder).map_err(cannot)?;
        Ok(Some(stored.item.unwrap_or_else(|| match store.load(&run) {
            Ok(saved) => Item::of_run(&saved.state),
            Err(refusal) => Item::of_problem(refusal.into(), None),
        })))
    })
}

/// Whether a worker has begun any target of `round`. They begin in order, so the first few tell.
pub(super) async fn has_begun(
    bucket: &Bucket,
    definition: &Definition,
    round: &Round,
) -> Result<bool, Error> {
    let queue = Queued::of(round);
    for number in queue.iter().flat_map(|queued| queued.targets.iter()).take(round.settings.slots())
    {
        let scratch = tempfile::tempdir()
            .map_err(|error| Error::new(format!("cannot make a folder: {error}")))?;
        let mut stored = StoredRun::default();
        Segments::new(bucket.clone(), number).read(definition, &mut stored, scratch.path()).await?;
        if stored.claim.is_some_and(|claim| claim.round >= round.number) {
            return Ok(true);
        }
    }
    Ok(false)
}
