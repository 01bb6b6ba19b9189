//! Markdown with YAML front matter.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned, UserMessageFormatter};
use zuno_diagnostics::{Diagnostic, FileId, Span};

use super::{number, object};
use crate::rules::{syntax_error, too_large};
use crate::tree::{Kind, Node};

/// Bounds what aliases can expand to, together with serde-saphyr's own budget.
const LARGEST_YAML: usize = 256 << 10;

pub(crate) struct Markdown {
    /// Empty when the file has no front matter.
    pub front: Node,
    /// Trimmed.
    pub body: String,
    pub body_span: Span,
}

pub(crate) fn markdown(file: FileId, text: &str, out: &mut Vec<Diagnostic>) -> Option<Markdown> {
    let start = text.len() - text.trim_start().len();
    let mut lines = text[start..].split_inclusive('\n').scan(start, |offset, line| {
        let range = *offset..*offset + line.len();
        *offset = range.end;
        Some((line.trim_end() == "---", range))
    });
    let (front, body_start) = match lines.next() {
        Some((true, opening)) => {
            let Some((_, closing)) = lines.find(|(is_fence, _)| *is_fence) else {
                out.push(syntax_error::unclosed_front_matter(Span::new(file, opening)));
                return None;
            };
            (yaml(file, text, opening.end..closing.start, out)?, closing.end)
        }
        _ => {
            if let Some(stray) = stray_front_matter(text) {
                out.push(syntax_error::stray_front_matter(Span::new(file, stray)));
                return None;
            }
            (Node::empty(Span::new(file, start..start)), start)
        }
    };
    let body = text[body_start..].trim_start();
    let body_span = Span::new(file, text.len() - body.len()..text.len());
    Some(Markdown { front, body: body.trim_end().to_owned(), body_span })
}

/// A line that was meant as front matter. Read as prose, it would leave an agent every tool.
fn stray_front_matter(text: &str) -> Option<Range<usize>> {
    const KEYS: [&str; 6] = ["description", "mode", "model", "name", "permission", "tools"];
    let lines = text.split_inclusive(['\n', '\r']).scan(0, |offset, line| {
        *offset += line.len();
        Some((*offset - line.len(), line.trim()))
    });
    let before_code = lines.take_while(|(start, line)| *start == 0 || !line.starts_with("```"));
    let top = Vec::from_iter(before_code.filter(|(_, line)| !line.is_empty()).take(12));
    let is_fence = |line: &str| line.len() > 1 && line.chars().all(|it| "-+—–".contains(it));
    let is_key =
        |line: &str| line.split_once([':', '=']).is_some_and(|(key, _)| KEYS.contains(&key.trim()));
    let is_closed = |at: usize| top[at..].iter().any(|(_, line)| is_fence(line));
    let opens = |at: &usize| *at == 0 || (is_fence(top[at - 1].1) && (*at == 1 || is_closed(*at)));
    let (start, line) = top[(0..top.len()).filter(opens).find(|at| is_key(top[*at].1))?];
    Some(start..start + line.len())
}

/// Parses `range` of `text`. An empty document is an empty object.
pub(crate) fn yaml(
    file: FileId,
    text: &str,
    range: Range<usize>,
    out: &mut Vec<Diagnostic>,
) -> Option<Node> {
    let whole = Span::new(file, range.clone());
    if range.len() > LARGEST_YAML {
        out.push(too_large::report(LARGEST_YAML >> 10, "KiB of YAML", whole));
        return None;
    }
    let place = |location: Location| {
        let start = range.start + location.span().byte_offset().unwrap_or(0) as usize;
        let end = start + location.span().byte_len().unwrap_or(0) as usize;
        Span::new(file, text.floor_char_boundary(start)..text.floor_char_boundary(end))
    };
    // Without strict booleans, `reasoning: off` would be `false`.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options(&text[range.clone()], options) {
        Ok(Yaml::Scalar(Value::Null)) => Some(Node::empty(whole)),
        Ok(document) => Some(convert(document, whole, &place, out)),
        Err(error) if is_over_budget(&error) => {
            let message = "the YAML nests too deep, or is too large with its aliases expanded";
            out.push(too_large::RULE.report(message).at(whole, "too much").help("flatten it"));
            None
        }
        Err(error) => {
            let message = error.render_with_formatter(&UserMessageFormatter);
            // An error's place is given in characters.
            let at = error.location().map_or(0, |location| location.span().offset() as usize);
            let before: usize = text[range.clone()].chars().take(at).map(char::len_utf8).sum();
            let start = range.start + before;
            out.push(syntax_error::in_yaml(&message, Span::new(file, start..start)));
            None
        }
    }
}

fn is_over_budget(error: &serde_saphyr::Error) -> bool {
    match error {
        serde_saphyr::Error::AliasError { error, .. } => is_over_budget(error),
        other => matches!(other, serde_saphyr::Error::Budget { .. }),
    }
}

fn convert(
    yaml: Yaml,
    span: Span,
    place: &impl Fn(Location) -> Span,
    out: &mut Vec<Diagnostic>,
) -> Node {
    let mut child = |it: Spanned<Yaml>| convert(it.value, place(it.referenced), place, out);
    let kind = match yaml {
        Yaml::Scalar(value) => Kind::Scalar(value),
        Yaml::List(items) => Kind::Array(items.into_iter().map(child).collect()),
        Yaml::Map(members) => {
            let members = members.into_iter().map(|(key, value)| {
                (key.value, Node { key_span: place(key.referenced), ..child(value) })
            });
            object(members.collect(), out)
        }
    };
    Node::new(kind, span)
}

enum Yaml {
    Scalar(Value),
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(Spanned<String>, Spanned<Yaml>)>),
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyYaml)
    }
}

struct AnyYaml;

impl<'de> Visitor<'de> for AnyYaml {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E: Error>(self) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Value::Null))
    }

    fn visit_none<E: Error>(self) -> Result<Yaml, E> {
        self.visit_unit()
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(value.into()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Yaml, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Yaml, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Yaml, E> {
        number(value).map(Yaml::Scalar).ok_or_else(|| E::custom("number is too large"))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        let members = std::iter::from_fn(|| map.next_entry().transpose());
        members.collect::<Result<_, _>>().map(Yaml::Map)
    }
}
