//! The `glob` and `grep` tools. Both pass over what Git ignores, and follow no link.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use grep_matcher::LineTerminator;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use rustix::fs::FileType;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::{Glob, Grep};

use crate::call::{Context, Intent, Stop};
use crate::folder::read_whole;
use crate::gate::{Access, Gate, Located};
use crate::output::{Cap, Lines, mask_and_cut};
use crate::text_file::{self, Form};
use crate::walk::{Entry, Next, walk, walk_all};

const MAX_MATCHES: usize = 200;
const MAX_MATCH_BYTES: usize = 400;
const MAX_SEARCHED_LINE_BYTES: usize = 64 << 20;
/// What is ignored is often huge, so only this much of it is looked through for a match.
const MAX_IGNORED_ENTRIES: usize = 20_000;
const MAX_IGNORED_BYTES: u64 = 32 << 20;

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
        let files = Files { gate, root: &root, matcher: Some(&matcher) };
        let may_list = |file: &Entry<'_>| !gate.singles_out(&Access::path(Tool::Glob, file.path));
        let ignored = files.visit(|file| {
            if may_list(file) {
                found.push(&gate.workspace.name_of(file.path));
            }
            if found.is_full { Next::Stop } else { Next::Continue }
        });
        let hidden = files.first_ignored(ignored, |file| Some(may_list(file)));
        Ok(finish(found, "No file matches.", 0, hidden))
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
        let files = Files { gate, root: &self.root, matcher: self.include.as_ref() };
        let mut found = Lines::new(cap);
        let mut withheld = 0;
        let ignored = files.visit(|file| {
            let name = gate.workspace.name_of(file.path);
            let show = |line, text: &str| {
                let text = mask_and_cut(&gate.workspace.mask, text.trim_end(), MAX_MATCH_BYTES);
                found.push(&format!("{name}:{line}: {text}"))
            };
            let opened = self.open(gate, file);
            if opened.and_then(|opened| self.search(&mut searcher, opened, show)).is_err() {
                withheld += 1;
            }
            if found.is_full { Next::Stop } else { Next::Continue }
        });

        let mut room = MAX_IGNORED_BYTES;
        let hidden = files.first_ignored(ignored, |file| {
            let Ok(opened) = self.open(gate, file) else { return Some(false) };
            room = room.checked_sub(opened.metadata().ok()?.len())?;
            let mut has_match = false;
            let note = |_, _: &str| {
                has_match = true;
                false
            };
            self.search(&mut searcher, opened, note).ok()?;
            Some(has_match)
        });
        finish(found, "No line matches.", withheld, hidden)
    }

    /// A match is a line of the file, so the file must be one that `read` may show.
    fn open(&self, gate: &Gate, file: &Entry<'_>) -> io::Result<File> {
        let may_read =
            self.is_one_file || gate.judge(&[Access::path(Tool::Read, file.path)]).is_none();
        if !may_read || gate.singles_out(&Access::path(Tool::Grep, file.path)) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        file.folder.file(file.name)
    }

    /// Gives each line that matches to `take`, until that returns false.
    fn search(
        &self,
        searcher: &mut Searcher,
        file: File,
        mut take: impl FnMut(u64, &str) -> bool,
    ) -> io::Result<()> {
        let sink = Lossy(|line, text| Ok(take(line, text)));
        if file.metadata()?.len() > text_file::MAX_BYTES {
            return searcher.search_file(&self.regex, &file, sink);
        }
        let bytes = read_whole(file, text_file::MAX_BYTES)?;
        let Ok(form) = Form::of(&bytes) else { return Ok(()) };
        let (mut text, _) = form.decode(&bytes);
        if text_file::line_break(&text) == '\r' {
            text = text.replace('\r', "\n").into();
        }
        searcher.search_slice(&self.regex, text.as_bytes(), sink)
    }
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

/// The regular files at or below `root` that match and are not hidden.
struct Files<'a> {
    gate: &'a Gate,
    root: &'a Path,
    matcher: Option<&'a GlobMatcher>,
}

/// What the ignore rules kept from a search.
enum Hidden {
    Nothing,
    /// A match in the file of this name, and perhaps more.
    Match(String),
    /// There was too much to look through.
    Unknown,
}

impl Files<'_> {
    /// Visits those that Git does not ignore. Returns the files and folders that it passed over.
    fn visit(&self, mut visit: impl FnMut(&Entry<'_>) -> Next) -> Vec<PathBuf> {
        let (workspace, mut ignored) = (&self.gate.workspace, Vec::new());
        walk(self.root, &workspace.root, workspace.git().ok().as_ref(), &mut |entry| {
            if entry.is_ignored {
                ignored.push(entry.path.to_owned());
                return Next::Skip;
            }
            self.offer(entry, &mut visit)
        });
        ignored
    }

    /// Searches `ignored` for the first file that `is_match`, which returns `None` if it cannot
    /// tell.
    fn first_ignored(
        &self,
        mut ignored: Vec<PathBuf>,
        mut is_match: impl FnMut(&Entry<'_>) -> Option<bool>,
    ) -> Hidden {
        // One large folder must not use up the search before a lone file has had its turn.
        ignored.sort_by_cached_key(|path| path.is_dir());
        let (mut hidden, mut seen) = (Hidden::Nothing, 0);
        for path in ignored {
            walk_all(&path, &mut |entry| {
                seen += 1;
                if seen > MAX_IGNORED_ENTRIES {
                    hidden = Hidden::Unknown;
                    return Next::Stop;
                }
                self.offer(entry, |file| match is_match(file) {
                    Some(true) => {
                        hidden = Hidden::Match(self.gate.workspace.name_of(file.path));
                        Next::Stop
                    }
                    Some(false) => Next::Continue,
                    None => {
                        hidden = Hidden::Unknown;
                        Next::Continue
                    }
                })
            });
            if seen > MAX_IGNORED_ENTRIES || matches!(hidden, Hidden::Match(_)) {
                break;
            }
        }
        hidden
    }

    fn offer(&self, entry: &Entry<'_>, visit: impl FnOnce(&Entry<'_>) -> Next) -> Next {
        if self.gate.workspace.concealment(entry.path).is_some() {
            return Next::Skip;
        }
        let relative = entry.path.strip_prefix(self.root).unwrap_or(entry.path);
        let matches = entry.path == self.root
            || self.matcher.is_none_or(|matcher| matcher.is_match(relative));
        if entry.kind == FileType::RegularFile && matches { visit(entry) } else { Next::Continue }
    }
}

fn finish(found: Lines, nothing: &str, withheld: usize, hidden: Hidden) -> ToolResult {
    let is_empty = found.text.is_empty();
    let mut text = if is_empty { format!("{nothing}\n") } else { found.text };
    if found.is_full {
        text += "[output truncated: there are more; narrow the search]\n";
    }
    if withheld > 0 {
        text +=
            &format!("[{withheld} files were not searched: they may not, or could not, be read]\n");
    }
    let how = "to search an ignored file or folder, name it in `path`";
    match hidden {
        Hidden::Match(name) => text += &format!("[ignore rules hide a match in `{name}`; {how}]\n"),
        Hidden::Unknown if is_empty => text += &format!("[ignore rules may hide a match; {how}]\n"),
        Hidden::Unknown | Hidden::Nothing => {}
    }
    ToolResult::ok(text)
}
