//! Makes YAML that is being typed parse, by blanking the lines that are in the way.

use std::ops::Range;

use zuno_diagnostics::Diagnostic;

use crate::raised::syntax_error;

/// How many lines may be blanked. Each costs up to three more parses.
const MAX_LINES: usize = 8;

/// `text` with spaces in place of its faulty lines, so that all offsets stay. It is `None` if `parse`
/// finds no fault in `text`, or still finds one.
pub(crate) fn without_faulty_lines(
    text: &str,
    parse: impl Fn(&str, &mut Vec<Diagnostic>),
) -> Option<String> {
    let fault_in = |text: &str| {
        let mut findings = Vec::new();
        parse(text, &mut findings);
        let fault = findings.iter().find(|finding| finding.rule.id == syntax_error::RULE.id)?;
        Some(fault.span()?.range().start)
    };
    let (mut offset, mut text) = (fault_in(text)?, text.to_owned());
    for _ in 0..MAX_LINES {
        // The parser often stops a line or two after the cause.
        let attempts = lines_up_to(&text, offset).take(3).map(|line| {
            let mut attempt = text.clone();
            attempt.replace_range(line.clone(), &" ".repeat(line.len()));
            (fault_in(&attempt), attempt)
        });
        let (fault, best) = attempts.min_by_key(|(fault, _)| fault.map(std::cmp::Reverse))?;
        let Some(fault) = fault else { return Some(best) };
        (offset, text) = (fault, best);
    }
    None
}

/// The line at `offset` and those before it that are not blank, last first. Each is without its
/// margin, so that the item of a list stays one.
fn lines_up_to(text: &str, offset: usize) -> impl Iterator<Item = Range<usize>> {
    let offset = text.floor_char_boundary(offset);
    let mut end = text[offset..].find('\n').map_or(text.len(), |length| offset + length);
    let lines = text[..end].rsplit('\n').map(move |line| {
        let content = end - line.trim_start_matches([' ', '-']).len()..end;
        end = end.saturating_sub(line.len() + 1);
        content
    });
    lines.filter(|content| !content.is_empty())
}
