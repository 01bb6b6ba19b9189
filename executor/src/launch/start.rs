//! Begins a new run.

use std::path::Path;

use futures_util::future::join;
use zuno_schema::RunId;
use zuno_schema::event::{self, RunStarted, Settings};
use zuno_schema::plan::Sealed;

use super::checks::{self, Goal};
use super::options::{self, Start, StartOptions};
use super::preflight::{Checked, Prepared};
use super::run_worktree::Workplace;
use super::seams::Launch;
use super::serve::First;
use super::work::Work;
use super::{git, input, serve};
use crate::journal::{Discard, JOURNAL_FILE, Journal, JournalStore, Values, plan_file};
use crate::offload;
use crate::recorder::{Recorder, Recording};
use crate::refusal::Refusal;
use crate::reuse::Reusable;
use crate::state::RunState;
use crate::verify::Verified;

pub(crate) async fn start(
    mut launch: Launch,
    start: Start,
    options: StartOptions,
) -> Result<RunState, Refusal> {
    let of_plan = Settings {
        budget: start.plan.limits.budget.clone(),
        fail_fast: false,
        yes: false,
        sandbox_on_unavailable: start.plan.sandbox.on_unavailable,
        fail_on_denial: false,
    };
    let mut settings = start.flags.applied_to(&of_plan);
    let wanted = settings.budget.clone();
    // A new run stays within the budget that was reviewed.
    settings.budget = options::lower(&wanted, &of_plan.budget);
    let timeout_ms = settings.budget.timeout_ms;
    let (mut prepared, started) =
        launch.set_up(timeout_ms, prepare(&launch, start, options, settings)).await?;
    if prepared.settings.budget != wanted {
        let warning = "a flag can only lower the plan's budget, so the plan's limit stands";
        prepared.findings.warnings.insert(0, warning.to_owned().into());
    }
    let recording =
        match launch.set_up(timeout_ms, open_journal(&launch, &prepared, &started)).await {
            Ok(recording) => recording,
            Err(refusal) => {
                prepared.abandon().await;
                return Err(refusal);
            }
        };

    let recorder = Recorder::begin(recording, started).await;
    let (run, findings) = prepared.into_run(&launch.seams, &recorder);
    findings.record(&launch, &run).await;
    serve::serve(&mut launch, run, First::Work(Work::Target)).await;
    Ok(recorder.close().await)
}

async fn prepare(
    launch: &Launch,
    start: Start,
    mut options: StartOptions,
    settings: Settings,
) -> Result<(Prepared, RunStarted), Refusal> {
    let Start { plan, workspace, agent, target, prompt, files, skills, reuse, dry_run, .. } = start;
    let agent = agent.unwrap_or_else(|| plan.default_agent.clone());
    let place = if launch.seams.in_worktree && !dry_run {
        Workplace::NewWorktree
    } else {
        Workplace::Workspace
    };
    let mut models = Vec::new();
    if launch.seams.gives_titles {
        models.extend(
            plan.titles.iter().flat_map(|titles| &titles.route).map(|route| route.model.clone()),
        );
    }
    let goal = Goal { agent, target, skills, settings, dry_run, place, models };
    let run = options.id.clone().unwrap_or_else(|| new_run_id(launch.seams.clock.timestamp()));
    let (only, given) = (options.only.clone(), options.input.take());
    let check = {
        let (seams, run, workspace, goal, reuse) =
            (launch.seams.clone(), run.clone(), workspace.clone(), goal.clone(), reuse.clone());
        move || {
            let plan = Verified::new(plan)?;
            let read = |path: &Path| match options.contents.get(path) {
                Some(content) => Ok(content.to_vec()),
                None => input::read_attachment(&workspace.join(path)),
            };
            let input = match given {
                Some(input) => input,
                None => input::gather(&plan.wording.sentences, prompt, &files, read)?,
            };
            let reusable = reuse.map(|run| Reusable::load(&*seams.store, &run)).transpose()?;
            let inputs = checks::check_options(&plan, &goal.target, options)?;
            let checked = Checked::new(&seams, plan, &run, workspace, goal, &input, &[])?;
            Ok::<_, Refusal>((checked, input, inputs, reusable))
        }
    };
    let asks_git = !dry_run && launch.seams.starts_programs();
    let commit = async { if asks_git { git::commit_of(workspace.clone()).await } else { None } };
    let (checked, commit) = join(offload::blocking(check), commit).await;
    let (checked, input, inputs, reusable) = checked?;

    let mut prepared = checked.prepare(launch).await?;
    if let Some(reusable) = reusable {
        let warnings = prepared.adopt(launch, reusable, commit.clone()).await;
        prepared.findings.warnings.extend(warnings.into_iter().map(Into::into));
    }
    let Goal { agent, target, skills, settings, .. } = goal;
    let started = RunStarted {
        run,
        format: event::FORMAT,
        digest: prepared.plan.digest().clone(),
        workspace: Path::to_string_lossy(&workspace).into_owned(),
        commit,
        agent,
        target,
        input,
        skills,
        settings,
        reuse,
        dry_run,
        inputs,
        only,
        imported_from: None,
        worktree: prepared.worktree.clone(),
    };
    Ok((prepared, started))
}

/// An id for a run that begins `now`. It sorts by time, and is short enough to type.
pub fn new_run_id(now: jiff::Timestamp) -> RunId {
    let time = now.strftime("%Y%m%d-%H%M%S");
    format!("{time}-{:06x}", fastrand::u32(..1 << 24)).into()
}

async fn open_journal(
    launch: &Launch,
    prepared: &Prepared,
    started: &RunStarted,
) -> Result<Recording, Refusal> {
    let (store, run, plan) =
        (launch.seams.store.clone(), started.run.clone(), prepared.plan.clone());
    let location = store.location(&run, JOURNAL_FILE);
    let journal = if started.dry_run {
        Box::new(Discard)
    } else {
        offload::blocking(move || create(&*store, &run, &plan)).await?
    };
    launch.recording(journal, location, Values::default(), prepared.mask.clone())
}

/// A run keeps its own copy of its plan, so that a resume needs nothing else.
fn create(
    store: &dyn JournalStore,
    run: &RunId,
    plan: &Sealed,
) -> Result<Box<dyn Journal>, Refusal> {
    let journal = store.create(run)?;
    let name = plan_file(plan.digest(), plan.digest());
    let stored = journal.put(&name, plan.to_text().as_bytes());
    stored.map_err(|error| Refusal::io("write", &store.location(run, &name), error))?;
    Ok(journal)
}
