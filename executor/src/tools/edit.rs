//! The `write` and `edit` tools.

use std::fs;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use zuno_schema::config::SandboxMode;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;

use super::call::{Call, Effect, Stop};
use crate::files::{self, write_atomically};
use crate::gate::resolve;
use crate::run::Setup;

const LARGEST_FILE_MIB: u64 = 32;

/// Creates a file, or replaces all of one. To change a part of a file, use `edit`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Write {
    /// The path, relative to the workspace. Missing folders are created.
    file_path: String,
    /// The whole new content.
    content: String,
}

/// Replaces exact text in a file. Read the file first, and leave out the line numbers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Edit {
    /// The path, relative to the workspace.
    file_path: String,
    /// The text to replace, with enough around it to occur only once.
    old_string: String,
    /// The text to put in its place.
    new_string: String,
    /// Replace every occurrence.
    replace_all: Option<bool>,
}

// Both tools finish a write that they have begun, even when cancelled, so it is never uncertain.
pub(super) async fn write(
    call: &Call<'_, '_>,
    Write { file_path, content }: Write,
) -> Result<ToolResult, Stop> {
    let path = begin(call, &file_path).await?;
    fs::create_dir_all(path.parent().unwrap_or(&path))
        .and_then(|()| write_atomically(&path, content.as_bytes()))
        .map_err(|error| format!("Cannot write `{file_path}`: {error}."))?;
    Ok(ToolResult::ok(format!("Wrote {} bytes to `{file_path}`.", content.len())))
}

pub(super) async fn edit(call: &Call<'_, '_>, edit: Edit) -> Result<ToolResult, Stop> {
    let path = begin(call, &edit.file_path).await?;
    let failed = |error| format!("Cannot edit `{}`: {error}.", edit.file_path);
    let (text, count) =
        replace(&files::read_text(&path, LARGEST_FILE_MIB).map_err(failed)?, &edit)?;
    write_atomically(&path, text.as_bytes()).map_err(failed)?;
    Ok(ToolResult::ok(format!("Replaced {count} in `{}`.", edit.file_path)))
}

async fn begin(call: &Call<'_, '_>, written: &str) -> Result<PathBuf, Stop> {
    let (path, accesses) = call.path(Tool::Edit.permission(), written)?;
    if let Some(reason) = protection(call.session.run, &path) {
        return Err(call.deny(written.to_owned(), reason));
    }
    call.begin(written, &accesses, Effect::Changes).await?;
    Ok(path)
}

/// Why no rule can allow writing to `path`.
pub(super) fn protection(setup: &Setup, path: &Path) -> Option<String> {
    let below_workspace = path.strip_prefix(&setup.workspace).unwrap_or(path);
    let reserved = [".git", ".zuno"].into_iter().find(|name| {
        below_workspace.iter().any(|part| part.eq_ignore_ascii_case(name))
            || resolve(&setup.workspace.join(name)).is_ok_and(|real| path.starts_with(real))
    });
    if let Some(name) = reserved {
        Some(format!("`{name}` is protected and never written to"))
    } else if resolve(&setup.runs_folder).is_ok_and(|runs| path.starts_with(runs)) {
        Some("the journals of runs are protected and never written to".to_owned())
    } else if setup.sandbox.protected.iter().any(|protected| path.starts_with(protected)) {
        Some("it is protected by `sandbox.protectedPaths`".to_owned())
    } else {
        (setup.plan.sandbox.mode == SandboxMode::ReadOnly)
            .then(|| "the sandbox mode is `read-only`".to_owned())
    }
}

/// `read` hides line endings, so the strings are tried with the file's own.
fn replace(text: &str, edit: &Edit) -> Result<(String, usize), String> {
    if edit.old_string.is_empty() || edit.old_string == edit.new_string {
        return Err("`oldString` must not be empty, and must differ from `newString`.".to_owned());
    }
    let with_ending = |text: &str, ending| text.replace("\r\n", "\n").replace('\n', ending);
    let mostly_crlf = text.matches("\r\n").count() * 2 > text.matches('\n').count();
    let endings = if mostly_crlf { ["\r\n", "\n"] } else { ["\n", "\r\n"] };
    let found = endings
        .into_iter()
        .map(|ending| (with_ending(&edit.old_string, ending), ending))
        .find(|(old, _)| text.contains(old));
    let Some((old, ending)) = found else {
        return Err(format!(
            "`oldString` was not found in `{}`. Read the file, and copy the text exactly.",
            edit.file_path
        ));
    };
    let (new, count) = (with_ending(&edit.new_string, ending), text.matches(&old).count());
    if count > 1 && edit.replace_all != Some(true) {
        return Err(format!(
            "`oldString` occurs {count} times. Add text around it to make it unique, or set `replaceAll`."
        ));
    }
    if count.saturating_mul(new.len()) as u64 > LARGEST_FILE_MIB << 20 {
        return Err(format!("The file would grow past the limit of {LARGEST_FILE_MIB} MiB."));
    }
    Ok((text.replace(&old, &new), count))
}
