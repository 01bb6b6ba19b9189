//! The files that a run changed, and its patches.

use std::path::Path;

use console::style;
use zuno_diagnostics::text::{count, one_line, printable};
use zuno_executor::SavedRun;
use zuno_executor::state::RunState;
use zuno_schema::event::{ChangeKind, ChangeList, ChangedFile, Event, Fate, Instance};
use zuno_schema::plan::shell_word;

use super::{line, list};

/// How many files the summary of a run names, and how many `runs show` does.
pub(super) const FEW: usize = 20;
pub(super) const MANY: usize = 500;

/// One line for each file, behind `margin`.
pub(crate) fn files(files: &[ChangedFile], margin: &str) -> String {
    let row = |file: &ChangedFile| {
        let letter = match file.kind {
            ChangeKind::Added => 'A',
            ChangeKind::Deleted => 'D',
            _ => 'M',
        };
        format!("{margin}{letter} {}\n", one_line(&file.path))
    };
    files.iter().map(row).collect()
}

/// Who made the changes, and where they are if that is not the run's own folder.
pub(super) fn title(changes: &ChangeList) -> String {
    let fate = match changes.fate {
        Fate::NotMerged => " (not merged)",
        Fate::Undone => " (undone)",
        _ => "",
    };
    format!("{}{fate}", list(&changes.by))
}

/// The first `max_files` files, each below whoever changed it.
pub(super) fn by_node(lists: &[ChangeList], max_files: usize) -> String {
    let (mut text, mut room, mut left_out) = (String::new(), max_files, 0);
    for changes in lists {
        let shown = &changes.files[..changes.files.len().min(room)];
        room -= shown.len();
        left_out += changes.unlisted.saturating_add(changes.files.len() - shown.len());
        if !shown.is_empty() {
            text += &format!("  {}{}", line(&title(changes)), files(shown, "    "));
        }
    }
    if left_out > 0 {
        text += &format!("  and {}\n", count(left_out, "more file"));
    }
    text
}

/// What a run changed, and the commands that take it from there. Nothing if it changed nothing.
pub(super) fn account(state: &RunState, max_files: usize) -> String {
    let (lists, run) = (state.files().lists(), &state.started.run);
    let mut text = String::new();
    if !lists.is_empty() {
        text += &format!("Changed files:\n{}", by_node(&lists, max_files));
    }
    // A run from a worker has a URL there. Its clone is gone, and any branch with it.
    if !Path::new(&state.started.workspace).is_absolute() {
        if !lists.is_empty() {
            text += &format!("To see them: zuno runs diff {run}\n");
        }
    } else if let Some(branch) = state.files().branch() {
        let name = &branch.name;
        text += &line(&format!("The changes are on the branch {}", shell_word(name)));
        if branch.discards_uncommitted {
            text += "The run's patch would discard some of your uncommitted changes.\n";
        } else if let Some(start) = &state.started.worktree
            && start.head.as_ref() != Some(&start.commit)
        {
            text += &format!(
                "It also has your uncommitted files. To take only the run's changes: \
                 zuno runs diff {run} | git apply\n"
            );
        }
    } else if state.started.worktree.is_none()
        && lists.iter().any(|list| list.fate == Fate::Applied)
    {
        text += &format!("To see them: zuno runs diff {run}\nTo undo them: zuno runs undo {run}\n");
    }
    text
}

/// The command that prints the changes which the approval at `instance` is about, if there are any.
pub(super) fn diff_command(state: &RunState, instance: &Instance) -> String {
    if state.files().lists().is_empty() {
        return String::new();
    }
    let around = state.files().unmerged().filter(|(isolated, _)| instance.belongs_to(isolated));
    let node =
        around.last().map(|(isolated, _)| format!(" --node {}", shell_word(&isolated.to_string())));
    line(&format!("To see them: zuno runs diff {}{}", state.started.run, node.unwrap_or_default()))
}

/// Why the run's changes are not on the record, if it may have made some and has no checkpoint.
pub(crate) fn why_unknown(run: &SavedRun) -> Option<&'static str> {
    let may_have_changed = run.records.iter().any(|record| {
        matches!(
            record.event,
            Event::ToolStarted { side_effect: true, .. } | Event::CommandStarted(_)
        )
    });
    if run.state.files().checkpoint().is_some() || !may_have_changed {
        None
    } else if run.plan.without_checkpoints {
        Some("its plan has `\"snapshot\": false`")
    } else if run.state.started.format == 1 {
        Some("it was made by a release without checkpoints")
    } else {
        run.state.files().has_gaps().then_some("no checkpoint could be taken")
    }
}

/// What a line of a patch is.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum PatchLine {
    Header,
    Hunk,
    Added,
    Removed,
    Context,
}

/// A removed line can begin like a header, so this follows where each file's header ends.
pub(super) fn lines_of(patch: &str) -> impl Iterator<Item = (PatchLine, &str)> {
    let mut is_in_header = false;
    patch.lines().map(move |text| {
        if text.starts_with("diff --git ") {
            is_in_header = true;
        }
        let kind = match text.bytes().next() {
            Some(b'@') => {
                is_in_header = false;
                PatchLine::Hunk
            }
            _ if is_in_header => PatchLine::Header,
            Some(b'+') => PatchLine::Added,
            Some(b'-') => PatchLine::Removed,
            _ => PatchLine::Context,
        };
        (kind, text)
    })
}

/// A patch for a terminal.
pub(crate) fn coloured(patch: &str) -> String {
    let paint = |(kind, text)| {
        let text = style(printable(text));
        let painted = match kind {
            PatchLine::Header => text.bold(),
            PatchLine::Hunk => text.cyan(),
            PatchLine::Added => text.green(),
            PatchLine::Removed => text.red(),
            PatchLine::Context => text,
        };
        format!("{painted}\n")
    };
    lines_of(patch).map(paint).collect()
}
