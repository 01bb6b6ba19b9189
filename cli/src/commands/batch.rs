//! `zuno batch`, and `zuno resume` of a batch.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use zuno_batch::{
    Book, Definition, Error, LAST_BATCH, MAX_LIST_BYTES, Order, Remote, Request, Shelf, Source,
    Target, hand_over, read_list, store_url,
};
use zuno_diagnostics::text::count;
use zuno_executor::{Environment, Refusal, load_plan, read_attachment};
use zuno_schema::event;
use zuno_schema::plan::Sealed;
use zuno_workflow::complete_inputs;

use super::{batches, exec};
use crate::args::{
    BatchArgs, BatchFlags, ExecArgs, Format, MAX_LOCAL_JOBS, NewBatchFlags, ResumeArgs, RunFlags,
    StartArgs,
};
use crate::batch::{self, Local};
use crate::exit::{CommandError, Exit};
use crate::live::{BatchDisplay, BatchOptions, watch_ctrl_c, watch_signals};
use crate::terminal;

const TASK_QUEUE: &str = "zuno";
const WORKER_TIMEOUT: Duration = Duration::from_secs(20);
/// Temporal's timers are no finer.
const MIN_WORKER_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) fn start(BatchArgs { exec, batch }: BatchArgs) -> Result<Exit, CommandError> {
    let ExecArgs { plan, agent, work } = exec;
    if batch.each == Path::new("-") && work.prompt.as_deref() == Some("-") {
        return Err(CommandError::usage("the list and the prompt cannot both be standard input"));
    }
    check_flags(&work.flags, &batch.flags, batch.temporal)?;
    if batch.flags.store.is_some() && !batch.temporal {
        return Err(
            CommandError::usage("`--store` is for a batch on Temporal").help("add `--temporal`")
        );
    }
    let plan = load_plan(&plan, work.digest.as_deref())?;
    let mut order = Order::new(plan.digest().clone(), exec::target(&work), targets(&batch.each)?);
    order.agent = agent.map(Into::into);
    describe_work(&mut order, &plan, &work)?;
    order.remote = remote(&batch, &order, &plan)?;
    let attachments = order.files.iter().map(|path| {
        let cannot = |error| refused(Error::file("attach", path, error));
        read_attachment(path).map(Into::into).map_err(cannot)
    });
    let attachments = attachments.collect::<Result<_, _>>()?;
    let request = request(&work.flags, &batch.flags);
    warn_of_shared_folders(&order, &request);

    let scratch = work.dry_run.then(tempfile::tempdir).transpose();
    let scratch =
        scratch.map_err(|error| CommandError::new(format!("cannot make a folder: {error}")))?;
    let shelf = match &scratch {
        Some(folder) => Shelf::new(folder.path()),
        None => super::shelf()?,
    };
    let definition = Definition::new(order, plan, attachments)?;
    shelf.create(&definition).map_err(refused)?;
    let options = BatchOptions {
        format: work.flags.format,
        stream: work.flags.stream,
        verbose: work.verbose,
    };
    drive(definition, shelf, &request, options, batch.flags.detach)
}

pub(super) fn resume(args: ResumeArgs) -> Result<Exit, CommandError> {
    if args.text.is_some() || !args.flags.files.is_empty() {
        return Err(CommandError::usage(
            "a batch, and a run on Temporal, take no more text or files",
        )
        .help("start another batch; a run of a batch on this machine takes them"));
    }
    if let Some(path) = args.approve.iter().find(|path| args.reject.contains(path)) {
        return Err(CommandError::usage(format!("`{path}` is both approved and rejected"))
            .help("decide some targets with `--target`, and then the others"));
    }
    let shelf = super::shelf()?;
    if let Some(store) = &args.batch.store
        && shelf.find(&args.run).is_err()
    {
        let (batch, store) = (args.run.as_str().into(), store_url(store).map_err(usage)?);
        super::block_on(batch::fetch(&super::state_folder()?, &batch, &store))?.map_err(refused)?;
    }
    let definition = shelf.find(&args.run).and_then(|batch| shelf.load(&batch)).map_err(refused)?;
    let order = &definition.order;
    check_flags(&args.flags, &args.batch, order.remote.is_some())?;

    let mut request = request(&args.flags, &args.batch);
    request.targets = args.targets;
    let decisions = &mut request.decisions;
    (decisions.approve, decisions.reject) = (args.approve, args.reject);
    (decisions.retry, decisions.skip) = (args.retry, args.skip);
    decisions.comment = args.comment.unwrap_or_default();
    request.changes_server = args.new_server;

    let folder = shelf.folder(&order.batch);
    if request.only_decides()
        && let Some(answer) = hand_over(&folder, &request)
    {
        let targets = count(answer.map_err(refused)?, "target");
        terminal::err(&format!(
            "The process that is working on {} goes on with {targets}.\n",
            order.batch
        ));
        return Ok(Exit::Success);
    }
    // Its first round has its budget, which must not be lost.
    if Book::own(&folder, order).map_err(refused)?.round().is_none() {
        let error = Error::new(format!("{} ended before it had begun", order.batch));
        return Err(refused(error.help("nothing was sent; start the batch again")));
    }
    let options =
        BatchOptions { format: args.flags.format, stream: args.flags.stream, verbose: false };
    drive(definition, shelf, &request, options, args.batch.detach)
}

fn usage(error: Error) -> CommandError {
    CommandError::from(error).exit(Exit::Usage)
}

fn refused(error: Error) -> CommandError {
    CommandError::from(error).exit(Exit::Refused)
}

fn check_flags(flags: &RunFlags, batch: &BatchFlags, is_remote: bool) -> Result<(), CommandError> {
    if flags.stream && (is_remote || flags.format == Format::Text) {
        let lacks =
            if is_remote { "a batch on this machine" } else { "`--format json` in a batch" };
        return Err(CommandError::usage(format!("`--stream` needs {lacks}"))
            .help("`zuno runs show RUN` shows what one target's run has said"));
    }
    if batch.detach && !is_remote {
        return Err(CommandError::usage("only a batch on Temporal can go on after `--detach`"));
    }
    if batch.jobs > Some(MAX_LOCAL_JOBS) && !is_remote {
        return Err(CommandError::usage(format!(
            "one machine runs at most {MAX_LOCAL_JOBS} targets at once"
        ))
        .help("lower `--jobs`, or use many machines with `--temporal`"));
    }
    Ok(())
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
    let list = read_list(&name, &bytes, &super::workspace()?, &Environment::of_process())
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
        order.reuse = Some(super::shelf()?.find(name).map_err(refused)?);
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
        super::inputs::gather(workflow, work.inputs_file.as_deref(), work.inputs.clone())?;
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
        flags.task_queue.clone().unwrap_or_else(|| TASK_QUEUE.to_owned()),
        timeout,
    )))
}

fn warn_of_shared_folders<'a>(order: &'a Order, request: &Request) {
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

fn request(flags: &RunFlags, batch: &BatchFlags) -> Request {
    let mut request = Request::default();
    request.limit = batch.limit.map(|limit| limit as usize);
    let settings = &mut request.settings;
    settings.jobs = batch.jobs;
    settings.max_failures = batch.max_failures.or(flags.fail_fast.then_some(1));
    settings.budget.max_cost = flags.max_cost;
    settings.budget.max_tokens = flags.max_tokens;
    settings.budget.max_sessions = flags.max_sessions;
    settings.budget.timeout = flags.timeout;
    settings.fail_fast = flags.fail_fast;
    settings.fail_on_denial = flags.fail_on_denial;
    settings.yes = flags.yes;
    settings.sandbox_on_unavailable = flags.sandbox_on_unavailable;
    request
}

/// This thread drives the round and owns the signals. Another prints, so that a pipe which nobody
/// reads holds up no target.
fn drive(
    definition: Definition,
    shelf: Shelf,
    request: &Request,
    options: BatchOptions,
    detach: bool,
) -> Result<Exit, CommandError> {
    let (definition, state_folder) = (Arc::new(definition), super::state_folder()?);
    let (display, feed) = BatchDisplay::new(definition.clone(), options);
    let (tell_end, end) = oneshot::channel::<Result<(), Error>>();
    let (tell_exit, exit) = oneshot::channel();
    let (own, own_shelf) = (definition.clone(), shelf.clone());
    let print = move || {
        let has_begun = display.run();
        let exit = match end.blocking_recv() {
            Ok(Ok(())) => batches::conclude(&own.order, &own_shelf, options.format),
            Ok(Err(error)) if has_begun => Err(error.into()),
            Ok(Err(error)) => {
                Err(batches::discard_if_unused(&own.order, &own_shelf, refused(error)))
            }
            Err(_) => return,
        };
        let _ = tell_exit.send(exit);
    };
    let spawned = std::thread::Builder::new().name("zuno-display".to_owned()).spawn(print);
    spawned.map_err(|error| CommandError::new(format!("cannot start a thread: {error}")))?;

    let (interrupt, Order { batch, remote, .. }) = (CancellationToken::new(), &definition.order);
    let work = async {
        let ended = if remote.is_some() {
            batch::submit(&state_folder, batch, request, detach, &interrupt, move |notice| {
                feed.tell(notice)
            })
            .await
        } else {
            let (definition, shelf, state_folder) = (&definition, &shelf, &state_folder);
            Local { definition, shelf, state_folder, feed }.drive(request, &interrupt).await
        };
        let _ = tell_end.send(ended);
        exit.await.unwrap_or(Ok(Exit::Failure))
    };
    super::block_on(async {
        let second_signal = match remote {
            Some(_) => watch_ctrl_c(interrupt.clone())?.left_future(),
            None => watch_signals(interrupt.clone())?.right_future(),
        };
        tokio::select! {
            exit = work => exit,
            () = second_signal => Err(CommandError::new("stopped at once")
                .exit(Exit::Interrupted)
                .help(format!("`zuno resume {batch}` goes on with the batch"))),
        }
    })?
}
