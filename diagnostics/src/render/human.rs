//! The rich report, drawn by miette.

use std::fmt::{self, Display};

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, SourceCode};

use super::excerpt::Excerpts;
use crate::text::one_line;
use crate::{Diagnostic, Severity, Sources};

/// Renders each finding with the lines that it points at.
pub fn human(diagnostics: &[Diagnostic], sources: &Sources, color: bool) -> String {
    let mut theme =
        if color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    theme.characters.advice = "•".to_owned();
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
    let mut text = String::new();
    for diagnostic in diagnostics {
        let report = Report { diagnostic, excerpts: Excerpts::new(&diagnostic.labels, sources) };
        let mut drawn = String::new();
        handler.render_report(&mut drawn, &report).expect("every label lies in an excerpt");
        text += &drawn.replacen("\n\n", "\n", 1);
        text.push('\n');
    }
    text
}

#[derive(Debug)]
struct Report<'a> {
    diagnostic: &'a Diagnostic,
    excerpts: Excerpts,
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&self.diagnostic.message))
    }
}

impl std::error::Error for Report<'_> {}

impl miette::Diagnostic for Report<'_> {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        let Diagnostic { severity, rule, .. } = self.diagnostic;
        Some(Box::new(format!("{}[{}]", severity.name(), rule.id)))
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.diagnostic.severity {
            Severity::Note => miette::Severity::Advice,
            Severity::Warning => miette::Severity::Warning,
            Severity::Error => miette::Severity::Error,
        })
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(one_line(self.diagnostic.help.as_ref()?)))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.excerpts)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.excerpts.labels()))
    }
}
