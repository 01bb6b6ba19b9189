//! `zuno runs diff` and `zuno runs undo`, and the patches of a report.

use std::io::{self, IsTerminal};
use std::path::Path;

use zuno_diagnostics::text::{count, quoted};
use zuno_executor::{Engine, Environment, SavedRun, Store, UndoError, Undone};
use zuno_providers::credentials::References;
use zuno_schema::event::{Author, Instance};
use zuno_schema::mask::Mask;
use zuno_schema::plan::shell_word;
use zuno_tools::checkpoint;

use crate::checkpoints::{self, no_selection, open, undo_error};
use crate::exit::CommandError;
use crate::view::html::ListWithPatch;
use crate::{ci_log, terminal, view};

pub(super) fn diff(
    run: &SavedRun,
    node: Option<&str>,
    output: Option<&Path>,
) -> Result<(), CommandError> {
    let (state, files) = (&run.state, run.state.files());
    check_name(run, node)?;
    check_is_recorded(run)?;
    let numbers = files.select(node).map_err(no_selection)?;
    let mut patch = checkpoint::Patch::default();
    if !numbers.is_empty() {
        patch = checkpoints::patch(&super::store()?, state, &numbers)?;
    }
    match output.filter(|path| *path != Path::new("-")) {
        Some(path) => super::write(path, &patch.text)?,
        None => print_patch(&patch.text)?,
    }
    warn_of_gaps(run, node, &numbers);
    if !patch.mixed.is_empty() {
        let files = quoted(patch.mixed.iter().map(|path| path.display()));
        terminal::warn(&format!(
            "the patch of {files} also has edits that others made in the same place"
        ));
    }
    if patch.text.is_empty() {
        terminal::err("The patch is empty.\n");
    }
    Ok(())
}

/// A patch must stay exact to apply, so it is coloured and escaped only on a terminal.
fn print_patch(patch: &[u8]) -> Result<(), CommandError> {
    let text = String::from_utf8_lossy(patch);
    if io::stdout().is_terminal() {
        terminal::out(&view::changes::coloured(&text));
    } else if ci_log::is_under_a_runner() && ci_log::defuse(&text) != text {
        return Err(CommandError::new(
            "the patch holds text that a CI runner would take for a command",
        )
        .help("write it to a file with `-o FILE`"));
    } else {
        terminal::out_unchanged(patch);
    }
    Ok(())
}

/// Says which changes of `node` are not among the `shown` ones.
fn warn_of_gaps(run: &SavedRun, node: Option<&str>, shown: &[usize]) {
    let files = run.state.files();
    let is_wanted = |author: &Author| node.is_none_or(|name| author.is_under(name));
    if let Some(author) = files.unrecorded().find(|author| is_wanted(author)) {
        let until = if run.live { "it ends" } else { "the run is resumed" };
        terminal::warn(&format!("the latest changes of `{author}` are not recorded until {until}"));
    }
    warn_of_failure(run);
    // The changes of a patch are all from one folder.
    let shown_folder = shown.first().map(|number| &files.changes()[*number].worktree);
    let has_changes = |isolated: &&Instance| {
        files.changes().iter().any(|recorded| {
            recorded.worktree.as_ref() == Some(isolated)
                && shown_folder != Some(&recorded.worktree)
                && recorded.change.by.iter().any(is_wanted)
        })
    };
    let names = Vec::from_iter(files.unmerged().map(|(isolated, _)| isolated).filter(has_changes));
    if let Some(first) = names.first() {
        terminal::warn(&format!(
            "the changes of {} were not merged, and are left out; add `--node {}` for those",
            quoted(&names),
            shell_word(&first.to_string())
        ));
    }
}

fn warn_of_failure(run: &SavedRun) {
    if run.state.files().has_gaps() {
        terminal::warn("a checkpoint of this run failed, so it may have changed other files too");
    }
}

pub(super) fn undo(run: &SavedRun, node: Option<&str>) -> Result<(), CommandError> {
    let id = &run.state.started.run;
    check_name(run, node)?;
    check_is_recorded(run)?;
    warn_of_failure(run);
    let whose = node.map_or_else(|| format!("run {id}"), |name| format!("`{name}` in run {id}"));
    let selection = node.map(|name| format!(" --node {}", shell_word(name))).unwrap_or_default();
    let Undone { is_redo, files, warnings, .. } =
        match Engine::new(Environment::of_process(), super::store()?).undo(id, node) {
            Ok(undone) => undone,
            Err(UndoError::NoChange) => {
                terminal::err(&view::line(&format!(
                    "There is nothing to undo: {whose} changed no file that checkpoints cover."
                )));
                return Ok(());
            }
            Err(error) => return Err(undo_error(error, &format!("{id}{selection}"))),
        };
    for warning in &warnings {
        terminal::warn(warning);
    }
    terminal::out(&view::changes::files(&files, ""));
    let (did, again) =
        if is_redo { ("Brought back", "undo them") } else { ("Undid", "bring them back") };
    let number = count(files.len(), "file");
    terminal::err(&view::line(&format!("{did} the changes of {whose}: {number}.")));
    terminal::err(&view::line(&format!("To {again}: zuno runs undo {id}{selection}")));
    Ok(())
}

/// Fails for an unknown `name`, which would otherwise look like a node that changed nothing.
fn check_name(run: &SavedRun, name: Option<&str>) -> Result<(), CommandError> {
    let (Some(name), state) = (name, &run.state) else { return Ok(()) };
    let authors = state.files().changes().iter().flat_map(|recorded| &recorded.change.by);
    let mut authors = authors.chain(state.files().unrecorded());
    let ended =
        state.nodes.keys().map(|(caller, path)| Instance::new(caller.clone(), path.clone()));
    let mut known = Vec::from_iter(ended.map(|instance| instance.to_string()));
    known.extend(
        run.workflow().iter().flat_map(|workflow| &workflow.nodes).map(|node| node.id.to_string()),
    );
    known.extend(state.sessions.keys().map(ToString::to_string));
    known.sort();
    known.dedup();
    if authors.any(|author| author.is_under(name)) || known.iter().any(|known| known == name) {
        return Ok(());
    }
    Err(CommandError::unknown("node or session", name, known.iter().map(String::as_str)))
}

/// Fails if the run may have changed files and has no checkpoint, since "no change" would be untrue.
fn check_is_recorded(run: &SavedRun) -> Result<(), CommandError> {
    let Some(gap) = view::changes::why_unknown(run) else { return Ok(()) };
    Err(CommandError::new(format!(
        "the changes of run {} are unknown: {gap}",
        run.state.started.run
    )))
}

/// The files that each node changed, with its patch. Credentials that are at hand are masked.
pub(super) fn for_report(store: &Store, run: &SavedRun) -> Vec<ListWithPatch> {
    let (files, lists) = (run.state.files(), run.state.files().numbered_lists());
    if lists.is_empty() {
        return Vec::new();
    }
    let checkpoints = open(store, &run.state);
    let (environment, workspace) =
        (Environment::of_process(), Path::new(&run.state.started.workspace));
    let mask = Mask::default().with(References::new(&environment, workspace).secrets(&run.plan));
    let with_patch = |(list, numbers): (_, Vec<usize>)| {
        let patch = match &checkpoints {
            Ok(store) => store.readable_patch(&files.steps(&numbers)),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        };
        let patch = patch.map(|patch| {
            let mut text = String::from_utf8_lossy(&patch.text).into_owned();
            mask.text(&mut text);
            text
        });
        ListWithPatch { list, patch }
    };
    lists.into_iter().map(with_patch).collect()
}
