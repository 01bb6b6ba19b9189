//! Finding `SKILL.md` files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use zuno_diagnostics::{Diagnostic, FileId};

use super::{Disk, Named, Trust, is_present, reported};
use crate::rules::{remote_source, unmatched_path};

const FILE: &str = "SKILL.md";

pub(crate) struct FoundSkill {
    pub file: FileId,
    pub folder: PathBuf,
    /// Whether the folder holds more than `SKILL.md`.
    pub has_resources: bool,
    /// `agents/openai.yaml`, then `agents/zuno.yaml`, where they exist.
    pub sidecars: Vec<FileId>,
}

/// Each skill once, however many ways lead to it. `wanted` can leave a folder unread.
pub(crate) fn skills(
    disk: &mut Disk<'_>,
    named: &[Named<'_>],
    wanted: impl Fn(&Path) -> bool,
    out: &mut Vec<Diagnostic>,
) -> Vec<FoundSkill> {
    let mut seen = HashSet::new();
    let mut skills = Vec::new();
    for (root, trust) in roots(disk, named, out) {
        let listed = disk.confine(&root, trust, None).and_then(|()| disk.files_under(&root, None));
        let files = reported(listed, out).unwrap_or_default();
        for path in files.iter().filter(|path| path.ends_with(FILE)) {
            let folder = path.parent().unwrap_or(path).to_owned();
            if !wanted(&folder)
                || !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))
            {
                continue;
            }
            let Some(file) = reported(disk.open(path, trust), out) else { continue };
            let sidecars = ["agents/openai.yaml", "agents/zuno.yaml"]
                .map(|name| folder.join(name))
                .iter()
                .filter(|sidecar| is_present(sidecar))
                .filter_map(|sidecar| reported(disk.open(sidecar, trust), out))
                .collect();
            let is_resource = |other: &PathBuf| {
                let hidden =
                    other.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
                other != path && !hidden
            };
            let from_folder = files[files.partition_point(|file| *file < folder)..].iter();
            let has_resources =
                from_folder.take_while(|it| it.starts_with(&folder)).any(is_resource);
            skills.push(FoundSkill { file, folder, has_resources, sidecars });
        }
    }
    skills
}

fn roots(disk: &Disk<'_>, named: &[Named<'_>], out: &mut Vec<Diagnostic>) -> Vec<(PathBuf, Trust)> {
    let places = &disk.places;
    let mut roots = Vec::new();
    let mut add = |folder: &Path, names: &[&str], trust| {
        roots.extend(names.iter().map(|name| (folder.join(name), trust)));
    };
    let dot_folders = [".zuno/skill", ".zuno/skills", ".agents/skills"];
    for folder in places.global.iter().chain(&places.named) {
        add(folder, &["skill", "skills"], Trust::Trusted);
    }
    if let Some(home) = &places.personal {
        add(home, &dot_folders, Trust::Trusted);
    }
    for folder in places.project_walk() {
        add(folder, &dot_folders, disk.project_trust());
    }
    for entry in named {
        if entry.is_url() {
            out.push(remote_source::report("skill", entry.span));
            continue;
        }
        let candidates = entry.candidates(places);
        let present = candidates.iter().find(|path| is_present(path));
        let allowed =
            disk.confine(present.unwrap_or(&candidates[0]), entry.origin.trust, Some(entry.span));
        match (reported(allowed, out), present) {
            (Some(()), Some(root)) => roots.push((root.clone(), entry.origin.trust)),
            (Some(()), None) => out.push(unmatched_path::report(entry.path, "folder", entry.span)),
            (None, _) => {}
        }
    }
    roots
}
