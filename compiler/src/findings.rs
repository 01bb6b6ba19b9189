//! The last word on findings: which are shown, in what order, and with what hidden.

use std::collections::HashSet;

use zuno_diagnostics::text::shorten;
use zuno_diagnostics::{Diagnostic, Severity, Sources, Span};

use crate::rules::too_many_findings;

pub(crate) const MOST: usize = 500;

const LONGEST_MESSAGE: usize = 2000;

pub(crate) fn tidy(
    mut diagnostics: Vec<Diagnostic>,
    sources: &Sources,
    allowed: &[String],
    secrets: &[&str],
) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    diagnostics.retain(|it| {
        let allowed = it.severity != Severity::Error
            && (allowed.iter().any(|id| id == it.rule.id)
                || it.span().is_some_and(|span| is_allowed_in_place(it.rule.id, span, sources)));
        !allowed && seen.insert((it.rule.id, it.span(), it.message.clone()))
    });
    let too_many = diagnostics.len() > MOST;
    if too_many {
        diagnostics.sort_by_key(|it| std::cmp::Reverse(it.severity));
        diagnostics.truncate(MOST);
    }
    diagnostics.sort_by_key(|it| (it.span(), it.rule.id));
    diagnostics.extend(too_many.then(|| too_many_findings::report(MOST)));

    for Diagnostic { message, help, labels, .. } in &mut diagnostics {
        let labels = labels.iter_mut().map(|label| &mut label.message);
        for text in labels.chain(help).chain([message]) {
            let hidden = secrets.iter().fold(text.clone(), |text, it| text.replace(it, "***"));
            *text = shorten(&hidden, LONGEST_MESSAGE);
        }
    }
    diagnostics
}

/// Looks for `zuno: allow(rule)` in a comment on the finding's line or in those just above it.
fn is_allowed_in_place(rule: &str, span: Span, sources: &Sources) -> bool {
    const LONGEST_LINE: usize = 4096;
    let line = |index| {
        let range = sources.line(span.file, index).filter(|range| range.len() <= LONGEST_LINE)?;
        Some(sources.text(span.file)[range].trim())
    };
    let is_comment = |text: &&str| ["//", "/*", "#"].iter().any(|mark| text.starts_with(mark));
    let own = sources.line_of(span);
    let above = (0..own).rev().map_while(|index| line(index).filter(is_comment));
    line(own).into_iter().chain(above).any(|text| {
        text.split_once("zuno: allow(").is_some_and(|(before, list)| {
            let in_comment = before.trim_end().ends_with(['/', '*', '#']);
            in_comment
                && list.split(')').next().unwrap_or(list).split(',').any(|id| id.trim() == rule)
        })
    })
}
