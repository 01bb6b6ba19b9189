//! Text with `{env:NAME}` and `{file:PATH}` references.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text whose `{env:NAME}` and `{file:PATH}` references are filled in when a run starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Template(pub String);

impl Template {
    /// The names of the environment variables that the text refers to.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        pieces(&self.0).filter_map(|piece| match piece {
            Piece::Env(name) => Some(name),
            Piece::Text(_) | Piece::File(_) => None,
        })
    }
}

/// One part of a text that may hold references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Plain text.
    Text(&'a str),
    /// `{env:NAME}`, with the name.
    Env(&'a str),
    /// `{file:PATH}`, with the path.
    File(&'a str),
}

/// Whether `text` holds an `{env:}` or a `{file:}`.
pub fn has_reference(text: &str) -> bool {
    pieces(text).any(|piece| !matches!(piece, Piece::Text(_)))
}

/// Splits `text` at its references. An empty or unclosed reference is plain text.
pub fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let next = text.match_indices('{').find_map(|(at, _)| Some((at, reference(&text[at..])?)));
        let (piece, rest) = match next {
            Some((0, found)) => found,
            Some((at, _)) => (Piece::Text(&text[..at]), &text[at..]),
            None => (Piece::Text(text), ""),
        };
        text = rest;
        Some(piece)
    })
}

/// The reference at the very start of `text`, and what follows it.
fn reference(text: &str) -> Option<(Piece<'_>, &str)> {
    let env = text.strip_prefix("{env:");
    let body = env.or_else(|| text.strip_prefix("{file:"))?;
    let (name, tail) = body.split_at(body.find(['{', '}', '\n'])?);
    let rest = tail.strip_prefix('}')?;
    if name.is_empty() {
        return None;
    }
    Some((if env.is_some() { Piece::Env(name) } else { Piece::File(name) }, rest))
}

#[cfg(test)]
mod tests {
    use super::{Piece::*, pieces};

    #[test]
    fn only_whole_references_count() {
        let found: Vec<_> = pieces("a {env:} {env:X}{file:é/b} {env:open").collect();
        assert_eq!(found, [Text("a {env:} "), Env("X"), File("é/b"), Text(" {env:open")]);
    }
}
