//! A list to choose from, which narrows as a person types.

use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::text::theme::{DIM, PLAIN, SELECTED};
use super::text::wrap::{Row, clipped, safe};
use crate::conversation::Choice;

/// The widest that the column of names gets.
const MAX_NAME_COLUMNS: usize = 40;

pub(super) struct Picker {
    matches: Vec<Choice>,
    selected: usize,
}

impl Picker {
    /// The choices whose names have `query`, best first. `current` is selected at first.
    pub(super) fn new<'a>(
        choices: impl Iterator<Item = &'a Choice>,
        query: &str,
        current: Option<&str>,
    ) -> Self {
        let query = query.to_lowercase();
        let mut ranked = Vec::from_iter(
            choices.filter_map(|choice| Some((rank(&choice.name, &query)?, choice))),
        );
        ranked.sort_by_key(|(rank, _)| *rank);
        let matches = Vec::from_iter(ranked.into_iter().map(|(_, choice)| choice.clone()));
        let current = matches.iter().position(|choice| Some(choice.name.as_str()) == current);
        let selected = if query.is_empty() { current.unwrap_or(0) } else { 0 };
        Self { matches, selected }
    }

    pub(super) fn selected(&self) -> Option<&Choice> {
        self.matches.get(self.selected)
    }

    pub(super) fn step(&mut self, by: isize) {
        let count = self.matches.len().max(1).cast_signed();
        self.selected = (self.selected.cast_signed() + by).rem_euclid(count).cast_unsigned();
    }

    pub(super) fn rows(&self, width: usize, height: usize) -> Vec<Row> {
        let first = (self.selected + 1).saturating_sub(height);
        let shown = self.matches.iter().enumerate().skip(first).take(height);
        let column = shown.clone().map(|(_, choice)| choice.name.width()).max().unwrap_or(0);
        let row = |(index, Choice { name, about }): (usize, &Choice)| {
            let (mark, style) =
                if index == self.selected { ("▸ ", SELECTED) } else { ("  ", PLAIN) };
            let gap = " ".repeat(column.min(MAX_NAME_COLUMNS).saturating_sub(name.width()) + 2);
            clipped(
                vec![Span::raw(mark), safe(name, style), Span::raw(gap), safe(about, DIM)],
                width,
            )
        };
        shown.map(row).collect()
    }
}

/// The name itself is best, then its start, the start of its last part, and any other part.
fn rank(name: &str, query: &str) -> Option<usize> {
    let name = name.to_lowercase();
    let last_part = name.rsplit('/').next().unwrap_or_default();
    let tests = [
        name == query,
        name.starts_with(query),
        last_part.starts_with(query),
        name.contains(query),
    ];
    tests.iter().position(|holds| *holds)
}
