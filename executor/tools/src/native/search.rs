//! The `glob` and `grep` tools. Both honour ignore files, and follow no link.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use grep_matcher::LineTerminator;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use rustix::fs::FileType;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::{Glob, Grep};

use crate::call::{Context, Intent, Stop};
use crate::gate::{Access, Gate, Located, Resource};
use crate::output::{Cap, Lines, cut};
use crate::walk::{Entry, Next, walk};

const MAX_MATCHES: usize = 200;
const MAX_MATCH_BYTES: usize = 400;
const MAX_SEARCHED_LINE_BYTES: usize = 64 << 20;

/// Lists the files whose paths match a glob.
pub async fn glob(context: Context<'_>, glob: Glob) -> Result<ToolResult, Stop> {
    let prepare = move |gate: &Gate| {
        let root = locate_root(gate, Tool::Glob, &glob.path.unwrap_or_default())?;
        let matcher = matcher(&glob.pattern, &root.path)?;
        Ok((Intent::reading(gate, &glob.pattern, &root.accesses), root.path, matcher))
    };
    let (intent, root, matcher) = context.inspect(prepare).await?;
    context.supervisor.begin(intent).await?;

    let mut found = Lines::new(context.cap);
    let search = move |gate: &Gate| {
        for_each_file(gate, &root, Some(&matcher), |file| {
            if !gate.singles_out(&access(Tool::Glob, file.path)) {
                found.push(&gate.workspace.name_of(file.path));
            }
            if found.is_full { Next::Stop } else { Next::Continue }
        });
        Ok(finish(found, "No file matches.", 0))
    };
    context.inspect(search).await
}

/// Shows the lines that match a regular expression.
pub async fn grep(context: Context<'_>, grep: Grep) -> Result<ToolResult, Stop> {
    let (search, intent) = context.inspect(|gate| Search::prepare(gate, grep)).await?;
    context.supervisor.begin(intent).await?;
    let cap = Cap { lines: context.cap.lines.min(MAX_MATCHES), ..context.cap };
    context.inspect(move |gate| Ok(search.run(gate, cap))).await
}

struct Search {
    root: PathBuf,
    /// A file that is named outright has been judged as a `read` already.
    is_one_file: bool,
    include: Option<GlobMatcher>,
    regex: RegexMatcher,
}

impl Search {
    fn prepare(gate: &Gate, grep: Grep) -> Result<(Self, Intent), Stop> {
        let written = grep.path.unwrap_or_default();
        let Located { path: root, mut accesses } = locate_root(gate, Tool::Grep, &written)?;
        let include = match grep.include.as_deref() {
            None | Some("") => None,
            Some(include) => Some(matcher(include, &root)?),
        };
        let regex = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(&grep.pattern);
        let regex = regex.map_err(|error| Stop::Rejected(format!("Invalid pattern: {error}")))?;
        let is_one_file = root.is_file();
        if is_one_file {
            accesses.extend(gate.locate_argument(Tool::Read, &written)?.accesses);
        }
        let intent = Intent::reading(gate, &grep.pattern, &accesses);
        Ok((Self { root, is_one_file, include, regex }, intent))
    }

    fn run(self, gate: &Gate, cap: Cap) -> ToolResult {
        let mut searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_SEARCHED_LINE_BYTES))
            .build();
        let mut found = Lines::new(cap);
        let mut withheld = 0;
        for_each_file(gate, &self.root, self.include.as_ref(), |file| {
            // A match is a line of the file, so the file must be one that `read` may show.
            let may_read =
                self.is_one_file || gate.judge(&[access(Tool::Read, file.path)]).is_none();
            if !may_read || gate.singles_out(&access(Tool::Grep, file.path)) {
                withheld += 1;
                return Next::Continue;
            }
            let name = gate.workspace.name_of(file.path);
            let sink = Lossy(|line, text| {
                let mut text = text.trim_end().to_owned();
                gate.workspace.mask.text(&mut text);
                Ok(found.push(&format!("{name}:{line}: {}", cut(&text, MAX_MATCH_BYTES))))
            });
            let opened = file.folder.file(file.name);
            if opened.and_then(|opened| searcher.search_file(&self.regex, &opened, sink)).is_err() {
                withheld += 1;
            }
            if found.is_full { Next::Stop } else { Next::Continue }
        });
        finish(found, "No line matches.", withheld)
    }
}

fn access(tool: Tool, file: &Path) -> Access {
    Access::new(tool.permission(), Resource::Path(file.to_owned()))
}

fn locate_root(gate: &Gate, tool: Tool, written: &str) -> Result<Located, Stop> {
    let root = gate.locate_argument(tool, written)?;
    // Whether a path exists is not told to an agent that may not look there.
    if !root.path.exists() && gate.judge(&root.accesses).is_none() {
        return Err(Stop::Rejected(format!("`{written}` does not exist.")));
    }
    Ok(root)
}

fn matcher(pattern: &str, root: &Path) -> Result<GlobMatcher, Stop> {
    let relative =
        Path::new(pattern).strip_prefix(root).map_or(pattern.into(), Path::to_string_lossy);
    if relative.starts_with('/') || relative.split('/').any(|part| part == "..") {
        let problem =
            "A pattern cannot leave the folder that is searched; name that folder in `path`.";
        return Err(Stop::Rejected(problem.to_owned()));
    }
    let anywhere = if pattern.contains('/') { "" } else { "**/" };
    let glob = GlobBuilder::new(&format!("{anywhere}{}", relative.trim_start_matches("./")))
        .literal_separator(true)
        .build();
    Ok(glob.map_err(|error| Stop::Rejected(format!("Invalid glob: {error}")))?.compile_matcher())
}

/// Visits the regular files at or below `root` that match and are not hidden.
fn for_each_file(
    gate: &Gate,
    root: &Path,
    matcher: Option<&GlobMatcher>,
    mut visit: impl FnMut(&Entry<'_>) -> Next,
) {
    walk(root, &mut |entry| {
        if gate.workspace.concealment(entry.path).is_some() {
            return Next::Skip;
        }
        let relative = entry.path.strip_prefix(root).unwrap_or(entry.path);
        let matches =
            entry.path == root || matcher.is_none_or(|matcher| matcher.is_match(relative));
        if entry.kind == FileType::RegularFile && matches { visit(entry) } else { Next::Continue }
    });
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
