//! Keeps from the shell parser what is known to make it panic, hang or overflow its stack.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};

/// The parser recurses and backtracks.
pub(super) const MAX_DEPTH: usize = 8;
const MAX_KEYWORDS: usize = 64;

pub(super) fn parse(text: &str) -> Option<Program> {
    if !is_safe_to_parse(text) {
        return None;
    }
    // The parser never returns if the text ends on the line of a here-document with an empty
    // delimiter.
    let ended = format!("{text}\n\n");
    let options = ParserOptions::default();
    let tokens = uncached_tokenize_str(&ended, &options.tokenizer_options()).ok()?;
    let is_huge_descriptor = |pair: &[Token]| match pair {
        [Token::Word(word, before), Token::Operator(_, after)] => {
            before.end.index == after.start.index
                && word.chars().all(|letter| letter.is_ascii_digit())
                && word.parse::<i32>().is_err()
                && pair[1].to_str().starts_with(['<', '>'])
        }
        _ => false,
    };
    if tokens.windows(2).any(is_huge_descriptor) {
        return None;
    }
    parse_tokens(&tokens, &options).ok()
}

pub(super) fn is_safe_to_parse(text: &str) -> bool {
    let joined = text.replace("\\\n", "");
    is_shallow(&joined) && folder_numbers_fit(&joined)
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
    depths.all(|depth| depth <= MAX_DEPTH)
        && keywords <= MAX_KEYWORDS
        && brackets <= 4 * MAX_KEYWORDS
        && text.matches("$[").count() <= MAX_DEPTH
}

/// The parser panics on a `~N` that is too large for an integer, as it does on such a file descriptor.
fn folder_numbers_fit(text: &str) -> bool {
    let mut folders = text.split('~').skip(1).map(|rest| rest.trim_start_matches(['+', '-']));
    folders.all(|rest| rest.chars().take_while(char::is_ascii_digit).count() < 19)
}
