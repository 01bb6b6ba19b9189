//! Finds where quotes or a bracket are missing from YAML.
//!
//! Both may run over several lines, so the parser stops at a later line that has no fault.

use std::ops::Range;

use crate::raised::syntax_error::Missing;

/// The keys that hold prose, in which a colon is common.
const PROSE_KEYS: [&str; 3] = ["description", "prompt", "approval"];

/// What each line of `range` leaves open, last line first. Each is a guess, which the caller tests.
pub(super) fn unclosed(text: &str, range: Range<usize>) -> impl Iterator<Item = Missing> {
    let mut end = range.end;
    text[range].rsplit('\n').flat_map(move |line| {
        let start = end - line.len();
        end = start.saturating_sub(1);
        unclosed_in_line(line).into_iter().map(move |missing| missing.shifted(start))
    })
}

fn unclosed_in_line(line: &str) -> Vec<Missing> {
    let mut open: Vec<(usize, char)> = Vec::new();
    let (mut starts_value, mut is_escaped, mut end) = (true, false, line.len());
    for (offset, letter) in line.char_indices() {
        let is_before_space = line[offset + letter.len_utf8()..].starts_with(' ');
        match (open.last().map(|(_, closer)| *closer), letter) {
            (Some('"'), _) if is_escaped => is_escaped = false,
            (Some('"'), '\\') => is_escaped = true,
            (Some(closer), _) if closer == letter => {
                open.pop();
                // Two single quotes stand for one, which reads the same as two strings.
                starts_value = letter == '\'';
            }
            (Some('"' | '\''), _) | (_, ' ') => {}
            (_, '#') if line[..offset].ends_with(' ') || offset == 0 => {
                end = offset;
                break;
            }
            (_, '"' | '\'') if starts_value => open.push((offset, letter)),
            (_, '[') if starts_value => open.push((offset, ']')),
            (_, '{') if starts_value => open.push((offset, '}')),
            (_, '-') if starts_value && is_before_space => {}
            (inside, ':') => starts_value = is_before_space || inside.is_some(),
            (Some(_), ',') => starts_value = true,
            _ => starts_value = false,
        }
    }
    let Some(&(opened, closer)) = open.last() else { return Vec::new() };
    let mut ends = vec![line[..end].trim_end().len()];
    // The quote may be that of a key, or of an item in brackets.
    if matches!(closer, '"' | '\'') {
        let breaks = [line.rfind(": "), line.rfind([']', '}']), line.rfind(',')];
        ends.extend(breaks.into_iter().flatten().filter(|offset| *offset > opened));
    }
    ends.into_iter().map(|offset| Missing::closer(closer, offset, opened)).collect()
}

/// The prose that the line at `offset` is part of, with the indented lines that continue it.
pub(super) fn prose_at(text: &str, range: Range<usize>, offset: usize) -> Option<Range<usize>> {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut found: Option<(usize, Range<usize>)> = None;
    let mut start = range.start;
    for line in text[range].split_inclusive('\n') {
        let end = start + line.trim_end().len();
        match &mut found {
            _ if line.trim().is_empty() => {}
            Some((depth, value)) if indent(line) > *depth => value.end = end,
            _ if start > offset => break,
            _ => {
                let (key, value) = line[indent(line)..].split_once(": ").unwrap_or_default();
                let value = value.trim();
                let is_prose = PROSE_KEYS.contains(&key) && !value.starts_with(['|', '>']);
                found =
                    (is_prose && !value.is_empty()).then(|| (indent(line), end - value.len()..end));
            }
        }
        start += line.len();
    }
    found.map(|(_, value)| value)
}
