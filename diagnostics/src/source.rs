//! The text that was compiled, and positions in it.

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use codespan_reporting::files::{self, Files, SimpleFile};
use serde::Serialize;

/// Identifies a source. Sources are numbered in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);

/// A range of bytes in one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The source that holds the bytes.
    pub file: FileId,
    start: u32,
    end: u32,
}

impl Span {
    /// The span of `range` in `file`. A range that ends before it starts becomes empty.
    pub fn new(file: FileId, range: Range<usize>) -> Self {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Self { file, start: narrow(range.start), end: narrow(range.end.max(range.start)) }
    }

    /// The byte offsets within the source.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Whether `other` lies within this span. An empty span at either end does.
    pub fn contains(self, other: Self) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

/// A position as people read it. It is displayed as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    /// The source's name.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted in characters from 1.
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Finds the byte ranges of a text that must never be shown.
pub type SecretFinder = fn(&str) -> Vec<Range<usize>>;

struct Source {
    file: SimpleFile<String, String>,
    path: Option<PathBuf>,
    /// The text with its secrets masked, made when it is first quoted.
    masked: OnceCell<String>,
    /// The number of characters before each block of [`BLOCK_BYTES`], counted when first needed.
    block_starts: OnceCell<Vec<usize>>,
}

/// Finding a column reads at most two blocks, however long the line is.
const BLOCK_BYTES: usize = 256;

impl Source {
    /// The number of characters that start before the byte at `offset`.
    fn chars_before(&self, offset: usize) -> usize {
        let bytes = self.file.source().as_bytes();
        let block_starts = self.block_starts.get_or_init(|| {
            let mut starts = vec![0];
            for (index, block) in bytes.chunks_exact(BLOCK_BYTES).enumerate() {
                starts.push(starts[index] + count_chars(block));
            }
            starts
        });
        let offset = offset.min(bytes.len());
        let block = offset / BLOCK_BYTES;
        block_starts[block] + count_chars(&bytes[block * BLOCK_BYTES..offset])
    }
}

/// Counts the bytes that start a UTF-8 character.
fn count_chars(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte & 0b1100_0000 != 0b1000_0000).count()
}

/// The texts that spans point into.
pub struct Sources {
    sources: Vec<Source>,
    find_secrets: SecretFinder,
}

impl Sources {
    /// An empty store. Whatever `find_secrets` finds in a source is masked when it is quoted.
    pub fn new(find_secrets: SecretFinder) -> Self {
        Self { sources: Vec::new(), find_secrets }
    }

    /// Adds a source. `path` is absent for text that came from a flag or a variable.
    pub fn add(&mut self, name: String, path: Option<PathBuf>, text: String) -> FileId {
        let id = FileId(self.sources.len() as u32);
        let file = SimpleFile::new(name, text);
        self.sources.push(Source {
            file,
            path,
            masked: OnceCell::new(),
            block_starts: OnceCell::new(),
        });
        id
    }

    fn get(&self, file: FileId) -> &Source {
        &self.sources[file.0 as usize]
    }

    /// The name that reports show for a source.
    pub fn name(&self, file: FileId) -> &str {
        self.get(file).file.name()
    }

    /// The file that a source was read from, if any.
    pub fn path(&self, file: FileId) -> Option<&Path> {
        self.get(file).path.as_deref()
    }

    /// The sources that were read from files, in the order in which they were added.
    pub fn files(&self) -> impl Iterator<Item = (FileId, &Path)> {
        let numbered = (0..).map(FileId).zip(&self.sources);
        numbered.filter_map(|(file, source)| Some((file, source.path.as_deref()?)))
    }

    /// The source that was read from this canonical path.
    pub fn find(&self, real: &Path) -> Option<FileId> {
        let leads_there =
            |path: &Path| path.canonicalize().is_ok_and(|canonical| canonical == real);
        let same = self.files().find(|(_, path)| *path == real);
        same.or_else(|| self.files().find(|(_, path)| leads_there(path))).map(|(file, _)| file)
    }

    /// Whether a source was read from this canonical path.
    pub fn has_path(&self, real: &Path) -> bool {
        self.find(real).is_some()
    }

    /// The text as written, secrets included. It is for parsing, never for showing.
    pub fn text(&self, file: FileId) -> &str {
        self.get(file).file.source()
    }

    /// The text with a `*` for each byte of a secret, so that spans still fit.
    pub(crate) fn masked(&self, file: FileId) -> &str {
        self.get(file).masked.get_or_init(|| {
            let mut bytes = self.text(file).as_bytes().to_vec();
            for secret in (self.find_secrets)(self.text(file)) {
                bytes[secret].fill(b'*');
            }
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }

    /// Where `span` starts.
    pub fn start(&self, span: Span) -> Location {
        self.locate(span.file, span.range().start)
    }

    /// The position just after `span`.
    pub fn end(&self, span: Span) -> Location {
        self.locate(span.file, span.range().end)
    }

    fn locate(&self, file: FileId, offset: usize) -> Location {
        let source = self.get(file);
        let offset = self.text(file).floor_char_boundary(offset);
        let line = self.line_index(file, offset).unwrap_or(0);
        let line_start = self.line_range(file, line).map_or(0, |range| range.start);
        let column = source.chars_before(offset) - source.chars_before(line_start);
        Location { file: self.name(file).to_owned(), line: line + 1, column: column + 1 }
    }

    /// The line, counted from 0, on which `span` starts.
    pub fn line_of(&self, span: Span) -> usize {
        self.line_index(span.file, span.range().start).unwrap_or(0)
    }

    /// The bytes of a line, counted from 0, without its line break.
    pub fn line(&self, file: FileId, index: usize) -> Option<Range<usize>> {
        let range = self.line_range(file, index).ok()?;
        let length = self.text(file).get(range.clone())?.trim_end_matches('\n').len();
        Some(range.start..range.start + length)
    }
}

impl<'a> Files<'a> for Sources {
    type FileId = FileId;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, file: FileId) -> Result<&'a str, files::Error> {
        Ok(Sources::name(self, file))
    }

    fn source(&'a self, file: FileId) -> Result<&'a str, files::Error> {
        Ok(self.text(file))
    }

    fn line_index(&'a self, file: FileId, offset: usize) -> Result<usize, files::Error> {
        self.get(file).file.line_index((), offset)
    }

    fn line_range(&'a self, file: FileId, line: usize) -> Result<Range<usize>, files::Error> {
        self.get(file).file.line_range((), line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_offset_has_the_position_that_counting_from_the_line_start_gives() {
        let text = format!("a\n{}\n\n{}", "é日x".repeat(200), "y".repeat(332));
        assert_eq!(text.len() % BLOCK_BYTES, 0);
        let mut sources = Sources::new(|_| Vec::new());
        let file = sources.add("file".to_owned(), None, text.clone());
        for offset in 0..text.len() + 2 {
            let expected = sources.location(file, offset).unwrap();
            let Location { line, column, .. } = sources.start(Span::new(file, offset..offset));
            assert_eq!((line, column), (expected.line_number, expected.column_number), "{offset}");
        }
    }
}
