//! Findings as text, for people and for machines.

mod excerpt;
mod github;
mod human;
mod json;
mod sarif;
mod short;

pub use github::github;
pub use human::human;
pub use json::json;
pub use sarif::sarif;
pub use short::short;

use crate::Diagnostic;

/// The message and its help, for formats that have one text for both.
fn message_with_help(diagnostic: &Diagnostic, separator: &str) -> String {
    match &diagnostic.help {
        Some(help) => format!("{}{separator}help: {help}", diagnostic.message),
        None => diagnostic.message.clone(),
    }
}
