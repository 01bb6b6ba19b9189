//! Findings as the protocol's diagnostics, for each file.

use std::collections::HashMap;

use gen_lsp_types::{self as lsp, DiagnosticRelatedInformation, DiagnosticSeverity, Range, Uri};
use zuno_compiler::Compilation;
use zuno_diagnostics::text::printable;
use zuno_diagnostics::{Diagnostic, Label, Severity};

use super::documents::{Documents, Locator};

pub(super) type ByFile = HashMap<Uri, Vec<lsp::Diagnostic>>;

/// Adds the findings of one project, and an entry for each of its open files.
pub(super) fn add(
    compilation: &Compilation,
    folder: &std::path::Path,
    documents: &Documents,
    by_file: &mut ByFile,
) {
    let open =
        documents.open.values().filter(|document| document.folder.as_deref() == Some(folder));
    let open = Vec::from_iter(open.map(|document| &document.uri));
    for uri in &open {
        by_file.entry(Uri::clone(uri)).or_default();
    }
    let locator = Locator::new(documents, &compilation.sources);
    for finding in &compilation.diagnostics {
        let diagnostic = diagnostic(finding, &locator);
        // What has no place in a file is shown at the top of each open one.
        let uris = match finding.span().and_then(|span| locator.location(span)) {
            Some(location) => vec![location.uri],
            None => open.iter().copied().cloned().collect(),
        };
        for uri in uris {
            // Two projects can share a layer.
            let shown = by_file.entry(uri).or_default();
            if !shown.contains(&diagnostic) {
                shown.push(diagnostic.clone());
            }
        }
    }
}

pub(super) fn diagnostic(finding: &Diagnostic, locator: &Locator<'_>) -> lsp::Diagnostic {
    let related = |label: &Label| {
        Some(DiagnosticRelatedInformation::new(
            locator.location(label.span)?,
            printable(&label.message),
        ))
    };
    let location = finding.span().and_then(|span| locator.location(span));
    let help = finding.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    lsp::Diagnostic {
        range: location.map_or(Range::default(), |location| location.range),
        severity: Some(match finding.severity {
            Severity::Error => DiagnosticSeverity::Error,
            Severity::Warning => DiagnosticSeverity::Warning,
            Severity::Note => DiagnosticSeverity::Information,
        }),
        code: Some(finding.rule.id.to_owned().into()),
        code_description: None,
        source: Some("zuno".to_owned()),
        message: printable(&format!("{}{help}", finding.message)).into(),
        tags: None,
        related_information: Some(finding.labels.iter().skip(1).filter_map(related).collect()),
        data: None,
    }
}
