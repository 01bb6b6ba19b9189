//! Reads a file of inputs for a workflow, as config is read.

use std::path::Path;

use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Severity, Sources, Span};
use zuno_schema::json::Object;

use crate::discover::Disk;
use crate::options::Options;
use crate::parse::Syntax;
use crate::places::Trust;
use crate::raised::{OrReport, invalid_value};
use crate::requests::Unanswered;

/// Why a file of inputs cannot be used.
#[non_exhaustive]
pub struct BadInputsFile {
    /// The text that the findings point into.
    pub sources: Sources,
    /// The findings.
    pub diagnostics: Vec<Diagnostic>,
}

/// The object in the file at `path`, which is YAML if its name says so, and otherwise JSON.
pub fn read_inputs(options: &Options, path: &Path) -> Result<Object, Box<BadInputsFile>> {
    let (mut disk, mut diagnostics) = (Disk::new(options, Unanswered::Refused), Vec::new());
    match read(&mut disk, &options.folder.join(path), &mut diagnostics) {
        Some(inputs) if diagnostics.iter().all(|finding| finding.severity < Severity::Error) => {
            Ok(inputs)
        }
        _ => Err(Box::new(BadInputsFile { sources: disk.sources, diagnostics })),
    }
}

fn read(disk: &mut Disk<'_>, path: &Path, out: &mut Vec<Diagnostic>) -> Option<Object> {
    let file = disk.open(path, Trust::Trusted).or_report(out)?;
    let text = disk.sources.text(file);
    let syntax = Syntax::of_extension(&path.extension().unwrap_or_default().to_string_lossy());
    let tree = syntax.unwrap_or(Syntax::Json).parse(file, text, out)?;
    if let Value::Object(inputs) = tree.to_json()? {
        return Some(inputs);
    }
    let finding = invalid_value::RULE.report("the inputs are not an object");
    out.push(finding.at(Span::new(file, 0..0), "here").help("give each input under its name"));
    None
}
