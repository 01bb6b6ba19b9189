//! Turns plans, config views and runs into text. Foreign text is made harmless here.

pub(crate) mod agent;
pub(crate) mod approval;
pub(crate) mod batch;
pub(crate) mod call;
pub(crate) mod changes;
pub(crate) mod config;
mod dialect;
pub(crate) mod diff;
mod fan_out;
pub(crate) mod html;
pub(crate) mod mermaid;
mod next_step;
pub(crate) mod plan;
pub(crate) mod probe;
pub(crate) mod prompt;
pub(crate) mod run;
pub(crate) mod standing;
pub(crate) mod summary;
pub(crate) mod table;
pub(crate) mod test;
pub(crate) mod transcript;
pub(crate) mod tree;
pub(crate) mod usage;
mod workflow;

use std::fmt::Display;
use std::time::Duration;

use console::style;
use zuno_diagnostics::text::one_line;
use zuno_schema::event::{Denial, Usage};

const UNKNOWN: &str = "unknown";

pub(crate) fn heading(text: &str) -> String {
    format!("{}\n", style(one_line(text)).bold())
}

/// `text` as one whole line.
pub(crate) fn line(text: &str) -> String {
    one_line(text) + "\n"
}

/// `a, b, c`, or `none`.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let joined = Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ");
    if joined.is_empty() { "none".to_owned() } else { joined }
}

pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Appends `piece` to `tail`, and drops all but the last `max_bytes`.
pub(crate) fn append_to_tail(tail: &mut String, piece: &str, max_bytes: usize) {
    tail.push_str(piece);
    let excess = tail.len().saturating_sub(max_bytes);
    tail.drain(..tail.ceil_char_boundary(excess));
}

/// A Markdown fence that `text` cannot close, since it is longer than any run of backticks there.
pub(crate) fn fence_for(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest.max(2) + 1)
}

/// Such as `[##------] 1/4`, with `width` cells between the brackets.
fn progress_bar(ended: usize, total: usize, width: usize) -> String {
    let filled = (width * ended / total.max(1)).min(width);
    format!("[{}{}] {ended}/{total}", "#".repeat(filled), "-".repeat(width - filled))
}

/// Marks a figure that holds an estimate.
fn tilde(usage: &Usage) -> &'static str {
    if usage.estimated { "~" } else { "" }
}

fn tokens(usage: &Usage) -> String {
    match (usage.input_tokens, usage.output_tokens) {
        (Some(input), Some(output)) => format!("{0}{input} in, {0}{output} out", tilde(usage)),
        _ => UNKNOWN.to_owned(),
    }
}

pub(crate) fn cost(usage: &Usage) -> String {
    match usage.cost {
        Some(cost) => format!("{}{}", tilde(usage), dollars(cost)),
        None => UNKNOWN.to_owned(),
    }
}

pub(crate) fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.0001 { "<$0.0001".to_owned() } else { format!("${cost:.4}") }
}

pub(crate) fn time(duration: Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

fn denial(Denial { agent, tool, resource, reason, .. }: &Denial) -> String {
    one_line(&format!("denied: `{agent}` calling {tool} on `{resource}`: {reason}"))
}
