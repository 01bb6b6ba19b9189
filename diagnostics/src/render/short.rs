//! One line for each finding, drawn by codespan-reporting.

use codespan_reporting::diagnostic as codespan;
use codespan_reporting::term::{self, Config, DisplayStyle};

use super::message::message_with_help;
use crate::text::one_line;
use crate::{Diagnostic, Severity, Sources};

/// Renders each finding as `file:line:column: severity[rule]: message`.
pub fn short(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    let config = Config { display_style: DisplayStyle::Short, ..Config::default() };
    let line = |diagnostic: &Diagnostic| {
        let severity = match diagnostic.severity {
            Severity::Note => codespan::Severity::Note,
            Severity::Warning => codespan::Severity::Warning,
            Severity::Error => codespan::Severity::Error,
        };
        let label = diagnostic.span().map(|span| codespan::Label::primary(span.file, span.range()));
        let short = codespan::Diagnostic::new(severity)
            .with_code(diagnostic.rule.id)
            .with_message(message_with_help(diagnostic, "; "))
            .with_labels_iter(label);
        let drawn = term::emit_into_string(&config, sources, &short)
            .expect("spans lie in the sources that they came from");
        one_line(drawn.trim_end()) + "\n"
    };
    diagnostics.iter().map(line).collect()
}
