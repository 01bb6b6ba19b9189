//! `zuno runs`, and `zuno debug prompt`.

use std::collections::{BTreeMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use zuno_batch::is_batch_name;
use zuno_diagnostics::text::count;
use zuno_executor::{SavedRun, Store};
use zuno_schema::event::{Status, Target};
use zuno_schema::{RunId, SessionId};

use super::{batches, changes, failed, transfer};
use crate::args::{Format, ListArgs, RunStatus, RunsCommand, ShowFormat};
use crate::exit::{CommandError, Exit};
use crate::ledger::Entry;
use crate::view::run::{InstanceView, RunView, SessionView};
use crate::view::standing::Standing;
use crate::{terminal, view};

/// Pruning spares a run without a journal for this long, since its worktree may still be being made.
const LONGEST_SET_UP: SignedDuration = SignedDuration::from_mins(15);

/// The run that `name` means.
fn find(store: &Store, name: &str) -> Result<RunId, CommandError> {
    if is_batch_name(name) {
        return Err(CommandError::usage(format!("`{name}` is a batch, and this takes one run"))
            .help(format!("`zuno runs show {name}` lists the run of each target")));
    }
    store.find(name, &super::workspace()?).map_err(failed)
}

pub(super) fn read(name: &str) -> Result<SavedRun, CommandError> {
    let store = super::store()?;
    store.load(&find(&store, name)?).map_err(failed)
}

fn find_session(run: &SavedRun, name: Option<String>) -> Result<Option<SessionId>, CommandError> {
    name.map(|name| Ok(run.state.find_session(&name).map_err(failed)?.0.clone())).transpose()
}

pub(crate) fn run(command: RunsCommand) -> Result<Exit, CommandError> {
    match command {
        RunsCommand::List(args) => list(args),
        RunsCommand::Batches { format } => batches::list(format),
        RunsCommand::Show { run, session: None, format } if is_batch_name(&run) => {
            batches::show(&run, format)
        }
        RunsCommand::Show { run, session, format } => show(&read(&run)?, session, format),
        RunsCommand::Diff { run, node, output } => {
            changes::diff(&read(&run)?, node.as_deref(), output.as_deref())
        }
        RunsCommand::Undo { run, node } => changes::undo(&read(&run)?, node.as_deref()),
        RunsCommand::Export { run, output } => {
            transfer::export(&find(&super::store()?, &run)?, output.as_deref())
        }
        RunsCommand::Import { file, digest } => transfer::import(&file, digest.as_deref()),
        RunsCommand::Prune { older_than, keep, dry_run } => prune(
            older_than.unwrap_or(if keep.is_some() { 0 } else { 30 }),
            keep.unwrap_or(0),
            dry_run,
        ),
    }?;
    Ok(Exit::Success)
}

fn list(ListArgs { since, status, workflow, format }: ListArgs) -> Result<(), CommandError> {
    let mut listing = super::listing(&super::ledger()?)?;
    let has_none = listing.runs.is_empty() && listing.faults.is_empty();
    let target = workflow.map(|name| Target::Workflow(name.into()));
    let status = Vec::from_iter(status.into_iter().map(standing));
    let is_wanted = |Entry { brief, is_live, .. }: &Entry| {
        since.is_none_or(|since| *is_live || brief.last_time >= since)
            && target.as_ref().is_none_or(|target| *target == brief.target)
            && (status.is_empty() || status.contains(&Standing::of(brief.status, *is_live)))
    };
    listing.runs.retain(is_wanted);
    let view = |entry: Entry| RunView::brief(*entry.brief, entry.is_live);
    let runs = Vec::from_iter(listing.runs.into_iter().map(view));
    match format {
        Format::Json => terminal::json(&BTreeMap::from([("runs", runs)])),
        Format::Text if has_none => terminal::err("There are no runs yet.\n"),
        Format::Text if runs.is_empty() => terminal::err("No run matches.\n"),
        Format::Text => terminal::out(&view::run::list(&runs)),
    }
    Ok(())
}

fn standing(status: RunStatus) -> Standing {
    match status {
        RunStatus::Running => Standing::Running,
        RunStatus::Interrupted => Standing::Interrupted,
        RunStatus::Waiting => Standing::Ended(Status::Waiting),
        RunStatus::Completed => Standing::Ended(Status::Completed),
        RunStatus::Failed => Standing::Ended(Status::Failed),
        RunStatus::Cancelled => Standing::Ended(Status::Cancelled),
        RunStatus::Uncertain => Standing::Ended(Status::Uncertain),
    }
}

fn show(run: &SavedRun, session: Option<String>, format: ShowFormat) -> Result<(), CommandError> {
    if let Some(name) = &session
        && run.state.find_session(name).is_err()
        && let Some(instance) =
            InstanceView::all(run).find(|instance| instance.is_own_result_of(name))
    {
        match format {
            ShowFormat::Text => terminal::out_foreign(&instance.result.outcome.text()),
            ShowFormat::Json => terminal::json(&instance),
            ShowFormat::Html => report(run)?,
        }
        return Ok(());
    }
    match (find_session(run, session)?, format) {
        (_, ShowFormat::Html) => report(run)?,
        (None, ShowFormat::Text) => terminal::out(&view::run::show(run)),
        (None, ShowFormat::Json) => terminal::json(&RunView::full(run)),
        (Some(id), ShowFormat::Text) => {
            terminal::out(&view::transcript::text(&view::transcript::of(run, &id)))
        }
        (Some(id), ShowFormat::Json) => {
            let mut session = serde_json::json!(SessionView::new(run, &id));
            session["transcript"] = serde_json::json!(view::transcript::of(run, &id));
            terminal::json(&session);
        }
    }
    Ok(())
}

fn report(run: &SavedRun) -> Result<(), CommandError> {
    terminal::out(&view::html::page(run, &changes::for_report(&super::store()?, run)));
    Ok(())
}

fn prune(days: u32, keep: usize, dry_run: bool) -> Result<(), CommandError> {
    let store = super::store()?;
    let cutoff = Timestamp::now()
        .checked_sub(SignedDuration::from_hours(24 * i64::from(days)))
        .unwrap_or(Timestamp::MIN);
    let is_due = |run: &RunId| {
        !store.is_live(run) && store.last_written(run).is_some_and(|time| time <= cutoff)
    };
    let due =
        Vec::from_iter(store.list().map_err(failed)?.into_iter().rev().skip(keep).filter(is_due));
    if !dry_run {
        batches::refresh_all()?;
        let (ledger, going) = (super::ledger()?, HashSet::<&RunId>::from_iter(&due));
        ledger.retire(super::listing(&ledger)?, |run| going.contains(run)).map_err(|error| {
            CommandError::new(error.to_string())
                .help("no run was removed, so that its spend is not lost")
        })?;
    }
    let mut removed = 0;
    // A run may have been resumed meanwhile.
    for run in due.iter().filter(|run| is_due(run)) {
        if !dry_run {
            store.remove(run).map_err(failed)?;
            super::shelf()?.remove_clone(run)?;
        }
        terminal::out(&format!("{run}\n"));
        removed += 1;
    }
    if !dry_run {
        removed += store.remove_unstarted(cutoff.min(Timestamp::now() - LONGEST_SET_UP));
        batches::prune(&store, cutoff)?;
    }
    terminal::err(&format!(
        "{} {}.\n",
        if dry_run { "Would remove" } else { "Removed" },
        count(removed, "run")
    ));
    Ok(())
}

pub(super) fn prompt(
    run: &str,
    session: Option<String>,
    show_sensitive: bool,
    format: Format,
) -> Result<Exit, CommandError> {
    let run = read(run)?;
    let only = find_session(&run, session)?;
    let sessions =
        run.state.sessions.keys().filter(|id| only.as_ref().is_none_or(|only| only == *id));
    let prompts: Vec<_> = sessions.map(|id| view::prompt::of(&run, id, show_sensitive)).collect();
    match format {
        Format::Json => terminal::json(&serde_json::json!({ "sessions": prompts })),
        Format::Text if prompts.is_empty() => terminal::err("This run sent no prompt.\n"),
        Format::Text => terminal::out(&view::prompt::text(&prompts)),
    }
    Ok(Exit::Success)
}
