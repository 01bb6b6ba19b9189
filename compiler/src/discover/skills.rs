//! Finding `SKILL.md` files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use zuno_diagnostics::{Diagnostic, FileId};

use super::buffers::real_path;
use super::disk::{Disk, is_present};
use crate::places::{Trust, WrittenPath};
use crate::raised::{OrReport, remote_source, unmatched_path};

pub(crate) const SKILL_FILE: &str = "SKILL.md";

/// Files beside a skill that may set its exposure. The later one wins.
const SIDECARS: [&str; 2] = ["agents/openai.yaml", "agents/zuno.yaml"];

pub(crate) struct FoundSkill {
    pub file: FileId,
    pub folder: PathBuf,
    /// Whether the folder holds more than `SKILL.md`.
    pub has_resources: bool,
    /// Those of [`SIDECARS`] that exist.
    pub sidecars: Vec<FileId>,
}

/// Each skill once, however many ways lead to it. One whose folder is not enabled is not read.
pub(crate) fn skills(
    disk: &mut Disk<'_>,
    entries: &[WrittenPath<'_>],
    is_enabled: impl Fn(&Path) -> bool,
    out: &mut Vec<Diagnostic>,
) -> Vec<FoundSkill> {
    let mut seen = HashSet::new();
    let mut skills = Vec::new();
    for (root, trust) in roots(disk, entries, out) {
        let listed = disk.confined_files_under(&root, trust);
        let files = listed.or_report(out).unwrap_or_default();
        for path in files.iter().filter(|path| path.ends_with(SKILL_FILE)) {
            let folder = path.parent().unwrap_or(path).to_owned();
            if !is_enabled(&folder) || !seen.insert(real_path(path)) {
                continue;
            }
            let Some(file) = disk.open(path, trust).or_report(out) else { continue };
            let sidecars = SIDECARS
                .map(|name| folder.join(name))
                .iter()
                .filter(|sidecar| is_present(sidecar))
                .filter_map(|sidecar| disk.open(sidecar, trust).or_report(out))
                .collect();
            let has_resources =
                files_in(&folder, &files).any(|other| other != path && !is_dotfile(other));
            skills.push(FoundSkill { file, folder, has_resources, sidecars });
        }
    }
    skills
}

/// Those of the `sorted` files that are below `folder`.
fn files_in<'a>(folder: &'a Path, sorted: &'a [PathBuf]) -> impl Iterator<Item = &'a PathBuf> {
    let first = sorted.partition_point(|file| file < folder);
    sorted[first..].iter().take_while(move |file| file.starts_with(folder))
}

fn is_dotfile(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The folders to search: the usual ones, then those of `skills.paths`.
fn roots(
    disk: &Disk<'_>,
    entries: &[WrittenPath<'_>],
    out: &mut Vec<Diagnostic>,
) -> Vec<(PathBuf, Trust)> {
    let places = &disk.places;
    let mut roots = Vec::new();
    let mut add = |folder: &Path, names: &[&str], trust| {
        roots.extend(names.iter().map(|name| (folder.join(name), trust)));
    };
    let dot_folders = [".zuno/skill", ".zuno/skills", ".agents/skills"];
    for folder in places.user_folders() {
        add(folder, &["skill", "skills"], Trust::Trusted);
    }
    if let Some(home) = &places.personal {
        add(home, &dot_folders, Trust::Trusted);
    }
    for folder in places.project_walk() {
        add(folder, &dot_folders, disk.project_trust());
    }
    for entry in entries {
        if let Some(root) = locate(disk, entry).or_report(out) {
            roots.push((root, entry.origin.trust));
        }
    }
    roots
}

/// The folder that one entry of `skills.paths` names.
fn locate(disk: &Disk<'_>, entry: &WrittenPath<'_>) -> Result<PathBuf, Box<Diagnostic>> {
    if entry.is_url() {
        return Err(remote_source::report("skill", entry.span).into());
    }
    let candidates = entry.candidates(&disk.places);
    let present = candidates.iter().find(|path| is_present(path));
    if let Some(path) = present.or(candidates.first()) {
        disk.confine(path, entry.origin.trust, Some(entry.span))?;
    }
    present.cloned().ok_or_else(|| unmatched_path::report(entry.path, "folder", entry.span).into())
}
