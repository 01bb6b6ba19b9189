//! Keeps from the shell parser what is known to make it panic, hang or overflow its stack.

/// The parser recurses and backtracks.
pub(super) const DEEPEST: usize = 8;
const MOST_KEYWORDS: usize = 64;

pub(super) fn is_safe_to_parse(text: &str) -> bool {
    let joined = text.replace("\\\n", "");
    is_shallow(&joined) && numbers_fit(&joined) && heredocs_are_named(&joined)
}

/// Brackets and keywords are counted in all too, since a quoted `)` can hide their depth.
fn is_shallow(text: &str) -> bool {
    let mut depths = text.chars().scan(0usize, |depth, letter| {
        *depth = match letter {
            '(' | '{' => *depth + 1,
            ')' | '}' => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    let openers = ["if", "for", "while", "until", "case", "!", "coproc", "function"];
    let words = text.split([' ', '\t', '\n', ';', '|', '&']);
    let keywords = words.filter(|word| openers.contains(word)).count();
    let brackets = text.matches(['(', '{']).count();
    depths.all(|depth| depth <= DEEPEST)
        && keywords <= MOST_KEYWORDS
        && brackets <= 4 * MOST_KEYWORDS
        && text.matches("$[").count() <= DEEPEST
}

/// It panics on a file descriptor or a `~N` that is too large for an integer.
fn numbers_fit(text: &str) -> bool {
    let mut descriptors = text.rsplit(['<', '>']).skip(1);
    let mut folders = text.split('~').skip(1).map(|rest| rest.trim_start_matches(['+', '-']));
    descriptors.all(|it| it.chars().rev().take_while(char::is_ascii_digit).count() < 10)
        && folders.all(|it| it.chars().take_while(char::is_ascii_digit).count() < 19)
}

/// It never returns from a here-document whose delimiter is empty.
fn heredocs_are_named(text: &str) -> bool {
    let is_quote = |letter: char| matches!(letter, '\'' | '"' | '\\');
    text.split("<<").skip(1).all(|rest| {
        let tag = rest.strip_prefix('-').unwrap_or(rest).trim_start_matches([' ', '\t']);
        let tag = tag.strip_prefix(is_quote).unwrap_or(tag);
        tag.starts_with(|letter: char| !is_quote(letter) && !letter.is_control())
    })
}
