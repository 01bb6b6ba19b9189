//! Blames a typo in a definition on the definition.
//!
//! The rules see only that each use of the name finds nothing. Here those findings become one.

use std::collections::{BTreeMap, BTreeSet};

use zuno_diagnostics::text::count;
use zuno_diagnostics::{Diagnostic, Sources, Span, Suggestion, is_typo_of};

use crate::symbols::{self, Kind, Mention, Role, Symbol};
use crate::written::Written;

/// The rules that report a use of a name that is not defined.
const AT_USES: [&str; 14] = [
    "inactive-preset-route",
    "invalid-input-schema",
    "invalid-model-selection",
    "invalid-output-schema",
    "missing-category",
    "missing-dependency",
    "not-in-enum",
    "preset-unknown-agent",
    "unknown-agent",
    "unknown-model",
    "unknown-name",
    "unknown-preset",
    "unknown-workflow",
    "unmatchable-pattern",
];

/// The rules that report a definition that is not used.
const AT_DEFINITIONS: [&str; 3] = ["missing-key", "unreachable-agent", "unused-input"];

/// Each name is compared with all others and counted in all files. Past these limits, the findings
/// stay as they are.
const MAX_NAMES: usize = 20;
const MAX_USES: usize = 200;

/// The places that mention one symbol.
#[derive(Default)]
struct Occurrences<'a> {
    definitions: Vec<&'a Mention>,
    uses: Vec<&'a Mention>,
}

pub(crate) fn blame_definitions(
    findings: &mut Vec<Diagnostic>,
    written: &Written,
    sources: &Sources,
) {
    let at_uses = findings.iter().filter(|finding| AT_USES.contains(&finding.rule.id)).count();
    if at_uses == 0 || at_uses > MAX_USES {
        return;
    }
    let mentions = symbols::mentions(written.layers.iter().map(|layer| &layer.tree), sources);
    let mut by_symbol: BTreeMap<&Symbol, Occurrences<'_>> = BTreeMap::new();
    for mention in mentions.iter().filter(|mention| !written.is_flag(mention.span)) {
        let occurrences = by_symbol.entry(&mention.symbol).or_default();
        match mention.role {
            Role::Definition => occurrences.definitions.push(mention),
            Role::Use => occurrences.uses.push(mention),
        }
    }
    let reported = BTreeSet::from_iter(findings.iter().filter_map(span_of_use));
    let is_reported =
        |used: &&Mention| used.is_spelt() && reported.iter().any(|span| span.contains(used.span));
    let unknown = by_symbol.iter().filter(|(_, occurrences)| {
        occurrences.definitions.is_empty() && occurrences.uses.iter().any(is_reported)
    });
    for (symbol, occurrences) in unknown.take(MAX_NAMES) {
        let mut similar = by_symbol.iter().filter(|(other, occurrences)| {
            (other.kind, &other.owner) == (symbol.kind, &symbol.owner)
                && !occurrences.definitions.is_empty()
                // Any two one-letter names would count as a typo of each other.
                && other.name.len() + symbol.name.len() > 2
                && is_typo_of(&other.name, &symbol.name)
        });
        let (Some((_, near)), None) = (similar.next(), similar.next()) else { continue };
        let uses = Vec::from_iter(occurrences.uses.iter().copied().filter(is_reported));
        let definition = near.definitions[0];
        findings.retain(|finding| !is_about_definition(finding, definition));
        if !near.uses.is_empty() || near.definitions.len() > 1 {
            continue;
        }
        // The right spelling is the one that the files have more often, in prose and comments too.
        // Otherwise it is the one in lowercase.
        let weight = |name: &str| {
            (times_written(name, written, sources).max(1), name == name.to_lowercase())
        };
        if uses.len() > 1 || weight(&symbol.name) > weight(&definition.symbol.name) {
            merge(findings, definition, &uses);
        } else if let Some(finding) =
            findings.iter_mut().find(|finding| is_about_use(finding, &uses))
        {
            let message =
                format!("nothing uses `{}`, so the typo may be here", definition.symbol.name);
            *finding = finding.clone().at(definition.span, message);
        }
    }
}

/// Replaces the findings about `uses` with one about `definition`.
fn merge(findings: &mut Vec<Diagnostic>, definition: &Mention, uses: &[&Mention]) {
    let merged = findings.extract_if(.., |finding| is_about_use(finding, uses));
    let Some(gravest) = merged.min_by_key(|finding| std::cmp::Reverse(finding.severity)) else {
        return;
    };
    let (Symbol { kind, name, .. }, meant) = (&definition.symbol, &uses[0].symbol.name);
    let message =
        format!("{kind} `{name}` is called `{meant}` in {}", count(uses.len(), "other place"));
    let finding = gravest.rule.report(message).severity(gravest.severity);
    let mut finding = finding.at(definition.span, "nothing uses this name");
    for used in uses.iter().take(3) {
        finding = finding.at(used.span, format!("no such {kind}"));
    }
    // Other projects and command lines may use any other name.
    let is_local = uses.iter().all(|used| used.span.file == definition.span.file);
    let certain = matches!(kind, Kind::Node | Kind::Agent) && is_local;
    findings.push(finding.did_you_mean(name, Some(Suggestion { name: meant, certain })));
}

fn span_of_use(finding: &Diagnostic) -> Option<Span> {
    if AT_USES.contains(&finding.rule.id) { finding.span() } else { None }
}

fn is_about_use(finding: &Diagnostic, uses: &[&Mention]) -> bool {
    span_of_use(finding).is_some_and(|span| uses.iter().any(|used| span.contains(used.span)))
}

fn is_about_definition(finding: &Diagnostic, definition: &Mention) -> bool {
    // Only an input is reported as missing, at the node that does not give it.
    let is_echo = finding.rule.id != "missing-key" || definition.symbol.kind == Kind::Field;
    is_echo
        && AT_DEFINITIONS.contains(&finding.rule.id)
        && finding.labels.iter().any(|label| label.span.contains(definition.span))
}

fn times_written(name: &str, written: &Written, sources: &Sources) -> usize {
    let is_part_of_word = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
    let times_in = |text: &str| {
        let is_whole = |(start, _): &(usize, &str)| {
            !text[..*start].ends_with(is_part_of_word)
                && !text[start + name.len()..].starts_with(is_part_of_word)
        };
        text.match_indices(name).filter(is_whole).count()
    };
    written.layers.iter().map(|layer| times_in(sources.text(layer.origin.file))).sum()
}
