//! The `read` tool.

use std::io::{self, BufRead, BufReader, Read as _, Seek};
use std::path::Path;

use rustix::fs::FileType;
use zuno_schema::event::ToolResult;
use zuno_schema::mask::Mask;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Read;

use crate::call::{Context, Intent, Stop};
use crate::files;
use crate::folder::{Folder, read_whole, split};
use crate::gate::Gate;
use crate::output::{Cap, Lines, cut};

const MAX_LINE_BYTES: usize = 2000;
const MAX_MEDIA_BYTES: u64 = 20 << 20;

/// Shows a text file by line, attaches an image or a PDF, or lists a folder.
pub async fn read(context: Context<'_>, read: Read) -> Result<ToolResult, Stop> {
    let Read { file_path, offset, limit, .. } = read;
    let locate = |gate: &Gate| {
        let located = gate.locate_argument(Tool::Read, &file_path)?;
        Ok((located.path, Intent::reading(gate, &file_path, &located.accesses), file_path))
    };
    let (path, intent, name) = context.inspect(locate).await?;
    context.supervisor.begin(intent).await?;

    let lines = limit.unwrap_or(usize::MAX).clamp(1, context.cap.lines);
    let cap = Cap { lines, ..context.cap };
    let shown =
        context.inspect(move |gate| Ok(show(&path, offset, cap, &gate.workspace.mask))).await?;
    let result =
        shown.map_err(|error| Stop::Rejected(format!("Cannot read `{name}`: {error}.")))?;
    match result.media.iter().find_map(|media| context.supervisor.cannot_show(media)) {
        Some(reason) => Err(Stop::Rejected(format!("Cannot show `{name}`: {reason}."))),
        None => Ok(result),
    }
}

/// `path` must be free of links.
pub(super) fn show(
    path: &Path,
    offset: Option<usize>,
    cap: Cap,
    mask: &Mask,
) -> io::Result<ToolResult> {
    let first_line = offset.unwrap_or(1).max(1);
    let (folder, name) = split(path);
    let folder = Folder::open(folder)?;
    if folder.kind(name)? == Some(FileType::Directory) {
        return list(&folder.child(name)?, path, first_line, cap).map(ToolResult::ok);
    }
    let mut reader = BufReader::new(folder.file(name)?);
    let start = reader.fill_buf()?;
    if files::media_type(start).is_some() {
        reader.rewind()?;
        let bytes = read_whole(reader.into_inner(), MAX_MEDIA_BYTES)?;
        let media = Vec::from_iter(files::media(path, &bytes));
        return Ok(ToolResult { media, ..ToolResult::ok("The file is attached.") });
    }
    if start.contains(&0) {
        return Err(io::Error::other("it is a binary file"));
    }

    let mut shown = Lines::new(cap);
    let mut line = Vec::new();
    let mut number = 0;
    // Only the start of a line is held, however long the line is.
    while reader.by_ref().take(4 * MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        let is_partial = !line.ends_with(b"\n") && reader.skip_until(b'\n')? > 0;
        number += 1;
        if number >= first_line
            && !shown.push(&format!("{number}: {}", shown_line(&line, is_partial, mask)))
        {
            return Ok(ToolResult::ok(format!(
                "{}[output truncated: there is more; continue with offset {number}]",
                shown.text
            )));
        }
        line.clear();
    }
    Ok(ToolResult::ok(match number {
        0 => "The file is empty.".to_owned(),
        _ if shown.text.is_empty() => format!("The file has only {number} lines."),
        _ => shown.text,
    }))
}

/// Credentials are masked first, since the start of one that has been cut is not recognised.
fn shown_line(line: &[u8], is_partial: bool, mask: &Mask) -> String {
    let text = String::from_utf8_lossy(line);
    let mut text = text.trim_end_matches(['\n', '\r']).trim_start_matches('\u{feff}').to_owned();
    if is_partial {
        text = mask.release(&mut text);
    } else {
        mask.text(&mut text);
    }
    cut(&text, MAX_LINE_BYTES)
}

fn list(folder: &Folder, path: &Path, first: usize, cap: Cap) -> io::Result<String> {
    let mut names = Vec::new();
    for (name, _) in folder.entries()? {
        let ending = if path.join(&name).is_dir() { "/" } else { "" };
        names.push(format!("{}{ending}", name.to_string_lossy()));
    }
    names.sort();
    let mut shown = Lines::new(cap);
    for (index, name) in names.iter().enumerate().skip(first - 1) {
        if !shown.push(name) {
            return Ok(format!(
                "{}[output truncated: continue with offset {}]",
                shown.text,
                index + 1
            ));
        }
    }
    Ok(shown.text)
}
