//! Reads JSON that is being typed: any quote, comma, colon or bracket may be missing.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use zuno_diagnostics::{FileId, Span};

use super::values::MAX_DEPTH;
use crate::tree::{Kind, Members, Node};

/// A larger file is probably generated, and is not worth reading loosely.
const MAX_BYTES: usize = 1 << 20;

/// A string that its line may end, a comment, a mark, or a bare word.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#""(?:[^"\\\n]|\\.)*"|"[^"\n,:}\]]*|//.*|/\*(?s:.*?)\*/|[{}\[\],:]|[^ \t\r\n{}\[\],:"]+"#;
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    start: usize,
    /// The indentation of its line.
    indent: usize,
    starts_line: bool,
}

pub(crate) fn loose_json(file: FileId, text: &str) -> Option<Node> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let (mut tokens, mut indent, mut end) = (Vec::new(), 0, 0);
    for found in TOKEN.find_iter(text) {
        let margin = text[end..found.start()].rsplit_once('\n').map(|(_, margin)| margin.len());
        (indent, end) = (margin.unwrap_or(indent), found.end());
        if !found.as_str().starts_with("//") && !found.as_str().starts_with("/*") {
            tokens.push(Token {
                text: found.as_str(),
                start: found.start(),
                indent,
                starts_line: margin.is_some(),
            });
        }
    }
    Reader { file, tokens, next: 0 }.value(0)
}

struct Reader<'a> {
    file: FileId,
    tokens: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Reader<'a> {
    fn peek(&self, ahead: usize) -> Option<Token<'a>> {
        self.tokens.get(self.next + ahead).copied()
    }

    fn is_next(&self, ahead: usize, marks: &[&str]) -> bool {
        self.peek(ahead).is_some_and(|token| marks.contains(&token.text))
    }

    fn value(&mut self, depth: usize) -> Option<Node> {
        let first = self.peek(0)?;
        self.next += 1;
        let kind = match first.text {
            "{" if depth < MAX_DEPTH => Kind::Object(Box::new(self.members(first, depth))),
            "[" if depth < MAX_DEPTH => Kind::Array(self.items(first, depth)),
            text => Kind::Scalar(scalar(text)),
        };
        let last = self.tokens[self.next - 1];
        Some(Node::new(kind, Span::new(self.file, first.start..last.start + last.text.len())))
    }

    fn items(&mut self, opener: Token<'_>, depth: usize) -> Vec<Node> {
        let (mut items, is_indented) = (Vec::new(), self.is_indented_under(opener));
        while self.has_more(opener, is_indented) && !self.is_next(1, &[":"]) {
            items.extend(self.value(depth + 1));
        }
        items
    }

    fn members(&mut self, opener: Token<'_>, depth: usize) -> Members {
        let (mut members, is_indented) = (Members::default(), self.is_indented_under(opener));
        while self.has_more(opener, is_indented)
            && let Some(key) = self.value(depth + 1)
        {
            let has_colon = self.is_next(0, &[":"]);
            self.next += usize::from(has_colon);
            let is_next_key = self.is_next(1, &[":"])
                || (!has_colon && self.peek(0).is_some_and(|token| token.starts_line));
            let has_value = !is_next_key && !self.is_next(0, &[",", "}", "]"]);
            let value = if has_value { self.value(depth + 1) } else { None };
            let value = value.unwrap_or(Node::new(Kind::Scalar(Value::Null), key.span));
            if let Some(name) = key.as_str() {
                members.insert(name.to_owned(), Node { key_span: key.span, ..value });
            }
        }
        members
    }

    /// Whether lines show where the brackets of `opener` end.
    fn is_indented_under(&self, opener: Token<'_>) -> bool {
        self.peek(0).is_some_and(|first| !first.starts_line || first.indent > opener.indent)
    }

    /// Skips to the next part within the brackets of `opener`, or past their end.
    fn has_more(&mut self, opener: Token<'_>, is_indented: bool) -> bool {
        while self.is_next(0, &[",", ":"]) {
            self.next += 1;
        }
        let Some(token) = self.peek(0) else { return false };
        let is_outside = is_indented && token.starts_line && opener.indent > 0;
        if token.text == if opener.text == "{" { "}" } else { "]" } {
            self.next += usize::from(!is_outside || token.indent >= opener.indent);
            return false;
        }
        !self.is_next(0, &["}", "]"]) && (!is_outside || token.indent > opener.indent)
    }
}

fn scalar(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.trim_matches('"').trim_end().into())
}
