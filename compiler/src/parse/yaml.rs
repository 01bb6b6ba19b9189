//! YAML, as workflows, front matter and a skill's sidecar files hold it.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned, UserMessageFormatter};
use zuno_diagnostics::{Diagnostic, FileId, Span};
use zuno_schema::json::is_exact;

use super::values::{INEXACT, number, object};
use crate::raised::{syntax_error, too_large};
use crate::tree::{Kind, Node};

/// Bounds what aliases can expand to, together with serde-saphyr's own budget.
const MAX_YAML_BYTES: usize = 256 << 10;

/// Parses `range` of `text`. An empty document is an empty object.
pub(crate) fn yaml(
    file: FileId,
    text: &str,
    range: Range<usize>,
    out: &mut Vec<Diagnostic>,
) -> Option<Node> {
    let whole = Span::new(file, range.clone());
    if range.len() > MAX_YAML_BYTES {
        out.push(too_large::report(MAX_YAML_BYTES >> 10, "KiB of YAML", whole));
        return None;
    }
    let span_of = |location: Location| {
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
        Ok(document) => Some(convert(document, whole, &span_of, out)),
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
    span_of: &impl Fn(Location) -> Span,
    out: &mut Vec<Diagnostic>,
) -> Node {
    let mut convert_child =
        |child: Spanned<Yaml>| convert(child.value, span_of(child.referenced), span_of, out);
    let kind = match yaml {
        Yaml::Scalar(value) => Kind::Scalar(value),
        Yaml::List(items) => Kind::Array(items.into_iter().map(convert_child).collect()),
        Yaml::Map(members) => {
            let members = members.into_iter().map(|(key, value)| {
                (key.value, Node { key_span: span_of(key.referenced), ..convert_child(value) })
            });
            object(members.collect(), out)
        }
    };
    Node::new(kind, span)
}

/// A YAML value whose parts know where they are written.
enum Yaml {
    Scalar(Value),
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(Spanned<String>, Spanned<Yaml>)>),
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

impl<'de> Visitor<'de> for YamlVisitor {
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
        self.visit_i128(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Yaml, E> {
        self.visit_i128(value.into())
    }

    fn visit_i128<E: Error>(self, value: i128) -> Result<Yaml, E> {
        if is_exact(value) { self.visit_f64(value as f64) } else { Err(E::custom(INEXACT)) }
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
