//! Markdown with YAML front matter.

use std::ops::Range;

use zuno_diagnostics::{Diagnostic, FileId, Span};
use zuno_schema::config::fields::*;

use super::yaml::yaml;
use crate::key_path::KeyPath;
use crate::raised::syntax_error;
use crate::tree::Node;

/// How many lines at the top of a file are searched for misplaced front matter.
const MAX_STRAY_LINES: usize = 12;

pub(crate) struct Markdown {
    /// Empty when the file has no front matter.
    pub front: Node,
    /// The text after the front matter, trimmed.
    pub body: String,
    pub body_span: Span,
}

/// Returns `None` if the front matter is faulty or misplaced.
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
    let lines = text.split_inclusive(['\n', '\r']).scan(0, |offset, line| {
        *offset += line.len();
        Some((*offset - line.len(), line.trim()))
    });
    let before_code = lines.take_while(|(start, line)| *start == 0 || !line.starts_with("```"));
    let top: Vec<(usize, &str)> =
        before_code.filter(|(_, line)| !line.is_empty()).take(MAX_STRAY_LINES).collect();
    let is_fence = |index: usize| looks_like_fence(top[index].1);
    for (index, &(start, line)) in top.iter().enumerate() {
        // Further down, a line of dashes may underline a heading, so a closing one is needed too.
        let opens_block = match index {
            0 => true,
            1 => is_fence(0),
            _ => is_fence(index - 1) && (index..top.len()).any(is_fence),
        };
        if opens_block && sets_common_key(line) {
            return Some(start..start + line.len());
        }
    }
    None
}

fn looks_like_fence(line: &str) -> bool {
    line.len() > 1 && line.chars().all(|letter| "-+—–".contains(letter))
}

/// Whether `line` sets, in YAML or TOML, a key that front matter often starts with.
fn sets_common_key(line: &str) -> bool {
    let Some((key, _)) = line.split_once([':', '=']) else { return false };
    let agent = KeyPath::ROOT.agents().any();
    let common = [
        agent.description().key(),
        agent.mode().key(),
        agent.model().key(),
        agent.name().key(),
        agent.permission().key(),
        agent.tools().key(),
    ];
    common.contains(&key.trim())
}
