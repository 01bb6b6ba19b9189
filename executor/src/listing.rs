//! Formats a list of names or paths for a message, and cuts it short if it is long.

use std::fmt::Display;
use std::path::PathBuf;

/// As many as a message of one line can name.
pub(crate) const FEW: usize = 5;

/// `` `a`, `b` and 3 more ``, with `max` names at most.
pub(crate) fn first_of(mut names: impl Iterator<Item = impl Display>, max: usize) -> String {
    let shown = Vec::from_iter(names.by_ref().take(max).map(|name| format!("`{name}`"))).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The same for paths.
pub(crate) fn paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, max: usize) -> String {
    first_of(paths.into_iter().map(|path| path.display()), max)
}
