//! Finds what an `edit` that missed was probably aimed at.

use std::collections::HashMap;
use std::ops::Range;

use zuno_schema::mask::Mask;

use crate::output::mask_and_cut;

const MAX_SHOWN_LINES: usize = 30;
const MAX_LINE_BYTES: usize = 400;
/// How many lines of a file are compared letter by letter.
const MAX_COMPARED_LINES: usize = 50_000;
/// A line that has less than this in common with the wanted one would only mislead.
const MIN_SIMILARITY: f64 = 0.5;

/// The lines of `text` that are most like `wanted`, in words for the model.
pub(super) fn describe(text: &str, wanted: &str, mask: &Mask) -> Option<String> {
    let (lines, wanted) = (Vec::from_iter(text.lines()), Vec::from_iter(wanted.lines()));
    let start = by_equal_lines(&lines, &wanted).or_else(|| by_similar_line(&lines, &wanted))?;
    let found = start..lines.len().min(start + wanted.len());

    let words = |lines: &[&str]| String::from_iter(lines.iter().map(|line| without_spaces(line)));
    let mut description = if words(&lines[found.clone()]) == words(&wanted) {
        "These lines differ from it only in spaces or tabs, which may be at a line's end:"
            .to_owned()
    } else {
        "The nearest text is:".to_owned()
    };
    for index in shown_part(&lines, &wanted, found) {
        let line = mask_and_cut(mask, lines[index], MAX_LINE_BYTES);
        description += &format!("\n{}: {line}", index + 1);
    }
    Some(description)
}

fn without_spaces(line: &str) -> String {
    line.split_whitespace().collect()
}

/// Where `wanted` would start, if as many of its lines as possible are to match.
fn by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut offsets = HashMap::new();
    for (offset, line) in wanted.iter().enumerate() {
        offsets.entry(without_spaces(line)).or_insert(offset);
    }
    // A long line says more than a lone bracket does.
    let mut votes = vec![0; lines.len()];
    for (index, line) in lines.iter().enumerate() {
        let line = without_spaces(line);
        if let Some(offset) = offsets.get(&line) {
            votes[index.saturating_sub(*offset)] += line.len();
        }
    }
    let (start, best) = votes.into_iter().enumerate().rev().max_by_key(|(_, votes)| *votes)?;
    let total: usize = offsets.keys().map(String::len).sum();
    (best > 0 && best * 4 >= total).then_some(start)
}

/// Where `wanted` would start, by the line that is most like its longest.
fn by_similar_line(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    fn start_of(line: &str) -> &str {
        let line = line.trim();
        &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
    }
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let similarities = lines
        .iter()
        .take(MAX_COMPARED_LINES)
        .enumerate()
        .map(|(index, line)| (index, strsim::sorensen_dice(start_of(line), start_of(longest))));
    let (index, best) = similarities.rev().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    (best >= MIN_SIMILARITY).then_some(index.saturating_sub(offset))
}

/// Of a long passage, the part around its first difference.
fn shown_part(lines: &[&str], wanted: &[&str], found: Range<usize>) -> Range<usize> {
    let same = lines[found.clone()].iter().zip(wanted).take_while(|(a, b)| a == b).count();
    let skipped = same.saturating_sub(3).min(found.len().saturating_sub(MAX_SHOWN_LINES));
    let start = found.start + skipped;
    start..found.end.min(start + MAX_SHOWN_LINES)
}
