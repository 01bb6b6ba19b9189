//! `/diff`, `/undo` and `/redo`.

use zuno_executor::{UndoError, Undone, Update};

use super::link::Link;
use super::protocol::Reply;
use super::team::Team;
use crate::exit::CommandError;
use crate::{checkpoints, view};

/// The patch of the run's changes that are not undone.
pub(super) fn diff(link: &Link) -> Result<Reply, CommandError> {
    let no_change = Reply::Done(Some("No change is on the record.".to_owned()));
    let Some(state) = &link.state else { return Ok(no_change) };
    let mut numbers = state.files().select(None).unwrap_or_default();
    numbers.retain(|number| state.files().changes()[*number].undone_at.is_none());
    if numbers.is_empty() {
        return Ok(no_change);
    }
    let patch = checkpoints::patch(&link.store(), state, &numbers)?;
    Ok(Reply::Patch(String::from_utf8_lossy(&patch.text).into_owned()))
}

/// Takes back the changes of the latest turn, or with `is_redo` the latest undo. The run must be
/// idle. It is released first, since an undo has to own its journal.
pub(super) async fn undo(
    link: &mut Link,
    team: &Team,
    is_redo: bool,
) -> Result<Undone, CommandError> {
    link.release().await?;
    let (engine, run) = (link.engine(team), link.setup.run.clone());
    let undone = if is_redo { engine.redo(&run) } else { engine.undo_turn(&run) };
    let undone = match undone {
        Ok(undone) => undone,
        Err(UndoError::NoChange) if is_redo => return Err(CommandError::new("nothing is undone")),
        Err(error) => return Err(checkpoints::undo_error(error, &run)),
    };
    let records = link.store().load(&run)?.records;
    link.take(Update::History(records));
    Ok(undone)
}

/// What a person is told of an undo or a redo.
pub(super) fn describe(undone: &Undone) -> String {
    let did = if undone.is_redo { "Brought back" } else { "Undid" };
    let files = view::changes::files(&undone.files, "  ");
    format!("{did} the changes to:\n{}", console::strip_ansi_codes(&files))
}
