//! A run in the store: numbered segments, each a tar file of what is new since the one before.
//!
//! A segment is only ever created, never replaced. A worker takes a run over by creating the next
//! one, which makes the previous worker's next write fail. Since a segment is stored before each
//! side effect, that worker then stops before it does anything more.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};
use zuno_batch::{Definition, Error, Item, PLAN_FILE, RoundNumber, TargetNumber};
use zuno_executor::journal::JOURNAL_FILE;
use zuno_schema::event::ObjectId;
use zuno_tools::checkpoint::{self, History};
use zuno_tools::files::create_private_folder;

use super::bucket::{Bucket, Created};
use crate::workflow::Holder;

const PARALLEL_READS: usize = 8;

const CLAIM: &str = "claim.json";
const ITEM: &str = "item.json";
const COMMIT: &str = "commit.json";
const HISTORY: &str = "history.json";
const HISTORY_PACK: &str = "history.pack";

/// One entry of a segment.
pub(crate) enum Part {
    /// This attempt owns the run from here on.
    Claim(Holder),
    /// More lines of the journal.
    Lines(Vec<u8>),
    /// A large value or a pack of checkpoints, by its path in the run's folder.
    File(String, Vec<u8>),
    /// The commit that the clone was made at.
    Commit(ObjectId),
    /// The clone's refs, and a pack of their objects.
    History(History, Vec<u8>),
    /// How the attempt ended.
    Item(Box<Item>),
}

/// What the segments of a run say, apart from the files that are unpacked into its folder.
#[derive(Default)]
pub(crate) struct StoredRun {
    /// The latest attempt.
    pub claim: Option<Holder>,
    /// How that ended, if it did.
    pub item: Option<Item>,
    /// The round that last wrote to the journal. Absent if there is no journal.
    pub worked_in: Option<RoundNumber>,
    pub commit: Option<ObjectId>,
    pub history: Option<History>,
    pub history_pack: Vec<u8>,
}

/// A position in the segments of one target.
pub(crate) struct Segments {
    bucket: Bucket,
    target: TargetNumber,
    /// How many have been read or written.
    count: u64,
}

impl Segments {
    pub(crate) fn new(bucket: Bucket, target: TargetNumber) -> Self {
        Self { bucket, target, count: 0 }
    }

    fn name(&self, number: u64) -> String {
        format!("runs/{}/{number:08}.tar", self.target)
    }

    /// Adds the segments that have not been read yet to `run`, and to its `folder`.
    pub(crate) async fn read(
        &mut self,
        definition: &Definition,
        run: &mut StoredRun,
        folder: &Path,
    ) -> Result<(), Error> {
        let total = self.bucket.count(&format!("runs/{}", self.target)).await?;
        let names = Vec::from_iter((self.count..total).map(|number| self.name(number)));
        let fetch = |name: String| {
            let bucket = self.bucket.clone();
            async move { bucket.require(&name).await }
        };
        let mut segments = stream::iter(names).map(fetch).buffered(PARALLEL_READS);
        let cannot = |error| Error::file("restore the run", folder, error);
        while let Some(segment) = segments.try_next().await? {
            tokio::task::block_in_place(|| unpack(&segment, run, folder)).map_err(cannot)?;
        }
        drop(segments);
        self.count = self.count.max(total);
        if run.worked_in.is_some() {
            fs::write(folder.join(PLAN_FILE), definition.plan.to_text().as_bytes())
                .map_err(cannot)?;
        }
        Ok(())
    }

    /// Stores the next segment, unless another attempt has.
    pub(crate) async fn write(&mut self, parts: Vec<Part>) -> Result<Created, Error> {
        let segment =
            pack(parts).map_err(|error| Error::new(format!("cannot make a segment: {error}")))?;
        let created = self.bucket.create(&self.name(self.count), segment).await?;
        if created == Created::Now {
            self.count += 1;
        }
        Ok(created)
    }

    /// Whether another attempt has stored the next segment.
    pub(crate) async fn is_overtaken(&self) -> Result<bool, Error> {
        Ok(self.bucket.get(&self.name(self.count)).await?.is_some())
    }
}

fn pack(parts: Vec<Part>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |name: &str, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, content)
    };
    for part in parts {
        match part {
            Part::Claim(holder) => add(CLAIM, &serde_json::to_vec(&holder)?)?,
            Part::Lines(lines) => add(JOURNAL_FILE, &lines)?,
            Part::File(name, content) => add(&name, &content)?,
            Part::Commit(commit) => add(COMMIT, &serde_json::to_vec(&commit)?)?,
            Part::History(history, objects) => {
                add(HISTORY, &serde_json::to_vec(&history)?)?;
                add(HISTORY_PACK, &objects)?;
            }
            Part::Item(item) => add(ITEM, &serde_json::to_vec(&item)?)?,
        }
    }
    archive.into_inner()
}

fn unpack(segment: &[u8], run: &mut StoredRun, folder: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(segment).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        entry.read_to_end(&mut content)?;
        match name.as_str() {
            CLAIM => (run.claim, run.item) = (Some(serde_json::from_slice(&content)?), None),
            ITEM => run.item = Some(serde_json::from_slice(&content)?),
            COMMIT => run.commit = Some(serde_json::from_slice(&content)?),
            HISTORY => run.history = Some(serde_json::from_slice(&content)?),
            HISTORY_PACK => run.history_pack = content,
            JOURNAL_FILE => {
                File::options()
                    .append(true)
                    .create(true)
                    .open(prepare_path(folder, &name)?)?
                    .write_all(&content)?;
                run.worked_in = run.claim.map(|claim| claim.round);
            }
            other if is_file_of_run(other) => fs::write(prepare_path(folder, other)?, content)?,
            other => {
                return Err(io::Error::other(format!(
                    "a segment holds the unknown file `{other}`"
                )));
            }
        }
    }
    Ok(())
}

/// Whether a segment may hold a file of this name. No accepted name leads out of the run's folder.
fn is_file_of_run(name: &str) -> bool {
    match name.split_once('/') {
        Some((checkpoint::FOLDER, inner)) => checkpoint::is_exported(inner),
        _ => name
            .strip_prefix("value-")
            .is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())),
    }
}

fn prepare_path(folder: &Path, name: &str) -> io::Result<PathBuf> {
    let path = folder.join(name);
    create_private_folder(path.parent().unwrap_or(folder))?;
    Ok(path)
}
