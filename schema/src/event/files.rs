//! What a run records of the files that it sees and changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// How much a session has seen of one version of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Sight {
    /// Relative to the workspace for a file inside it, and otherwise absolute.
    pub path: String,
    /// The digest of all its bytes.
    pub digest: Digest,
    /// The first line that it has not seen, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_from: Option<usize>,
}

impl Sight {
    /// The lines before `unread_from` of the version that has `digest`.
    pub fn new(path: String, digest: Digest, unread_from: Option<usize>) -> Self {
        Self { path, digest, unread_from }
    }
}
