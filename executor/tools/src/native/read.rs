//! The `read` tool.

use std::io::{self, BufRead, BufReader, Read as _, Seek};
use std::ops::Range;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::fs::FileType;
use zuno_schema::Digest;
use zuno_schema::event::{Sight, ToolResult};
use zuno_schema::mask::Mask;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Read;

use crate::call::{Context, Intent, Stop};
use crate::files;
use crate::folder::{Folder, read_whole, split};
use crate::gate::Gate;
use crate::output::{Cap, Lines, cut};
use crate::text_file::{self, Form};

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
    let known_as = context.gate.workspace.name_of(&path);
    let shown =
        context.inspect(move |gate| Ok(show(&path, offset, cap, &gate.workspace.mask))).await?;
    let Shown { result, part } =
        shown.map_err(|error| Stop::Rejected(format!("Cannot read `{name}`: {error}.")))?;
    if let Some(reason) =
        result.media.iter().find_map(|media| context.supervisor.cannot_show(media))
    {
        return Err(Stop::Rejected(format!("Cannot show `{name}`: {reason}.")));
    }
    if let Some(part) = part {
        let earlier = context.supervisor.sight_of(&known_as);
        context.supervisor.note_sight(part.added_to(earlier, known_as));
    }
    Ok(result)
}

pub(super) struct Shown {
    pub result: ToolResult,
    /// Present for a text file that is small enough to be replaced.
    part: Option<Part>,
}

/// Some lines of one version of a file. A part that has the last line ends at `usize::MAX`.
struct Part {
    digest: Digest,
    lines: Range<usize>,
}

impl Part {
    /// Merges this part into what was seen `earlier`. It counts only if it leaves no gap after
    /// that.
    fn added_to(self, earlier: Option<Sight>, path: String) -> Sight {
        let earlier = earlier.filter(|sight| sight.digest == self.digest);
        let mut unread = earlier.map_or(1, |sight| sight.unread_from.unwrap_or(usize::MAX));
        if self.lines.contains(&unread) {
            unread = self.lines.end;
        }
        Sight::new(path, self.digest, (unread != usize::MAX).then_some(unread))
    }
}

/// `path` must be free of links.
pub(super) fn show(path: &Path, offset: Option<usize>, cap: Cap, mask: &Mask) -> io::Result<Shown> {
    let first_line = offset.unwrap_or(1).max(1);
    let (folder, name) = split(path);
    let folder = Folder::open(folder)?;
    if folder.kind(name)? == Some(FileType::Directory) {
        let listing = list(&folder.child(name)?, path, first_line, cap)?;
        return Ok(Shown { result: ToolResult::ok(listing), part: None });
    }
    let mut file = BufReader::new(folder.file(name)?);
    if files::media_type(file.fill_buf()?).is_some() {
        file.rewind()?;
        let bytes = read_whole(file.into_inner(), MAX_MEDIA_BYTES)?;
        let media = Vec::from_iter(files::media(path, &bytes));
        let result = ToolResult { media, ..ToolResult::ok("The file is attached.") };
        return Ok(Shown { result, part: None });
    }

    let mut start = Vec::new();
    file.by_ref().take(text_file::MAX_BYTES).read_to_end(&mut start)?;
    let form = Form::of(&start)?;
    let digest = file.fill_buf()?.is_empty().then(|| Digest::of_bytes(&start));
    let (line_break, remark) = examine(form, &start);
    let decoded =
        DecodeReaderBytesBuilder::new().encoding(Some(form.encoding)).build(start.chain(file));
    let (text, end) = page(BufReader::new(decoded), line_break, first_line, cap, mask)?;
    let part = digest.map(|digest| Part { digest, lines: first_line..end });
    Ok(Shown { result: ToolResult::ok(remark + &text), part })
}

/// The byte that ends a line, and what the model should know of the encoding.
fn examine(form: Form, bytes: &[u8]) -> (u8, String) {
    let ((text, is_damaged), name) = (form.decode(bytes), form.encoding.name());
    let remark = if is_damaged {
        format!("[the file is not wholly valid {name}; the other bytes are shown as �]\n")
    } else if form.is_guessed() {
        format!("[the file is not UTF-8; it seems to be {name}, and is shown so]\n")
    } else {
        String::new()
    };
    (text_file::line_break(&text) as u8, remark)
}

/// The lines that fit, and the number of the first that does not.
fn page(
    mut reader: impl BufRead,
    line_break: u8,
    first_line: usize,
    cap: Cap,
    mask: &Mask,
) -> io::Result<(String, usize)> {
    let mut shown = Lines::new(cap);
    let mut line = Vec::new();
    let mut number = 0;
    // Only the start of a line is held, however long the line is.
    while reader.by_ref().take(4 * MAX_LINE_BYTES as u64).read_until(line_break, &mut line)? > 0 {
        let is_partial = !line.ends_with(&[line_break]) && reader.skip_until(line_break)? > 0;
        number += 1;
        if number >= first_line
            && !shown.push(&format!("{number}: {}", shown_line(&line, is_partial, mask)))
        {
            let note = format!("[output truncated: there is more; continue with offset {number}]");
            return Ok((shown.text + &note, number));
        }
        line.clear();
    }
    let text = match number {
        0 => "The file is empty.".to_owned(),
        _ if shown.text.is_empty() => format!("The file has only {number} lines."),
        _ => shown.text,
    };
    Ok((text, usize::MAX))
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
