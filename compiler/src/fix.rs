//! Turns the repairs that findings offer into edits that keep a file's layout.

use std::collections::BTreeMap;
use std::path::PathBuf;

use zuno_diagnostics::{Diagnostic, Sources};

/// The repairs to one file.
pub struct Repair {
    /// The file to repair.
    pub path: PathBuf,
    /// Each old and new name, by line and by byte within the line. Unlike an offset in the file,
    /// these are the same with a byte-order mark and with CRLF.
    edits: BTreeMap<(usize, usize), (String, String)>,
}

pub(crate) fn repairs(diagnostics: &[Diagnostic], sources: &Sources) -> Vec<Repair> {
    let mut files = BTreeMap::new();
    for fix in diagnostics.iter().filter_map(|diagnostic| diagnostic.fix.as_ref()) {
        let (file, line) = (fix.span.file, sources.line_of(fix.span));
        let (Some(path), Some(line_range)) = (sources.path(file), sources.line(file, line)) else {
            continue;
        };
        // A name that came from a reference or an escape is not there to be replaced.
        let written = sources.text(file).get(fix.span.range()).unwrap_or_default();
        let bare = written.trim_matches(['"', '\'']);
        if bare != fix.from || fix.to.contains(['"', '\'', '\\', '\n']) {
            continue;
        }
        let opening_quote = (written.len() - bare.len()) / 2;
        let column = fix.span.range().start + opening_quote - line_range.start;
        let repair = files
            .entry(file)
            .or_insert_with(|| Repair { path: path.to_owned(), edits: BTreeMap::new() });
        repair.edits.insert((line, column), (fix.from.clone(), fix.to.clone()));
    }
    files.into_values().collect()
}

impl Repair {
    /// How many names are replaced.
    pub fn count(&self) -> usize {
        self.edits.len()
    }

    /// Repairs `saved`, the file's text as it is on disk. Returns `None` if a name is no longer
    /// where it was when the file was compiled.
    pub fn apply(&self, saved: &str) -> Option<String> {
        let text = saved.strip_prefix('\u{feff}').unwrap_or(saved);
        let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        for (&(line, column), (from, to)) in self.edits.iter().rev() {
            let (line, range) = (lines.get_mut(line)?, column..column + from.len());
            if line.get(range.clone())? != from {
                return None;
            }
            line.replace_range(range, to);
        }
        Some(saved[..saved.len() - text.len()].to_owned() + &lines.concat())
    }
}
