//! The changes between two plans.

use zuno_compiler::diff::Change;
use zuno_diagnostics::text::{one_line, printable};

use super::{fence_for, heading, list};
use crate::args::DiffFormat;

pub(crate) fn show(changes: &[Change], format: DiffFormat, verbose: bool) -> String {
    if format == DiffFormat::Json {
        return format!("{:#}\n", serde_json::json!({ "changes": changes }));
    }
    if changes.is_empty() {
        return "No changes.\n".to_owned();
    }
    let has_wider = changes[0].wider;
    let section = |group: &[Change]| {
        let title = if group[0].wider {
            "Wider authority"
        } else if has_wider {
            "Other changes"
        } else {
            "Changes"
        };
        match format {
            DiffFormat::Markdown => {
                format!("### {title}\n\n") + &String::from_iter(group.iter().map(markdown))
            }
            _ => {
                heading(title)
                    + &String::from_iter(group.iter().map(|change| text(change, verbose)))
            }
        }
    };
    Vec::from_iter(changes.chunk_by(|a, b| a.wider == b.wider).map(section)).join("\n")
}

/// What a change is about: its section, and the entries if it has any.
fn subject(Change { section, names, .. }: &Change) -> String {
    match (names.len(), section.as_str()) {
        (0, _) => section.clone(),
        (1, "categories") => format!("category {}", list(names)),
        (1, _) => format!("{} {}", section.trim_end_matches('s'), list(names)),
        _ => format!("{section} {}", list(names)),
    }
}

fn text(change: &Change, verbose: bool) -> String {
    let mark = if change.wider { '!' } else { '~' };
    let mut text =
        format!("  {mark} {}: {}\n", one_line(&subject(change)), one_line(&change.summary));
    if verbose && let Some(detail) = &change.detail {
        for line in printable(detail).lines() {
            text += &format!("    | {line}\n");
        }
    }
    text
}

fn markdown(change: &Change) -> String {
    let line = format!("- **{}**: {}\n", escape(&subject(change)), escape(&change.summary));
    let Some(detail) = change.detail.as_deref().map(printable) else { return line };
    let fence = fence_for(&detail);
    let body: String = detail.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "{line}  <details><summary>text</summary>\n\n  {fence}diff\n{body}  {fence}\n\n  </details>\n"
    )
}

/// Escapes each character that can start a link, a mention, HTML or math.
fn escape(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '<' | '>' | '&' | '@' => format!("&#{};", u32::from(letter)),
        '\\' | '`' | '*' | '_' | '[' | ']' | '#' | '|' | '~' | '$' | '!' => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    one_line(text).chars().map(escaped).collect()
}
