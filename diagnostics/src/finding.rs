//! A finding: a fact, where it shows, and advice.

use serde::Serialize;
use serde_json::Value;

use crate::{Span, Suggestion};

/// How much a finding matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing. Only `zuno check` shows it.
    Note,
    /// Probably a mistake, but the config still compiles.
    Warning,
    /// The config does not compile.
    Error,
}

impl Severity {
    /// The lowercase name that reports use.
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
    /// The name that `--allow` and `zuno explain` take, such as `unknown-key`.
    pub id: &'static str,
    /// The usual severity; `explanation` names any exception.
    pub severity: Severity,
    /// One sentence that says what is wrong.
    pub summary: &'static str,
    /// Why it matters and what to do, in Markdown.
    pub explanation: &'static str,
}

impl Rule {
    /// Starts a finding of this rule, with its usual severity and no label yet.
    pub fn report(&'static self, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            rule: self,
            severity: self.severity,
            message: message.into(),
            labels: Vec::new(),
            help: None,
            fix: None,
            changes: Vec::new(),
            guess: None,
        }
    }
}

/// One finding.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// The rule that is broken.
    pub rule: &'static Rule,
    /// The severity of this finding, which may differ from the rule's usual one.
    pub severity: Severity,
    /// What is wrong: a lowercase fact, with names in backticks.
    pub message: String,
    /// The first marks the fault; the others mark what it is related to.
    pub labels: Vec<Label>,
    /// What to do about it.
    pub help: Option<String>,
    /// The repair that `zuno check --fix` applies, where one name has to be replaced.
    pub fix: Option<Fix>,
    /// The repair where that is not enough. All of these are made, or none.
    pub changes: Vec<Change>,
    /// A repair that is too unsure to be made unasked. An editor offers it.
    pub guess: Option<Fix>,
}

/// A place that a finding points at.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    /// The marked text.
    pub span: Span,
    /// A few words that are shown beside it. May be empty.
    pub message: String,
}

/// An unambiguous repair: within `span`, the name `from` becomes `to`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    /// The name as it is written, with its quotes if it has any.
    pub span: Span,
    /// The name that is there now.
    pub from: String,
    /// The name that replaces it.
    pub to: String,
}

/// One step of a repair, in the file of the finding's first label. A path holds the keys and list
/// positions that lead to a value from the top of the config.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Change {
    /// Replaces text, in a file that need not parse.
    Text {
        /// What is replaced.
        span: Span,
        /// What replaces it.
        text: String,
    },
    /// Moves a value as it is written.
    Move {
        /// Where it is.
        from: Vec<String>,
        /// Where it belongs. Nothing may be there yet.
        to: Vec<String>,
    },
    /// Writes a value in place of the one that is there.
    Replace {
        /// Where the old one is.
        path: Vec<String>,
        /// The new one.
        value: Value,
    },
    /// Writes a value where there is none, unless the same one is there already.
    Add {
        /// Where it goes.
        path: Vec<String>,
        /// What is added.
        value: Value,
    },
    /// Removes the key at this path, with its value.
    Remove(Vec<String>),
}

impl Diagnostic {
    /// Where the fault is: the span of the first label.
    pub fn span(&self) -> Option<Span> {
        self.labels.first().map(|label| label.span)
    }

    /// Adds a label. Does nothing if `span` is `None`.
    pub fn at(mut self, span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        if let Some(span) = span.into() {
            self.labels.push(Label { span, message: message.into() });
        }
        self
    }

    /// Sets the advice, replacing any that was set before.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Overrides the rule's usual severity.
    pub fn severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Offers to replace `from`, under the first label, with `to`.
    pub fn rename(mut self, from: &str, to: &str) -> Self {
        self.fix = self.span().map(|span| Fix { span, from: from.into(), to: to.into() });
        self
    }

    /// Adds a step to the repair.
    pub fn change(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }

    /// Replaces the help with "did you mean", and offers the repair when it is certain.
    pub fn did_you_mean(self, written: &str, suggestion: Option<Suggestion<'_>>) -> Self {
        let Some(Suggestion { name, certain }) = suggestion else { return self };
        let mut helped = self.help(format!("did you mean `{name}`?")).rename(written, name);
        if !certain {
            helped.guess = helped.fix.take();
        }
        helped
    }
}
