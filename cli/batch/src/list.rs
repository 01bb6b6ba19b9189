//! Reads a list of targets: a folder, a Git URL or a JSON object on each line.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use zuno_diagnostics::suggest;
use zuno_diagnostics::text::quoted;
use zuno_schema::Environment;
use zuno_schema::json::Object;

use crate::error::Error;

/// The size of the largest list.
pub const MAX_LIST_BYTES: u64 = 64 << 20;
/// Any set of this many targets fits into one of Temporal's payloads, of 2 MB.
const MAX_TARGETS: usize = 200_000;
const KEYS: [&str; 4] = ["workspace", "ref", "inputs", "prompt"];
/// How the tokens of GitHub and GitLab begin.
const TOKEN_PREFIXES: [&str; 6] = ["ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-"];

/// One workspace of a batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// The folder or the URL as it is written, without a `#ref`.
    pub workspace: String,
    /// The line of the list that it is on.
    pub line: usize,
    /// Where its files are.
    pub source: Source,
    /// In place of the batch's prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// Over the batch's inputs.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub inputs: Object,
}

/// Where a target's files are.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The run works in this folder, which may be missing. The path is absolute.
    Folder(PathBuf),
    /// The run works in a clone.
    Git {
        /// What to clone. A local path is absolute.
        url: String,
        /// A branch, a tag or a commit. Default: the repository's `HEAD`.
        reference: Option<String>,
    },
}

impl Target {
    /// The branch, tag or commit that was asked for.
    pub fn reference(&self) -> Option<&str> {
        match &self.source {
            Source::Folder(_) => None,
            Source::Git { reference, .. } => reference.as_deref(),
        }
    }

    /// What a person calls it.
    pub fn name(&self) -> String {
        match self.reference() {
            Some(reference) => format!("{}#{reference}", self.workspace),
            None => self.workspace.clone(),
        }
    }

    /// Whether the run works in a clone.
    pub fn is_cloned(&self) -> bool {
        matches!(self.source, Source::Git { .. })
    }

    /// The key for finding duplicates: it is equal for two targets that would do the same work.
    fn identity(&self) -> (Source, Option<String>, String) {
        let mut source = self.source.clone();
        if let Source::Git { url, .. } = &mut source {
            *url = url.trim_end_matches('/').trim_end_matches(".git").to_owned();
        }
        let mut inputs = Value::from(self.inputs.clone());
        inputs.sort_all_objects();
        (source, self.prompt.clone(), inputs.to_string())
    }
}

/// The targets of a list.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct List {
    /// In order, and each once.
    pub targets: Vec<Target>,
    /// One for each line that was left out as a duplicate.
    pub duplicates: Vec<String>,
}

/// Reads the list that is called `name`. Its relative paths begin at `here`.
pub fn read_list(
    name: &str,
    bytes: &[u8],
    here: &Path,
    environment: &Environment,
) -> Result<List, Error> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors || text.contains('\0') {
        return Err(Error::new(format!("{name} is not UTF-8 text")).help("save it as UTF-8"));
    }
    let (reader, mut list, mut seen) =
        (Reader { here, environment }, List::default(), HashMap::new());
    for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        // Lists that were joined have a byte-order mark in the middle.
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() || line.starts_with('#') || line.starts_with("// ") {
            continue;
        }
        let target = reader.target(line, number).map_err(|mut error| {
            error.message = format!("line {number} of {name}: {}", error.message);
            error
        })?;
        match seen.entry(target.identity()) {
            Entry::Occupied(first) => list.duplicates.push(format!(
                "`{}` on line {number} of {name} is a duplicate of line {}, so it runs once",
                target.name(),
                first.get()
            )),
            Entry::Vacant(place) => {
                place.insert(number);
                list.targets.push(target);
            }
        }
        if list.targets.len() > MAX_TARGETS {
            let error = Error::new(format!("{name} has more than {MAX_TARGETS} targets"));
            return Err(error.help("split it into several batches"));
        }
    }
    if list.targets.is_empty() {
        let error = Error::new(format!("{name} has no target"));
        return Err(error.help("write a folder or a Git URL on each line"));
    }
    Ok(list)
}

struct Reader<'a> {
    here: &'a Path,
    environment: &'a Environment,
}

/// A line, before its workspace is looked for.
#[derive(Default)]
struct Written {
    workspace: String,
    reference: Option<String>,
    prompt: Option<String>,
    inputs: Object,
}

impl Reader<'_> {
    fn target(&self, text: &str, line: usize) -> Result<Target, Error> {
        let Written { mut workspace, mut reference, prompt, inputs } = self.written(text)?;
        if reference.is_none()
            && !self.exists(&workspace)
            && let Some((before, after)) = workspace.split_once('#')
            && (is_url(before) || self.exists(before))
        {
            (reference, workspace) = (Some(after.to_owned()), before.to_owned());
        }
        if let Some(reference) = &reference
            && (reference.is_empty()
                || reference.starts_with('-')
                || reference.contains([':', '*', ' ']))
        {
            return Err(Error::new(format!("`{reference}` is not a branch, a tag or a commit")));
        }
        let source = self.source(&workspace, reference)?;
        Ok(Target { workspace, line, source, prompt, inputs })
    }

    fn written(&self, text: &str) -> Result<Written, Error> {
        let mut workspace = text;
        if !self.exists(text) {
            if text.starts_with('[') {
                let error = Error::new("a list is not a JSON array");
                return Err(error.help("write one target on each line, as `jq -c '.[]'` does"));
            }
            if text.starts_with('{') {
                return read_object(text);
            }
            let (before, comment) = split_comment(text);
            workspace = without_quotes(before);
            self.check_is_one_workspace(workspace, comment)?;
        }
        if workspace.is_empty() {
            return Err(Error::new("it names no workspace"));
        }
        Ok(Written { workspace: workspace.to_owned(), ..Written::default() })
    }

    /// Refuses a line that could be read in two ways, or that is a row of a table.
    fn check_is_one_workspace(&self, workspace: &str, comment: &str) -> Result<(), Error> {
        if is_url(workspace)
            && !workspace.contains('#')
            && !comment.is_empty()
            && !comment.contains(char::is_whitespace)
        {
            return Err(Error::new(format!("`#{comment}` could be a ref or a comment"))
                .help("write a ref with no space before `#`, and a comment with one after it"));
        }
        let first = workspace.split_once([',', ';']).map(|(first, _)| without_quotes(first));
        let has_columns =
            workspace.contains('\t') || first.is_some_and(|cell| is_url(cell) || self.exists(cell));
        if has_columns && !self.exists(workspace) {
            let error = Error::new("it has several columns");
            return Err(
                error.help("keep only the one with the folder or the URL, as with `cut -f1`")
            );
        }
        Ok(())
    }

    fn source(&self, workspace: &str, reference: Option<String>) -> Result<Source, Error> {
        if is_url(workspace) && !self.exists(workspace) {
            check_has_no_credential(workspace)?;
            return Ok(Source::Git { url: workspace.to_owned(), reference });
        }
        let path = self.path(workspace);
        let path = path.canonicalize().unwrap_or_else(|_| path.components().collect());
        let url = path.to_str().ok_or_else(|| Error::new("the folder's path is not UTF-8"))?;
        let is_bare = path.join("HEAD").is_file() && path.join("objects").is_dir();
        if reference.is_some() || is_bare {
            return Ok(Source::Git { url: url.to_owned(), reference });
        }
        Ok(Source::Folder(path))
    }

    fn path(&self, written: &str) -> PathBuf {
        self.environment.path(self.here, written)
    }

    /// Whether `written` names a folder. If so, it is taken literally, even with `#` or quotes in it.
    fn exists(&self, written: &str) -> bool {
        !written.is_empty() && self.path(written).is_dir()
    }
}

/// What comes before a comment, and what follows its `#`.
fn split_comment(text: &str) -> (&str, &str) {
    match [" #", "\t#"].into_iter().filter_map(|mark| text.find(mark)).min() {
        Some(position) => (text[..position].trim_end(), &text[position + " #".len()..]),
        None => (text, ""),
    }
}

fn without_quotes(text: &str) -> &str {
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// To Git, a colon before any slash makes an address. See "Git URLs" in git-clone(1).
fn is_url(text: &str) -> bool {
    text.split_once(':').is_some_and(|(before, _)| !before.is_empty() && !before.contains('/'))
}

/// A URL is copied to reports, to the store, and to the clone's config, which agents can read.
fn check_has_no_credential(text: &str) -> Result<(), Error> {
    let Ok(url) = Url::parse(text) else { return Ok(()) };
    let is_token = TOKEN_PREFIXES.iter().any(|prefix| url.username().starts_with(prefix));
    if is_token || url.password().is_some() {
        let error = Error::new("the URL holds a credential");
        return Err(error.help("leave it out, and give it to Git by a credential helper"));
    }
    Ok(())
}

fn read_object(text: &str) -> Result<Written, Error> {
    let not_json = |cause: String| {
        Error::new(format!("it is not a JSON object: {cause}"))
            .help("write each object on one line, with double quotes")
    };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Object>();
    let object = values
        .next()
        .transpose()
        .map_err(|error| not_json(error.to_string().replace("at line 1 column", "at column")))?;
    let rest = text[values.byte_offset()..].trim_start();
    if !rest.is_empty() && !rest.starts_with('#') {
        return Err(not_json("something follows it".to_owned()));
    }
    let mut written = Written::default();
    for (key, value) in object.unwrap_or_default() {
        match (key.as_str(), value) {
            ("workspace", Value::String(text)) => written.workspace = text,
            ("ref", Value::String(text)) => written.reference = Some(text),
            ("prompt", Value::String(text)) => written.prompt = Some(text),
            ("inputs", Value::Object(inputs)) => written.inputs = inputs,
            (known, Value::Null) if KEYS.contains(&known) => {}
            ("inputs", _) => return Err(Error::new("`inputs` must be an object")),
            (known, _) if KEYS.contains(&known) => {
                return Err(Error::new(format!("`{known}` must be a string")));
            }
            _ => return Err(unknown_key(&key)),
        }
    }
    if written.workspace.trim().is_empty() {
        return Err(Error::new("it has no `workspace`").help("give a folder or a Git URL"));
    }
    Ok(written)
}

fn unknown_key(key: &str) -> Error {
    Error::new(format!("there is no key `{key}`")).help(match suggest(key, KEYS) {
        Some(meant) => format!("did you mean `{}`?", meant.name),
        None => format!("the keys are {}", quoted(KEYS)),
    })
}
