//! Large values, each stored once in a file that is named by its digest.
//!
//! An answer recurs in several events, and inside longer texts such as the next node's prompt. So a
//! value is a list of pieces, and a piece that is stored already is only named.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;

use indexmap::IndexMap;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use zuno_schema::{Digest, RunId};

use super::places::LARGE_BYTES;
use super::seam::{Journal, JournalStore, file_stem};

/// For one line of a journal, and for one value. No run can make a larger one.
pub(super) const MAX_BYTES: u64 = 512 << 20;
/// How many of the latest files are looked for inside a new text.
const MAX_SEARCHED_FILES: usize = 64;
/// A file is looked for by this much of its start.
const START_BYTES: usize = 64;

/// The `values` field of a line. A key is the stand-in that the event holds in the value's place.
pub(super) type Table = BTreeMap<String, Stored>;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stored {
    /// Whether the pieces add up to the text of a JSON value, rather than to a string.
    pub json: bool,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Piece {
    Text(String),
    File(Digest),
}

/// The files of one run, oldest first.
#[derive(Default)]
pub(crate) struct Values(IndexMap<Digest, File>);

struct File {
    length: usize,
    start: Vec<u8>,
}

fn file_name(digest: &Digest) -> String {
    format!("value-{}", file_stem(digest))
}

impl Values {
    /// Writes the parts of `text` that are in no file yet.
    pub(super) fn store(&mut self, text: &str, journal: &dyn Journal) -> io::Result<Vec<Piece>> {
        let digest = Digest::of_bytes(text.as_bytes());
        let found = if self.0.contains_key(&digest) { Vec::new() } else { self.find_files(text) };
        if found.is_empty() {
            return Ok(vec![self.store_file(digest, text, journal)?]);
        }
        let (mut pieces, mut end) = (Vec::new(), 0);
        for (range, digest) in found {
            pieces.push(self.store_gap(&text[end..range.start], journal)?);
            pieces.push(Piece::File(digest));
            end = range.end;
        }
        pieces.push(self.store_gap(&text[end..], journal)?);
        Ok(pieces)
    }

    fn store_gap(&mut self, text: &str, journal: &dyn Journal) -> io::Result<Piece> {
        if text.len() < LARGE_BYTES {
            return Ok(Piece::Text(text.to_owned()));
        }
        self.store_file(Digest::of_bytes(text.as_bytes()), text, journal)
    }

    fn store_file(
        &mut self,
        digest: Digest,
        text: &str,
        journal: &dyn Journal,
    ) -> io::Result<Piece> {
        if !self.0.contains_key(&digest) {
            journal.put(&file_name(&digest), text.as_bytes())?;
            self.remember(&digest, text);
        }
        Ok(Piece::File(digest))
    }

    /// Where the latest files occur in `text`, in order and without overlap. Each is tried at one
    /// place only, so repetitive text costs no more than any other.
    fn find_files(&self, text: &str) -> Vec<(Range<usize>, Digest)> {
        let mut found: Vec<(Range<usize>, Digest)> = Vec::new();
        for (digest, file) in self.0.iter().rev().take(MAX_SEARCHED_FILES) {
            let is_free = |range: &Range<usize>| {
                found.iter().all(|(taken, _)| taken.end <= range.start || range.end <= taken.start)
            };
            let starts = memmem::find_iter(text.as_bytes(), &file.start);
            if let Some(range) = starts.map(|start| start..start + file.length).find(is_free)
                && text
                    .get(range.clone())
                    .is_some_and(|inner| Digest::of_bytes(inner.as_bytes()) == *digest)
            {
                found.push((range, digest.clone()));
            }
        }
        found.sort_by_key(|(range, _)| range.start);
        found
    }

    fn remember(&mut self, digest: &Digest, text: &str) {
        // A shorter file can only come from a damaged journal, and is not worth looking for.
        if text.len() >= LARGE_BYTES {
            let start = text.as_bytes()[..START_BYTES].to_vec();
            self.0.insert(digest.clone(), File { length: text.len(), start });
        }
    }

    /// Joins `pieces`, and checks each file against its digest.
    pub(super) fn load(
        &mut self,
        pieces: &[Piece],
        store: &dyn JournalStore,
        run: &RunId,
    ) -> io::Result<String> {
        let mut text = String::new();
        for piece in pieces {
            let digest = match piece {
                Piece::Text(more) => {
                    text += more;
                    continue;
                }
                Piece::File(digest) => digest,
            };
            let (name, start) = (file_name(digest), text.len());
            let room = MAX_BYTES.saturating_sub(start as u64);
            let read =
                store.open(run, &name).and_then(|file| file.take(room).read_to_string(&mut text));
            read.map_err(|error| io::Error::other(format!("cannot read `{name}`: {error}")))?;
            if Digest::of_bytes(&text.as_bytes()[start..]) != *digest {
                return Err(io::Error::other(format!("`{name}` does not match its digest")));
            }
            self.remember(digest, &text[start..]);
        }
        Ok(text)
    }
}
