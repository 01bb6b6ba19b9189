//! Large values, each stored once in a file that is named by its digest.
//!
//! An answer recurs in several events, and inside longer texts such as the next node's prompt. So a
//! value is a list of pieces, and a piece that is stored already is only named.

use std::collections::BTreeMap;
use std::io::{self, Read};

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
        let mut pieces = Vec::new();
        let mut rest = text;
        while rest.len() >= LARGE_BYTES {
            let digest = Digest::of_bytes(rest.as_bytes());
            if !self.0.contains_key(&digest) {
                if let Some((before, inner, after)) = self.split_at_a_file(rest) {
                    pieces.extend(self.store(before, journal)?);
                    pieces.push(Piece::File(inner));
                    rest = after;
                    continue;
                }
                journal.put(&file_name(&digest), rest.as_bytes())?;
                self.remember(&digest, rest);
            }
            pieces.push(Piece::File(digest));
            return Ok(pieces);
        }
        if !rest.is_empty() {
            pieces.push(Piece::Text(rest.to_owned()));
        }
        Ok(pieces)
    }

    fn split_at_a_file<'t>(&self, text: &'t str) -> Option<(&'t str, Digest, &'t str)> {
        self.0.iter().rev().take(MAX_SEARCHED_FILES).find_map(|(digest, file)| {
            let start = memmem::find(text.as_bytes(), &file.start)?;
            let (before, rest) = text.split_at_checked(start)?;
            let (inner, after) = rest.split_at_checked(file.length)?;
            (Digest::of_bytes(inner.as_bytes()) == *digest).then(|| (before, digest.clone(), after))
        })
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
