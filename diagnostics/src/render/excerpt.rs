//! The few lines that a finding shows: masked, cropped, and free of control characters.
//!
//! miette draws from one source, so the excerpts of all files are laid end to end in one text.

use std::ops::Range;

use miette::{LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

use crate::text::{is_unsafe, one_line};
use crate::{Label, Sources};

/// Longer lines are cropped.
const MAX_LINE_BYTES: usize = 200;

/// How much of a cropped line is shown before its label.
const BYTES_BEFORE_LABEL: usize = 40;

#[derive(Debug, Default)]
pub(super) struct Excerpts {
    text: String,
    excerpts: Vec<Excerpt>,
    /// Each label with its true line and column, counted from 0.
    labels: Vec<(LabeledSpan, usize, usize)>,
}

#[derive(Debug)]
struct Excerpt {
    file: String,
    range: Range<usize>,
    first_line: usize,
}

impl Excerpts {
    pub(super) fn new(labels: &[Label], sources: &Sources) -> Self {
        let mut excerpts = Self::default();
        for group in groups(labels, sources) {
            excerpts.add(&group, &labels[0], sources);
        }
        excerpts
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = LabeledSpan> {
        self.labels.iter().map(|(label, ..)| label.clone())
    }

    fn add(&mut self, group: &[&Label], primary: &Label, sources: &Sources) {
        let file = group[0].span.file;
        let text = sources.masked(file);
        let lines = || group.iter().map(|label| sources.line_of(label.span));
        let first_line = lines().min().unwrap_or(0).saturating_sub(1);
        let begin = self.text.len();
        for index in first_line..=lines().max().unwrap_or(0) + 1 {
            let Some(line) = sources.line(file, index) else { break };
            let here: Vec<_> =
                group.iter().filter(|label| sources.line_of(label.span) == index).collect();
            if here.is_empty() && line.start == text.len() {
                break;
            }
            let focus = here.first().map_or(line.start, |label| label.span.range().start);
            let shown = crop(text, line.clone(), focus);
            if shown.start > line.start {
                self.text.push('…');
            }
            for label in here {
                let clamp = |offset: usize| {
                    text.floor_char_boundary(offset.clamp(shown.start, shown.end)) - shown.start
                };
                let (start, end) = (clamp(label.span.range().start), clamp(label.span.range().end));
                let message = Some(one_line(&label.message)).filter(|text| !text.is_empty());
                let span = self.text.len() + start..self.text.len() + end;
                let drawn = if std::ptr::eq(*label, primary) {
                    LabeledSpan::new_primary_with_span(message, span)
                } else {
                    LabeledSpan::new_with_span(message, span)
                };
                self.labels.push((drawn, index, sources.start(label.span).column - 1));
            }
            self.push_safely(&text[shown.clone()]);
            self.text.push_str(if shown.end < line.end { "…\n" } else { "\n" });
        }
        let file = one_line(sources.name(file));
        self.excerpts.push(Excerpt { file, range: begin..self.text.len(), first_line });
        self.text.push('\n');
    }

    /// Appends `line` with a `?` for each byte of an unsafe character, so that labels still fit.
    fn push_safely(&mut self, line: &str) {
        for letter in line.chars() {
            if is_unsafe(letter) && letter != '\t' {
                self.text.extend(std::iter::repeat_n('?', letter.len_utf8()));
            } else {
                self.text.push(letter);
            }
        }
    }
}

/// Labels that are close enough to share an excerpt. The first label's group comes first.
fn groups<'a>(labels: &'a [Label], sources: &Sources) -> Vec<Vec<&'a Label>> {
    let on_long_line = |label: &Label| {
        let line = sources.line(label.span.file, sources.line_of(label.span));
        line.is_some_and(|line| line.len() > MAX_LINE_BYTES)
    };
    let near = |a: &Label, b: &Label| {
        a.span.file == b.span.file
            && sources.line_of(a.span).abs_diff(sources.line_of(b.span)) <= 3
            && !on_long_line(a)
            && !on_long_line(b)
    };
    let mut groups: Vec<Vec<&Label>> = Vec::new();
    for label in labels {
        match groups.iter_mut().find(|group| group.iter().any(|other| near(label, other))) {
            Some(group) => group.push(label),
            None => groups.push(vec![label]),
        }
    }
    groups
}

/// The part of `line` to show: all of it, or of a long line the part around `focus`.
fn crop(text: &str, line: Range<usize>, focus: usize) -> Range<usize> {
    if line.len() <= MAX_LINE_BYTES {
        return line;
    }
    let start = text
        .floor_char_boundary(focus.saturating_sub(BYTES_BEFORE_LABEL).clamp(line.start, line.end));
    start..text.floor_char_boundary((start + 3 * BYTES_BEFORE_LABEL).min(line.end))
}

impl SourceCode for Excerpts {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        // Refusing a span across two excerpts is what keeps miette from joining them.
        let Excerpt { file, range, first_line } = self
            .excerpts
            .iter()
            .find(|Excerpt { range, .. }| {
                range.start <= span.offset() && span.offset() + span.len() <= range.end
            })
            .ok_or(MietteError::OutOfBounds)?;
        // miette asks without context only to learn the position for an excerpt's heading.
        let (line, column) = match self.labels.iter().find(|(label, ..)| label.inner() == span) {
            Some(&(_, line, column)) if lines_before == 0 => (line, column),
            _ => (*first_line, 0),
        };
        let text = &self.text[range.clone()];
        Ok(Box::new(MietteSpanContents::new_named(
            file.clone(),
            text.as_bytes(),
            range.clone().into(),
            line,
            column,
            text.lines().count(),
        )))
    }
}
