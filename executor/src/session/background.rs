//! A `shell` call whose command goes on beside the session's later calls.

use zuno_schema::event::{Event, ToolResult};
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Shell;
use zuno_tools::arguments::invalid;
use zuno_tools::{Context, Stop};

use super::call::Call;
use crate::checkpoints::undo_leftovers;
use crate::consent;

/// The checkpoint after it is taken when the command ends, so all that it changes can be undone.
pub(super) async fn start(
    call: &Call<'_, '_>,
    context: Context<'_>,
    shell: Shell,
) -> Result<ToolResult, Stop> {
    let session = call.session;
    if !session.authority.tools.contains(&Tool::Bg) {
        return Err(invalid("`background` needs the `bg` tool, which you do not have"));
    }
    call.is_background.set(true);
    let begin = session.background.start(context, format!("b{}", call.number), shell);
    let (result, command) = session.cancel.guard(begin).await??;

    let (run, id, cancel) = (session.run, session.id.clone(), session.cancel.clone());
    let (agent, workspace) = (session.authority.name.clone(), session.authority.workspace.clone());
    let effect = call.effect.take();
    session.jobs.run_beside(Box::pin(async move {
        for objection in command.await {
            let denial = consent::denial(&agent, Tool::Shell.name(), objection, None);
            run.recorder.record_small(Some(&id), Event::PermissionDenied(denial));
        }
        undo_leftovers(run.recorder, &workspace).await;
        if let Some(effect) = effect {
            run.tools.checkpoints.end(run.recorder, &effect.workspace, &effect.by, &cancel).await;
        }
    }));
    Ok(result)
}
