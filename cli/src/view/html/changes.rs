//! The files that each node changed, and their diffs.

use std::io;

use maud::{Markup, html};
use zuno_diagnostics::text::{count, shorten};
use zuno_executor::SavedRun;
use zuno_schema::event::ChangeList;

use super::parts;
use crate::view::changes::{self, PatchLine, lines_of};

/// More would make a browser slow.
const MAX_LINES: usize = 5000;
const MAX_COLUMNS: usize = 1000;

pub(crate) struct ListWithPatch {
    pub list: ChangeList,
    /// Or why there is none.
    pub patch: io::Result<String>,
}

pub(super) fn section(run: &SavedRun, lists: &[ListWithPatch]) -> Markup {
    let branch = run.state.files().branch().map(|branch| {
        html! { p { "They are on the branch " code { (branch.name) } "." } }
    });
    parts::section("Changed files", branch.into_iter().chain(lists.iter().map(of_node)))
}

fn of_node(ListWithPatch { list, patch }: &ListWithPatch) -> Markup {
    let mut files = changes::files(&list.files, "");
    if list.unlisted > 0 {
        files += &format!("and {}", count(list.unlisted, "more file"));
    }
    html! {
        (parts::block(changes::title(list), "", files))
        details {
            summary { "Diff" }
            @match patch {
                Ok(patch) => (diff(patch)),
                Err(reason) => pre.error { "There is no diff: " (reason) },
            }
        }
    }
}

fn diff(patch: &str) -> Markup {
    let mut lines = lines_of(patch);
    html! {
        pre.diff {
            @for (kind, text) in lines.by_ref().take(MAX_LINES) {
                span class=(kind) { (shorten(without_quote(kind, text), MAX_COLUMNS)) } "\n"
            }
            @let more = lines.count();
            @if more > 0 {
                "and " (count(more, "more line")) ", which `zuno runs diff` prints\n"
            }
        }
    }
}

/// After a hunk's numbers Git quotes the start of a line. That can be a part of a credential, which
/// is not masked.
fn without_quote(kind: PatchLine, text: &str) -> &str {
    match text.split_once(" @@") {
        Some((numbers, _)) if kind == PatchLine::Hunk => &text[..numbers.len() + " @@".len()],
        _ => text,
    }
}
