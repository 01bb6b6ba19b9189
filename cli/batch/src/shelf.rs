//! The batches in a state folder, and their clones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use zuno_executor::load_plan;
use zuno_schema::{BatchId, RunId};
use zuno_tools::files::{create_private_folder, remove_tree};

use crate::error::Error;
use crate::order::{Definition, ID_PREFIX, ORDER_FILE, Order, PLAN_FILE};

/// The name of the batch that was begun last.
pub const LAST_BATCH: &str = "batch-last";

/// Whether `name` is the id of a batch, or the start of one. Such a name is safe as a file's.
pub fn is_batch_name(name: &str) -> bool {
    name.starts_with(ID_PREFIX)
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Keeps each batch in a folder of its own, where only its user can read it.
#[derive(Clone, Debug)]
pub struct Shelf {
    state_folder: PathBuf,
}

impl Shelf {
    /// `state_folder` is zuno's own, such as `~/.local/state/zuno`.
    pub fn new(state_folder: &Path) -> Self {
        Self { state_folder: state_folder.to_owned() }
    }

    /// The folder of all batches. No tool or command can read it.
    pub fn root(&self) -> PathBuf {
        self.state_folder.join("batches")
    }

    /// The folder of `batch`.
    pub fn folder(&self, batch: &BatchId) -> PathBuf {
        self.root().join(batch.as_str())
    }

    /// The folder of all clones.
    pub fn clones(&self) -> PathBuf {
        self.state_folder.join("clones")
    }

    /// The folder that holds the clone of `run`, if it has one.
    pub fn clone_of(&self, run: &RunId) -> PathBuf {
        self.clones().join(run.as_str())
    }

    /// Every batch, oldest first.
    pub fn list(&self) -> Vec<BatchId> {
        let entries = self.root().read_dir().into_iter().flatten().flatten();
        let whole = entries.filter(|entry| entry.path().join(ORDER_FILE).exists());
        let names = whole.filter_map(|entry| entry.file_name().into_string().ok());
        let mut batches =
            Vec::from_iter(names.filter(|name| is_batch_name(name)).map(BatchId::from));
        // An id has the time only to the second, so sort by the time of the order's file.
        let made = |batch: &BatchId| {
            self.folder(batch).join(ORDER_FILE).metadata().and_then(|file| file.modified()).ok()
        };
        batches.sort_by_cached_key(|batch| (made(batch), batch.clone()));
        batches
    }

    /// The batch whose id is `name`, or is the only one to begin with it, or [`LAST_BATCH`].
    pub fn find(&self, name: &str) -> Result<BatchId, Error> {
        let mut batches = self.list();
        if name == LAST_BATCH {
            return batches
                .pop()
                .ok_or_else(|| Error::new("no batch has been begun on this machine"));
        }
        batches.retain(|batch| batch.starts_with(name));
        match batches.len() {
            0 => Err(Error::new(format!("there is no batch `{name}` on this machine"))
                .help("for one on Temporal, pass its `--store` to `zuno resume`")),
            1 => Ok(batches.remove(0)),
            count => Err(Error::new(format!("{count} batches start with `{name}`"))
                .help("give its whole id")),
        }
    }

    /// The batch that `run` is a target of, if it is here.
    pub fn batch_of(&self, run: &RunId) -> Option<BatchId> {
        let batch = BatchId::from(format!("{ID_PREFIX}{}", run.rsplit_once('-')?.0));
        self.folder(&batch).join(ORDER_FILE).exists().then_some(batch)
    }

    /// Writes a new batch, durably.
    pub fn create(&self, definition: &Definition) -> Result<(), Error> {
        let folder = self.folder(&definition.order.batch);
        let write = || -> io::Result<()> {
            create_private_folder(&folder)?;
            for (name, content) in definition.files()? {
                let mut file = File::create(folder.join(name))?;
                file.write_all(&content)?;
                file.sync_data()?;
            }
            File::open(&folder)?.sync_all()
        };
        write().map_err(|error| {
            Error::file("write", &folder, error)
                .help("set `ZUNO_STATE_DIR` to a folder that can be written")
        })
    }

    /// Reads a batch, and verifies its plan.
    pub fn load(&self, batch: &BatchId) -> Result<Definition, Error> {
        let folder = self.folder(batch);
        let read = |name: &str| {
            let path = folder.join(name);
            fs::read(&path).map_err(|error| Error::file("read", &path, error))
        };
        let order = Order::parse(batch, &read(ORDER_FILE)?)?;
        let attachments = order.attachment_files().map(|name| read(&name).map(Into::into));
        let attachments = attachments.collect::<Result<_, _>>()?;
        Definition::new(order, load_plan(&folder.join(PLAN_FILE), None)?, attachments)
    }

    /// Removes the clone of a run that is gone.
    pub fn remove_clone(&self, run: &RunId) -> Result<(), Error> {
        let folder = self.clone_of(run);
        if !folder.exists() {
            return Ok(());
        }
        remove_tree(&folder).map_err(|error| Error::file("remove", &folder, error))
    }
}
