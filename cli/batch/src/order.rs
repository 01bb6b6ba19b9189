//! What a batch is to do.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;
use zuno_executor::require_digest;
use zuno_schema::json::Object;
use zuno_schema::plan::Sealed;
use zuno_schema::{AgentName, BatchId, Digest, RunId, SkillName, event};

use crate::error::Error;
use crate::list::Target;
use crate::number::TargetNumber;

/// The file of a batch that holds its [`Order`].
pub const ORDER_FILE: &str = "order.json";
/// The file of a batch that holds its plan.
pub const PLAN_FILE: &str = "plan.json";

const FORMAT: u64 = 1;
/// A batch is called `batch-STEM`, and its runs are called `STEM-NUMBER`.
pub(crate) const ID_PREFIX: &str = "batch-";

/// The part of a batch that no resume changes.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Order {
    format: u64,
    /// Its id.
    pub batch: BatchId,
    /// When it was made.
    pub created: Timestamp,
    /// The digest of its plan.
    pub digest: Digest,
    /// The primary agent. Default: the plan's.
    pub agent: Option<AgentName>,
    /// What each run is for.
    pub work: event::Target,
    /// For the targets that have none of their own.
    pub prompt: Option<String>,
    /// The inputs of the workflow. A target's own inputs override them.
    pub inputs: Object,
    /// The path of the one node that is to run.
    pub only: Option<String>,
    /// Loaded into the primary agent.
    pub skills: Vec<SkillName>,
    /// The names of the attachments.
    pub files: Vec<PathBuf>,
    /// Whether each run works in a worktree of its own.
    pub in_worktree: bool,
    /// Whether nothing is sent, run or kept.
    pub dry_run: bool,
    /// An earlier batch, whose run of the same target may be adopted.
    pub reuse: Option<BatchId>,
    /// Present if it runs on Temporal.
    pub remote: Option<Remote>,
    /// In the order of their list.
    pub targets: Vec<Target>,
}

/// How a batch reaches its workers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remote {
    /// The URL of the store.
    pub store: String,
    /// The store's URL on this machine, if the batch was begun on another.
    pub mount: Option<String>,
    /// Where the workers listen.
    pub task_queue: String,
    /// A worker that is silent for this long is given up for dead.
    pub worker_timeout: Duration,
}

impl Remote {
    /// Where a batch and its workers meet, unless both name another queue.
    pub const DEFAULT_TASK_QUEUE: &str = "zuno";

    /// For a batch that begins on this machine.
    pub fn new(store: String, task_queue: String, worker_timeout: Duration) -> Self {
        Self { store, mount: None, task_queue, worker_timeout }
    }
}

/// The URL of the store that a person has `written`: a folder, or `s3://BUCKET/PATH`.
pub fn store_url(written: &str) -> Result<String, Error> {
    let help = "give a folder that all machines share, or `s3://BUCKET/PATH`";
    let invalid = || Error::new(format!("`{written}` is not a store")).help(help);
    if !written.contains("://") {
        let folder = std::path::absolute(written).map_err(|_| invalid())?;
        return Ok(Url::from_directory_path(folder).map_err(|()| invalid())?.into());
    }
    // The URL goes into Temporal's history, and a secret key may have any character.
    if written.contains('@') && !written.starts_with("file://") {
        return Err(Error::new("the store's URL holds a credential")
            .help("set `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY` instead"));
    }
    let url = Url::parse(written).map_err(|_| invalid())?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err(Error::new("a store's URL takes no options")
            .help("set variables such as `AWS_ENDPOINT` and `AWS_REGION` instead"));
    }
    match url.scheme() {
        "file" if url.to_file_path().is_ok() => Ok(url.into()),
        "s3" if url.has_host() => Ok(url.into()),
        _ => Err(invalid()),
    }
}

impl Order {
    /// An order with a new id, and no prompt or option.
    pub fn new(digest: Digest, work: event::Target, targets: Vec<Target>) -> Self {
        let created = Timestamp::now();
        let (time, random) = (created.strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24));
        Self {
            format: FORMAT,
            batch: format!("{ID_PREFIX}{time}-{random:06x}").into(),
            created,
            digest,
            agent: None,
            work,
            prompt: None,
            inputs: Object::new(),
            only: None,
            skills: Vec::new(),
            files: Vec::new(),
            in_worktree: false,
            dry_run: false,
            reuse: None,
            remote: None,
            targets,
        }
    }

    /// Reads the order of `batch`. An unknown field is refused, since it may be a restriction that a
    /// later version added.
    pub fn parse(batch: &BatchId, bytes: &[u8]) -> Result<Self, Error> {
        let cannot =
            |cause: String| Error::new(format!("cannot read the order of {batch}: {cause}"));
        let order: Self = serde_json::from_slice(bytes).map_err(|error| {
            cannot(error.to_string()).help("use the version of zuno that began the batch")
        })?;
        if order.format != FORMAT {
            return Err(cannot(format!("it has format {}", order.format)).help("upgrade zuno"));
        }
        if order.batch != *batch {
            return Err(cannot(format!("it is that of {}", order.batch)));
        }
        Ok(order)
    }

    /// The numbers of all its targets.
    pub fn numbers(&self) -> impl Iterator<Item = TargetNumber> + use<> {
        (0..self.targets.len()).map(TargetNumber::at)
    }

    /// The target with `number`, which must be one of [`Order::numbers`].
    pub fn target(&self, number: TargetNumber) -> &Target {
        &self.targets[number.index()]
    }

    /// The id of a target's run. It is known beforehand, so no crash can leave a run that its batch
    /// does not know of. All have one length, so none is a prefix of another.
    pub fn run_id(&self, number: TargetNumber) -> RunId {
        format!("{}-{}", self.batch.trim_start_matches(ID_PREFIX), self.padded(number)).into()
    }

    /// A target's number, with leading zeros up to the width of the last one.
    pub fn padded(&self, number: TargetNumber) -> String {
        let width = self.targets.len().to_string().len();
        format!("{number:0width$}")
    }

    /// The files that hold its attachments, one for each of `files`.
    pub fn attachment_files(&self) -> impl Iterator<Item = String> + use<> {
        (1..=self.files.len()).map(|number| format!("attachment-{number}"))
    }

    /// The target that a person means by `name`: a number, a run's id, or a workspace as it is
    /// written or by its last part.
    pub fn find(&self, name: &str) -> Result<TargetNumber, Error> {
        if let Some(number) = self.numbers().find(|number| name.parse() == Ok(number.index() + 1)) {
            return Ok(number);
        }
        let name = name.trim_end_matches('/');
        let matching = |fits: &dyn Fn(TargetNumber, &Target) -> bool| {
            Vec::from_iter(self.numbers().filter(|number| fits(*number, self.target(*number))))
        };
        let mut found = matching(&|number, target| {
            self.run_id(number).as_str() == name
                || target.name() == name
                || target.workspace.trim_end_matches('/') == name
        });
        if found.is_empty() {
            found = matching(&|_, target| short_name(&target.workspace) == name);
        }
        match found[..] {
            [only] => Ok(only),
            [] => Err(Error::new(format!("{} has no target `{name}`", self.batch))
                .help(format!("`zuno runs show {}` lists them, with their numbers", self.batch))),
            [first, second, ..] => {
                Err(Error::new(format!("`{name}` could mean target {first} or {second}"))
                    .help("name it by its number"))
            }
        }
    }
}

/// The last part of a folder or a URL, as Git would name a clone of it.
pub(crate) fn short_name(workspace: &str) -> &str {
    let whole = workspace.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
    whole.rsplit(['/', ':']).next().unwrap_or(whole)
}

/// An order, with the files that it names.
#[non_exhaustive]
pub struct Definition {
    /// The order.
    pub order: Order,
    /// The plan that has its digest.
    pub plan: Sealed,
    /// The content of each of its `files`.
    pub attachments: Vec<Arc<[u8]>>,
}

impl Definition {
    /// Fails unless `plan` is the one that `order` names.
    pub fn new(order: Order, plan: Sealed, attachments: Vec<Arc<[u8]>>) -> Result<Self, Error> {
        require_digest(&plan, order.digest.as_str())?;
        Ok(Self { order, plan, attachments })
    }

    /// Its files by name. The order is written last, so its file marks a complete batch.
    pub fn files(&self) -> serde_json::Result<Vec<(String, Vec<u8>)>> {
        let contents = self.attachments.iter().map(|content| content.to_vec());
        let mut files = Vec::from_iter(self.order.attachment_files().zip(contents));
        files.push((PLAN_FILE.to_owned(), self.plan.to_text().as_bytes().to_vec()));
        files.push((ORDER_FILE.to_owned(), serde_json::to_vec(&self.order)?));
        Ok(files)
    }
}
