//! A finding: a fact, where it shows, and advice.

use serde::Serialize;

use crate::{Span, Suggestion};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// A kind of fault.
#[derive(Debug, PartialEq)]
pub struct Rule {
    pub id: &'static str,
    /// The usual severity; `explanation` names any exception.
    pub severity: Severity,
    pub summary: &'static str,
    /// Why it matters and what to do, in Markdown.
    pub explanation: &'static str,
}

impl Rule {
    pub fn report(&'static self, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            rule: self,
            severity: self.severity,
            message: message.into(),
            labels: Vec::new(),
            help: None,
            fix: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    /// The first marks the fault; the others mark what it is related to.
    pub labels: Vec<Label>,
    pub help: Option<String>,
    pub fix: Option<Fix>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

/// An unambiguous repair: within `span`, the name `from` becomes `to`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub span: Span,
    pub from: String,
    pub to: String,
}

impl Diagnostic {
    pub fn span(&self) -> Option<Span> {
        self.labels.first().map(|label| label.span)
    }

    /// Adds a label, if there is a place for it.
    pub fn at(mut self, span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        self.labels.extend(span.into().map(|span| Label { span, message: message.into() }));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Offers to replace `from`, under the first label, with `to`.
    pub fn rename(mut self, from: &str, to: &str) -> Self {
        self.fix = self.span().map(|span| Fix { span, from: from.into(), to: to.into() });
        self
    }

    /// Replaces the help with "did you mean", and offers the repair when it is certain.
    pub fn did_you_mean(self, written: &str, suggestion: Option<Suggestion<'_>>) -> Self {
        let Some(Suggestion { name, certain }) = suggestion else { return self };
        let helped = self.help(format!("did you mean `{name}`?"));
        if certain { helped.rename(written, name) } else { helped }
    }
}
