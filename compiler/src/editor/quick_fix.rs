//! The repair of one finding, as an edit.

use zuno_diagnostics::{Diagnostic, Span};

use super::edit::Edit;
use crate::{Compilation, fix};

/// What would repair a finding.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuickFix {
    /// What it does, for a menu.
    pub title: String,
    /// The change.
    pub edit: Edit,
    /// Whether `zuno check --fix` would make it too.
    pub is_certain: bool,
}

/// The repair of `finding`, which is one of those of `compilation`.
pub fn quick_fix(compilation: &Compilation, finding: &Diagnostic) -> Option<QuickFix> {
    let is_certain = finding.fix.is_some() || !finding.changes.is_empty();
    let mut finding = finding.clone();
    if !is_certain {
        finding.fix = finding.guess.take();
    }
    let repair = fix::repairs([&finding], &compilation.sources, &compilation.formats).pop()?;
    let (range, text) = repair.edit();
    let (file, sources) = (finding.span()?.file, &compilation.sources);
    if !is_certain && let Some(format) = compilation.formats.get(&file) {
        // A guess may be a key that is there already.
        let faults_in = |text: &str| {
            let mut faults = Vec::new();
            format.syntax().parse(file, text, &mut faults);
            faults.len()
        };
        if faults_in(&repair.apply(sources.text(file))?) > faults_in(sources.text(file)) {
            return None;
        }
    }
    let title = match &finding.fix {
        Some(fix) => format!("Change to `{}`", fix.to),
        None => format!("Fix: {}", finding.message),
    };
    let edit = Edit { span: Span::new(file, range), text: text.to_owned() };
    Some(QuickFix { title, edit, is_certain })
}
