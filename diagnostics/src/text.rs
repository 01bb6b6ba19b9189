//! Keeping foreign text from acting on a terminal, and wording lists.

use std::fmt::Display;

/// Control characters, and those that reorder the text around them.
pub(crate) fn is_unsafe(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with every control character but line breaks and tabs written as an escape.
pub fn printable(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

/// `text` on one line, with every control character written as an escape.
pub fn one_line(text: &str) -> String {
    escape(text, &[])
}

fn escape(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_unsafe(letter) && !kept.contains(&letter) {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// At most `max_chars` characters of `text`, and `…` if there were more.
pub fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `` `a`, `b`, `c` ``, cut short when there are many.
pub fn quoted(names: impl IntoIterator<Item = impl Display>) -> String {
    const MAX_NAMES: usize = 16;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(MAX_NAMES).map(|name| format!("`{name}`")).collect();
    if shown.is_empty() {
        return "none".to_owned();
    }
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A number with its noun: `1 error`, `2 errors`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
