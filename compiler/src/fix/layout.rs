//! Adds, replaces and removes the members of objects in a text, and leaves the rest as it is.
//!
//! An object is written either in braces, as all of JSON is, or as a YAML block.

use std::ops::Range;

use serde_json::Value;
use zuno_schema::json::Object;

use crate::print;
use crate::tree::{Kind, Node};

/// A value that is to be inserted into a text.
#[derive(Clone)]
pub(super) struct Fragment {
    /// The keys of the new objects around it, outermost first.
    keys: Vec<String>,
    inner: Value,
    /// How it was written, if it is being moved.
    spelling: Option<Spelling>,
}

#[derive(Clone)]
struct Spelling {
    /// All that follows the colon, comments included.
    text: String,
    /// The indentation of the line that holds the key.
    indent: usize,
    is_in_braces: bool,
}

impl Fragment {
    pub(super) fn new(value: Value) -> Self {
        Self { keys: Vec::new(), inner: value, spelling: None }
    }

    /// Wraps it in one object for each of `keys`.
    pub(super) fn nested(self, keys: &[String]) -> Self {
        Self { keys: [keys, &self.keys].concat(), ..self }
    }

    pub(super) fn value(&self) -> Value {
        let wrap = |inner, key: &String| Object::from_iter([(key.clone(), inner)]).into();
        self.keys.iter().rev().fold(self.inner.clone(), wrap)
    }
}

/// A text, and the tree that it parses to.
pub(super) struct Layout<'a> {
    pub text: &'a str,
    pub tree: &'a Node,
    pub is_json: bool,
}

/// Where a key and its value are written.
struct Member {
    start: usize,
    after_colon: usize,
    end: usize,
    indent: usize,
    is_in_braces: bool,
}

impl Layout<'_> {
    pub(super) fn fragment(&self, path: &[String]) -> Option<Fragment> {
        let Member { after_colon, end, indent, is_in_braces, .. } = self.member_at(path)?;
        let text = self.text.get(after_colon..end)?.to_owned();
        let spelling = Some(Spelling { text, indent, is_in_braces });
        Some(Fragment { spelling, ..Fragment::new(self.tree.get(path)?.to_json()?) })
    }

    pub(super) fn replace(&self, path: &[String], new: &Fragment) -> Option<String> {
        let member = self.member_at(path)?;
        let text = self.spell(new, member.indent, member.is_in_braces);
        self.splice(member.after_colon..member.end, &text)
    }

    /// Adds a last member to the object at `path`.
    pub(super) fn append(&self, path: &[String], key: &str, new: &Fragment) -> Option<String> {
        let object = self.tree.get(path)?;
        let spell = |indent, is_in_braces| {
            format!("{}:{}", self.key(key), self.spell(new, indent, is_in_braces))
        };
        let Some((_, last)) = object.members()?.last() else {
            let inside = self.opening_bracket(object)? + 1;
            return self.splice(inside..inside, &format!(" {} ", spell(0, true)));
        };
        let Member { start, end, indent, is_in_braces, .. } = self.member(object, last)?;
        let member = spell(indent, is_in_braces);
        if !is_in_braces {
            return self.splice(end..end, &format!("\n{}{member}", " ".repeat(indent)));
        }
        let margin = &self.text[self.line_start(start)..start];
        let rest = self.text[end..self.line_end(end)].trim_start();
        let after_comma = rest.strip_prefix(',').unwrap_or(rest).trim_start();
        let ends_line = after_comma.is_empty() || after_comma.starts_with(['/', '#']);
        if !margin.trim().is_empty() || !ends_line {
            return self.splice(end..end, &format!(", {member}"));
        }
        let (comma, last_comma) = if rest.starts_with(',') { ("", ",") } else { (",", "") };
        let line = end..self.line_end(end);
        let text = format!("{comma}{}\n{margin}{member}{last_comma}", &self.text[line.clone()]);
        self.splice(line, &text)
    }

    pub(super) fn remove(&self, path: &[String]) -> Option<String> {
        let Member { start, mut end, is_in_braces, .. } = self.member_at(path)?;
        let mut earlier_comma = None;
        if is_in_braces {
            if let Some(rest) = self.text[end..].trim_start().strip_prefix(',') {
                end = self.text.len() - rest.trim_start_matches(' ').len();
            } else if let Some(before) =
                self.tree.get(&path[..path.len() - 1])?.children().nth_back(1)
            {
                let end_before = self.end_in_braces(before)?;
                earlier_comma = Some(end_before + self.text[end_before..].find(',')?);
            }
        }
        let (line_start, line_end) = (self.line_start(start), self.line_end(end));
        let starts_line = self.text[line_start..start].trim().is_empty();
        let range = if starts_line && self.text[end..line_end].trim().is_empty() {
            line_start..(line_end + 1).min(self.text.len())
        } else if !is_in_braces {
            // It is the first key of a list item, and the next key takes its place after the dash.
            start..self.text.len() - self.text[end..].trim_start().len()
        } else if earlier_comma.is_some() {
            self.text[..start].trim_end_matches(' ').len()..end
        } else {
            start..end
        };
        let mut text = self.splice(range, "")?;
        if let Some(comma) = earlier_comma.filter(|comma| *comma < start) {
            text.remove(comma);
        }
        Some(text)
    }

    fn member_at(&self, path: &[String]) -> Option<Member> {
        let (key, object) = path.split_last()?;
        let object = self.tree.get(object)?;
        self.member(object, object.members()?.get(key)?)
    }

    fn member(&self, object: &Node, value: &Node) -> Option<Member> {
        let Range { start, end: key_end } = value.key_span.range();
        let after_colon = key_end + self.text.get(key_end..)?.find(':')? + 1;
        let margin = &self.text[self.line_start(start)..start];
        let is_in_braces = self.opening_bracket(object).is_some();
        let (indent, end) = if is_in_braces {
            (margin.len() - margin.trim_start().len(), self.end_in_braces(value)?)
        } else {
            (margin.len(), self.end_in_block(start, margin.len()))
        };
        Some(Member { start, after_colon, end, indent, is_in_braces })
    }

    fn opening_bracket(&self, node: &Node) -> Option<usize> {
        let rest = self.text.get(node.span.range().start..)?.trim_start();
        rest.starts_with(['{', '[']).then(|| self.text.len() - rest.len())
    }

    /// The YAML parser does not say where a list or an object ends.
    fn end_in_braces(&self, node: &Node) -> Option<usize> {
        if self.is_json || matches!(node.kind, Kind::Scalar(_)) {
            return Some(node.span.range().end);
        }
        let inside = match node.children().next_back() {
            Some(last) => self.end_in_braces(last)?,
            None => self.opening_bracket(node)?,
        };
        Some(inside + self.text.get(inside..)?.find(['}', ']'])? + 1)
    }

    /// The end of the last line that belongs to the key at `start`.
    fn end_in_block(&self, start: usize, indent: usize) -> usize {
        let mut end = self.line_end(start);
        let mut position = end;
        for line in self.text[end..].split('\n').skip(1) {
            position += 1 + line.len();
            let content = line.trim_start();
            if content.is_empty() {
                continue;
            }
            // The items of a list need not be indented below their key.
            let depth = line.len() - content.len() + usize::from(content.starts_with("- "));
            if depth <= indent {
                break;
            }
            end = position;
        }
        end
    }

    /// The text that follows the colon of a key on a line with this `indent`.
    fn spell(&self, new: &Fragment, mut indent: usize, is_in_braces: bool) -> String {
        let (mut opening, mut closing) = (String::new(), String::new());
        for key in &new.keys {
            if is_in_braces {
                opening += &format!(" {{ {}:", self.key(key));
                closing += " }";
            } else {
                indent += 2;
                opening += &format!("\n{}{}:", " ".repeat(indent), self.key(key));
            }
        }
        let inner = match &new.spelling {
            Some(old) if old.is_in_braces == is_in_braces => self.reindent(old, indent),
            _ if self.is_json => format!(" {}", print::json_line(&new.inner)),
            _ if is_in_braces => format!(" {}", print::yaml_line(&new.inner)),
            _ => print::yaml_after_key(&new.inner, indent),
        };
        opening + &inner + &closing
    }

    fn reindent(&self, old: &Spelling, indent: usize) -> String {
        let blank = if self.is_json && self.text.contains("\n\t") { "\t" } else { " " };
        let mut lines = old.text.split('\n');
        let mut text = lines.next().unwrap_or_default().to_owned();
        for line in lines {
            let content = line.trim_start_matches(blank);
            let depth = (line.len() - content.len() + indent).saturating_sub(old.indent);
            let margin = if content.is_empty() { String::new() } else { blank.repeat(depth) };
            text += &format!("\n{margin}{content}");
        }
        text
    }

    fn key(&self, key: &str) -> String {
        if self.is_json { print::json_line(&key.into()) } else { print::yaml_line(&key.into()) }
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |before| before + 1)
    }

    fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |length| offset + length)
    }

    fn splice(&self, range: Range<usize>, new: &str) -> Option<String> {
        Some([self.text.get(..range.start)?, new, self.text.get(range.end..)?].concat())
    }
}
