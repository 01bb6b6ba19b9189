//! Has an isolated instance do its work in a private checkout, and merges that back.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use zuno_schema::event::*;

use super::node_agents::Trace;
use crate::checkpoints::{Rewritten, Site, undo_leftovers};
use crate::listing;
use crate::run::Run;
use crate::session::Parent;

pub(super) async fn isolated<'a>(
    parent: &Parent<'a>,
    instance: Instance,
    work: impl AsyncFnOnce(Parent<'a>) -> (NodeResult, Trace),
) -> Result<(NodeResult, Trace), Failure> {
    let (run, recorder, checkpoints) =
        (parent.run, parent.run.recorder, &parent.run.tools.checkpoints);
    let outer = checkpoints.site_of(&parent.authority.workspace);
    let ((mut result, trace), site) = match requested(run, &instance) {
        // After a conflict, all that is left to do needs no checkout.
        Some(done) if !checkpoints.is_checked_out(recorder, &instance).await => (done, None),
        Some(done) => {
            let (done, site) = in_checkout(parent, &outer, &instance, async |_| done).await?;
            (done, Some(site))
        }
        None => {
            let work = async |inner| request_merge(run, &instance, work(inner).await).await;
            let (done, site) = in_checkout(parent, &outer, &instance, work).await?;
            (done, Some(site))
        }
    };
    if result.outcome.is_completed()
        && let Err(failure) = merge(run, &outer, &instance).await
    {
        result.outcome = result.outcome.with_failure(failure);
    }
    if site.is_none_or(|site| !checkpoints.keeps(recorder, &site, &result.outcome)) {
        checkpoints.remove(recorder, &instance).await;
    }
    Ok((result, trace))
}

/// Does `work` in the worktree, and records all that has changed there.
async fn in_checkout<'a>(
    parent: &Parent<'a>,
    outer: &Site,
    instance: &Instance,
    work: impl AsyncFnOnce(Parent<'a>) -> (NodeResult, Trace),
) -> Result<((NodeResult, Trace), Rc<Site>), Failure> {
    let (recorder, checkpoints) = (parent.run.recorder, &parent.run.tools.checkpoints);
    parent.may_go_on()?;
    let entered = parent.cancel.guard(enter(parent, outer, instance)).await?;
    let (site, inner) = entered.map_err(|error| failure("its worktree cannot be made", &error))?;
    let workspace = inner.authority.workspace.clone();
    let (mut result, trace) = work(inner).await;
    undo_leftovers(recorder, &workspace).await;
    let last = checkpoints.take_whole(recorder, &site, Some(Author::node(instance.clone())));
    let recorded =
        parent.cancel.guard_with_grace(last).await.and_then(|taken| {
            taken.map_err(|error| failure("its changes cannot be recorded", &error))
        });
    checkpoints.leave(&site).await;
    if let Err(failure) = recorded {
        // Its checkout is the only copy of those changes.
        result.outcome = result.outcome.with_failure(failure);
    }
    Ok(((result, trace), site))
}

/// Checks out the worktree. Returns its site, and a `Parent` whose workspace is that checkout.
async fn enter<'a>(
    parent: &Parent<'a>,
    outer: &Site,
    instance: &Instance,
) -> io::Result<(Rc<Site>, Parent<'a>)> {
    let (recorder, checkpoints) = (parent.run.recorder, &parent.run.tools.checkpoints);
    if recorder.state().files().worktree(instance).is_none() {
        let base = checkpoints.take_whole(recorder, outer, None).await?;
        let opened = Step::new(instance.clone(), Checkout::new(outer.worktree.clone(), base));
        let seq = recorder.record_small(None, Event::WorktreeOpened(opened));
        // A checkout's folder is numbered by the order of these records. Sync first, so that after
        // a crash no other instance gets the same number.
        recorder.writer.synced(seq).await.map_err(io::Error::other)?;
    }
    let (site, workspace) = checkpoints.enter(recorder, instance).await?;
    checkpoints.recover(recorder, &site).await?;
    let mut inner = parent.clone();
    inner.authority.workspace = workspace;
    Ok((site, inner))
}

/// Puts completed work on the record, so that no crash from here on has it done again.
async fn request_merge(
    run: &Run<'_>,
    instance: &Instance,
    (result, trace): (NodeResult, Trace),
) -> (NodeResult, Trace) {
    if result.outcome.is_completed() {
        let (caller, inputs) = (instance.caller.clone(), trace.inputs.clone());
        let event = Event::MergeRequested { caller, node: result.clone(), inputs };
        run.recorder.record(trace.session.as_ref(), event).await;
    }
    (result, trace)
}

/// The recorded result of an instance whose work is done, and whose merge is requested.
fn requested(run: &Run<'_>, instance: &Instance) -> Option<(NodeResult, Trace)> {
    let record = run.state().files().worktree(instance)?.1.request.clone()?;
    let Event::MergeRequested { node, inputs, .. } = &record.event else { return None };
    Some((node.clone(), Trace { session: record.session.clone(), inputs: inputs.clone() }))
}

async fn merge(run: &Run<'_>, outer: &Rc<Site>, instance: &Instance) -> Result<(), Failure> {
    let step = {
        let state = run.state();
        let (_, worktree) = state.files().worktree(instance).ok_or_else(lost)?;
        if worktree.is_merged {
            return Ok(());
        }
        let last = state.files().folder(&Some(instance.clone())).tree.clone();
        [worktree.checkout.base.clone(), last.ok_or_else(lost)?]
    };
    let (purpose, by) = (Purpose::Merge(instance.clone()), vec![Author::node(instance.clone())]);
    let advice = Advice::ReviewPatch { name: instance.to_string() };
    match run.tools.checkpoints.rewrite(run.recorder, outer, vec![step], purpose, by).await {
        Ok(Rewritten::Done(_)) => Ok(()),
        Ok(Rewritten::Conflicts(files)) => Err(conflict(&files).advising(advice)),
        Err(error) => Err(failure("its changes cannot be merged", &error).advising(advice)),
    }
}

fn conflict(files: &[PathBuf]) -> Failure {
    let named = listing::paths(files, listing::FEW);
    FailureKind::Conflict.because(format!(
        "its changes collide with what is now at {named}, so none of them was merged"
    ))
}

fn failure(fact: &str, error: &io::Error) -> Failure {
    FailureKind::Worktree.because(format!("{fact}: {error}"))
}

/// The failure when a record that was just written is not found under its node's path. That happens
/// only if the path holds a credential, which masking has replaced.
pub(super) fn lost() -> Failure {
    FailureKind::Journal.because("its id holds a credential")
}
