//! `AGENTS.md` and the files that `instructions` names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use zuno_diagnostics::Diagnostic;
use zuno_schema::plan::PromptPart;

use super::buffers::real_path;
use super::disk::{Disk, LOCAL_INSTRUCTIONS, is_present};
use crate::places::{Trust, WrittenPath};
use crate::raised::{OrReport, invalid_value, remote_source, unmatched_path};

const FILE: &str = "AGENTS.md";

/// The instructions in the order in which an agent reads them, each file once.
pub(crate) fn instructions(
    disk: &mut Disk<'_>,
    entries: &[WrittenPath<'_>],
    out: &mut Vec<Diagnostic>,
) -> Vec<PromptPart> {
    let places = &disk.places;
    let outside = places.user_folders().map(|folder| (folder, Trust::Trusted));
    let inside = places.project_walk().into_iter().map(|folder| (folder, disk.project_trust()));
    let names = if disk.options.isolated { &[FILE][..] } else { &[LOCAL_INSTRUCTIONS, FILE] };
    let mut files = Vec::new();
    for (folder, trust) in outside.chain(inside) {
        if let Some(path) = names.iter().map(|name| folder.join(name)).find(|path| is_present(path))
        {
            files.push((path, trust, None));
        }
    }
    for entry in entries {
        for path in expand(disk, entry).or_report(out).unwrap_or_default() {
            files.push((path, entry.origin.trust, Some(entry.span)));
        }
    }

    let mut seen = HashSet::new();
    let mut parts = Vec::new();
    for (path, trust, named_at) in files {
        if seen.insert(real_path(&path))
            && let Some(text) = disk.read(&path, trust, named_at).or_report(out)
            && !text.trim().is_empty()
        {
            parts.push(PromptPart::new(disk.places.label(&path), text.trim()));
        }
    }
    parts
}

/// The files that one entry of `instructions` names, by a path or by a glob.
fn expand(disk: &Disk<'_>, entry: &WrittenPath<'_>) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
    if entry.is_url() {
        return Err(remote_source::report("instruction", entry.span).into());
    }
    // Only what was written is a pattern. The folders above it may have `[` or `{` in their names.
    let parts: Vec<_> = entry.path.split('/').collect();
    let fixed = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{'])).count();
    let (base, pattern) = (parts[..fixed].join("/"), parts[fixed..].join("/"));
    let base = if pattern.is_empty() || fixed == 0 { base } else { base + "/" };
    for base in (WrittenPath { path: &base, ..*entry }).candidates(&disk.places) {
        disk.confine(&base, entry.origin.trust, Some(entry.span))?;
        if pattern.is_empty() {
            if is_present(&base) {
                return Ok(vec![base]);
            }
        } else {
            let files = matching(disk, &base, &pattern, entry)?;
            if !files.is_empty() {
                return Ok(files);
            }
        }
    }
    Err(unmatched_path::report(entry.path, "file", entry.span).into())
}

fn matching(
    disk: &Disk<'_>,
    base: &Path,
    pattern: &str,
    entry: &WrittenPath<'_>,
) -> Result<Vec<PathBuf>, Box<Diagnostic>> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build().map_err(|error| {
        invalid_value::RULE.report(format!("invalid glob: {}", error.kind())).at(entry.span, "")
    })?;
    let matcher = glob.compile_matcher();
    let max_depth = if pattern.contains("**") { None } else { Some(pattern.split('/').count()) };
    let mut files = disk.files_under(base, max_depth)?;
    files.retain(|path| path.strip_prefix(base).is_ok_and(|rest| matcher.is_match(rest)));
    Ok(files)
}
