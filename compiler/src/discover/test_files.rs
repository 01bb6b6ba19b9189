//! Which files are tests.

use std::path::Path;

use zuno_diagnostics::{Diagnostic, FileId};

use super::disk::{Disk, is_hidden};
use crate::parse::Syntax;
use crate::raised::OrReport;

pub(crate) struct FoundTest {
    /// Its path below the folder of tests, without the extension.
    pub name: String,
    pub syntax: Syntax,
    /// The opened file, or the reason that it cannot be read.
    pub file: Result<FileId, Box<Diagnostic>>,
}

/// The tests of the project, in the order of their paths. A user's own folders have none.
pub(crate) fn test_files(disk: &mut Disk<'_>, out: &mut Vec<Diagnostic>) -> Vec<FoundTest> {
    let (trust, mut found) = (disk.project_trust(), Vec::new());
    let projects = Vec::from_iter(disk.places.project_walk().into_iter().map(Path::to_owned));
    for folder in
        projects.iter().flat_map(|top| [".zuno/test", ".zuno/tests"].map(|name| top.join(name)))
    {
        let listed = disk.confined_files_under(&folder, trust);
        for path in listed.or_report(out).into_iter().flatten() {
            let relative = path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy();
            if let Some((name, extension)) = relative.rsplit_once('.')
                && let Some(syntax) = Syntax::of_extension(extension)
                && !is_hidden(&relative)
            {
                found.push(FoundTest {
                    name: name.to_owned(),
                    syntax,
                    file: disk.open(&path, trust),
                });
            }
        }
    }
    found
}
