//! `zuno batch`, and `zuno resume` of a batch.

mod drive;
mod errors;
mod order;

use std::path::Path;

use zuno_batch::{Book, Definition, Error, Request, Shelf, hand_over, store_url};
use zuno_diagnostics::text::count;
use zuno_executor::{load_plan, read_attachment};

use self::drive::drive;
use self::errors::{refused, usage};
use crate::args::{BatchArgs, BatchFlags, ExecArgs, Format, MAX_LOCAL_JOBS, ResumeArgs, RunFlags};
use crate::exit::{CommandError, Exit};
use crate::live::BatchOptions;
use crate::{batch, terminal};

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
    let order = order::from_flags(&plan, agent, &work, &batch)?;
    let attachments = order.files.iter().map(|path| {
        let cannot = |error| refused(Error::file("attach", path, error));
        read_attachment(path).map(Into::into).map_err(cannot)
    });
    let attachments = attachments.collect::<Result<_, _>>()?;
    let request = request(&work.flags, &batch.flags);
    order::warn_of_shared_folders(&order, &request);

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
    // The budget is recorded with the first round, so without one a resume would have no limit.
    if Book::own(&folder, order).map_err(refused)?.round().is_none() {
        let error = Error::new(format!("{} ended before it had begun", order.batch));
        return Err(refused(error.help("nothing was sent; start the batch again")));
    }
    let options =
        BatchOptions { format: args.flags.format, stream: args.flags.stream, verbose: false };
    drive(definition, shelf, &request, options, args.batch.detach)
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

fn request(flags: &RunFlags, batch: &BatchFlags) -> Request {
    let mut request = Request::default();
    request.limit = batch.limit.map(|limit| limit as usize);
    let settings = &mut request.settings;
    settings.jobs = batch.jobs;
    settings.max_failures = batch.max_failures.or(flags.fail_fast.then_some(1));
    settings.budget.max_cost = flags.limits.max_cost;
    settings.budget.max_tokens = flags.limits.max_tokens;
    settings.budget.max_sessions = flags.limits.max_sessions;
    settings.budget.timeout = flags.limits.timeout;
    settings.fail_fast = flags.fail_fast;
    settings.fail_on_denial = flags.fail_on_denial;
    settings.yes = flags.limits.yes;
    settings.sandbox_on_unavailable = flags.limits.sandbox_on_unavailable;
    request
}
