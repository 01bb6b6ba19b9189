//! The live tree: one row for each session, with what it is doing.

use std::collections::HashMap;

use console::{Term, truncate_str};
use zuno_diagnostics::text::shorten;
use zuno_executor::state::RunState;
use zuno_schema::event::{Delta, DeltaKind};
use zuno_schema::{NodeId, SessionId};

use crate::view::table::Table;
use crate::view::tree::{self, Row};

/// How much of a session's latest text its row shows.
const TAIL_BYTES: usize = 50;
/// Below this width, names are cut short and the tokens are left out.
const WIDE_COLUMNS: u16 = 140;

#[derive(Default)]
pub(super) struct Tree {
    /// The end of what each session is saying, thinking or running.
    tails: HashMap<SessionId, (DeltaKind, String)>,
}

impl Tree {
    pub(super) fn add_delta(&mut self, delta: &Delta) {
        let (kind, tail) =
            self.tails.entry(delta.session.clone()).or_insert((delta.kind, String::new()));
        if *kind != delta.kind {
            *kind = delta.kind;
            tail.clear();
        }
        *tail += &delta.text;
        tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(TAIL_BYTES)));
    }

    /// The session has gone on to something else.
    pub(super) fn forget(&mut self, session: &SessionId) {
        self.tails.remove(session);
    }

    fn activity(&self, row: &Row) -> String {
        let Some(activity) = &row.activity else { return String::new() };
        let Some((kind, tail)) = row.session().and_then(|id| self.tails.get(id)) else {
            return shorten(activity, 60);
        };
        let tail = Vec::from_iter(tail.split_whitespace()).join(" ");
        match kind {
            DeltaKind::Text => format!("answering: {tail}"),
            DeltaKind::Reasoning => format!("thinking: {tail}"),
            _ => format!("{}: {tail}", shorten(activity, 24)),
        }
    }

    /// `nodes` are those of the run's own workflow.
    pub(super) fn lines(&self, state: &RunState, nodes: &[NodeId]) -> Vec<String> {
        let (height, width) = Term::stderr().size();
        let mut rows = tree::rows(state, nodes, true);

        // On a short screen, what is at work stays.
        let room = usize::from(height).saturating_sub(3).max(1);
        let hidden = rows.len().saturating_sub(room);
        rows.extract_if(.., |row| row.activity.is_none()).take(hidden).for_each(drop);
        rows.truncate(room);

        let is_wide = width >= WIDE_COLUMNS;
        let longest = if is_wide { 40 } else { usize::from(width) / 6 };
        let mut table = Table::headless();
        for row in &rows {
            let [id, name, status, model, time, tokens, cost] = row.cells();
            let used = if is_wide { format!("{tokens}  {cost}") } else { cost };
            table.row([
                id,
                shorten(&name, longest),
                status,
                shorten(&model, longest),
                time,
                used,
                self.activity(row),
            ]);
        }
        let fit = |line| truncate_str(line, usize::from(width).saturating_sub(1), "…").into_owned();
        let table = table.unwrapped();
        let mut lines = Vec::from_iter(table.lines().map(fit));
        if hidden > 0 {
            lines.push(format!("and {hidden} more"));
        }
        lines
    }
}
