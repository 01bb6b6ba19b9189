//! What a person is shown before they decide an approval.

use zuno_diagnostics::text::{one_line, printable, shorten};
use zuno_schema::event::{Instance, Question};

/// More of a value would scroll out of sight before the question is read.
const MAX_LINES: usize = 200;
const MAX_COLUMNS: usize = 400;

/// The values and the changes, and last the question. Every line of a value is marked, so that a
/// model's text cannot pass for the question.
pub(crate) fn question(instance: &Instance, question: &Question) -> String {
    let mut text = String::new();
    for (name, value) in &question.with {
        let value = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
        let mut lines = value.lines();
        text += &format!("{}:\n", one_line(name));
        for line in lines.by_ref().take(MAX_LINES) {
            text += &format!("  | {}\n", printable(&shorten(line, MAX_COLUMNS)));
        }
        if let more @ 1.. = lines.count() {
            text += &format!("  and {more} more lines, which `zuno runs show --format json` has\n");
        }
    }
    if !question.changes.is_empty() {
        text += "Files that agents wrote or edited:\n";
        text.extend(question.changes.iter().map(|path| format!("  {}\n", one_line(path))));
    }
    text + &one_line(&format!("Approve `{instance}`? {}", question.text.trim())) + "\n"
}
