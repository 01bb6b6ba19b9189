//! Columns of text that fit the terminal by wrapping, so that nothing is cut off.

use std::fmt;
use std::ops::Range;

use console::{Alignment, Term, measure_text_width, pad_str, style};
use zuno_diagnostics::text::one_line;

use crate::terminal;

const GAP: &str = "  ";
/// Below this, words and numbers would be split.
const MIN_COLUMN_WIDTH: usize = 10;

pub(crate) struct Table<const N: usize> {
    header: Option<[String; N]>,
    rows: Vec<[String; N]>,
    indent: &'static str,
    /// The columns that are aligned to the right.
    numbers: Range<usize>,
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(header: [&str; N]) -> Self {
        Self { header: Some(header.map(str::to_owned)), ..Self::headless() }
    }

    pub(crate) fn headless() -> Self {
        Self { header: None, rows: Vec::new(), indent: "", numbers: 0..0 }
    }

    pub(crate) fn indented(self) -> Self {
        Self { indent: GAP, ..self }
    }

    pub(crate) fn with_numbers(self, numbers: Range<usize>) -> Self {
        Self { numbers, ..self }
    }

    pub(crate) fn row(&mut self, cells: [impl AsRef<str>; N]) {
        self.rows.push(cells.map(|cell| one_line(cell.as_ref())));
    }

    /// The widest column gives way first.
    fn widths(&self, max_width: Option<usize>) -> [usize; N] {
        let widest = |column: usize| {
            self.header.iter().chain(&self.rows).map(|row| measure_text_width(&row[column])).max()
        };
        let room = max_width.map_or(usize::MAX, |max_width| {
            max_width.saturating_sub(self.indent.len() + GAP.len() * (N - 1))
        });
        let mut widths: [usize; N] = std::array::from_fn(|column| {
            widest(column).unwrap_or(0).min(room.max(MIN_COLUMN_WIDTH))
        });
        while widths.iter().sum::<usize>() > room {
            match widths.iter_mut().max() {
                Some(width) if *width > MIN_COLUMN_WIDTH => *width -= 1,
                _ => break,
            }
        }
        widths
    }

    /// The table with no limit on its width.
    pub(crate) fn unwrapped(&self) -> String {
        self.render(None)
    }

    pub(crate) fn for_stderr(&self) -> String {
        self.render(Term::stderr().size_checked().map(|(_, width)| width.into()))
    }

    fn render(&self, max_width: Option<usize>) -> String {
        let widths = self.widths(max_width);
        let mut text = String::new();
        for (index, row) in self.header.iter().chain(&self.rows).enumerate() {
            let cells: Vec<_> =
                row.iter().zip(widths).map(|(cell, width)| wrap(cell, width)).collect();
            for part in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut line = self.indent.to_owned();
                for (column, (cell, width)) in cells.iter().zip(widths).enumerate() {
                    if width == 0 {
                        continue;
                    }
                    line += &pad_str(
                        cell.get(part).map_or("", String::as_str),
                        width,
                        if self.numbers.contains(&column) {
                            Alignment::Right
                        } else {
                            Alignment::Left
                        },
                        None,
                    );
                    line += GAP;
                }
                let line = style(line.trim_end());
                text += &format!(
                    "{}\n",
                    if index == 0 && self.header.is_some() && max_width.is_some() {
                        line.dim()
                    } else {
                        line
                    }
                );
            }
        }
        text
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(terminal::width()))
    }
}

/// Breaks after a space or a slash where it can, and anywhere where it must.
fn wrap(text: &str, width: usize) -> Vec<String> {
    if measure_text_width(text) <= width {
        return vec![text.to_owned()];
    }
    let mut lines = Vec::new();
    let mut line = String::new();
    for word in text.split_inclusive([' ', '/']) {
        let too_long = measure_text_width(word.trim_end()) > width;
        let pieces: Vec<&str> =
            if too_long { word.split_inclusive(|_| true).collect() } else { vec![word] };
        for piece in pieces {
            if !line.is_empty()
                && measure_text_width(&line) + measure_text_width(piece.trim_end()) > width
            {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
            }
            line += piece;
        }
    }
    lines.push(line.trim_end().to_owned());
    lines
}

/// A line of prose, wrapped to the terminal.
pub(crate) fn paragraph(text: &str) -> String {
    wrap(&one_line(text), terminal::width().unwrap_or(usize::MAX)).join("\n") + "\n"
}
