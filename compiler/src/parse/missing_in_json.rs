//! Finds where a quote or a bracket is missing from JSON.
//!
//! A parser notices only where the text stops making sense, which can be the end of the file. Lines
//! and their indentation show what the writer meant.

use crate::raised::syntax_error::Missing;

/// A bracket that is still open.
struct Open {
    offset: usize,
    closer: char,
    /// Of its line.
    indent: usize,
}

/// A token. A string or a word counts by its first character.
#[derive(Clone, Copy)]
struct Token {
    first: char,
    start: usize,
    end: usize,
    /// Of its line.
    indent: usize,
    starts_line: bool,
}

/// A larger file is probably generated. It is not searched, and gets the parser's own message.
const MAX_BYTES: usize = 1 << 20;

/// The first character that the layout says is missing. It is a guess, which the caller tests.
pub(super) fn find(text: &str) -> Option<Missing> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut open: Vec<Open> = Vec::new();
    let tokens = tokens(text);
    let mut previous: Option<Token> = None;
    for (index, &token) in tokens.iter().enumerate() {
        if let (Some(bracket), Some(before)) = (open.last(), previous)
            && token.starts_line
            && token.indent <= bracket.indent
            && (token.first != bracket.closer || token.indent < bracket.indent)
        {
            return Some(unclosed(text, bracket, before, token.start));
        }
        let next = tokens.get(index + 1);
        let after_colon = previous.filter(|before| before.first == ':');
        match token.first {
            '"' => {
                let in_object = open.last().is_some_and(|bracket| bracket.closer == '}');
                if let Some((line, _)) = text[token.start..token.end].split_once('\n') {
                    let length = meant_length(line, in_object && after_colon.is_none());
                    return Some(Missing::closer('"', token.start + length, token.start));
                }
                if next.is_some_and(|next| next.first == ':') {
                    if let Some(colon) = after_colon {
                        return Some(Missing::opener('{', colon.end));
                    } else if !in_object {
                        return Some(Missing::opener('{', gap(text, previous, token.start)));
                    }
                }
            }
            ':' if next.is_some_and(|next| next.starts_line && next.indent > token.indent) => {
                let mut lines = tokens[index + 1..].iter().filter(|later| later.starts_line);
                let after = lines.find(|line| line.indent <= token.indent);
                if after.is_some_and(|after| after.first == ']' && after.indent == token.indent)
                    && next.is_some_and(|next| next.first != '[')
                {
                    return Some(Missing::opener('[', token.end));
                }
            }
            '{' => open.push(Open { offset: token.start, closer: '}', indent: token.indent }),
            '[' => open.push(Open { offset: token.start, closer: ']', indent: token.indent }),
            '}' | ']' => _ = open.pop(),
            _ => {}
        }
        previous = Some(token);
    }
    Some(unclosed(text, open.last()?, previous?, text.len()))
}

/// How much of `line`, which starts a string and does not end it, was meant as that string.
fn meant_length(line: &str, is_key: bool) -> usize {
    if is_key && let Some(colon) = line.find(": ").or(line.find(':')) {
        return colon;
    }
    let opened = line.matches(['{', '[']).count();
    let mut surplus = line.matches(['}', ']']).count().saturating_sub(opened);
    let string = line.trim_end_matches(|letter| {
        let is_surplus = surplus > 0 && matches!(letter, '}' | ']');
        surplus -= usize::from(is_surplus);
        is_surplus || matches!(letter, ' ' | ',')
    });
    string.len()
}

/// `bracket` should have been closed after the token `before`, and before the offset `next`.
fn unclosed(text: &str, bracket: &Open, before: Token, next: usize) -> Missing {
    let is_on_one_line = !text[bracket.offset..before.start].contains('\n');
    let offset = match before.first {
        ',' if is_on_one_line => before.start,
        _ if is_on_one_line && before.start > bracket.offset => before.end,
        _ => gap(text, Some(before), next),
    };
    Missing::closer(bracket.closer, offset, bracket.offset)
}

/// Where a bracket on a line of its own belongs, between the token `before` and the offset `next`.
fn gap(text: &str, before: Option<Token>, next: usize) -> usize {
    let mut offset = before.map_or(0, |before| before.end);
    for (index, line) in text[offset..next].split_inclusive('\n').enumerate() {
        if (index > 0 || before.is_none()) && line.trim().is_empty() {
            return offset + line.trim_end_matches('\n').len();
        }
        offset += line.len();
    }
    next
}

fn tokens(text: &str) -> Vec<Token> {
    let options = jsonc_parser::ScannerOptions::default();
    let mut scanner = jsonc_parser::Scanner::new(text, &options);
    let (mut found, mut indent) = (Vec::<Token>::new(), 0);
    loop {
        let scanned = scanner.scan();
        let start = scanner.token_start();
        let Some(first) = text.get(start..).and_then(|rest| rest.chars().next()) else { break };
        let end = match scanned {
            Ok(Some(_)) if first == '/' => continue,
            Ok(Some(_)) => scanner.token_end(),
            Err(_) if first == '"' => text.len(),
            Ok(None) | Err(_) => break,
        };
        let since = found.last().map_or(0, |before| before.end);
        let line_start = text[since..start].rfind('\n').map(|offset| since + offset + 1);
        let starts_line = line_start.is_some() || found.is_empty();
        if starts_line {
            indent = start - line_start.unwrap_or(0);
        }
        found.push(Token { first, start, end, indent, starts_line });
        if end == text.len() {
            break;
        }
    }
    found
}
