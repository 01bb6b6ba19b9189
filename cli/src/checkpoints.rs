//! A run's checkpoints, as `runs diff`, `runs undo` and a chat all use them.

use std::io;
use std::path::Path;

use zuno_diagnostics::text::quoted;
use zuno_executor::journal::JournalStore;
use zuno_executor::state::{NoSelection, RunState};
use zuno_executor::{Environment, Store, UndoError};
use zuno_schema::plan::shell_word;
use zuno_tools::checkpoint;

use crate::exit::{CommandError, Exit};

/// Opens the checkpoints of a run that has some.
pub(crate) fn open(store: &Store, state: &RunState) -> io::Result<checkpoint::Store> {
    let workspace = Path::new(&state.started.workspace);
    let (plan, _) = store.plan(&state.started.run).map_err(io::Error::other)?;
    let folder = store.location(&state.started.run, checkpoint::FOLDER);
    let (environment, known) = (Environment::of_process(), state.files().checkpoint());
    checkpoint::Store::open_under(&plan.sandbox, &environment, &folder, workspace, known)
}

/// The patch of the changes that have these `numbers`.
pub(crate) fn patch(
    store: &Store,
    state: &RunState,
    numbers: &[usize],
) -> Result<checkpoint::Patch, CommandError> {
    let made = open(store, state).and_then(|trees| trees.patch(&state.files().steps(numbers)));
    made.map_err(|error| CommandError::new(format!("cannot make the patch: {error}")))
}

/// `arguments` are those that name the run and the node.
pub(crate) fn undo_error(error: UndoError, arguments: &str) -> CommandError {
    let message = format!("nothing was changed: {error}");
    let help = match error {
        UndoError::Refused(refusal) => return CommandError::from(refusal).exit(Exit::Failure),
        UndoError::NoSelection(several) => return no_selection(several),
        UndoError::Conflicts(files) => {
            let files = quoted(files.iter().map(|file| file.display()));
            return CommandError::new(format!("{message} of {files}")).help(format!(
                "take those edits back first, or work from `zuno runs diff {arguments}`"
            ));
        }
        UndoError::OnBranch(Some(branch)) => {
            format!("to drop its changes: git branch -D {}", shell_word(&branch))
        }
        UndoError::Merged(outer) => {
            format!("undo all of them with `--node {}`", shell_word(&outer))
        }
        UndoError::NotMerged(_) => format!("`zuno runs diff {arguments}` prints them"),
        UndoError::Guarded(_) => {
            format!("read `zuno runs diff {arguments}`, and give it to `git apply`")
        }
        UndoError::Shared(_) => "undo the whole run, or a node that holds both".to_owned(),
        UndoError::Io(error) => return CommandError::new(format!("cannot undo: {error}")),
        _ => return CommandError::new(message),
    };
    CommandError::new(message).help(help)
}

pub(crate) fn no_selection(several: NoSelection) -> CommandError {
    let help = format!("name one, as with `--node {}`", shell_word(&several.first));
    CommandError::usage(several.to_string()).help(help)
}
