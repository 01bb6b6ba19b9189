//! Text to spanned trees.

mod front_matter;
mod json;
mod string_offsets;
mod values;
mod yaml;

pub(crate) use self::front_matter::{Markdown, markdown};
pub(crate) use self::json::json;
pub(crate) use self::string_offsets::locate;
pub(crate) use self::yaml::yaml;
