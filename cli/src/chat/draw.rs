//! Lays one frame out, from the bottom up.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::Span;
use ratatui::widgets::Widget;
use zuno_diagnostics::text::count;

use super::app::App;
use super::composer::Draft;
use super::status;
use super::text::theme::{ACCENT, ATTENTION, BOLD, DIM, SELECTED};
use super::text::wrap::{Row, clipped, safe};

const MAX_DRAFT_ROWS: usize = 8;
const MAX_PICKER_ROWS: usize = 10;
/// What an ask leaves of the transcript, the status line and its own frame.
const ROWS_BESIDE_AN_ASK: usize = 6;
const WELCOME: &str =
    "Write to the team. / lists the commands, @ attaches a file, /help shows the keys.";

/// The part of a frame that is still free. Each piece is taken from its bottom.
struct Free<'a, 'f> {
    frame: &'a mut Frame<'f>,
    area: Rect,
}

impl Free<'_, '_> {
    fn take(&mut self, rows: usize) -> Rect {
        let height = u16::try_from(rows).unwrap_or(u16::MAX).min(self.area.height);
        self.area.height -= height;
        Rect { y: self.area.bottom(), height, ..self.area }
    }

    fn rows(&mut self, rows: Vec<Row>) {
        for row in rows.iter().rev() {
            let area = self.take(1);
            row.render(area, self.frame.buffer_mut());
        }
    }

    fn draft(&mut self, draft: &mut Draft, mark: Span<'static>, hint: &str) {
        let width = usize::from(self.area.width.saturating_sub(2));
        let max = MAX_DRAFT_ROWS.min(usize::from(self.area.height) / 3).max(1);
        let area = self.take(draft.height(width, max));
        mark.render(area, self.frame.buffer_mut());
        draft.area.set_placeholder_text(hint);
        draft.area.set_cursor_style(SELECTED);
        let inner = Rect { x: area.x + 2, width: area.width.saturating_sub(2), ..area };
        if !inner.is_empty() {
            draft.area.render(inner, self.frame.buffer_mut());
        }
    }

    fn rule(&mut self, left: Span<'static>, right: &str, style: Style) {
        let width = usize::from(self.area.width);
        let mut spans = vec![Span::styled("──", style)];
        if !left.content.is_empty() {
            spans.extend([Span::raw(" "), left, Span::raw(" ")]);
        }
        let mut row = clipped(spans, width);
        let right = safe(&format!(" {right} ──"), DIM);
        let room = width.saturating_sub(row.width());
        let right = Some(right).filter(|right| (5..room).contains(&right.width()));
        row.push_span(Span::styled(
            "─".repeat(room - right.as_ref().map_or(0, Span::width)),
            style,
        ));
        row.extend(right);
        self.rows(vec![row]);
    }
}

pub(super) fn draw(app: &mut App, frame: &mut Frame<'_>) {
    let area = frame.area();
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    let mut free = Free { frame, area };
    free.rows(vec![status::line(app, width)]);
    if app.dialog().is_some() {
        ask(app, &mut free, height.saturating_sub(ROWS_BESIDE_AN_ASK));
    } else {
        compose(app, &mut free);
    }

    app.page = usize::from(free.area.height);
    let is_unfolded = app.is_unfolded;
    let transcript = app.model.transcript(&app.view);
    let mut rows = transcript.rows(width, app.page, is_unfolded);
    if transcript.is_empty() {
        rows = super::text::wrap::text(WELCOME, DIM, width, &Default::default());
    }
    rows.resize(app.page, Row::default());
    if !transcript.is_following()
        && let Some(last) = rows.last_mut()
    {
        *last = Row::styled("↓ more below (PgDn)", ATTENTION).right_aligned();
    }
    free.rows(rows);
    if !console::colors_enabled() {
        free.frame.buffer_mut().set_style(area, Style::new().fg(Color::Reset));
    }
}

fn ask(app: &mut App, free: &mut Free<'_, '_>, height: usize) {
    let others = app.dialogs.len().saturating_sub(1);
    let Some(dialog) = app.dialogs.front_mut() else { return };
    let hint = if dialog.asking.ask.approval.is_some() {
        "Esc decides later"
    } else {
        "Enter answers; Esc says no"
    };
    free.draft(&mut dialog.reply, Span::styled("? ", ATTENTION), hint);
    let rows = dialog.rows(app.model.state.as_ref(), usize::from(free.area.width), height);
    free.rows(rows);
    let waiting = if others > 0 { count(others, "more ask") } else { String::new() };
    free.rule(Span::styled("your answer is needed", ATTENTION.patch(BOLD)), &waiting, ATTENTION);
}

fn compose(app: &mut App, free: &mut Free<'_, '_>) {
    let width = usize::from(free.area.width);
    let has_children = app.model.children(&app.view).next().is_some();
    let hint = match (app.is_at_the_root(), app.model.is_at_work(&app.view)) {
        _ if !app.model.takes_text(&app.view) => "This step is only shown. Ctrl+X ↑ goes back",
        (false, true) => "Steer this child. Ctrl+X ↑ goes back",
        (false, false) => "Continue this child. Ctrl+X ↑ goes back",
        (true, _) if has_children => "Ctrl+X ↓ enters a child",
        (true, _) => "",
    };
    free.draft(app.draft(), Span::styled("› ", ACCENT), hint);
    let title = app.model.state.as_ref().and_then(|state| state.title()).unwrap_or_default();
    free.rule(status::activity(app), title, DIM);
    match &app.completion {
        Some(completion) => {
            let height = MAX_PICKER_ROWS.min(usize::from(free.area.height).saturating_sub(1));
            free.rows(completion.picker.rows(width, height));
            free.rule(safe(&completion.title, BOLD), "↑ ↓ Enter", DIM);
        }
        None => free.rows(status::panel(app, width)),
    }
}
