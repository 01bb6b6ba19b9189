//! Finds a part of a string's value in the text that spells the string.
//!
//! Quotes, escapes, folding and indentation all move it. Rather than undo each, the two texts are
//! walked side by side, and only what is not white space is paired.

use std::ops::Range;

/// The bytes of `written`, a string of JSON or YAML, that spell `range` of its `value`.
pub(crate) fn locate(written: &str, value: &str, range: Range<usize>) -> Option<Range<usize>> {
    // The span of a block of YAML has no header, and a quote at its start is a part of the value.
    let style = written.chars().next();
    locate_in(written, style, value, range.clone())
        .or_else(|| locate_in(written, None, value, range))
}

/// `style` is the character that says how the string is written.
fn locate_in(
    written: &str,
    style: Option<char>,
    value: &str,
    range: Range<usize>,
) -> Option<Range<usize>> {
    let mut spelt = letters(written, style).filter(|(letter, _)| !letter.is_whitespace());
    let (mut start, mut end) = (None, None);
    for (offset, letter) in value.char_indices().filter(|(_, letter)| !letter.is_whitespace()) {
        if offset >= range.end && start.is_some() {
            break;
        }
        let (same, place) = spelt.next()?;
        if same != letter {
            return None;
        }
        if offset >= range.start {
            start.get_or_insert(place.start);
        }
        end = Some(place.end);
    }
    let end = end?;
    Some(start.unwrap_or(end)..end)
}

/// Each character that `written` stands for, with its place.
fn letters(written: &str, style: Option<char>) -> impl Iterator<Item = (char, Range<usize>)> {
    let mut position = match style {
        Some('"' | '\'') => 1,
        // The first line of a block holds only its header.
        Some('|' | '>') => written.find('\n').unwrap_or(written.len()),
        _ => 0,
    };
    std::iter::from_fn(move || {
        let rest = written.get(position..)?;
        let (letter, length) = match (style, rest.chars().next()?) {
            (Some('"'), '\\') => escape(rest)?,
            (Some('\''), '\'') => ('\'', 2),
            (_, plain) => (plain, plain.len_utf8()),
        };
        position += length;
        Some((letter, position - length..position))
    })
}

/// The character of the escape that `text` starts with, and the length of the escape.
fn escape(text: &str) -> Option<(char, usize)> {
    let number = |digits: Range<usize>| u32::from_str_radix(text.get(digits)?, 16).ok();
    let (code, length) = match text[1..].chars().next()? {
        'x' => (number(2..4)?, 4),
        'U' => (number(2..10)?, 10),
        'u' if (0xd800..0xdc00).contains(&number(2..6)?) => {
            let pair = [number(2..6)? as u16, number(8..12)? as u16];
            (char::decode_utf16(pair).next()?.ok()?.into(), 12)
        }
        'u' => (number(2..6)?, 6),
        'n' | 'r' | 't' => (' '.into(), 2),
        itself => (itself.into(), 1 + itself.len_utf8()),
    };
    Some((char::from_u32(code)?, length))
}
