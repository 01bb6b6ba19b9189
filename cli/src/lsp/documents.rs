//! The files that the editor has open, and how the compiler's spans are named to it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gen_lsp_types::{Location, TextEdit, Uri};
use url::Url;
use zuno_compiler::Options;
use zuno_compiler::editor::{self, Buffers, Edit, real_path};
use zuno_diagnostics::{FileId, Sources, Span};

use super::positions::Lines;

pub(super) struct Documents {
    /// Their `folder` is the editor's workspace.
    options: Options,
    pub buffers: Buffers,
    /// By canonical path.
    pub open: BTreeMap<PathBuf, Document>,
}

pub(super) struct Document {
    /// As the editor spells it, since it may not recognise another spelling.
    pub uri: Uri,
    pub version: i32,
    /// The folder that it is compiled from. A file that takes no part in any config has none.
    pub folder: Option<PathBuf>,
    has_crlf: bool,
}

/// The canonical path of a `file:` address.
pub(super) fn path_of(uri: &str) -> Option<PathBuf> {
    Some(real_path(&Url::parse(uri).ok()?.to_file_path().ok()?))
}

impl Documents {
    pub(super) fn new(options: Options) -> Self {
        Self { options, buffers: Buffers::default(), open: BTreeMap::new() }
    }

    /// Opens a document, or gives it a new text. Returns whether it is part of a config.
    pub(super) fn set(&mut self, uri: Uri, version: i32, text: &str) -> bool {
        let Some(path) = path_of(&uri.0) else { return false };
        self.buffers.set(&path, text);
        let folder = match self.open.remove(&path) {
            Some(known) => known.folder,
            None => self.folder_for(&path),
        };
        let is_config = folder.is_some();
        self.open.insert(path, Document { uri, version, folder, has_crlf: text.contains("\r\n") });
        is_config
    }

    pub(super) fn close(&mut self, uri: &Uri) {
        if let Some(path) = path_of(&uri.0) {
            self.buffers.remove(&path);
            self.open.remove(&path);
        }
    }

    /// The workspace comes first, since a lower layer alone may well be incomplete.
    fn folder_for(&self, path: &Path) -> Option<PathBuf> {
        if editor::check(&self.options, &self.buffers).sources.has_path(path) {
            return Some(self.options.folder.clone());
        }
        editor::project_folder(path).map(Path::to_owned)
    }

    pub(super) fn folders(&self) -> BTreeSet<&Path> {
        self.open.values().filter_map(|document| document.folder.as_deref()).collect()
    }

    pub(super) fn options_in(&self, folder: &Path) -> Options {
        Options { folder: folder.to_owned(), ..self.options.clone() }
    }

    pub(super) fn at(&self, path: &Path) -> Option<&Document> {
        self.open.get(path).or_else(|| self.open.get(&real_path(path)))
    }

    pub(super) fn uri_of(&self, path: &Path) -> Option<Uri> {
        match self.at(path) {
            Some(document) => Some(document.uri.clone()),
            None => Some(String::from(Url::from_file_path(path).ok()?).into()),
        }
    }
}

/// Names the spans of one compilation.
pub(super) struct Locator<'a> {
    documents: &'a Documents,
    sources: &'a Sources,
    lines: RefCell<BTreeMap<FileId, Lines<'a>>>,
}

impl<'a> Locator<'a> {
    pub(super) fn new(documents: &'a Documents, sources: &'a Sources) -> Self {
        Self { documents, sources, lines: RefCell::default() }
    }

    /// A span in a flag or a variable has no location.
    pub(super) fn location(&self, span: Span) -> Option<Location> {
        let uri = self.documents.uri_of(self.sources.path(span.file)?)?;
        let mut lines = self.lines.borrow_mut();
        let lines =
            lines.entry(span.file).or_insert_with(|| Lines::new(self.sources.text(span.file)));
        Some(Location::new(uri, lines.range(span.range())))
    }

    pub(super) fn edit(&self, edit: &Edit) -> Option<(Uri, TextEdit)> {
        let Location { uri, range } = self.location(edit.span)?;
        let document = self.documents.at(self.sources.path(edit.span.file)?);
        let line_end =
            if document.is_some_and(|document| document.has_crlf) { "\r\n" } else { "\n" };
        Some((uri, TextEdit::new(range, edit.text.replace('\n', line_end))))
    }
}
