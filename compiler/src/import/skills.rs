//! Skills and commands, which both programs write alike. A command becomes a skill, since a skill
//! is only text and so gives no agent anything.

use std::path::Path;

use super::draft::{Skill, file_name};
use super::reader::{Document, Reader, take_flag, take_text};
use crate::discover::SKILL_FILE;
use crate::places::Trust;

const ABOUT_ARGUMENTS: &str = "Here `$ARGUMENTS` stands for what the request says besides the name \
    of this skill, and `$1`, `$2` and so on for its words.";

/// Each skill below `root`.
pub(super) fn skills(reader: &mut Reader<'_>, root: &Path) -> Vec<Skill> {
    let files = reader.files_under(root);
    let mut skills = Vec::new();
    for (_, path) in files.iter().filter(|(_, path)| path.ends_with(SKILL_FILE)) {
        let (Some(folder), Some(document)) = (path.parent(), reader.markdown(path)) else {
            continue;
        };
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let mut skill = skill(reader, &name, document);
        for (_, resource) in files.iter().filter(|(_, other)| !other.ends_with(SKILL_FILE)) {
            if let Ok(relative) = resource.strip_prefix(folder)
                && let confined = reader.disk.confine(resource, Trust::Untrusted, None)
                && reader.or_note(resource, confined).is_some()
                && resource.is_file()
            {
                skill.resources.push((relative.display().to_string(), resource.clone()));
            }
        }
        skills.push(skill);
    }
    skills
}

/// Each command in the Markdown files below `folder`.
pub(super) fn commands(reader: &mut Reader<'_>, folder: &str) -> Vec<Skill> {
    let documents = reader.markdown_under(folder).into_iter();
    documents.map(|(name, document)| skill(reader, &name, document)).collect()
}

pub(super) fn skill(reader: &mut Reader<'_>, name: &str, document: Document) -> Skill {
    let Document { name: source, mut keys, mut body } = document;
    let name = file_name(&take_text(&mut keys, &["name"]).unwrap_or(name.to_owned()));
    let description = take_text(&mut keys, &["description"]).unwrap_or_default();
    let is_hidden = take_flag(&mut keys, "disable-model-invocation");
    if let Some(agent) = take_text(&mut keys, &["agent"]) {
        reader.note(&source, format!("`{name}` ran on the agent `{agent}`, and a skill runs on the one that loads it; choose that with `--agent`"));
    }
    if body.contains("!`") {
        reader.note(&source, format!("the commands that `{name}` has after a `!` are not run first; the agent sees them as text"));
    }
    if body.contains("$ARGUMENTS") || body.contains("$1") {
        body = format!("{body}\n\n{ABOUT_ARGUMENTS}");
    }
    // These only describe it.
    keys.retain(|key, _| {
        !["argument-hint", "compatibility", "license", "metadata", "version"]
            .contains(&key.as_str())
    });
    reader.note_rest(&source, "", &keys);
    Skill { source, name, description, body, is_listed: !is_hidden, resources: Vec::new() }
}
