//! The `write` and `edit` tools.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;
use tokio::task::spawn_blocking;
use zuno_schema::event::ToolResult;
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::{Edit, Write};

use crate::call::{Context, Intent, Stop};
use crate::files;
use crate::folder::{Folder, open_file, read_whole, split};
use crate::gate::Gate;

const MAX_FILE_BYTES: u64 = 32 << 20;
/// After this, a diff is still correct but no longer the shortest.
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

/// Creates or replaces a file. Once begun, the write ends even if the future is dropped.
pub async fn write(context: Context<'_>, write: Write) -> Result<ToolResult, Stop> {
    let prepare = |gate: &Gate| {
        let (path, intent) = judge(gate, &write.file_path, |_| Ok(write.content.clone()))?;
        Ok((path, intent, write))
    };
    let (path, intent, Write { file_path, content, .. }) = context.inspect(prepare).await?;
    context.supervisor.begin(intent).await?;
    spawn_blocking(move || {
        let (folder, name) = split(&path);
        Folder::create(folder)
            .and_then(|folder| folder.replace(name, content.as_bytes(), None))
            .map_err(|error| Stop::Rejected(format!("Cannot write `{file_path}`: {error}.")))?;
        Ok(ToolResult::ok(format!("Wrote {} bytes to `{file_path}`.", content.len())))
    })
    .await?
}

/// Replaces text in a file. Once begun, the edit ends even if the future is dropped.
pub async fn edit(context: Context<'_>, edit: Edit) -> Result<ToolResult, Stop> {
    let prepare = |gate: &Gate| {
        let (path, intent) = judge(gate, &edit.file_path, |old| Ok(replace(old, &edit)?.0))?;
        Ok((path, intent, edit))
    };
    let (path, intent, edit) = context.inspect(prepare).await?;
    context.supervisor.begin(intent).await?;
    spawn_blocking(move || {
        let failed = |error| Stop::Rejected(format!("Cannot edit `{}`: {error}.", edit.file_path));
        let (folder, name) = split(&path);
        let folder = Folder::open(folder).map_err(failed)?;
        let old = folder.file(name).and_then(read_text).map_err(failed)?;
        let (new, count) = replace(&old, &edit)?;
        folder.replace(name, new.as_bytes(), None).map_err(failed)?;
        Ok(ToolResult::ok(format!("Replaced {count} in `{}`.", edit.file_path)))
    })
    .await?
}

fn read_text(file: File) -> io::Result<String> {
    files::into_text(read_whole(file, MAX_FILE_BYTES)?)
}

/// `change` gives the new text from the old, and is called only if a person will be asked.
fn judge(
    gate: &Gate,
    written: &str,
    change: impl FnOnce(&str) -> Result<String, Stop>,
) -> Result<(PathBuf, Intent), Stop> {
    let located = gate.locate_argument(Tool::Edit, written)?;
    if let Some(reason) = gate.workspace.protection(&located.path) {
        return Err(Stop::denied(written, reason));
    }
    let mut intent = Intent::changing(gate, written, &located.accesses);
    if intent.objection.as_ref().is_some_and(|objection| objection.action == Action::Ask) {
        // An edit that will fail is still asked about: its error would tell of the file's content.
        intent.diff = diff(&located.path, written, change);
    }
    Ok((located.path, intent))
}

fn diff(
    path: &Path,
    name: &str,
    change: impl FnOnce(&str) -> Result<String, Stop>,
) -> Option<String> {
    let old = match open_file(path).and_then(read_text) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.ok()?,
    };
    let new = change(&old).ok()?;
    let diff = TextDiff::configure().timeout(MAX_DIFF_TIME).diff_lines(&old, &new);
    Some(diff.unified_diff().header(name, name).to_string())
}

/// The new text, and how many replacements that took. `read` hides line endings, so the strings
/// are tried with the file's own.
fn replace(text: &str, edit: &Edit) -> Result<(String, usize), Stop> {
    let reject = |message: &str| Err(Stop::Rejected(message.to_owned()));
    if edit.old_string.is_empty() || edit.old_string == edit.new_string {
        return reject("`oldString` must not be empty, and must differ from `newString`.");
    }
    let with_ending = |text: &str, ending| text.replace("\r\n", "\n").replace('\n', ending);
    let mostly_crlf = text.matches("\r\n").count() * 2 > text.matches('\n').count();
    let endings = if mostly_crlf { ["\r\n", "\n"] } else { ["\n", "\r\n"] };
    let found = endings
        .into_iter()
        .map(|ending| (with_ending(&edit.old_string, ending), ending))
        .find(|(old, _)| text.contains(old));
    let Some((old, ending)) = found else {
        return reject(&format!(
            "`oldString` was not found in `{}`. Read the file, and copy the text exactly.",
            edit.file_path
        ));
    };
    let new = with_ending(&edit.new_string, ending);
    let count = text.matches(&old).count();
    if count > 1 && edit.replace_all != Some(true) {
        return reject(&format!(
            "`oldString` occurs {count} times. Add text around it to make it unique, or set `replaceAll`."
        ));
    }
    if count.saturating_mul(new.len()) as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return reject(&format!("The file would grow past the limit of {limit} MiB."));
    }
    Ok((text.replace(&old, &new), count))
}
