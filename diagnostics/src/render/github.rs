//! GitHub Actions workflow commands.

use std::path::Path;

use super::message::message_with_help;
use crate::text::printable;
use crate::{Diagnostic, Severity, Sources};

/// Renders one annotation for each finding. Files are named from `root`, the top of the checkout,
/// as annotations require.
pub fn github(diagnostics: &[Diagnostic], sources: &Sources, root: &Path) -> String {
    let annotation = |diagnostic: &Diagnostic| {
        let command = match diagnostic.severity {
            Severity::Note => "notice",
            severity => severity.name(),
        };
        let place = diagnostic.span().map_or_else(String::new, |span| {
            let start = sources.start(span);
            let inside = sources.path(span.file).and_then(|path| path.strip_prefix(root).ok());
            let file = inside.map_or(start.file, |path| path.display().to_string());
            format!("file={},line={},col={},", escape_property(&file), start.line, start.column)
        });
        let message = escape_data(&message_with_help(diagnostic, "\n"));
        format!("::{command} {place}title={}::{message}\n", diagnostic.rule.id)
    };
    diagnostics.iter().map(annotation).collect()
}

fn escape_data(text: &str) -> String {
    printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
