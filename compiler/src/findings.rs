//! Collects findings, and decides which are shown, in what order, and with what hidden.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::mem;

use zuno_diagnostics::text::shorten;
use zuno_diagnostics::{Diagnostic, Severity, Sources, Span};

use crate::raised::{foreign_credential, too_many_findings};
use crate::tree::Node;
use crate::written::Inlined;

/// No more findings than this are shown.
pub(crate) const MAX_FINDINGS: usize = 500;

/// Longer messages, labels and advice are cut.
pub(crate) const MAX_MESSAGE_CHARS: usize = 2000;

/// A longer line is not searched for an `allow` comment.
const MAX_COMMENT_LINE_BYTES: usize = 4096;

/// The findings so far. Each is masked and cut as it arrives, because many can quote one long name.
pub(crate) struct Findings<'a> {
    inlined: &'a Inlined,
    all: Vec<Diagnostic>,
    /// The position in `all` of the current rule's first finding.
    rule_start: usize,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(inlined: &'a Inlined) -> Self {
        Self { inlined, all: Vec::new(), rule_start: 0 }
    }

    pub(crate) fn push(&mut self, mut finding: Diagnostic) {
        let Diagnostic { message, help, labels, .. } = &mut finding;
        let labels = labels.iter_mut().map(|label| &mut label.message);
        for text in labels.chain(help).chain([message]) {
            *text = shorten(&self.inlined.mask(mem::take(text)), MAX_MESSAGE_CHARS);
        }
        self.all.push(finding);
    }

    pub(crate) fn extend(&mut self, findings: impl IntoIterator<Item = Diagnostic>) {
        for finding in findings {
            self.push(finding);
        }
    }

    /// Lets `revise` drop, change and add findings.
    pub(crate) fn revise(&mut self, revise: impl FnOnce(&mut Vec<Diagnostic>)) {
        let mut all = mem::take(&mut self.all);
        revise(&mut all);
        self.extend(all);
    }

    pub(crate) fn has_error(&self) -> bool {
        self.all.iter().any(|finding| finding.severity == Severity::Error)
    }

    /// Whether an error has been found in `value`.
    pub(crate) fn has_error_in(&self, value: &Node) -> bool {
        let errors = self.all.iter().filter(|finding| finding.severity == Severity::Error);
        errors.take(MAX_FINDINGS).filter_map(Diagnostic::span).any(|span| value.covers(span))
    }

    /// Restarts the count behind [`Self::has_room`], so that many findings of one rule do not
    /// suppress those of the next.
    pub(crate) fn start_rule(&mut self) {
        self.rule_start = self.all.len();
    }

    /// Whether another finding of the current rule could be shown. A rule asks before slow work,
    /// such as searching for the name that was meant.
    pub(crate) fn has_room(&self) -> bool {
        self.all.len() - self.rule_start <= MAX_FINDINGS
    }

    /// The findings to show, sorted by position, without repeats and those that are allowed.
    pub(crate) fn finish(self, sources: &Sources, allowed_rules: &[String]) -> Vec<Diagnostic> {
        let mut findings = self.all;
        let mut seen = HashSet::new();
        findings.retain(|finding| {
            !is_allowed(finding, sources, allowed_rules)
                && seen.insert((finding.rule.id, finding.span(), finding.message.clone()))
        });
        let has_too_many = findings.len() > MAX_FINDINGS;
        if has_too_many {
            findings.sort_by_key(|finding| Reverse(finding.severity));
            findings.truncate(MAX_FINDINGS);
        }
        findings.sort_by_key(|finding| (finding.span(), finding.rule.id));
        if has_too_many {
            findings.push(too_many_findings::report(MAX_FINDINGS));
        }
        findings
    }
}

/// A warning or a note can be allowed by a flag or by a comment. An error cannot.
fn is_allowed(finding: &Diagnostic, sources: &Sources, allowed_rules: &[String]) -> bool {
    let rule = finding.rule.id;
    if finding.severity == Severity::Error {
        return false;
    }
    if allowed_rules.iter().any(|allowed| allowed == rule) {
        return true;
    }
    // A comment cannot allow `foreign-credential`, since the untrusted project could write it.
    rule != foreign_credential::RULE.id
        && finding.span().is_some_and(|span| is_allowed_in_place(rule, span, sources))
}

/// Looks for `zuno: allow(rule)` in a comment on the finding's line or in those just above it.
fn is_allowed_in_place(rule: &str, span: Span, sources: &Sources) -> bool {
    let line = |index| {
        let range = sources.line(span.file, index)?;
        (range.len() <= MAX_COMMENT_LINE_BYTES).then(|| sources.text(span.file)[range].trim())
    };
    let is_comment = |text: &&str| ["//", "/*", "#"].iter().any(|mark| text.starts_with(mark));
    let own = sources.line_of(span);
    let above = (0..own).rev().map_while(|index| line(index).filter(is_comment));
    line(own).into_iter().chain(above).any(|text| line_allows(text, rule))
}

fn line_allows(line: &str, rule: &str) -> bool {
    let Some((before, rest)) = line.split_once("zuno: allow(") else { return false };
    let is_in_comment = before.trim_end().ends_with(['/', '*', '#']);
    let list = rest.split_once(')').map_or(rest, |(list, _)| list);
    is_in_comment && list.split(',').any(|id| id.trim() == rule)
}
