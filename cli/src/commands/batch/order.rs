//! Turns the command line and the list into the order of a new batch.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use zuno_batch::{
    Error, LAST_BATCH, MAX_LIST_BYTES, Order, Remote, Request, Source, Target, read_list, store_url,
};
use zuno_executor::{Environment, Refusal};
use zuno_schema::event;
use zuno_schema::plan::Sealed;
use zuno_workflow::complete_inputs;

use super::errors::{refused, usage};
use crate::args::{NewBatchFlags, StartArgs};
use crate::commands::{self, exec};
use crate::exit::CommandError;
use crate::{batch, terminal};

const WORKER_TIMEOUT: Duration = Duration::from_secs(20);
/// Temporal's timers are no finer.
const MIN_WORKER_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn from_flags(
    plan: &Sealed,
    agent: Option<String>,
    work: &StartArgs,
    flags: &NewBatchFlags,
) -> Result<Order, CommandError> {
    let mut order = Order::new(plan.digest().clone(), exec::target(work), targets(&flags.each)?);
    order.agent = agent.map(Into::into);
    describe_work(&mut order, plan, work)?;
    order.remote = remote(flags, &order, plan)?;
    Ok(order)
}

fn targets(file: &Path) -> Result<Vec<Target>, CommandError> {
    let is_input = file == Path::new("-");
    let name = if is_input { "standard input".to_owned() } else { format!("`{}`", file.display()) };
    let read = || -> io::Result<Vec<u8>> {
        // It may be a pipe, as with `<(gh repo list)`.
        let source: Box<dyn Read> =
            if is_input { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
        let mut bytes = Vec::new();
        if source.take(MAX_LIST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_LIST_BYTES {
            return Err(io::Error::other(format!(
                "it is larger than {} MiB",
                MAX_LIST_BYTES >> 20
            )));
        }
        Ok(bytes)
    };
    let bytes = read().map_err(|error| {
        CommandError::usage(format!("cannot read the list of targets from {name}: {error}"))
    })?;
    let list = read_list(&name, &bytes, &commands::workspace()?, &Environment::of_process())
        .map_err(usage)?;
    for duplicate in &list.duplicates {
        terminal::warn(duplicate);
    }
    Ok(list.targets)
}

/// Fills in what each run is to do, and refuses what none could.
fn describe_work(order: &mut Order, plan: &Sealed, work: &StartArgs) -> Result<(), CommandError> {
    order.prompt = exec::prompt(work)?;
    order.only = work.only.clone();
    order.skills = work.skills.iter().map(|name| name.as_str().into()).collect();
    order.files = work.flags.files.clone();
    (order.in_worktree, order.dry_run) = (work.worktree, work.dry_run);
    if let Some(name) = &work.reuse {
        let name = if name == "last" { LAST_BATCH } else { name };
        order.reuse = Some(commands::shelf()?.find(name).map_err(refused)?);
    }
    let lacks_prompt = |target: &&Target| {
        target.prompt.as_ref().or(order.prompt.as_ref()).is_none_or(|text| text.trim().is_empty())
    };
    if exec::needs_prompt(work)
        && let Some(target) = order.targets.iter().find(lacks_prompt)
    {
        return Err(CommandError::usage(format!(
            "there is no prompt for line {} of the list",
            target.line
        ))
        .help("say what to do, in quotes, or pass `--workflow NAME`"));
    }
    let with_inputs = order.targets.iter().find(|target| !target.inputs.is_empty());
    let event::Target::Workflow(name) = &order.work else {
        let Some(target) = with_inputs else { return Ok(()) };
        return Err(CommandError::usage(format!(
            "line {} of the list has inputs, which only a workflow takes",
            target.line
        ))
        .help("pass `--workflow NAME`"));
    };
    let workflow = plan.workflows.get(name);
    let workflow =
        workflow.ok_or_else(|| Refusal::unknown("workflow", name, plan.workflows.keys()))?;
    order.inputs =
        commands::inputs::gather(workflow, work.inputs_file.as_deref(), work.inputs.clone())?;
    if with_inputs.is_none()
        && let Err(problems) = complete_inputs(workflow, order.inputs.clone())
    {
        return Err(
            Refusal::Inputs { workflow: name.clone(), problems: problems.to_string() }.into()
        );
    }
    Ok(())
}

/// A dry run sends nothing, so it needs no worker either.
fn remote(
    flags: &NewBatchFlags,
    order: &Order,
    plan: &Sealed,
) -> Result<Option<Remote>, CommandError> {
    let Some(store) = &flags.flags.store else { return Ok(None) };
    let store = store_url(store).map_err(usage)?;
    let timeout = flags.worker_timeout.unwrap_or(WORKER_TIMEOUT);
    if timeout < MIN_WORKER_TIMEOUT {
        return Err(CommandError::usage(format!(
            "`--worker-timeout` must be at least {MIN_WORKER_TIMEOUT:?}"
        )));
    }
    if order.reuse.is_some() {
        return Err(CommandError::usage(
            "`--reuse` needs the earlier runs, which workers do not have",
        ));
    }
    if plan.without_checkpoints && order.targets.iter().any(Target::is_cloned) {
        let error = Error::new(
            "the plan takes no checkpoints, so no worker could take over another's clone",
        );
        return Err(refused(error.help("remove `\"snapshot\": false`, and write the plan again")));
    }
    if order.dry_run {
        return Ok(None);
    }
    batch::program().map_err(refused)?;
    Ok(Some(Remote::new(
        store,
        flags.task_queue.clone().unwrap_or_else(|| Remote::DEFAULT_TASK_QUEUE.to_owned()),
        timeout,
    )))
}

pub(super) fn warn_of_shared_folders<'a>(order: &'a Order, request: &Request) {
    if order.in_worktree || request.settings.slots() == 1 {
        return;
    }
    let folder_of = |target: &'a Target| match &target.source {
        Source::Folder(folder) => Some((folder.as_path(), target)),
        _ => None,
    };
    let by_folder: HashMap<_, _> = order.targets.iter().rev().filter_map(folder_of).collect();
    for (folder, inner) in order.targets.iter().filter_map(folder_of) {
        let mut around = folder.ancestors().filter_map(|above| by_folder.get(above));
        if let Some(outer) = around.find(|outer| outer.line != inner.line) {
            return terminal::warn(&format!(
                "lines {} and {} of the list work in `{}` at the same time, so their edits would be \
                 mixed; if they edit it, pass `--worktree` or `--jobs 1`",
                outer.line, inner.line, inner.workspace
            ));
        }
    }
}
