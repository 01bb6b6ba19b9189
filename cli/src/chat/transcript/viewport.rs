//! The rows of a transcript that are in view. An entry is laid out only once it comes into view.

use super::entry::{Entry, Layout};
use crate::chat::text::markdown::Rendered;
use crate::chat::text::wrap::Row;

pub(super) struct Item {
    pub entry: Entry,
    rendered: Rendered,
    /// The layout that `rendered` was made with. It is absent until the entry is first shown.
    layout: Option<Layout>,
    has_grown: bool,
}

impl Item {
    pub(super) fn new(entry: Entry) -> Self {
        Self { entry, rendered: Rendered::default(), layout: None, has_grown: false }
    }

    /// Gives the entry for changing, and has it rendered again. An answer may only be appended to.
    pub(super) fn change(&mut self) -> &mut Entry {
        self.has_grown = true;
        &mut self.entry
    }

    fn rows(&mut self, layout: Layout) -> &[Row] {
        let is_laid_out = self.layout.replace(layout) == Some(layout);
        if !is_laid_out {
            self.rendered = Rendered::default();
        }
        if std::mem::take(&mut self.has_grown) || !is_laid_out {
            self.entry.render(&mut self.rendered, layout);
        }
        &self.rendered.rows
    }
}

/// A row, by its item and its place there. Row 0 of an item is the gap above it, if it has one.
type Position = (usize, usize);

#[derive(Default)]
pub(super) struct Viewport {
    /// The first row in view. Without one, the view follows the end.
    top: Option<Position>,
    /// Scrolls that are applied at the next frame, once the layout is known. Positive is down.
    moves: Vec<isize>,
}

struct Rows<'a> {
    items: &'a mut [Item],
    layout: Layout,
}

impl Viewport {
    pub(super) fn scroll(&mut self, rows: isize) {
        self.moves.push(rows);
    }

    pub(super) fn follow(&mut self) {
        *self = Self::default();
    }

    pub(super) fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub(super) fn show(&mut self, items: &mut [Item], layout: Layout, height: usize) -> Vec<Row> {
        let end = (items.len(), 0);
        let mut rows = Rows { items, layout };
        let last_page = rows.above(end, height);
        let mut top = self.top.unwrap_or(last_page).min(last_page);
        for down in self.moves.drain(..) {
            top = match down {
                ..0 => rows.above(top, down.unsigned_abs()),
                _ => rows.below(top, down.unsigned_abs()).min(last_page),
            };
        }
        self.top = if top < last_page { Some(top) } else { None };
        rows.from(top, height)
    }
}

impl Rows<'_> {
    /// Calls that follow each other have no gap between them.
    fn gap(&self, index: usize) -> usize {
        let is_call = |index: usize| matches!(self.items[index].entry, Entry::Call(_));
        usize::from(index > 0 && !(is_call(index) && is_call(index - 1)))
    }

    fn height(&mut self, index: usize) -> usize {
        self.gap(index) + self.items[index].rows(self.layout).len()
    }

    fn above(&mut self, (mut index, mut row): Position, mut count: usize) -> Position {
        while count > row && index > 0 {
            count -= row;
            index -= 1;
            row = self.height(index);
        }
        (index, row.saturating_sub(count))
    }

    fn below(&mut self, (mut index, mut row): Position, count: usize) -> Position {
        row += count;
        while index < self.items.len() && row >= self.height(index) {
            row -= self.height(index);
            index += 1;
        }
        (index, row)
    }

    fn from(&mut self, (first, mut skipped): Position, count: usize) -> Vec<Row> {
        let mut shown = Vec::new();
        for index in first..self.items.len() {
            let gap = self.gap(index);
            if skipped < gap {
                shown.push(Row::default());
            }
            let rows = self.items[index].rows(self.layout).iter().skip(skipped.saturating_sub(gap));
            shown.extend(rows.take(count.saturating_sub(shown.len())).cloned());
            if shown.len() >= count {
                break;
            }
            skipped = 0;
        }
        shown
    }
}
