//! YAML, as workflows, front matter and a skill's sidecar files hold it.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned, UserMessageFormatter};
use zuno_diagnostics::{Diagnostic, FileId, Span};
use zuno_schema::json::is_exact;

use super::missing_in_yaml;
use super::values::{INEXACT, number, object};
use crate::raised::syntax_error::Missing;
use crate::raised::{syntax_error, too_large};
use crate::tree::{Kind, Node};

/// Bounds what aliases can expand to, together with serde-saphyr's own budget.
const MAX_YAML_BYTES: usize = 256 << 10;

/// Each guess at what a faulty text lacks is tested by parsing it again.
const MAX_GUESSES: usize = 8;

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
    match parse(&text[range.clone()]) {
        Ok(Yaml::Scalar(Value::Null)) => Some(Node::empty(whole)),
        Ok(document) => {
            let tree = convert(document, whole, &span_of, out);
            let before = out.len();
            report_tags(&tree, text, out);
            // `report_tags` finds tags only in the usual places. Ask the parser for any others.
            if out.len() == before
                && let Some(offset) = unknown_tag(&text[range.clone()])
            {
                let start = range.start + offset;
                out.push(syntax_error::tag(Span::new(file, start..start), "", false));
            }
            (out.len() == before).then_some(tree)
        }
        Err(error) if is_over_budget(&error) => {
            let message = "the YAML nests too deep, or is too large with its aliases expanded";
            out.push(too_large::RULE.report(message).at(whole, "too much").help("flatten it"));
            None
        }
        Err(error) => {
            out.push(blame(file, text, range, &error));
            None
        }
    }
}

fn parse(text: &str) -> Result<Yaml, Box<serde_saphyr::Error>> {
    Ok(serde_saphyr::from_str_with_options(text, options())?)
}

fn options() -> serde_saphyr::Options {
    // Without strict booleans, `reasoning: off` would be `false`.
    serde_saphyr::options! {
        strict_booleans: true,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
    }
}

/// Where `text`, which parses, has a tag that the parser drops.
fn unknown_tag(text: &str) -> Option<usize> {
    if !text.contains(" !") {
        return None;
    }
    let mut strict = options();
    strict.reject_unsupported_tags = true;
    let error = serde_saphyr::from_str_with_options::<Yaml>(text, strict).err()?;
    Some(offset_of(&error, text))
}

/// The byte of `text` at which the parser stopped. It counts characters.
fn offset_of(error: &serde_saphyr::Error, text: &str) -> usize {
    let at = error.location().map_or(0, |location| location.span().offset() as usize);
    text.chars().take(at).map(char::len_utf8).sum()
}

/// Reports `error` where its cause is: at quotes or a bracket with which the parser gets further.
fn blame(file: FileId, text: &str, range: Range<usize>, error: &serde_saphyr::Error) -> Diagnostic {
    let stop = range.start + offset_of(error, &text[range.clone()]);
    if let serde_saphyr::Error::MultipleDocuments { .. } = error {
        return syntax_error::second_document(Span::new(file, stop..stop));
    }
    let line_end = text[stop..range.end].find('\n').map_or(range.end, |length| stop + length);
    let is_mended = |part: Range<usize>, new: &str| {
        let mended = [&text[range.start..part.start], new, &text[part.end..range.end]].concat();
        let passed = line_end.max(part.end) - range.start - part.len() + new.len();
        parse(&mended).err().is_none_or(|error| offset_of(&error, &mended) > passed)
    };
    let mut guesses = missing_in_yaml::unclosed(text, range.start..line_end).take(MAX_GUESSES);
    let is_right =
        |guess: &Missing| is_mended(guess.offset..guess.offset, &guess.letter.to_string());
    if let Some(missing) = guesses.find(is_right) {
        return syntax_error::missing(&missing, file);
    }
    if let Some(prose) = missing_in_yaml::prose_at(text, range.clone(), stop) {
        let lines = Vec::from_iter(text[prose.clone()].lines().map(str::trim));
        let quoted = Value::from(lines.join(" ")).to_string();
        // A later line that looks like a key is more likely one that is indented too far.
        if stop <= prose.start + lines[0].len() && is_mended(prose.clone(), &quoted) {
            return syntax_error::unquoted_text(Span::new(file, prose), quoted);
        }
    }
    let message = error.render_with_formatter(&UserMessageFormatter);
    syntax_error::in_yaml(&message, Span::new(file, stop..stop))
}

/// To YAML, a word that starts with `!` is a tag, and the parser drops it. So `when: !done` would be
/// no condition at all.
fn report_tags(value: &Node, text: &str, out: &mut Vec<Diagnostic>) {
    const STANDARD: [&str; 7] = ["!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"];
    for member in value.members().into_iter().flat_map(|members| members.values()) {
        let key = member.key_span.range();
        let after_key = text.get(key.end..).unwrap_or_default();
        let Some(written) = after_key.trim_start().strip_prefix(':').map(str::trim_start) else {
            continue;
        };
        if !written.starts_with('!') || STANDARD.iter().any(|tag| written.starts_with(tag)) {
            continue;
        }
        let (start, line) =
            (text.len() - written.len(), written.lines().next().unwrap_or_default().trim_end());
        let margin = text[..key.start].rsplit('\n').next().unwrap_or_default();
        let is_whole = margin.trim_matches([' ', '-']).is_empty()
            && !line.contains(" #")
            && member.span.range().end <= start + line.len()
            && member.scalar().is_some();
        out.push(syntax_error::tag(
            Span::new(member.span.file, start..start + line.len()),
            line,
            is_whole,
        ));
    }
    // The parser does not even count a `!` that stands alone as a tag.
    for item in value.items() {
        let before = text.get(..item.span.range().start).unwrap_or_default().trim_end_matches(' ');
        if before.ends_with('!') {
            let span = Span::new(item.span.file, before.len() - 1..before.len());
            out.push(syntax_error::tag(span, "", false));
        }
    }
    for child in value.children() {
        report_tags(child, text, out);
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
