//! Completes what is being typed.
//!
//! A marker is put at the cursor, and the file is parsed as usual. Where the marker ends up says
//! what is being written, so that nothing here has to know the grammar of JSON, YAML or CEL.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use zuno_diagnostics::text::{one_line, shorten};
use zuno_diagnostics::{FileId, Span};
use zuno_schema::expression::Expression;

use super::analysis::Analysis;
use super::choices::{self, Choice, ChoiceKind};
use super::place::Place;
use crate::discover::{Buffers, Format, real_path};
use crate::layer_tree::{Reading, layer_tree};
use crate::nodes::Text;
use crate::options::Options;
use crate::parse::Syntax;
use crate::print::{json_line, yaml_line};
use crate::symbols::within_schema;
use crate::tree::Node;
use crate::typing;

/// Inserted at the cursor. It is a valid identifier in JSON strings, YAML and CEL.
const MARKER: &str = "zunocursor";

const MAX_DETAIL_CHARS: usize = 300;

/// A variable with its fields, at the end of a text.
static CHAIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[A-Za-z_][0-9A-Za-z_]*(\.[0-9A-Za-z_]+|\[[^\]]*\])*$")
        .expect("the pattern is valid")
});

/// Such a variable, compared with a string that starts at the end of the text.
static COMPARED: LazyLock<Regex> = LazyLock::new(|| {
    let chain = CHAIN.as_str().trim_end_matches('$');
    Regex::new(&format!(r#"({chain}) *[=!]= *['"]$"#)).expect("the pattern is valid")
});

/// One thing that can be written at the cursor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion {
    /// What it is called.
    pub name: String,
    /// What sort of thing it is.
    pub kind: ChoiceKind,
    /// Its meaning or its type, as plain text. May be empty.
    pub detail: String,
    /// The bytes of the buffer that it replaces. They are on the cursor's line.
    pub range: Range<usize>,
    /// What replaces them.
    pub text: String,
}

/// What can be written at the byte `offset` of the buffer for `path`.
pub fn complete(
    options: &Options,
    buffers: &Buffers,
    path: &Path,
    offset: usize,
) -> Vec<Completion> {
    let Some(text) = buffers.get(path) else { return Vec::new() };
    let cursor = Cursor { options, buffers, path, text, offset: text.floor_char_boundary(offset) };
    let mut completions = cursor.completions().unwrap_or_default();
    let mut seen = HashSet::new();
    completions.retain(|completion| {
        !completion.name.is_empty()
            && !completion.name.contains(MARKER)
            && seen.insert(completion.name.clone())
    });
    completions
}

struct Cursor<'a> {
    options: &'a Options,
    buffers: &'a Buffers,
    path: &'a Path,
    text: &'a str,
    offset: usize,
}

impl Cursor<'_> {
    fn completions(&self) -> Option<Vec<Completion>> {
        // Analyse the file as empty first, which is quick, only to learn its format.
        let (blank, file) = self.analyse("")?;
        let format = blank.compilation.formats.get(&file)?;
        let marked = self.parsable(format, file)?;
        let (analysis, file) = self.analyse(&marked)?;
        let place = find_marker(analysis.trees.get(&file)?)?;
        let (choices, span, is_key) = if place.key().is_some_and(|key| key.contains(MARKER)) {
            (choices::keys(&analysis, &place.holder()?), place.value.key_span, true)
        } else if format.syntax() != Syntax::Json && self.is_first_key(&place) {
            (choices::keys(&analysis, &place), place.value.span, true)
        } else if Text::at(&place.keys()) == Some(Text::Expression) {
            return self.in_expression(&place, &marked);
        } else {
            (choices::values(&analysis, &place), place.value.span, false)
        };
        let spelling = marked.get(span.range())?;
        let mut completions = self.in_word(choices, spelling, format.syntax(), is_key)?;
        let is_list = place
            .outline()
            .is_some_and(|outline| outline.takes("array") && !outline.takes("string"));
        if is_list && !is_key && !spelling.starts_with(['"', '\'']) {
            for completion in &mut completions {
                completion.text = format!("[{}]", completion.text);
            }
        }
        Some(completions)
    }

    fn analyse(&self, text: &str) -> Option<(Analysis, FileId)> {
        let mut buffers = self.buffers.clone();
        buffers.set(self.path, text);
        let analysis = Analysis::new(self.options, &buffers);
        let file = analysis.sources().find(&real_path(self.path))?;
        Some((analysis, file))
    }

    /// The text with the marker, with more after the marker's word and at the end of its line.
    fn marked(&self, after_word: &str, after_line: &str) -> String {
        let (before, rest) = self.text.split_at(self.offset);
        let (word, rest) =
            rest.split_at(rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len()));
        let (line, rest) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
        [before, MARKER, word, after_word, line, after_line, rest].concat()
    }

    /// The marked text, with what the cursor's line still lacks to be YAML.
    fn parsable(&self, format: &Format, file: FileId) -> Option<String> {
        if format.syntax() == Syntax::Json {
            return Some(self.marked("", ""));
        }
        let line = self.line_before();
        let ends = [
            ("", ""),
            ("[", "]"),
            ("{", "}"),
            ("\"", "\""),
            ("'", "'"),
            ("[", "]}"),
            ("{", "}}"),
            ("[", "\"]"),
            ("{", "\"}"),
        ];
        let mut ends = Vec::from_iter(
            ends.into_iter().filter(|(opener, _)| line.contains(opener)).map(|(_, end)| end),
        );
        if format.syntax() == Syntax::Markdown {
            ends.push("\n---");
        }
        // After a key's colon, only brackets can hold another key.
        let colons: &[&str] =
            if line.contains(": ") && !line.contains('{') { &[""] } else { &["", ": "] };
        let attempts = Vec::from_iter(
            ends.iter().flat_map(|end| colons.iter().map(|colon| self.marked(colon, end))),
        );
        let keeps_marker = |text: &&String, reading| {
            let layer = layer_tree(format, file, text, reading, &mut Vec::new());
            layer.as_ref().and_then(find_marker).is_some()
        };
        // Prefer an attempt that parses whole. The loose reading, which blanks faulty lines, is the
        // fallback.
        let whole = attempts.iter().find(|text| keeps_marker(text, Reading::Strict));
        whole
            .or_else(|| attempts.iter().take(6).find(|text| keeps_marker(text, Reading::Loose)))
            .cloned()
    }

    fn line_before(&self) -> &str {
        self.text[..self.offset].rsplit('\n').next().unwrap_or_default()
    }

    /// To YAML, a word that is alone on its line is a value until it gets its colon.
    fn is_first_key(&self, place: &Place<'_>) -> bool {
        let is_item = place.key().is_none();
        let takes_keys = match place.outline() {
            Some(outline) => outline.takes("object") && !(is_item && outline.takes("string")),
            None => within_schema(&place.keys()).is_some() && !is_item,
        };
        takes_keys && self.line_before().trim_start_matches([' ', '-']).chars().all(is_in_word)
    }

    /// `spelling` is the key or the value that has the marker, with its quotes.
    fn in_word(
        &self,
        choices: Vec<Choice>,
        spelling: &str,
        syntax: Syntax,
        is_key: bool,
    ) -> Option<Vec<Completion>> {
        let (before, after) = spelling.trim_end().trim_matches(['"', '\'']).split_once(MARKER)?;
        let range = self.offset.checked_sub(before.len())?..self.offset + after.len();
        // In YAML, `agent:x` is one word.
        if self.text.get(range.clone())?.contains('\n') || (is_key && before.ends_with(':')) {
            return None;
        }
        let rest = &self.text[range.end..];
        let quote = spelling.chars().next().filter(|first| matches!(first, '"' | '\''));
        let completion = |choice: Choice| {
            let name = Value::from(choice.name.as_str());
            let mut text = match quote {
                Some(quote) if rest.starts_with(quote) => choice.name.clone(),
                Some(quote) => format!("{}{quote}", choice.name),
                None if choice.kind == ChoiceKind::Boolean => choice.name.clone(),
                None if syntax == Syntax::Json => json_line(&name),
                None => yaml_line(&name),
            };
            if is_key && quote.is_none() && !rest.starts_with(':') {
                text += ": ";
            }
            completion(choice, range.clone(), text)
        };
        Some(choices.into_iter().map(completion).collect())
    }

    /// Writes the expression anew so that it parses, and asks the checker what it meets at the marker.
    fn in_expression(&self, place: &Place<'_>, marked: &str) -> Option<Vec<Completion>> {
        let (before, after) = place.value.as_str()?.split_once(MARKER)?;
        let typed = before.len() - before.trim_end_matches(is_in_word).len();
        let untyped = after.len() - after.trim_start_matches(is_in_word).len();
        let start = format!("{}{MARKER}", &before[..before.len() - typed]);
        let compared = COMPARED.captures(&before[..before.len() - typed]);
        let unclosed = start.matches('(').count().saturating_sub(start.matches(')').count());
        let chain = CHAIN.find(&start).map_or("", |chain| chain.as_str()).to_owned();
        let attempts = match &compared {
            Some(found) => vec![format!("{}.{MARKER}", &found[1])],
            None => vec![
                format!("{start}{}", &after[untyped..]),
                start.clone() + &")".repeat(unclosed),
                chain,
            ],
        };
        let expression = attempts.into_iter().find(|text| Expression::parse(text).is_ok())?;

        let mut text = marked.to_owned();
        let old = place.value.span.range();
        // The span of a block of YAML starts after its header, and quotes there would be text.
        let header = marked.get(..old.start)?.trim_end().trim_end_matches(['-', '+']);
        let new = if header.ends_with(['|', '>']) {
            format!("({})", expression.replace('\n', " "))
        } else {
            json_line(&expression.into())
        };
        let focus = old.start + new.find(MARKER)? + 1;
        text.replace_range(old.start..old.start + marked.get(old)?.trim_end().len(), &new);
        let (analysis, file) = self.analyse(&text)?;
        let team = analysis.compilation.team.as_ref()?;
        let observed = typing::observe(team, place.keys().get(1)?, Span::new(file, focus..focus))?;

        let range = self.offset.checked_sub(typed)?..self.offset + untyped;
        let completion = |choice: Choice| {
            if compared.is_some() || choice.name.chars().all(is_in_word) {
                let text = choice.name.clone();
                return completion(choice, range.clone(), text);
            }
            // After a dot, `-` would subtract.
            let text = format!("['{}']", choice.name);
            completion(choice, range.start.saturating_sub(1)..range.end, text)
        };
        let choices = match compared {
            Some(_) => choices::compared_with(&observed.among),
            None => choices::in_expression(&observed.among, place),
        };
        Some(choices.into_iter().map(completion).collect())
    }
}

fn completion(
    Choice { kind, name, detail }: Choice,
    range: Range<usize>,
    text: String,
) -> Completion {
    let detail = one_line(&shorten(&detail.replace('\n', " "), MAX_DETAIL_CHARS));
    Completion { name, kind, detail, range, text }
}

fn find_marker(layer: &Node) -> Option<Place<'_>> {
    Place::find(layer, |key, value| {
        key.into_iter().chain(value.as_str()).any(|text| text.contains(MARKER))
    })
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
