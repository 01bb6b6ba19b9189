//! Breaks styled text into rows.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;
use zuno_diagnostics::text::one_line;

pub(crate) type Row = Line<'static>;

/// What stands before the first row of a line, and before each of its later rows.
#[derive(Clone, Default)]
pub(crate) struct Margin {
    pub first: Span<'static>,
    pub rest: Span<'static>,
}

impl Margin {
    /// `mark` before the first row, and as much space before the others.
    pub(crate) fn hanging(mark: &str, style: Style) -> Self {
        Self {
            first: Span::styled(mark.to_owned(), style),
            rest: Span::raw(" ".repeat(mark.width())),
        }
    }

    /// `mark` before every row.
    pub(crate) fn repeated(mark: &str, style: Style) -> Self {
        let span = Span::styled(mark.to_owned(), style);
        Self { first: span.clone(), rest: span }
    }

    /// The margin of what follows the first row.
    pub(crate) fn continued(&self) -> Self {
        Self { first: self.rest.clone(), rest: self.rest.clone() }
    }
}

/// `text` as one row's worth of cells that cannot act on a terminal.
pub(crate) fn safe(text: &str, style: Style) -> Span<'static> {
    Span::styled(one_line(&text.replace('\t', "    ")), style)
}

/// Each line of `text`, in one style.
pub(crate) fn text(text: &str, style: Style, width: usize, margin: &Margin) -> Vec<Row> {
    let (mut rows, later) = (Vec::new(), margin.continued());
    for line in text.lines() {
        let margin = if rows.is_empty() { margin } else { &later };
        rows.extend(spans(&[safe(line, style)], width, margin));
    }
    rows
}

/// One line of [`safe`] spans. It breaks between words, and inside one only if that fills a row.
pub(crate) fn spans(spans: &[Span<'static>], width: usize, margin: &Margin) -> Vec<Row> {
    // A margin that leaves no room, as that of a list nested a hundred times, is left out.
    let margin = if margin.first.width() + 2 > width { &Margin::default() } else { margin };
    let room = width.saturating_sub(margin.first.width()).max(2);
    let mut rows =
        Rows { done: Vec::new(), row: Line::from(margin.first.clone()), used: 0, margin };
    for span in spans {
        for word in span.content.split_inclusive(' ') {
            let length = word.trim_end().width();
            if rows.used > 0 && rows.used + length > room && length <= room {
                rows.break_row();
            }
            for letter in word.graphemes(true) {
                if rows.used + letter.width() > room {
                    if letter == " " {
                        continue;
                    }
                    rows.break_row();
                }
                rows.push(letter, span.style);
            }
        }
    }
    rows.break_row();
    rows.done
}

struct Rows<'a> {
    done: Vec<Row>,
    row: Row,
    used: usize,
    margin: &'a Margin,
}

impl Rows<'_> {
    fn push(&mut self, letter: &str, style: Style) {
        self.used += letter.width();
        match self.row.spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(letter),
            _ => self.row.push_span(Span::styled(letter.to_owned(), style)),
        }
    }

    fn break_row(&mut self) {
        self.done.push(std::mem::replace(&mut self.row, Line::from(self.margin.rest.clone())));
        self.used = 0;
    }
}

/// One row of [`safe`] spans, which ends in `…` if they do not fit.
pub(crate) fn clipped(spans: Vec<Span<'static>>, width: usize) -> Row {
    let whole = Line::from(spans);
    if whole.width() <= width {
        return whole;
    }
    let (mut row, mut room) = (Line::default(), width.saturating_sub(1));
    for Span { content, style } in whole.spans {
        let mut kept = String::new();
        for letter in content.graphemes(true) {
            let Some(left) = room.checked_sub(letter.width()) else {
                row.push_span(Span::styled(kept + "…", style));
                return row;
            };
            room = left;
            kept += letter;
        }
        row.push_span(Span::styled(kept, style));
    }
    row
}
