//! The `read` tool.

use std::io::{self, BufRead, BufReader, Read as _};
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;

use super::call::{Call, Effect, Stop};
use super::output::{Cap, Lines, cut};
use crate::files;
use crate::provider::unfit;

const LONGEST_LINE: usize = 2000;
const LARGEST_MEDIA_MIB: u64 = 20;

/// Reads a text file with line numbers, shows an image or a PDF, or lists a folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Read {
    /// The path, relative to the workspace.
    file_path: String,
    /// The first line to show, counted from 1.
    offset: Option<usize>,
    /// The most lines to show.
    limit: Option<usize>,
}

pub(super) async fn run(
    call: &Call<'_, '_>,
    Read { file_path, offset, limit }: Read,
) -> Result<ToolResult, Stop> {
    let (path, accesses) = call.path(Tool::Read.permission(), &file_path)?;
    call.begin(&file_path, &accesses, Effect::None).await?;
    let cap = Cap { lines: limit.unwrap_or(usize::MAX).clamp(1, call.cap().lines), ..call.cap() };
    let name = file_path.clone();
    let read = move || {
        show(&path, offset.unwrap_or(1).max(1), cap)
            .map_err(|error| format!("Cannot read `{name}`: {error}."))
    };
    let result = call.blocking(read).await?;
    match result.media.iter().find_map(|media| unfit(call.session.model(), media)) {
        Some(reason) => Err(format!("Cannot show `{file_path}`: {reason}.").into()),
        None => Ok(result),
    }
}

pub(super) fn show(path: &Path, first_line: usize, cap: Cap) -> io::Result<ToolResult> {
    if path.is_dir() {
        return list(path, first_line, cap).map(ToolResult::ok);
    }
    let mut reader = BufReader::new(files::open_regular(path)?);
    let start = reader.fill_buf()?;
    if files::media_type(start).is_some() {
        let media = Vec::from_iter(files::media(path, &files::read(path, LARGEST_MEDIA_MIB)?));
        return Ok(ToolResult { media, ..ToolResult::ok("The file is attached.") });
    }
    if start.contains(&0) {
        return Err(io::Error::other("it is a binary file"));
    }

    let mut shown = Lines::new(cap);
    let mut line = Vec::new();
    let mut number = 0;
    // Only the start of a line is held, however long the line is.
    while reader.by_ref().take(4 * LONGEST_LINE as u64).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        number += 1;
        let text = String::from_utf8_lossy(&line);
        let text = text.trim_end_matches(['\n', '\r']).trim_start_matches('\u{feff}');
        if number >= first_line && !shown.push(&format!("{number}: {}", cut(text, LONGEST_LINE))) {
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

fn list(folder: &Path, first: usize, cap: Cap) -> io::Result<String> {
    let name = |entry: std::fs::DirEntry| {
        format!(
            "{}{}",
            entry.file_name().to_string_lossy(),
            if entry.path().is_dir() { "/" } else { "" }
        )
    };
    let mut names =
        folder.read_dir()?.map(|entry| entry.map(name)).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    let mut shown = Lines::new(cap);
    Ok(match names.iter().enumerate().skip(first - 1).find(|(_, name)| !shown.push(name)) {
        Some((index, _)) => {
            format!("{}[output truncated: continue with offset {}]", shown.text, index + 1)
        }
        None => shown.text,
    })
}
