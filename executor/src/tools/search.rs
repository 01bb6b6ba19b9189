//! The `glob` and `grep` tools. Both honour ignore files, and follow no link.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use grep_matcher::LineTerminator;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;

use super::call::{Call, Effect, Stop};
use super::output::{Cap, Lines, cut};
use crate::gate::{Access, Resource};

const MOST_MATCHES: usize = 200;
const LONGEST_MATCH: usize = 400;
const LONGEST_LINE_SEARCHED: usize = 64 << 20;

/// Lists the files whose paths match a glob, leaving out ignored ones.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Glob {
    /// Such as `src/**/*.rs`. Without a slash it matches file names at any depth.
    pattern: String,
    /// The folder to search. Default: the workspace.
    path: Option<String>,
}

/// Searches file contents with a regular expression, and shows `path:line: text` for each match.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Grep {
    /// A regular expression. Start it with `(?i)` to ignore case.
    pattern: String,
    /// The file or folder to search. Default: the workspace.
    path: Option<String>,
    /// A glob for the files to search, such as `*.{ts,tsx}`.
    include: Option<String>,
}

pub(super) async fn glob(
    call: &Call<'_, '_>,
    Glob { pattern, path }: Glob,
) -> Result<ToolResult, Stop> {
    let (root, accesses) = root(call, Tool::Glob, path)?;
    let matcher = matcher(&pattern, &root)?;
    call.begin(&pattern, &accesses, Effect::None).await?;
    let (gate, mut found) = (call.session.gate.clone(), Lines::new(call.cap()));
    call.blocking(move || {
        let mut files = files(&root, Some(&matcher))
            .filter(|file| !gate.singles_out(&access(Tool::Glob, file)));
        files.all(|file| found.push(&gate.name(&file)));
        Ok(finish(found, "No file matches.", 0))
    })
    .await
}

pub(super) async fn grep(
    call: &Call<'_, '_>,
    Grep { pattern, path, include }: Grep,
) -> Result<ToolResult, Stop> {
    let (root, mut accesses) = root(call, Tool::Grep, path.clone())?;
    let include =
        include.filter(|it| !it.is_empty()).map(|include| matcher(&include, &root)).transpose()?;
    let regex = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .build(&pattern)
        .map_err(|error| format!("Invalid pattern: {error}"))?;
    let is_one_file = root.is_file();
    if is_one_file {
        accesses.extend(call.path(Tool::Read.permission(), path.as_deref().unwrap_or_default())?.1);
    }
    call.begin(&pattern, &accesses, Effect::None).await?;

    let gate = call.session.gate.clone();
    let mut found = Lines::new(Cap { lines: call.cap().lines.min(MOST_MATCHES), ..call.cap() });
    call.blocking(move || {
        let mut searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LONGEST_LINE_SEARCHED))
            .build();
        let mut withheld = 0;
        for file in files(&root, include.as_ref()) {
            // A match is a line of the file, so the file must be one that `read` may show.
            let may_read = is_one_file || gate.judge(&[access(Tool::Read, &file)], None).is_none();
            if !may_read || gate.singles_out(&access(Tool::Grep, &file)) {
                withheld += 1;
                continue;
            }
            let name = gate.name(&file);
            let sink = Lossy(|line, text| {
                Ok(found.push(&format!("{name}:{line}: {}", cut(text.trim_end(), LONGEST_MATCH))))
            });
            withheld += usize::from(searcher.search_path(&regex, &file, sink).is_err());
            if found.is_full {
                break;
            }
        }
        Ok(finish(found, "No line matches.", withheld))
    })
    .await
}

fn access(tool: Tool, file: &Path) -> Access {
    Access::new(tool.permission(), Resource::Path(file.to_owned()))
}

fn root(
    call: &Call<'_, '_>,
    tool: Tool,
    path: Option<String>,
) -> Result<(PathBuf, Vec<Access>), String> {
    let written = path.unwrap_or_default();
    let (root, accesses) = call.path(tool.permission(), &written)?;
    // Whether a path outside the workspace exists is for the gate to disclose.
    match root.exists() || call.session.gate.judge(&accesses, None).is_some() {
        true => Ok((root, accesses)),
        false => Err(format!("`{written}` does not exist.")),
    }
}

fn matcher(pattern: &str, root: &Path) -> Result<GlobMatcher, String> {
    let relative =
        Path::new(pattern).strip_prefix(root).map_or(pattern.into(), Path::to_string_lossy);
    if relative.starts_with('/') || relative.split('/').any(|part| part == "..") {
        return Err(
            "A pattern cannot leave the folder that is searched; name that folder in `path`."
                .to_owned(),
        );
    }
    let anywhere = if pattern.contains('/') { "" } else { "**/" };
    let glob = GlobBuilder::new(&format!("{anywhere}{}", relative.trim_start_matches("./")))
        .literal_separator(true)
        .build();
    Ok(glob.map_err(|error| format!("Invalid glob: {error}"))?.compile_matcher())
}

fn files(root: &Path, matcher: Option<&GlobMatcher>) -> impl Iterator<Item = PathBuf> {
    let walk = ignore::WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp)
        .build();
    let files = walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.map(ignore::DirEntry::into_path).filter(move |file| {
        file == root
            || matcher
                .is_none_or(|matcher| matcher.is_match(file.strip_prefix(root).unwrap_or(file)))
    })
}

fn finish(found: Lines, nothing: &str, withheld: usize) -> ToolResult {
    let mut text = if found.text.is_empty() { format!("{nothing}\n") } else { found.text };
    if found.is_full {
        text += "[output truncated: there are more; narrow the search]\n";
    }
    if withheld > 0 {
        text +=
            &format!("[{withheld} files were not searched: they may not, or could not, be read]\n");
    }
    ToolResult::ok(text)
}
