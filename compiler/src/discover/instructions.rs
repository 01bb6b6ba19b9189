//! `AGENTS.md` and the files that `instructions` names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use zuno_diagnostics::Diagnostic;
use zuno_schema::plan::PromptPart;

use super::{Disk, Named, Trust, is_present, reported};
use crate::rules::{invalid_value, remote_source, unmatched_path};

const FILE: &str = "AGENTS.md";
pub(super) const LOCAL_FILE: &str = "AGENTS.local.md";

/// In the order in which an agent reads them, each file once.
pub(crate) fn instructions(
    disk: &mut Disk<'_>,
    named: &[Named<'_>],
    out: &mut Vec<Diagnostic>,
) -> Vec<PromptPart> {
    let places = &disk.places;
    let outside =
        places.global.iter().chain(&places.named).map(|it| (it.as_path(), Trust::Trusted));
    let inside = places.project_walk().into_iter().map(|folder| (folder, disk.project_trust()));
    let names = if disk.options.isolated { &[FILE][..] } else { &[LOCAL_FILE, FILE] };
    let mut wanted = Vec::new();
    for (folder, trust) in outside.chain(inside) {
        let found = names.iter().map(|name| folder.join(name)).find(|path| is_present(path));
        wanted.extend(found.map(|path| (path, trust, None)));
    }
    for entry in named {
        let paths = reported(expand(disk, entry), out).unwrap_or_default();
        wanted.extend(paths.into_iter().map(|path| (path, entry.origin.trust, Some(entry.span))));
    }

    let mut seen = HashSet::new();
    wanted.retain(|(path, ..)| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    let read = wanted.into_iter().filter_map(|(path, trust, named_at)| {
        let text = reported(disk.read(&path, trust, named_at), out)?;
        Some(PromptPart::new(disk.places.label(&path), text.trim()))
    });
    read.filter(|part| !part.text.is_empty()).collect()
}

fn expand(disk: &Disk<'_>, entry: &Named<'_>) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
    if entry.is_url() {
        return Err(remote_source::report("instruction", entry.span).into());
    }
    // The wildcards are in what was written; the folders above it may hold any character.
    let parts: Vec<_> = entry.path.split('/').collect();
    let fixed = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{'])).count();
    let (base, pattern) = (parts[..fixed].join("/"), parts[fixed..].join("/"));
    let base = if pattern.is_empty() || fixed == 0 { base } else { base + "/" };
    for base in (Named { path: &base, ..*entry }).candidates(&disk.places) {
        disk.confine(&base, entry.origin.trust, Some(entry.span))?;
        let found = if pattern.is_empty() {
            Vec::from_iter(is_present(&base).then_some(base))
        } else {
            matching(disk, &base, &pattern, entry)?
        };
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Err(unmatched_path::report(entry.path, "file", entry.span).into())
}

fn matching(
    disk: &Disk<'_>,
    base: &Path,
    pattern: &str,
    entry: &Named<'_>,
) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build().map_err(|error| {
        invalid_value::RULE.report(format!("invalid glob: {}", error.kind())).at(entry.span, "")
    })?;
    let matcher = glob.compile_matcher();
    let depth = (!pattern.contains("**")).then(|| pattern.split('/').count());
    let mut files = disk.files_under(base, depth)?;
    files.retain(|path| path.strip_prefix(base).is_ok_and(|rest| matcher.is_match(rest)));
    Ok(files)
}
