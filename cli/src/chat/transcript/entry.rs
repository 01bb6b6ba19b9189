//! One thing that was said or done, and its rows.

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use zuno_diagnostics::text::count;
use zuno_schema::event::{Input, ToolResult};
use zuno_schema::tool::Tool;

use crate::asking::Tone;
use crate::chat::text::markdown::Rendered;
use crate::chat::text::theme::{self, ACCENT, BAD, BOLD, DIM, GOOD, PLAIN};
use crate::chat::text::wrap::{self, Margin, Row, clipped, safe};
use crate::view::approval::text_of;
use crate::view::call::CallView;

/// How many lines of a folded call's output or change are shown.
const FOLDED_LINES: usize = 6;
/// How many lines of a folded message are shown.
const FOLDED_MESSAGE_LINES: usize = 20;
const DETAIL: &str = "  │ ";

pub(crate) enum Entry {
    /// What a session was told, and the names of what came with that.
    Message {
        text: String,
        extras: Vec<String>,
    },
    Answer(String),
    Reasoning(String),
    Call(Box<Call>),
    Note(Style, String),
    Patch(String),
}

pub(crate) struct Call {
    pub view: CallView,
    /// The end of what its command has printed.
    pub output: String,
    pub stage: Stage,
}

pub(crate) enum Stage {
    Waiting,
    Running,
    Ended(ToolResult),
    /// Its session ended first.
    Dropped,
}

/// What an entry's rows depend on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Layout {
    pub width: usize,
    pub is_unfolded: bool,
}

impl Entry {
    pub(super) fn of_input(input: &Input) -> Self {
        let mut parts = input.parts.iter();
        let text = parts.next().map(|part| part.text.clone()).unwrap_or_default();
        Self::Message { text, extras: parts.map(|part| part.origin.clone()).collect() }
    }

    /// Brings `rendered` up to date. For an answer it holds the rows of an earlier part, or none.
    pub(super) fn render(&self, rendered: &mut Rendered, layout: Layout) {
        let Layout { width, is_unfolded } = layout;
        rendered.rows = match self {
            Self::Answer(text) => return rendered.update(text, width),
            Self::Message { text, extras } => {
                let mut rows = wrap::text(text, BOLD, width, &Margin::hanging("› ", ACCENT));
                if !is_unfolded {
                    fold(&mut rows, FOLDED_MESSAGE_LINES);
                }
                rows.extend(
                    extras
                        .iter()
                        .map(|extra| clipped(vec![safe(&format!("  + {extra}"), DIM)], width)),
                );
                rows
            }
            Self::Reasoning(text) if is_unfolded => wrap::text(
                text.trim(),
                DIM.add_modifier(Modifier::ITALIC),
                width,
                &Margin::hanging("▾ ", DIM),
            ),
            Self::Reasoning(text) => {
                let latest = text.trim_end().lines().next_back().unwrap_or_default();
                let start = latest.len().saturating_sub(width.saturating_sub(13));
                let label = if start == 0 { "▸ thinking: " } else { "▸ thinking: …" };
                let end = &latest[latest.ceil_char_boundary(start)..];
                vec![clipped(vec![safe(label, DIM), safe(end, DIM)], width)]
            }
            Self::Call(call) => call.rows(layout),
            Self::Note(style, text) => {
                wrap::text(text, *style, width, &Margin::hanging("· ", *style))
            }
            Self::Patch(patch) => diff_rows(patch, width, &Margin::default()),
        };
    }
}

impl Call {
    fn rows(&self, Layout { width, is_unfolded }: Layout) -> Vec<Row> {
        let (mark, style) = match &self.stage {
            Stage::Waiting => ("○ ", DIM),
            Stage::Running => ("● ", ACCENT),
            Stage::Ended(result) if !result.is_error => ("✓ ", GOOD),
            Stage::Ended(_) | Stage::Dropped => ("✗ ", BAD),
        };
        let name = safe(&format!("{} ", self.view.name), BOLD);
        let mut rows = vec![clipped(
            vec![Span::styled(mark, style), name, safe(&self.view.subject(), PLAIN)],
            width,
        )];
        let margin = Margin::repeated(DETAIL, DIM);
        let failure = match &self.stage {
            Stage::Ended(result) if result.is_error => Some(result.text.as_str()),
            _ => None,
        };
        if (failure.is_none() || is_unfolded)
            && let Some(diff) = self.view.diff()
        {
            let mut lines = diff_rows(&diff, width, &margin);
            if !is_unfolded {
                fold(&mut lines, FOLDED_LINES);
            }
            rows.extend(lines);
        } else if is_unfolded {
            for (name, value) in &self.view.arguments {
                rows.extend(wrap::text(
                    &format!("{name}: {}", text_of(value)),
                    ACCENT,
                    width,
                    &margin,
                ));
            }
        }
        let text = match &self.stage {
            Stage::Ended(result) => &result.text,
            _ => &self.output,
        };
        // A command's colours are dropped, and any other control character is shown as an escape.
        let text = console::strip_ansi_codes(text);
        let lines = text.trim_end().lines().map(|line| line.rsplit('\r').next().unwrap_or(line));
        if is_unfolded {
            rows.extend(lines.flat_map(|line| wrap::spans(&[safe(line, PLAIN)], width, &margin)));
        } else if matches!(self.view.tool, Some(Tool::Shell | Tool::Bg | Tool::Question)) {
            let hidden = lines.clone().count().saturating_sub(FOLDED_LINES);
            if hidden > 0 {
                rows.push(more(hidden));
            }
            rows.extend(
                lines
                    .skip(hidden)
                    .map(|line| clipped(vec![margin.first.clone(), safe(line, DIM)], width)),
            );
        } else if let Some(failure) = failure {
            let mut lines = wrap::text(failure, DIM, width, &margin);
            fold(&mut lines, FOLDED_LINES);
            rows.extend(lines);
        }
        rows
    }
}

fn diff_rows(diff: &str, width: usize, margin: &Margin) -> Vec<Row> {
    let row = |line| wrap::spans(&[safe(line, theme::of(Tone::of_diff_line(line)))], width, margin);
    diff.lines().flat_map(row).collect()
}

fn fold(rows: &mut Vec<Row>, kept: usize) {
    if rows.len() > kept + 1 {
        let hidden = rows.len() - kept;
        rows.truncate(kept);
        rows.push(more(hidden));
    }
}

fn more(hidden: usize) -> Row {
    Row::styled(format!("  … {} (Ctrl+O)", count(hidden, "more line")), DIM)
}
