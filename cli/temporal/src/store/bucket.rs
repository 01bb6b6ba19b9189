//! One batch's objects, in a shared folder or in S3.

use std::sync::Arc;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig,
};
use url::Url;
use zuno_batch::{Definition, Error, ORDER_FILE, Order, PLAN_FILE, Round, RoundNumber};
use zuno_schema::BatchId;
use zuno_schema::plan::Sealed;

use crate::log::with_causes;

/// Retries of one request to the store, which take a few seconds in all. A longer outage fails the
/// attempt, which Temporal then retries.
const MAX_RETRIES: usize = 6;
/// For one request. The library's 30 s are too few for a large segment.
const TIMEOUT: &str = "10m";

#[derive(Clone)]
pub(crate) struct Bucket {
    store: Arc<dyn ObjectStore>,
    url: String,
    batch: BatchId,
    root: Path,
}

#[derive(PartialEq)]
pub(crate) enum Created {
    Now,
    /// Somebody else has written something else there.
    ByAnother,
}

pub(crate) enum DefinitionError {
    Unreadable(Error),
    /// The plan does not match the digest in the order, or the one that it carries itself.
    Altered(Error),
}

impl From<Error> for DefinitionError {
    fn from(error: Error) -> Self {
        Self::Unreadable(error)
    }
}

impl Bucket {
    /// `url` is one that [`zuno_batch::store_url`] has returned.
    pub(crate) fn open(url: &str, batch: &BatchId) -> Result<Self, Error> {
        let open = || -> Result<(Arc<dyn ObjectStore>, Path), Box<dyn std::error::Error>> {
            let parsed = Url::parse(url)?;
            let store: Arc<dyn ObjectStore> = match parsed.scheme() {
                "file" => Arc::new(LocalFileSystem::new().with_fsync(true)),
                _ => Arc::new(s3().with_url(url).build()?),
            };
            Ok((store, Path::from_url_path(parsed.path())?.join(batch.as_str())))
        };
        let (store, root) = open().map_err(|error| fault(url, &*error))?;
        Ok(Self { store, url: url.to_owned(), batch: batch.clone(), root })
    }

    fn path(&self, name: &str) -> Path {
        name.split('/').fold(self.root.clone(), |path, part| path.join(part))
    }

    pub(crate) async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let got = async { self.store.get(&self.path(name)).await?.bytes().await };
        match got.await {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(fault(&self.url, &error)),
        }
    }

    pub(crate) async fn require(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.get(name).await?.ok_or_else(|| {
            Error::new(format!("the store {} lacks `{}/{name}`", self.url, self.batch))
                .help("check the batch's id, and that every machine has the same store")
        })
    }

    /// How many objects there are in `folder`.
    pub(crate) async fn count(&self, folder: &str) -> Result<u64, Error> {
        let listed = self.store.list(Some(&self.path(folder)));
        listed
            .try_fold(0, async |count, _| Ok(count + 1))
            .await
            .map_err(|error| fault(&self.url, &error))
    }

    /// Writes an object, unless there is one of that name.
    pub(crate) async fn create(&self, name: &str, content: Vec<u8>) -> Result<Created, Error> {
        let payload = PutPayload::from(content);
        match self.store.put_opts(&self.path(name), payload.clone(), PutMode::Create.into()).await {
            Ok(_) => Ok(Created::Now),
            // A retry finds our own object if the answer to the first try was lost, so compare the
            // content.
            Err(object_store::Error::AlreadyExists { .. }) => {
                let is_own = self.require(name).await?.iter().eq(payload.iter().flatten());
                Ok(if is_own { Created::Now } else { Created::ByAnother })
            }
            Err(error) => Err(fault(&self.url, &error)),
        }
    }

    /// Writes a new batch, after checking that the store honours `If-None-Match`. Some S3 servers
    /// do not, and there a worker that was presumed dead could overwrite its successor's segments.
    pub(crate) async fn put_definition(&self, definition: &Definition) -> Result<(), Error> {
        self.create("probe", b"first".into()).await?;
        if self.create("probe", b"second".into()).await? == Created::Now {
            return Err(Error::new(format!(
                "the store {} overwrites an object that it is told only to create",
                self.url
            ))
            .help("use a shared folder, or a server with conditional writes"));
        }
        for (name, content) in definition.files().map_err(|error| Error::new(error.to_string()))? {
            self.create(&name, content).await?;
        }
        Ok(())
    }

    pub(crate) async fn definition(&self) -> Result<Definition, DefinitionError> {
        let order = Order::parse(&self.batch, &self.require(ORDER_FILE).await?)?;
        let mut attachments = Vec::new();
        for name in order.attachment_files() {
            attachments.push(self.require(&name).await?.into());
        }
        let plan = Sealed::open(&String::from_utf8_lossy(&self.require(PLAN_FILE).await?));
        let plan = plan
            .map_err(|error| Error::new(format!("cannot use the plan of {}: {error}", self.batch)));
        plan.and_then(|plan| Definition::new(order, plan, attachments))
            .map_err(DefinitionError::Altered)
    }

    pub(crate) async fn round(&self, number: RoundNumber) -> Result<Option<Round>, Error> {
        let Some(bytes) = self.get(&round_file(number)).await? else { return Ok(None) };
        serde_json::from_slice(&bytes).map_err(|error| {
            Error::new(format!("cannot read round {number} of {}: {error}", self.batch))
        })
    }

    pub(crate) async fn put_round(&self, round: &Round) -> Result<Created, Error> {
        self.create(&round_file(round.number), serde_json::json!(round).to_string().into()).await
    }
}

fn round_file(number: RoundNumber) -> String {
    format!("rounds/{number}.json")
}

/// Credentials, the region and the endpoint come from the `AWS_*` variables.
fn s3() -> AmazonS3Builder {
    let retries = RetryConfig { max_retries: MAX_RETRIES, ..RetryConfig::default() };
    let builder = AmazonS3Builder::from_env().with_retry(retries);
    if std::env::var_os("AWS_TIMEOUT").is_some() {
        return builder;
    }
    builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), TIMEOUT)
}

fn fault(url: &str, error: &dyn std::error::Error) -> Error {
    let said = with_causes(error);
    // S3 answers with an XML document. Only its `Message` element is worth showing.
    let message = said.split_once("<Message>").and_then(|(_, rest)| rest.split_once("</Message>"));
    let error = Error::new(format!(
        "cannot use the store {url}: {}",
        message.map_or(&*said, |(text, _)| text)
    ));
    if url.starts_with("file:") {
        return error.help("check that the folder is mounted and can be written");
    }
    error.help("check the bucket, and `AWS_ENDPOINT`, `AWS_ALLOW_HTTP`, `AWS_REGION` and the keys")
}
