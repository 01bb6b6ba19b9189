//! Reads another program's files within the usual limits, and keeps the notes about them.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::json::Object;

use super::front_matter;
use crate::discover::{Disk, is_hidden, real_path};
use crate::options::Options;
use crate::parse;
use crate::places::Trust;
use crate::raised::{OrReport, invalid_value};
use crate::requests::Unanswered;
use crate::secrets;

/// Something that an import leaves out or makes stricter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Note {
    /// The file that it is about.
    pub file: String,
    /// What happened, and what to do. It quotes no value that could be a credential.
    pub text: String,
}

pub(super) struct Reader<'a> {
    pub disk: Disk<'a>,
    /// Any of these stops the import.
    pub faults: Vec<Diagnostic>,
    /// The Markdown files that were left out, each as its path less `.md` and as notes name it.
    pub unread: Vec<(String, String)>,
    notes: IndexSet<Note>,
}

/// A JSON file, or a Markdown file with its front matter.
pub(super) struct Document {
    /// As notes name it.
    pub name: String,
    pub keys: Object,
    pub body: String,
}

impl<'a> Reader<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        Self {
            disk: Disk::new(options, Unanswered::Refused),
            faults: Vec::new(),
            unread: Vec::new(),
            notes: IndexSet::new(),
        }
    }

    pub(super) fn into_notes(self) -> Vec<Note> {
        let mut notes = Vec::from_iter(self.notes);
        notes.sort_by(|a, b| a.file.cmp(&b.file));
        notes
    }

    pub(super) fn note(&mut self, file: &str, text: impl Into<String>) {
        // A command that someone once allowed can hold a credential.
        self.notes.insert(Note { file: file.to_owned(), text: secrets::shown_text(&text.into()) });
    }

    /// Notes the `keys` of `owner` that nothing has taken.
    pub(super) fn note_rest(&mut self, file: &str, owner: &str, keys: &Object) {
        let left = Vec::from_iter(
            keys.keys().filter(|key| *key != "$schema").map(|key| format!("`{owner}{key}`")),
        );
        if !left.is_empty() {
            self.note(file, format!("left out: {}", left.join(", ")));
        }
    }

    pub(super) fn path(&self, relative: &str) -> PathBuf {
        self.disk.places.workspace.join(relative)
    }

    /// The part of a path from the home folder that lies within the project, if it leads there.
    pub(super) fn within_project<'p>(&self, from_home: &'p str) -> Option<&'p str> {
        let places = &self.disk.places;
        let project = places.workspace.strip_prefix(real_path(places.home.as_ref()?)).ok()?;
        Path::new(from_home).strip_prefix(project).ok()?.to_str()
    }

    /// The object in a JSON file, if there is such a file.
    pub(super) fn json(&mut self, path: &Path, trust: Trust) -> Option<Document> {
        path.symlink_metadata().ok()?;
        let file = self.disk.open(path, trust).or_report(&mut self.faults)?;
        let tree = parse::json(file, self.disk.sources.text(file), &mut self.faults)?;
        let Some(Value::Object(keys)) = tree.to_json() else {
            let fault = invalid_value::RULE.report("a config file must be an object");
            self.faults.push(fault.at(Span::new(file, 0..0), "here"));
            return None;
        };
        Some(Document { name: self.disk.places.display(path), keys, body: String::new() })
    }

    pub(super) fn markdown(&mut self, path: &Path) -> Option<Document> {
        let opened = self.disk.open(path, Trust::Untrusted);
        let read = opened.and_then(|file| front_matter::read(file, self.disk.sources.text(file)));
        let (keys, body) = self.or_note(path, read)?;
        Some(Document { name: self.disk.places.display(path), keys, body })
    }

    /// The files below a folder that are not hidden, each with its path from there.
    pub(super) fn files_under(&mut self, folder: &Path) -> Vec<(String, PathBuf)> {
        let listed = self.disk.confined_files_under(folder, Trust::Untrusted);
        let named = |path: PathBuf| {
            let relative = path.strip_prefix(folder).ok()?.to_str()?.to_owned();
            if is_hidden(&relative) { None } else { Some((relative, path)) }
        };
        self.or_note(folder, listed).into_iter().flatten().filter_map(named).collect()
    }

    /// The Markdown files below a folder of the project, each with its path less `.md`.
    pub(super) fn markdown_under(&mut self, folder: &str) -> Vec<(String, Document)> {
        let files = self.files_under(&self.path(folder)).into_iter();
        let read = |(relative, path): (String, PathBuf)| {
            let stem = relative.strip_suffix(".md")?;
            let Some(document) = self.markdown(&path) else {
                self.unread.push((stem.to_owned(), self.disk.places.display(&path)));
                return None;
            };
            let is_readme = document.keys.is_empty() && stem.to_lowercase().contains("readme");
            (!is_readme).then(|| (stem.to_owned(), document))
        };
        files.filter_map(read).collect()
    }

    pub(super) fn or_note<T>(
        &mut self,
        path: &Path,
        result: Result<T, Box<Diagnostic>>,
    ) -> Option<T> {
        let name = self.disk.places.display(path);
        result.map_err(|fault| self.note(&name, format!("left out: {}", fault.message))).ok()
    }
}

/// Takes the value under the first of `spellings` out of `keys`. A `null` is no value.
pub(super) fn take(keys: &mut Object, spellings: &[&str]) -> Option<Value> {
    spellings.iter().find_map(|key| keys.shift_remove(*key).filter(|value| !value.is_null()))
}

pub(super) fn take_text(keys: &mut Object, spellings: &[&str]) -> Option<String> {
    take(keys, spellings)
        .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// Takes a flag out of `keys`. Any value but `false` and `null` counts as on.
pub(super) fn take_flag(keys: &mut Object, key: &str) -> bool {
    take(keys, &[key]).is_some_and(|flag| flag != false)
}

/// Sets `key` to the object `members`, unless that is empty.
pub(super) fn insert_unless_empty(keys: &mut Object, key: &str, members: Object) {
    if !members.is_empty() {
        keys.insert(key.to_owned(), members.into());
    }
}

/// A value of another type stays in `keys`.
pub(super) fn take_object(keys: &mut Object, key: &str) -> Object {
    let Some(Value::Object(inner)) = keys.get_mut(key) else { return Object::new() };
    let inner = std::mem::take(inner);
    keys.shift_remove(key);
    inner
}

/// Moves the members with these `names` from one object to another.
pub(super) fn carry(from: &mut Object, to: &mut Object, names: &[&str]) {
    for name in names {
        to.extend(take(from, &[name]).map(|value| ((*name).to_owned(), value)));
    }
}

/// Gives the members with the first name of a pair the second.
pub(super) fn rename(keys: &mut Object, pairs: &[(&str, &str)]) {
    for (theirs, ours) in pairs {
        if let Some(value) = take(keys, &[theirs]) {
            keys.insert((*ours).to_owned(), value);
        }
    }
}

/// The names in a list, or in a text with commas. It is `None` for any other value.
pub(super) fn names(value: &Value) -> Option<Vec<&str>> {
    match value {
        Value::String(text) => Some(crate::foreign_tools::split_list(text)),
        Value::Array(items) => items.iter().map(Value::as_str).collect(),
        _ => None,
    }
}
