//! For tests that change files.

use super::{Value, json};

pub(crate) fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({ "filePath": path }))
}

pub(crate) fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({ "filePath": path, "content": content }))
}

pub(crate) fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({ "filePath": path, "oldString": old, "newString": new }))
}
