//! A text file as a model sees it, and the way back to the form in which it was saved.
//!
//! A model sees Unicode with `\n` between lines. The file keeps its encoding, its byte-order mark
//! and the ending of each line.

use std::borrow::Cow;
use std::io;
use std::time::Duration;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use similar::TextDiff;

/// The largest file that `edit` and `write` replace.
pub(crate) const MAX_BYTES: u64 = 32 << 20;
/// After this, a diff is still correct but no longer the shortest.
pub(crate) const MAX_DIFF_TIME: Duration = Duration::from_secs(1);
/// Git also takes a file for binary if it has a NUL in this much of its start.
const BINARY_TEST_BYTES: usize = 8000;
/// The detector is slow, so it is given this much, from the first byte that is not ASCII.
const DETECTED_BYTES: usize = 64 << 10;

/// How a file is saved, apart from its line endings.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub encoding: &'static Encoding,
    bom_bytes: usize,
}

impl Form {
    /// That of the file which starts with `bytes`. It fails for a binary file.
    pub(crate) fn of(bytes: &[u8]) -> io::Result<Self> {
        let (encoding, bom_bytes) = Encoding::for_bom(bytes).unwrap_or_else(|| (detect(bytes), 0));
        let start = &bytes[bom_bytes..bytes.len().min(BINARY_TEST_BYTES)];
        if encoding.decode_without_bom_handling(start).0.contains('\0') {
            return Err(io::Error::other(
                "it is a binary file, or text in UTF-32, or in UTF-16 without a byte-order mark",
            ));
        }
        Ok(Self { encoding, bom_bytes })
    }

    /// Whether its encoding is only the most likely one.
    pub(crate) fn is_guessed(self) -> bool {
        self.encoding != UTF_8 && self.bom_bytes == 0
    }

    /// The text, and whether some bytes could not be decoded. Those become U+FFFD.
    pub(crate) fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        self.encoding.decode_without_bom_handling(&bytes[self.bom_bytes..])
    }

    /// Fails with a character that the encoding lacks.
    fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let bom = if self.bom_bytes > 0 { "\u{feff}" } else { "" };
        let units = bom.encode_utf16().chain(text.encode_utf16());
        // The Encoding Standard, and so the library, has no encoder for UTF-16.
        if self.encoding == UTF_16LE {
            return Ok(units.flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Ok(units.flat_map(u16::to_be_bytes).collect());
        }
        let (bytes, _, has_losses) = self.encoding.encode(text);
        if has_losses {
            let is_lost = |letter: &char| self.encoding.encode(&letter.to_string()).2;
            return Err(text.chars().find(is_lost).unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        Ok([bom.as_bytes(), &bytes].concat())
    }
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    let (mut sound, mut broken) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sound += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    // A stray byte does not make the rest of a file another encoding.
    if sound >= 2 * broken {
        return UTF_8;
    }
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(2);
    let end = bytes.len().min(start + DETECTED_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

/// The byte that ends the lines of `text`. A carriage return does so only where no line feed does.
pub(crate) fn line_break(text: &str) -> char {
    if !text.contains('\n') && text.contains('\r') { '\r' } else { '\n' }
}

/// A model's text with `\n` between its lines.
pub(crate) fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// A file that can be saved again without a change to the bytes of what stays in it.
pub(crate) struct TextFile {
    form: Form,
    /// With `\n` between its lines.
    pub text: String,
    /// What the file has for each `\n` of `text`.
    endings: Vec<&'static str>,
}

impl TextFile {
    pub(crate) fn decode(bytes: &[u8]) -> io::Result<Self> {
        let form = Form::of(bytes)?;
        let (saved, _) = form.decode(bytes);
        if form.encode(&saved).ok().as_deref() != Some(bytes) {
            return Err(io::Error::other(format!(
                "it is not wholly valid {}, so saving it would damage other parts of it",
                form.encoding.name()
            )));
        }
        let (mut text, mut endings) = (String::with_capacity(saved.len()), Vec::new());
        let line_break = line_break(&saved);
        for line in saved.split_inclusive(line_break) {
            let known: &[_] = if line_break == '\r' { &["\r"] } else { &["\r\n", "\n"] };
            let Some(ending) = known.iter().find(|ending| line.ends_with(**ending)) else {
                text += line;
                break;
            };
            text += &line[..line.len() - ending.len()];
            text.push('\n');
            endings.push(*ending);
        }
        Ok(Self { form, text, endings })
    }

    /// The bytes of the file with `new` for its text. A `\r\n` in that is left as it is.
    pub(crate) fn encode(&self, new: &str) -> io::Result<Vec<u8>> {
        let mut saved = String::with_capacity(new.len());
        let mut endings = self.endings_for(new).into_iter();
        for line in new.split_inclusive('\n') {
            match (line.strip_suffix('\n'), endings.next()) {
                (Some(line), Some(ending)) => saved.extend([line, ending]),
                _ => saved += line,
            }
        }
        self.form.encode(&saved).map_err(|letter| {
            let name = self.form.encoding.name();
            io::Error::other(format!(
                "it is saved as {name}, which has no `{letter}`. Do without that character, or \
                 convert the file first"
            ))
        })
    }

    /// Whether it has a line ending to keep.
    pub(crate) fn has_endings(&self) -> bool {
        !self.endings.is_empty()
    }

    /// For each line of `new`, the ending of the line that it keeps, replaces or comes before.
    fn endings_for(&self, new: &str) -> Vec<&'static str> {
        let Some(&last) = self.endings.last() else { return Vec::new() };
        let new_lines = Vec::from_iter(new.split_inclusive('\n'));
        if self.endings.iter().all(|ending| *ending == last) {
            return vec![last; new_lines.len()];
        }
        let old_lines = Vec::from_iter(self.text.split_inclusive('\n'));
        let diff = TextDiff::configure().timeout(MAX_DIFF_TIME).diff_slices(&old_lines, &new_lines);
        let mut endings = Vec::new();
        for step in diff.ops() {
            let old = step.old_range();
            for offset in 0..step.new_range().len() {
                let line = old.start + offset.min(old.len().saturating_sub(1));
                endings.push(self.endings.get(line).copied().unwrap_or(last));
            }
        }
        endings
    }
}
