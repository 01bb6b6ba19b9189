//! `CLAUDE.md` and the other instruction files. The new config refers to them, and does not copy
//! them, so that both programs read one text.

use indexmap::IndexSet;

use crate::import::reader::Reader;
use crate::places::{Trust, normalize};

const MAX_FILES: usize = 200;
const MAX_HEAD_LINES: usize = 10;

/// The paths of the instruction files, and of those that they include as `@PATH`, relative to
/// `.zuno`.
pub(super) fn paths(reader: &mut Reader<'_>) -> Vec<String> {
    if reader.path("CLAUDE.local.md").exists() {
        reader.note(
            "CLAUDE.local.md",
            "left out, since it is personal; zuno reads `AGENTS.local.md`",
        );
    }
    let mut found =
        IndexSet::from(["CLAUDE.md", ".claude/CLAUDE.md"].map(|name| reader.path(name)));
    found.retain(|path| path.is_file());
    let rules = reader.files_under(&reader.path(".claude/rules")).into_iter();
    found.extend(rules.filter(|(name, _)| name.ends_with(".md")).map(|(_, path)| path));

    let (mut paths, mut next) = (Vec::new(), 0);
    while let Some(path) = found.get_index(next).cloned() {
        next += 1;
        let read = reader.disk.read(&path, Trust::Untrusted, None);
        let Some(text) = reader.or_note(&path, read) else { continue };
        let name = reader.disk.places.display(&path);
        if text.starts_with("---")
            && text.lines().take(MAX_HEAD_LINES).any(|line| line.starts_with("paths:"))
        {
            reader.note(&name, "its `paths` are left out, so every agent always reads it");
        }
        if text.split_whitespace().any(|word| word.starts_with("@~/")) {
            reader.note(&name, "the files that it includes from your home folder are left out");
        }
        let prose = text.split('`').step_by(2).flat_map(str::split_whitespace);
        let included = prose
            .filter_map(|word| word.strip_prefix('@'))
            .map(|name| name.trim_end_matches(['.', ',', ')']));
        let included = included
            .map(|name| normalize(&path.with_file_name(name)))
            .filter(|path| path.is_file());
        found.extend(included.take(MAX_FILES.saturating_sub(found.len())));
        // A bare name would first be looked for beside the new config.
        paths.push(format!("../{name}"));
    }
    paths
}
