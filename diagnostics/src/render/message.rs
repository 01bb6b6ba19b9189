//! The text of a finding, where a format has only one place for it.

use crate::Diagnostic;

/// The message and its help, for formats that have one text for both.
pub(super) fn message_with_help(diagnostic: &Diagnostic, separator: &str) -> String {
    match &diagnostic.help {
        Some(help) => format!("{}{separator}help: {help}", diagnostic.message),
        None => diagnostic.message.clone(),
    }
}
