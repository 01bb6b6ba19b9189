//! The ask that is on the screen.

use zuno_executor::state::RunState;
use zuno_executor::{Answer, Ask};

use super::composer::Draft;
use super::text::theme::{self, ATTENTION, BOLD, DIM};
use super::text::wrap::{self, Margin, Row, safe};
use crate::asking::Asking;

pub(super) struct Dialog {
    pub asking: Asking,
    pub reply: Draft,
    /// Cached, since [`Asking::question`] clones the ask with all its file contents.
    question: String,
    /// The width that the body was last wrapped to, and its rows.
    body: Option<(usize, Vec<Row>)>,
    /// The first of them that is in view.
    top: usize,
}

impl Dialog {
    pub(super) fn new(ask: Box<Ask>) -> Self {
        let asking = Asking::new(ask);
        Self { question: asking.question(), asking, reply: Draft::default(), body: None, top: 0 }
    }

    pub(super) fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    /// Takes what is typed. Returns the answer once there is one. A stray Enter decides nothing.
    pub(super) fn submit(&mut self) -> Option<Answer> {
        let line = self.reply.text();
        if line.trim().is_empty() {
            return None;
        }
        let answer = self.asking.take_line(&line);
        if answer == Some(Answer::Unattended) {
            return None;
        }
        (self.reply, self.body, self.top) = (Draft::default(), None, 0);
        self.question = self.asking.question();
        answer
    }

    /// The answer for Escape. It denies, except that an approval is left waiting.
    pub(super) fn dismissal(&self) -> Answer {
        if self.asking.ask.approval.is_some() { Answer::Unattended } else { Answer::Deny(None) }
    }

    /// At most `height` rows. The question and the choices come last, and the rest scrolls.
    pub(super) fn rows(
        &mut self,
        state: Option<&RunState>,
        width: usize,
        height: usize,
    ) -> Vec<Row> {
        let plain = Margin::default();
        let mut question = wrap::text(&self.question, BOLD, width, &plain);
        question.truncate((height / 3).max(1));
        question.extend(wrap::text(&self.asking.choices(), DIM, width, &plain));

        self.body.take_if(|(laid_out, _)| *laid_out != width);
        let (_, body) = self.body.get_or_insert_with(|| {
            // A row that continues a line is marked, so that it cannot pass for another line.
            let margin = Margin { rest: safe("  ↪ ", DIM), first: safe("", DIM) };
            let lines = self.asking.body(state).into_iter();
            let rows = lines.flat_map(|(tone, line)| {
                wrap::spans(&[safe(&line, theme::of(tone))], width.saturating_sub(4), &margin)
            });
            (width, rows.collect())
        });
        let mut room = height.saturating_sub(question.len());
        let is_cut = body.len() > room;
        room = room.saturating_sub(usize::from(is_cut));
        self.top = self.top.min(body.len().saturating_sub(room));
        let mut rows = Vec::from_iter(body.iter().skip(self.top).take(room).cloned());
        if is_cut {
            let (first, last, all) = (self.top + 1, self.top + rows.len(), body.len());
            rows.push(Row::styled(
                format!("  rows {first} to {last} of {all}; ↑ ↓ PgUp PgDn show the rest"),
                ATTENTION,
            ));
        }
        rows.extend(question);
        rows
    }
}
