//! Text to spanned trees.

mod front_matter;
mod json;
mod loose_json;
mod loose_yaml;
mod missing_in_json;
mod missing_in_yaml;
mod string_offsets;
mod values;
mod yaml;

use zuno_diagnostics::{Diagnostic, FileId};

pub(crate) use self::front_matter::{Markdown, markdown};
pub(crate) use self::json::json;
pub(crate) use self::loose_json::loose_json;
pub(crate) use self::loose_yaml::without_faulty_lines;
pub(crate) use self::string_offsets::locate;
pub(crate) use self::yaml::yaml;
use crate::tree::Node;

/// The language that a file is written in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Json,
    Yaml,
    /// Markdown, whose value is its front matter.
    Markdown,
}

impl Syntax {
    /// That of a file of data.
    pub(crate) fn of_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "json" | "jsonc" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }

    pub(crate) fn parse(self, file: FileId, text: &str, out: &mut Vec<Diagnostic>) -> Option<Node> {
        match self {
            Self::Json => json(file, text, out),
            Self::Yaml => yaml(file, text, 0..text.len(), out),
            Self::Markdown => Some(markdown(file, text, out)?.front),
        }
    }
}
