//! What a person is shown before they decide an approval.

use serde_json::Value;
use zuno_diagnostics::text::{one_line, printable, shorten};
use zuno_executor::state::RunState;
use zuno_schema::event::{Instance, Question};

use super::changes;

/// More of a value would scroll out of sight before the question is read.
const MAX_LINES: usize = 200;
const MAX_COLUMNS: usize = 400;

/// The evidence, and last the question.
pub(crate) fn question(state: &RunState, instance: &Instance, question: &Question) -> String {
    let last = one_line(&format!("Approve `{instance}`? {}", question.text.trim()));
    evidence(state, instance, question) + &last + "\n"
}

/// The values and the changes. Every line of a value is marked, so that a model's text cannot pass
/// for the question.
pub(crate) fn evidence(state: &RunState, instance: &Instance, question: &Question) -> String {
    let mut text = String::new();
    for (name, value) in &question.with {
        let (lines, more) = first_lines(&text_of(value), "  | ");
        text += &format!("{}:\n{lines}", one_line(name));
        if more > 0 {
            text += &format!("  and {more} more lines, which `zuno runs show --format json` has\n");
        }
    }
    if !question.changes_by_node.is_empty() {
        text += &format!(
            "Changed files:\n{}",
            changes::by_node(&question.changes_by_node, changes::MANY)
        );
        text += &changes::diff_command(state, instance);
    } else if !question.changes.is_empty() {
        text += "Files that agents wrote or edited:\n";
        text.extend(question.changes.iter().map(|path| format!("  {}\n", one_line(path))));
    }
    text
}

/// A string as it is, and any other value as indented JSON.
pub(crate) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned)
}

/// The lines that fit, each behind `margin`, and how many are left out.
fn first_lines(text: &str, margin: &str) -> (String, usize) {
    let mut lines = text.lines();
    let mut shown = String::new();
    for line in lines.by_ref().take(MAX_LINES) {
        shown += &format!("{margin}{}\n", printable(&shorten(line, MAX_COLUMNS)));
    }
    (shown, lines.count())
}
