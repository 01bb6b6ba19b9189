//! What a project's files ask for that needs trust, and the record of what their user has granted.
//!
//! Each request has a digest of its own. So a changed setting needs trust again, and an edit
//! elsewhere in the same file does not.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zuno_diagnostics::Span;
use zuno_schema::Digest;

use crate::options::Options;
use crate::places::{CONFIG_FILES, Places, normalize};
use crate::small_file;
use crate::written::Inlined;

/// A larger trust record grants nothing.
const MAX_RECORD_BYTES: u64 = 32 << 20;

/// One thing that a project's config asks for, and that only its user can grant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// What the project would do, such as "set `sandbox.network` to `allow`". Credentials are
    /// masked.
    pub action: String,
    /// Where it asks, unless that is a link on disk.
    pub span: Option<Span>,
    /// Whether its user has granted it.
    pub is_granted: bool,
    /// Whether a run would do it even without a grant, so that a front end should ask first.
    pub needs_confirmation: bool,
    digest: Digest,
}

impl Request {
    /// `meaning` is all that decides what granting it allows.
    pub(crate) fn new(action: String, span: impl Into<Option<Span>>, meaning: &Value) -> Self {
        let (span, digest) = (span.into(), Digest::of_json(meaning));
        Self { action, span, is_granted: false, needs_confirmation: false, digest }
    }
}

/// What becomes of a request that its user has not granted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unanswered {
    Refused,
    /// For listing the requests, where one that is refused could hide another.
    Allowed,
}

/// Decides the requests of one compilation, and collects them.
pub(crate) struct Requests {
    granted: BTreeSet<String>,
    unanswered: Unanswered,
    seen: RefCell<IndexMap<Digest, Request>>,
    refused: RefCell<BTreeSet<Span>>,
}

impl Requests {
    pub(crate) fn new(options: &Options, places: &Places, unanswered: Unanswered) -> Self {
        let mut granted = BTreeSet::new();
        if !options.isolated
            && let Some(record) = Record::of(options, places)
        {
            granted = record.granted();
        }
        Self { granted, unanswered, seen: RefCell::default(), refused: RefCell::default() }
    }

    /// Notes `request`, and returns whether it takes effect as if its file were trusted.
    pub(crate) fn allows(&self, mut request: Request) -> bool {
        request.is_granted = self.granted.contains(request.digest.as_str());
        let is_allowed = request.is_granted || self.unanswered == Unanswered::Allowed;
        if !is_allowed {
            self.refused.borrow_mut().extend(request.span);
        }
        self.seen.borrow_mut().entry(request.digest.clone()).or_insert(request);
        is_allowed
    }

    /// Whether the value at `span` has been refused already.
    pub(crate) fn has_refused(&self, span: Span) -> bool {
        self.refused.borrow().contains(&span)
    }

    /// In the order of the config.
    pub(crate) fn finish(self, inlined: &Inlined) -> Vec<Request> {
        let mut all = Vec::from_iter(self.seen.into_inner().into_values());
        for request in &mut all {
            request.action = inlined.mask(std::mem::take(&mut request.action));
        }
        all.sort_by_key(|request| request.span);
        all
    }
}

/// Where the state folder keeps what one project has been granted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// The lowest folder with config, from the working folder up to the top of the worktree.
    pub project: PathBuf,
    /// The file that a new grant is written to.
    pub path: PathBuf,
    /// The top of the worktree.
    pub worktree: PathBuf,
    /// Holds every grant that was made in the worktree, from any of its folders, and no other.
    pub folder: PathBuf,
    /// Every file whose grants count here: one for each folder from the top of the worktree down.
    sources: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct RecordFile {
    /// For a person who looks at the file.
    project: String,
    granted: BTreeSet<String>,
}

impl Record {
    pub(crate) fn of(options: &Options, places: &Places) -> Option<Self> {
        let state = normalize(&places.workspace.join(options.environment.state_folder()?));
        if could_be_committed(&state, places) {
            return None;
        }
        let folder = state.join("trust").join(name_for(&places.root));
        let file_for = |project: &Path| folder.join(name_for(project)).with_extension("json");
        let has_config = |folder: &&Path| {
            CONFIG_FILES.iter().chain(&[".zuno"]).any(|name| folder.join(name).exists())
        };
        let walk = places.project_walk();
        let project = walk.iter().copied().rfind(has_config).unwrap_or(&places.root);
        Some(Self {
            project: project.to_owned(),
            path: file_for(project),
            sources: walk.into_iter().map(file_for).collect(),
            worktree: places.root.clone(),
            folder,
        })
    }

    /// The text for `path` that grants exactly `requests`.
    pub fn text(&self, requests: &[Request]) -> String {
        let granted = requests.iter().map(|request| request.digest.to_string()).collect();
        let file = RecordFile { project: self.project.display().to_string(), granted };
        format!("{:#}\n", json!(file))
    }

    /// A file that is damaged grants nothing.
    fn granted(&self) -> BTreeSet<String> {
        let texts = self.sources.iter().filter_map(|path| small_file::read(path, MAX_RECORD_BYTES));
        let files = texts.filter_map(|text| serde_json::from_str::<RecordFile>(&text).ok());
        files.flat_map(|file| file.granted).collect()
    }
}

fn name_for(path: &Path) -> String {
    let digest = Digest::of_bytes(path.as_os_str().as_encoded_bytes());
    digest.as_str().trim_start_matches("sha256:").to_owned()
}

/// Whether the state folder lies in the worktree, where a project could commit a forged record. A
/// worktree that is the home folder is exempt.
fn could_be_committed(state: &Path, places: &Places) -> bool {
    let real = state.ancestors().find_map(|folder| folder.canonicalize().ok());
    let is_inside =
        state.starts_with(&places.root) || real.is_some_and(|real| real.starts_with(&places.root));
    let home = places.home.as_deref().and_then(|home| home.canonicalize().ok());
    is_inside && home.as_ref() != Some(&places.root)
}
