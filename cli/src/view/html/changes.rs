//! The files that each node changed, and their diffs.

use std::io;

use zuno_diagnostics::text::{count, shorten};
use zuno_executor::SavedRun;
use zuno_schema::event::ChangeList;

use super::parts::{self, Text};
use crate::view::changes::{self, PatchLine, lines_of};

/// More would make a browser slow.
const MAX_LINES: usize = 5000;
const MAX_COLUMNS: usize = 1000;

pub(crate) struct ListWithPatch {
    pub list: ChangeList,
    /// Or why there is none.
    pub patch: io::Result<String>,
}

pub(super) fn section(run: &SavedRun, lists: &[ListWithPatch]) -> String {
    let branch = run.state.files().branch().map(|branch| {
        format!("<p>They are on the branch <code>{}</code>.</p>\n", Text(&branch.name))
    });
    parts::section("Changed files", branch.into_iter().chain(lists.iter().map(of_node)))
}

fn of_node(ListWithPatch { list, patch }: &ListWithPatch) -> String {
    let mut files = changes::files(&list.files, "");
    if list.unlisted > 0 {
        files += &format!("and {}", count(list.unlisted, "more file"));
    }
    let diff = match patch {
        Ok(patch) => diff(patch),
        Err(reason) => format!("<pre class=\"error\">There is no diff: {}</pre>", Text(reason)),
    };
    let names = parts::block(changes::title(list), "", files);
    format!("{names}<details><summary>Diff</summary>\n{diff}</details>\n")
}

fn diff(patch: &str) -> String {
    let (mut lines, mut shown) = (lines_of(patch), String::new());
    for (kind, text) in lines.by_ref().take(MAX_LINES) {
        // Git cuts the line that it quotes after the numbers, and a part of a credential is not masked.
        let text = match text.split_once(" @@") {
            Some((numbers, _)) if kind == PatchLine::Hunk => &text[..numbers.len() + " @@".len()],
            _ => text,
        };
        shown += &format!("<span class=\"{kind}\">{}</span>\n", Text(shorten(text, MAX_COLUMNS)));
    }
    if let more @ 1.. = lines.count() {
        shown += &format!("and {}, which `zuno runs diff` prints\n", count(more, "more line"));
    }
    format!("<pre class=\"diff\">{shown}</pre>\n")
}
