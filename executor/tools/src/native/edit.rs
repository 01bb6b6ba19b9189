//! The `write` and `edit` tools.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use tokio::task::spawn_blocking;
use zuno_schema::Digest;
use zuno_schema::event::{Sight, ToolResult};
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::{Edit, Write};

use super::nearest;
use crate::call::{Context, FileEdit, Intent, Reach, Stop};
use crate::folder::{Folder, open_file, read_whole, split};
use crate::gate::{Access, Gate, Located};
use crate::text_file::{MAX_BYTES, TextFile, with_line_feeds};

/// Creates a file, or replaces one that the model has seen as it is now. Once begun, the write ends
/// even if the future is dropped.
pub async fn write(context: Context<'_>, write: Write) -> Result<ToolResult, Stop> {
    let prepare = |gate: &Gate| {
        let new_text = |_: &str| Some(with_line_feeds(&write.content));
        let (path, intent) = judge(gate, &write.file_path, new_text)?;
        Ok((path, intent, write))
    };
    let (path, intent, Write { file_path, content, .. }) = context.inspect(prepare).await?;
    context.supervisor.begin(intent).await?;
    let name = file_path.clone();
    let new_bytes = move |_: &Gate, old: Old<'_>| {
        let bytes = match old.bytes {
            None | Some([]) => content.into_bytes(),
            Some(bytes) => replacement(&TextFile::decode(bytes)?, &content, old.seen)?,
        };
        Ok(New {
            message: format!("Wrote {} bytes to `{name}`.", bytes.len()),
            bytes,
            is_seen: true,
        })
    };
    rewrite(context, path, format!("write `{file_path}`"), new_bytes).await
}

/// Replaces text in a file. Once begun, the edit ends even if the future is dropped.
pub async fn edit(context: Context<'_>, edit: Edit) -> Result<ToolResult, Stop> {
    let prepare = |gate: &Gate| {
        let (path, intent) = judge(gate, &edit.file_path, |old| Some(replace(old, &edit).ok()?.0))?;
        Ok((path, intent, edit))
    };
    let (path, intent, edit) = context.inspect(prepare).await?;
    context.supervisor.begin(intent).await?;
    let (action, own_path) = (format!("edit `{}`", edit.file_path), path.clone());
    let new_bytes = move |gate: &Gate, old: Old<'_>| {
        let file = TextFile::decode(old.bytes.ok_or(rustix::io::Errno::NOENT)?)?;
        let (text, count) = replace(&file.text, &edit)
            .map_err(|miss| io::Error::other(miss.explain(gate, &own_path, &file.text)))?;
        let message = format!("Replaced {count} in `{}`.", edit.file_path);
        Ok(New { bytes: file.encode(&text)?, message, is_seen: matches!(old.seen, Seen::All) })
    };
    rewrite(context, path, action, new_bytes).await
}

/// How much the model has seen of a file.
#[derive(Clone, Copy)]
pub(super) enum Seen {
    Nothing,
    AnEarlierVersion,
    LinesBefore(usize),
    All,
}

impl Seen {
    /// `sight` is what the model last saw of a file that now has `bytes`.
    pub(super) fn of(sight: Option<&Sight>, bytes: Option<&[u8]>) -> Self {
        match sight {
            None => Self::Nothing,
            Some(sight) if bytes.map(Digest::of_bytes).as_ref() != Some(&sight.digest) => {
                Self::AnEarlierVersion
            }
            Some(sight) => sight.unread_from.map_or(Self::All, Self::LinesBefore),
        }
    }
}

struct Old<'a> {
    /// Absent if there is no file.
    bytes: Option<&'a [u8]>,
    seen: Seen,
}

struct New {
    bytes: Vec<u8>,
    message: String,
    /// Whether the model knows all of it.
    is_seen: bool,
}

/// Reads a file and replaces it, while no other tool does either.
async fn rewrite(
    context: Context<'_>,
    path: PathBuf,
    action: String,
    change: impl FnOnce(&Gate, Old<'_>) -> io::Result<New> + Send + 'static,
) -> Result<ToolResult, Stop> {
    let (gate, name) = (context.gate.clone(), context.gate.workspace.name_of(&path));
    let sight = context.supervisor.sight_of(&name);
    let work = move || {
        let _alone = gate.workspace.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = read_if_present(&path)?;
        let seen = Seen::of(sight.as_ref(), bytes.as_deref());
        let new = change(&gate, Old { bytes: bytes.as_deref(), seen })?;
        let (folder, file) = split(&path);
        Folder::create(folder)?.replace(file, &new.bytes, None)?;
        io::Result::Ok((new.message, new.is_seen.then(|| Digest::of_bytes(&new.bytes))))
    };
    let written = spawn_blocking(work).await?;
    let (message, digest) = written.map_err(|error| {
        let error = error.to_string();
        let end = if error.contains('\n') { "" } else { "." };
        Stop::Rejected(format!("Cannot {action}: {error}{end}"))
    })?;
    if let Some(digest) = digest {
        context.supervisor.note_sight(Sight::new(name, digest, None));
    }
    Ok(ToolResult::ok(message))
}

pub(super) fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match open_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => Ok(Some(read_whole(file?, MAX_BYTES)?)),
    }
}

/// The bytes of `file` with `content` for its text, unless that would lose what was not seen.
fn replacement(file: &TextFile, content: &str, seen: Seen) -> io::Result<Vec<u8>> {
    let content = content.trim_start_matches('\u{feff}');
    Err(io::Error::other(match seen {
        Seen::All if file.has_endings() => return file.encode(&with_line_feeds(content)),
        Seen::All => return file.encode(content),
        Seen::Nothing => {
            "it exists, and you have not read it. Read it first, or use `edit`".to_owned()
        }
        Seen::AnEarlierVersion => {
            "it has changed since you read it. Read it again, or use `edit`".to_owned()
        }
        Seen::LinesBefore(line) => {
            format!("you have read only a part of it. Read on from offset {line}, or use `edit`")
        }
    }))
}

/// `change` gives the new text from the old, and is called only if a person will be asked.
fn judge(
    gate: &Gate,
    written: &str,
    change: impl FnOnce(&str) -> Option<String>,
) -> Result<(PathBuf, Intent), Stop> {
    let located = locate_writable(gate, Tool::Edit, written)?;
    let inside = located.path.strip_prefix(&gate.workspace.root);
    let reach = inside.map_or(Reach::Nothing, |path| Reach::File(path.to_owned()));
    let mut intent = Intent::changing(gate, written, &located.accesses, reach);
    if intent.is_asked() {
        // An edit that will fail is still asked about: its error would tell of the file's content.
        intent.show(Vec::from_iter(preview(&located.path, written, change)));
    }
    Ok((located.path, intent))
}

/// Locates a path argument, and denies the call if the path is protected. This blocks.
pub(super) fn locate_writable(gate: &Gate, tool: Tool, written: &str) -> Result<Located, Stop> {
    let located = gate.locate_argument(tool, written)?;
    if let Some(reason) = gate.workspace.protection(&located.path) {
        return Err(Stop::denied(written, reason));
    }
    Ok(located)
}

fn preview(
    path: &Path,
    name: &str,
    change: impl FnOnce(&str) -> Option<String>,
) -> Option<FileEdit> {
    let bytes = read_if_present(path).ok()?;
    let old = bytes.map(|bytes| TextFile::decode(&bytes)).transpose().ok()?.map(|file| file.text);
    let new = change(old.as_deref().unwrap_or_default())?;
    Some(FileEdit { path: path.to_owned(), name: name.to_owned(), old, new: Some(new) })
}

/// Why an edit cannot be made.
enum Miss {
    NoChange,
    NotFound(String),
    Ambiguous(usize),
    TooLarge,
}

impl Miss {
    fn explain(self, gate: &Gate, path: &Path, text: &str) -> String {
        match self {
            Self::NoChange => {
                "`oldString` must not be empty, and must differ from `newString`".to_owned()
            }
            Self::NotFound(wanted) => {
                let read = Access::path(Tool::Read, path);
                // The nearest text is a part of the file, so it is only for one who may read that.
                if gate.judge(&[read]).is_none()
                    && let Some(nearest) = nearest::describe(text, &wanted, &gate.workspace.mask)
                {
                    return format!("`oldString` was not found. {nearest}");
                }
                "`oldString` was not found. Read the file, and copy the text exactly".to_owned()
            }
            Self::Ambiguous(count) => format!(
                "`oldString` occurs {count} times. Add text around it to make it unique, or set \
                 `replaceAll`"
            ),
            Self::TooLarge => format!("it would grow past the limit of {} MiB", MAX_BYTES >> 20),
        }
    }
}

/// The new text, and how many replacements that took.
fn replace(text: &str, edit: &Edit) -> Result<(String, usize), Miss> {
    let (old, new) = (with_line_feeds(&edit.old_string), with_line_feeds(&edit.new_string));
    if old.is_empty() || old == new {
        return Err(Miss::NoChange);
    }
    match text.matches(&old).count() {
        0 => Err(Miss::NotFound(old)),
        count @ 2.. if edit.replace_all != Some(true) => Err(Miss::Ambiguous(count)),
        count if count.saturating_mul(new.len()) as u64 > MAX_BYTES => Err(Miss::TooLarge),
        count => Ok((text.replace(&old, &new), count)),
    }
}
