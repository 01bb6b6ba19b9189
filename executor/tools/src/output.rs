//! How much of a tool's output reaches the model.

use std::collections::VecDeque;

use zuno_schema::plan::{Limits, Model};

/// No one result takes more than about an eighth of the context.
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
        Self {
            lines: limits.tool_output_lines.count(),
            bytes: limits.tool_output_bytes.count().min(by_context),
        }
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

    pub(crate) fn finish(mut self) -> String {
        self.head.extend(self.tail);
        let text = String::from_utf8_lossy(&self.head);
        if self.total <= self.cap.bytes && text.lines().count() <= self.cap.lines {
            return text.into_owned();
        }
        let (bytes, lines) = (self.cap.bytes / 2, self.cap.lines / 2);
        let head: usize = text.split_inclusive('\n').take(lines).map(str::len).sum();
        let tail: usize = text.split_inclusive('\n').rev().take(lines).map(str::len).sum();
        let head = &text[..text.floor_char_boundary(head.min(bytes))];
        let tail = &text[text.ceil_char_boundary(text.len() - tail.min(bytes))..];
        let cut = self.total.saturating_sub(head.len() + tail.len());
        format!("{}\n[output truncated: {cut} bytes cut here]\n{tail}", head.trim_end_matches('\n'))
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

pub(crate) fn cut(line: &str, max_bytes: usize) -> String {
    if line.len() <= max_bytes {
        return line.to_owned();
    }
    format!("{}… [line truncated]", &line[..line.floor_char_boundary(max_bytes)])
}

/// The start of `text`, short enough for an event or a denial.
pub fn abridge(text: &str) -> String {
    match text.char_indices().nth(300) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
