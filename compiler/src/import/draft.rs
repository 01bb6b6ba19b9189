//! Another program's config in our terms, before it is fitted around the config that is there.

use std::path::PathBuf;

use zuno_schema::json::Object;
use zuno_schema::permission::Rule;
use zuno_schema::template::has_reference;

use super::reader::Reader;
use crate::builtin::is_built_in_agent;

#[derive(Default)]
pub(super) struct Draft {
    /// The file that notes about `config` and `rules` name.
    pub source: String,
    /// Keys of the top level. A `{file:}` in them starts at the project's folder.
    pub config: Object,
    /// For every agent.
    pub rules: Vec<Rule>,
    pub agents: Vec<Agent>,
    pub skills: Vec<Skill>,
}

pub(super) struct Agent {
    pub source: String,
    pub name: String,
    /// Without its `prompt` and its `permission`.
    pub keys: Object,
    /// They come after those for every agent.
    pub rules: Vec<Rule>,
    pub prompt: String,
}

/// A skill, or a command as one.
pub(super) struct Skill {
    pub source: String,
    pub name: String,
    pub description: String,
    pub body: String,
    /// Whether it appears in the list of skills that a model sees.
    pub is_listed: bool,
    /// The other files of its folder, each with its path from there.
    pub resources: Vec<(String, PathBuf)>,
}

/// `name`, reduced to characters that are safe in a file name.
pub(super) fn file_name(name: &str) -> String {
    const MAX_CHARS: usize = 60;
    let words = name.split(|letter: char| !letter.is_alphanumeric() && !"_-.".contains(letter));
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    let name = String::from_iter(name.trim_start_matches('.').chars().take(MAX_CHARS));
    if name.is_empty() { "unnamed".to_owned() } else { name }
}

/// The name for an imported agent. It gets `program` as a prefix if it would clash with a built-in
/// agent.
pub(super) fn agent_name(program: &str, name: &str) -> String {
    let name = file_name(name);
    if is_built_in_agent(&name) { format!("{program}-{name}") } else { name }
}

/// Keeps `{env:}` and `{file:}` the plain text that they were, where zuno would fill them in.
pub(super) fn as_plain_text(reader: &mut Reader<'_>, source: &str, text: &str) -> String {
    if !has_reference(text) {
        return text.to_owned();
    }
    reader
        .note(source, "a space is put into each `{env:}` and `{file:}`, which zuno would fill in");
    text.replace("{env:", "{ env:").replace("{file:", "{ file:")
}
