//! The `apply_patch` tool. It works out every file's new content before it writes any.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use tokio::task::spawn_blocking;
use zuno_schema::Digest;
use zuno_schema::event::{Sight, ToolResult};
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::ApplyPatch;

use super::edit::{Seen, locate_writable, read_if_present};
use super::patch::{self, Operation, Section};
use crate::arguments::invalid;
use crate::call::{Context, FileEdit, Intent, Reach, Stop};
use crate::folder::{Folder, permission_bits, split};
use crate::gate::{Access, Gate};
use crate::text_file::{TextFile, with_line_feeds};

/// A section, with the files that its paths lead to.
struct FilePatch {
    operation: Operation,
    file: File,
    destination: Option<File>,
    /// What the model last saw of `file`.
    sight: Option<Sight>,
}

#[derive(Clone)]
struct File {
    path: PathBuf,
    name: String,
}

/// What becomes of one file. `None` means that there is no such file.
struct Change {
    file: File,
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
    mode: Option<u32>,
    /// Whether the model knows all of `new`.
    is_seen: bool,
}

/// Applies a patch. Once begun, it ends even if the future is dropped.
pub async fn apply_patch(context: Context<'_>, patch: ApplyPatch) -> Result<ToolResult, Stop> {
    let (mut file_patches, accesses) = context.inspect(move |gate| locate(gate, &patch)).await?;
    for file_patch in &mut file_patches {
        file_patch.sight = context.supervisor.sight_of(&file_patch.file.name);
    }
    let prepare = move |gate: &Gate| Ok((judge(gate, &file_patches, &accesses), file_patches));
    let (intent, file_patches) = context.inspect(prepare).await?;
    context.supervisor.begin(intent).await?;

    let gate = context.gate.clone();
    let work = move || {
        let _alone = gate.workspace.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let changes = planned_changes(&file_patches)
            .map_err(|error| format!("{error}. No file was changed"))?;
        write_all(&changes)?;
        Ok::<_, String>(Vec::from_iter(changes.iter().map(Change::summary)))
    };
    let written = spawn_blocking(work).await?;
    let (lines, sights): (Vec<_>, Vec<_>) = written
        .map_err(|error| Stop::Rejected(format!("Cannot apply the patch: {error}.")))?
        .into_iter()
        .unzip();
    for sight in sights.into_iter().flatten() {
        context.supervisor.note_sight(sight);
    }
    Ok(ToolResult::ok(context.cap.keep_ends(&lines.join("\n"))))
}

fn locate(gate: &Gate, patch: &ApplyPatch) -> Result<(Vec<FilePatch>, Vec<Access>), Stop> {
    let sections = patch::parse(&with_line_feeds(&patch.patch_text))
        .map_err(|problem| invalid(format!("in `patchText`, {problem}")))?;
    let (mut accesses, mut paths) = (Vec::new(), Vec::new());
    let mut find = |written: &str, is_removed: bool| {
        let located = locate_writable(gate, Tool::ApplyPatch, written)?;
        let named = gate.workspace.root.join(gate.workspace.environment.expand_home(written));
        if is_removed && named.is_symlink() {
            return Err(invalid(format!("`{written}` is a link, which a patch cannot remove")));
        }
        if paths.contains(&located.path) {
            return Err(invalid(format!("`{written}` is in the patch twice; give it one section")));
        }
        paths.push(located.path.clone());
        accesses.extend(located.accesses);
        Ok(File { name: gate.workspace.name_of(&located.path), path: located.path })
    };
    let mut file_patches = Vec::new();
    for Section { path, operation } in sections {
        let destination = match &operation {
            Operation::Update { moved_to: Some(to), .. } if *to != path => Some(find(to, false)?),
            _ => None,
        };
        let file = find(&path, destination.is_some() || matches!(operation, Operation::Delete))?;
        file_patches.push(FilePatch { operation, file, destination, sight: None });
    }
    Ok((file_patches, accesses))
}

fn judge(gate: &Gate, file_patches: &[FilePatch], accesses: &[Access]) -> Intent {
    let files = file_patches
        .iter()
        .flat_map(|file_patch| [&file_patch.file].into_iter().chain(&file_patch.destination));
    let inside =
        |file: &File| file.path.strip_prefix(&gate.workspace.root).ok().map(Path::to_owned);
    let reach = match Vec::from_iter(files.clone().filter_map(inside)).as_slice() {
        [] => Reach::Nothing,
        [only] => Reach::File(only.clone()),
        _ => Reach::Workspace,
    };
    let subject = Vec::from_iter(files.map(|file| file.name.as_str())).join(", ");
    let mut intent = Intent::changing(gate, &subject, accesses, reach);
    if intent.is_asked()
        && let Ok(changes) = planned_changes(file_patches)
    {
        intent.show(changes.into_iter().map(Change::into_edit).collect());
    }
    intent
}

fn planned_changes(file_patches: &[FilePatch]) -> Result<Vec<Change>, String> {
    let mut changes = Vec::new();
    for file_patch in file_patches {
        changes.extend(
            file_patch.changes().map_err(|error| format!("`{}`: {error}", file_patch.file.name))?,
        );
    }
    Ok(changes)
}

impl FilePatch {
    fn changes(&self) -> io::Result<Vec<Change>> {
        let old = read_if_present(&self.file.path)?;
        let seen = Seen::of(self.sight.as_ref(), old.as_deref());
        let is_seen = matches!(seen, Seen::All);
        let (file, refuse) = (self.file.clone(), |problem: &str| Err(io::Error::other(problem)));
        let (bytes, hunks) = match (&self.operation, &old, seen) {
            (Operation::Add(text), None, _) => {
                let new = Some(text.clone().into_bytes());
                return Ok(vec![Change { file, old, new, mode: None, is_seen: true }]);
            }
            (Operation::Add(_), Some(_), _) => return refuse("it exists, so update it instead"),
            (_, None, _) => return refuse("it does not exist"),
            (_, _, Seen::Nothing) => return refuse("you have not read it"),
            (_, _, Seen::AnEarlierVersion) => return refuse("it has changed since you read it"),
            (Operation::Delete, _, Seen::LinesBefore(_)) => {
                return refuse("you have read only a part of it");
            }
            (Operation::Delete, _, Seen::All) => {
                return Ok(vec![Change { mode: mode_of(&file)?, file, old, new: None, is_seen }]);
            }
            (Operation::Update { hunks, .. }, Some(bytes), _) => (bytes, hunks),
        };
        let text = TextFile::decode(bytes)?;
        let new = Some(text.encode(&patch::apply(&text.text, hunks).map_err(io::Error::other)?)?);
        let mode = mode_of(&file)?;
        let Some(destination) = self.destination.clone() else {
            return Ok(vec![Change { file, old, new, mode, is_seen }]);
        };
        if destination.path.exists() {
            return refuse(&format!("it cannot move to `{}`, which exists", destination.name));
        }
        Ok(vec![
            Change { file: destination, old: None, new, mode, is_seen },
            Change { file, old, new: None, mode, is_seen },
        ])
    }
}

fn mode_of(file: &File) -> io::Result<Option<u32>> {
    let (folder, name) = split(&file.path);
    Ok(Folder::open(folder)?.stat(name)?.map(|stat| permission_bits(stat.st_mode)))
}

/// If one file cannot be written, those before it are put back.
fn write_all(changes: &[Change]) -> Result<(), String> {
    for (done, change) in changes.iter().enumerate() {
        let Err(error) = change.write(change.new.as_deref()) else { continue };
        let mut left = String::new();
        for earlier in changes[..done].iter().rev() {
            if let Err(error) = earlier.write(earlier.old.as_deref()) {
                left += &format!("; `{}` stays changed ({error})", earlier.file.name);
            }
        }
        let left = if left.is_empty() { ". No file was changed" } else { &left };
        return Err(format!("`{}`: {error}{left}", change.file.name));
    }
    Ok(())
}

impl Change {
    fn write(&self, content: Option<&[u8]>) -> io::Result<()> {
        let (folder, name) = split(&self.file.path);
        match content {
            Some(content) => Folder::create(folder)?.replace(name, content, self.mode),
            None => Folder::open(folder)?.remove_file(name),
        }
    }

    /// What the model is told, and what it then knows of the file.
    fn summary(&self) -> (String, Option<Sight>) {
        let verb = match (&self.old, &self.new) {
            (None, _) => "Added",
            (_, None) => "Deleted",
            _ => "Updated",
        };
        let unread_from = if self.is_seen { None } else { Some(1) };
        let sight = |new| Sight::new(self.file.name.clone(), Digest::of_bytes(new), unread_from);
        (format!("{verb} `{}`.", self.file.name), self.new.as_deref().map(sight))
    }

    fn into_edit(self) -> FileEdit {
        let text = |bytes: Vec<u8>| {
            TextFile::decode(&bytes).map_or_else(|_| "(not text)\n".to_owned(), |file| file.text)
        };
        let File { path, name } = self.file;
        FileEdit { path, name, old: self.old.map(text), new: self.new.map(text) }
    }
}
