//! The live tree: one row for each session, with what it is doing.

use std::collections::HashMap;

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use zuno_diagnostics::text::{one_line, shorten};
use zuno_executor::state::RunState;
use zuno_schema::event::{Delta, DeltaKind};
use zuno_schema::{NodeId, SessionId};

use crate::ci_log;
use crate::view::append_to_tail;
use crate::view::table::Table;
use crate::view::tree::{self, Folding, Row};

/// How much of a session's latest text its row shows.
const TAIL_BYTES: usize = 200;
/// The narrowest terminals that show a row's cost, its model and its tokens.
const COST_COLUMNS: usize = 70;
const MODEL_COLUMNS: usize = 110;
const TOKENS_COLUMNS: usize = 150;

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
        append_to_tail(tail, &delta.text, TAIL_BYTES);
    }

    /// Drops the session's latest text, once a new record has made it stale.
    pub(super) fn forget(&mut self, session: &SessionId) {
        self.tails.remove(session);
    }

    /// What the row's session is doing, in at most `room` characters. The newest words stay.
    fn activity(&self, row: &Row, room: usize) -> String {
        let Some(activity) = &row.activity else { return row.status().to_owned() };
        let Some((kind, tail)) = row.session().and_then(|id| self.tails.get(id)) else {
            return shorten(activity, room.saturating_sub(1));
        };
        let doing = match kind {
            DeltaKind::Text => "answering".to_owned(),
            DeltaKind::Reasoning => "thinking".to_owned(),
            _ => shorten(activity, room / 3),
        };
        let tail = one_line(&Vec::from_iter(tail.split_whitespace()).join(" "));
        let hidden = (tail.chars().count() + doing.chars().count() + 2).saturating_sub(room);
        format!("{doing}: {}", String::from_iter(tail.chars().skip(hidden)))
    }

    /// `nodes` are those of the run's own workflow.
    pub(super) fn lines(&self, state: &RunState, nodes: &[NodeId]) -> Vec<String> {
        let (height, width) = Term::stderr().size();
        let mut rows = tree::rows(state, nodes, true, Folding::Folded);

        // On a short screen, the rows that are not running are dropped first.
        let room = usize::from(height).saturating_sub(3).max(1);
        let hidden = rows.len().saturating_sub(room);
        rows.extract_if(.., |row| row.activity.is_none()).take(hidden).for_each(drop);
        rows.truncate(room);

        // On a narrow screen, columns are dropped to leave room for the activity.
        let width = usize::from(width).saturating_sub(1);
        let mut table = Table::headless();
        for row in &rows {
            let [id, name, _, model, time, tokens, cost] = row.cells();
            let unless_narrower =
                |columns, text| if width >= columns { text } else { String::new() };
            table.row([
                id,
                shorten(&name, width / 4),
                unless_narrower(MODEL_COLUMNS, shorten(&model, width / 5)),
                time,
                unless_narrower(TOKENS_COLUMNS, tokens),
                unless_narrower(COST_COLUMNS, cost),
            ]);
        }
        let table = table.unwrapped();
        let used = table.lines().map(measure_text_width).max().unwrap_or(0);
        let mut lines = Vec::new();
        for (facts, row) in table.lines().zip(&rows) {
            let facts = pad_str(facts, used, Alignment::Left, None);
            let activity = one_line(&self.activity(row, width.saturating_sub(used + 2)));
            let line = ci_log::defuse(&format!("{facts}  {activity}"));
            lines.push(truncate_str(&line, width, "…").into_owned());
        }
        if hidden > 0 {
            lines.push(format!("and {hidden} more"));
        }
        lines
    }
}
