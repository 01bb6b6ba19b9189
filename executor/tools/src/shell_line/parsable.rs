//! Rejects the text that is known to make the shell parser panic, hang or overflow its stack, and
//! the text that it reads differently from bash.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};

/// The parser recurses and backtracks.
pub(super) const MAX_DEPTH: usize = 8;
const MAX_KEYWORDS: usize = 64;

pub(super) fn parse(text: &str) -> Option<Program> {
    if !is_safe_to_parse(text) || is_ambiguous(text) {
        return None;
    }
    // The parser never returns if the text ends on the line of a here-document with an empty
    // delimiter.
    let ended = format!("{text}\n\n");
    let options = ParserOptions::default();
    let tokens = uncached_tokenize_str(&ended, &options.tokenizer_options()).ok()?;
    let letters = Vec::from_iter(ended.chars());
    if tokens.iter().any(|token| is_misread(token, &letters)) {
        return None;
    }
    parse_tokens(&tokens, &options).ok()
}

/// The parser starts a quote or a substitution at a `$` that bash has already used up. Bash takes a
/// `<<` after `((` for a shift.
fn is_ambiguous(text: &str) -> bool {
    let joined = text.replace("\\\n", "");
    ["$${", "$$(", "$$'", "\\$'"].iter().any(|start| joined.contains(start))
        || (joined.contains("((") && joined.contains("<<"))
        || text.ends_with('\\')
}

/// Judges a token by what follows it in the text.
fn is_misread(token: &Token, letters: &[char]) -> bool {
    let after = letters.get(token.location().end.index..).unwrap_or_default();
    match (token, after) {
        // To bash this is all one word.
        (Token::Word(..), ['<' | '>', '(', ..]) => true,
        // A huge descriptor makes the parser panic, and `{name}` sets a variable.
        (Token::Word(word, _), ['<' | '>', ..]) => {
            let is_number = word.chars().all(|letter| letter.is_ascii_digit());
            (is_number && word.parse::<i32>().is_err()) || word.starts_with('{')
        }
        // `f(){` starts a function.
        (Token::Operator(operator, at), ['{', ' ' | '\t' | '\n', ..]) if operator == ")" => {
            !matches!(letters.get(..at.start.index), Some([.., name, '(']) if name.is_alphanumeric())
        }
        // After an array or a process substitution, the word goes on.
        (Token::Operator(operator, _), [next, ..]) if operator == ")" => {
            !" \t\n;&|)<>".contains(*next)
        }
        (Token::Operator(operator, _), _) if operator == "<<" || operator == "<<-" => {
            !opens_plain_document(&String::from_iter(
                after.iter().take_while(|letter| **letter != '\n'),
            ))
        }
        _ => false,
    }
}

/// Whether what follows `<<` is a delimiter, and then nothing that could carry the line on. Bash 5.2
/// can misread a list there too.
fn opens_plain_document(rest: &str) -> bool {
    let line = rest.lines().next().unwrap_or_default().trim_start_matches(['-', ' ', '\t']);
    let mut quote = None;
    for (at, letter) in line.char_indices() {
        match letter {
            '\\' | '`' | ';' | '(' | ')' | '#' | '}' => return false,
            '$' if !line[at + 1..].starts_with(char::is_alphabetic) => return false,
            _ if quote == Some(letter) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(letter),
            _ => {}
        }
    }
    quote.is_none() && !line.is_empty() && !line.starts_with(['|', '&', '<', '>'])
}

pub(super) fn is_safe_to_parse(text: &str) -> bool {
    let joined = text.replace("\\\n", "");
    is_shallow(&joined) && folder_numbers_fit(&joined) && here_documents_are_simple(&joined)
}

/// The parser loses its way, and can panic, if a substitution opens between `<<` and its document.
/// So a text that has both is checked before the parser says which `<<` is an operator.
fn here_documents_are_simple(text: &str) -> bool {
    let nests = ["$(", "${", "$["].iter().any(|start| text.contains(start));
    !nests || text.replace("<<<", " ").split("<<").skip(1).all(opens_plain_document)
}

/// Limits nesting. The totals of brackets and keywords are limited too, since a quoted `)` can make
/// the depth look smaller than it is.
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
