//! How much of a tool's output reaches the model.

use std::collections::VecDeque;

pub use zuno_schema::abridge;
use zuno_schema::mask::Mask;
use zuno_schema::plan::{Limits, Model};

/// A result may have one byte for this many tokens of context. At about four bytes a token, that is
/// an eighth of the context.
const CONTEXT_TOKENS_PER_BYTE: usize = 2;
/// The length of the note that stands for what was cut.
const MAX_NOTE_BYTES: usize = 48;
const ERROR_CAP: Cap = Cap { lines: 100, bytes: 8 << 10 };

/// The most that one result may hold.
#[derive(Clone, Copy, Debug)]
pub struct Cap {
    pub(crate) lines: usize,
    pub(crate) bytes: usize,
}

impl Cap {
    /// The plan's `tool_output`, or less for a model with a small context.
    pub fn new(limits: &Limits, model: &Model) -> Self {
        let by_context = model
            .context
            .map_or(usize::MAX, |context| (context.count() / CONTEXT_TOKENS_PER_BYTE).max(256));
        let cap = Self::of(limits);
        Self { bytes: cap.bytes.min(by_context), ..cap }
    }

    /// The plan's `tool_output`.
    pub fn of(limits: &Limits) -> Self {
        Self { lines: limits.tool_output_lines.count(), bytes: limits.tool_output_bytes.count() }
    }

    /// The head and the tail of `text`, with a note where the middle was.
    pub fn keep_ends(self, text: &str) -> String {
        let mut ends = Ends::new(self);
        ends.push(text.as_bytes());
        ends.finish()
    }

    /// Like [`Cap::keep_ends`], for an error message. One that quotes a model's arguments can be
    /// long, but the smallest cap must still leave an ordinary one readable.
    pub fn keep_error(self, message: &str) -> String {
        Self { lines: self.lines.max(ERROR_CAP.lines), bytes: self.bytes.max(ERROR_CAP.bytes) }
            .keep_ends(message)
    }

    /// The cap for each of `texts`, so that none is lost when they are set into `frame` and shown
    /// together. If they fit as they are, it cuts nothing.
    pub fn shared_by(self, texts: &[String], frame: &str) -> Self {
        let lines = self.lines.saturating_sub(frame.lines().count());
        let bytes = self.bytes.saturating_sub(frame.len());
        if texts.iter().map(String::len).sum::<usize>() <= bytes
            && texts.iter().flat_map(|text| text.lines()).count() <= lines
        {
            return self;
        }
        let share = |room: usize, note: usize| (room / texts.len()).saturating_sub(note);
        Self { lines: share(lines, 1), bytes: share(bytes, MAX_NOTE_BYTES) }
    }
}

/// Keeps the head and the tail of a stream of any length.
pub(crate) struct Ends {
    cap: Cap,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl Ends {
    pub(crate) fn new(cap: Cap) -> Self {
        Self { cap, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub(crate) fn total_bytes(&self) -> usize {
        self.total
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (head, rest) = bytes.split_at(bytes.len().min(self.cap.bytes - self.head.len()));
        self.head.extend(head);
        self.tail.extend(&rest[rest.len().saturating_sub(self.cap.bytes)..]);
        self.tail.drain(..self.tail.len().saturating_sub(self.cap.bytes));
    }

    pub(crate) fn finish(self) -> String {
        self.into_text().0
    }

    /// The text, and whether its middle is cut out.
    pub(crate) fn into_text(mut self) -> (String, bool) {
        self.head.extend(self.tail);
        let text = String::from_utf8_lossy(&self.head);
        if self.total <= self.cap.bytes && text.lines().count() <= self.cap.lines {
            return (text.into_owned(), false);
        }
        let (bytes, lines) = (self.cap.bytes / 2, self.cap.lines / 2);
        let head: usize = text.split_inclusive('\n').take(lines).map(str::len).sum();
        let tail: usize = text.split_inclusive('\n').rev().take(lines).map(str::len).sum();
        let head = &text[..text.floor_char_boundary(head.min(bytes))];
        let tail = &text[text.ceil_char_boundary(text.len() - tail.min(bytes))..];
        let cut = self.total.saturating_sub(head.len() + tail.len());
        let head = head.trim_end_matches('\n');
        (format!("{head}\n[output truncated: {cut} bytes cut here]\n{tail}"), true)
    }
}

/// Turns the bytes of a stream into text without credentials.
pub(crate) struct MaskedText<'a> {
    mask: &'a Mask,
    decoder: encoding_rs::Decoder,
    /// An end that could be the start of a credential.
    held: String,
}

impl<'a> MaskedText<'a> {
    pub(crate) fn new(mask: &'a Mask) -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        Self { mask, decoder, held: String::new() }
    }

    /// Returns the text that can be shown by now. An end that could begin a credential is held
    /// back.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> String {
        self.decode(bytes, false);
        self.mask.release(&mut self.held)
    }

    /// Returns what was held back.
    pub(crate) fn finish(mut self) -> String {
        self.decode(&[], true);
        self.held
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) {
        self.held.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut self.held, is_last);
    }
}

/// Collects whole lines until the cap is reached.
pub(crate) struct Lines {
    left: Cap,
    pub text: String,
    /// A line did not fit.
    pub is_full: bool,
}

impl Lines {
    pub(crate) fn new(cap: Cap) -> Self {
        Self { left: cap, text: String::new(), is_full: false }
    }

    /// Returns whether the line fitted. The first always does, cut if need be.
    pub(crate) fn push(&mut self, line: &str) -> bool {
        let line = if self.text.is_empty() { &cut(line, self.left.bytes) } else { line };
        self.is_full |=
            !self.text.is_empty() && (self.left.lines == 0 || line.len() >= self.left.bytes);
        if !self.is_full {
            self.left = Cap {
                lines: self.left.lines - 1,
                bytes: self.left.bytes.saturating_sub(line.len() + 1),
            };
            self.text += line;
            self.text.push('\n');
        }
        !self.is_full
    }
}

/// Masks first, since a credential that has been cut in two is no longer recognised.
pub(crate) fn mask_and_cut(mask: &Mask, line: &str, max_bytes: usize) -> String {
    let mut line = line.to_owned();
    mask.text(&mut line);
    cut(&line, max_bytes)
}

pub(crate) fn cut(line: &str, max_bytes: usize) -> String {
    if line.len() <= max_bytes {
        return line.to_owned();
    }
    format!("{}… [line truncated]", &line[..line.floor_char_boundary(max_bytes)])
}
