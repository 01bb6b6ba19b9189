//! Between offsets in bytes and the protocol's positions, which count UTF-16 code units.

use gen_lsp_types::{Position, Range};

/// A text whose line endings are `\n`, as the compiler has it. Neither lines nor columns differ
/// from those of the same text with `\r\n`.
pub(super) struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        // To the protocol, a lone `\r` ends a line too.
        let after_breaks = text.match_indices(['\n', '\r']).map(|(offset, _)| offset + 1);
        Self { text, starts: [0].into_iter().chain(after_breaks).collect() }
    }

    pub(super) fn range(&self, bytes: std::ops::Range<usize>) -> Range {
        Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|start| *start <= offset) - 1;
        let before = &self.text[self.starts[line]..offset];
        let column = if before.is_ascii() { before.len() } else { before.encode_utf16().count() };
        Position::new(line as u32, column as u32)
    }

    /// A position past the end of its line stands for that end.
    pub(super) fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() };
        let mut units = 0;
        let is_reached = |letter: char| {
            units += letter.len_utf16();
            units > position.character as usize || matches!(letter, '\n' | '\r')
        };
        self.text[start..].find(is_reached).map_or(self.text.len(), |length| start + length)
    }
}
