//! Takes over a run from its journal and its own copy of the plan.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join;
use zuno_schema::RunId;
use zuno_schema::event::{Event, Input, InputMode, Ruling, Settings};

use super::checks::Goal;
use super::decisions::{self, Decisions};
use super::options::{Flags, Resume};
use super::preflight::{Checked, Prepared};
use super::run_worktree::Workplace;
use super::seams::Launch;
use super::serve::First;
use super::work::Work;
use super::{git, inbox, input, loose_ends, serve, stretch};
use crate::journal::{self, Detail, JOURNAL_FILE, Journal, JournalStore, Replayed};
use crate::offload;
use crate::recorder::Recorder;
use crate::refusal::Refusal;
use crate::reuse::Reusable;
use crate::state::RunState;
use crate::update::Update;
use crate::verify::Verified;

pub(crate) async fn resume(
    mut launch: Launch,
    resume: Resume,
    rulings: Vec<(String, Ruling)>,
) -> Result<RunState, Refusal> {
    let Resume { run: id, text, files, session, retry, skip, flags } = resume;
    let location = launch.seams.store.location(&id, JOURNAL_FILE);
    let timeout_ms = flags.timeout_ms();
    let TakenOver { journal, replayed: Replayed { state, values, .. }, plan, .. } =
        replay(&mut launch, id, timeout_ms).await?;

    let Decisions { retries, skips, commands, warnings } = Decisions::new(&state, &retry, &skip)?;
    let rejects = rulings.iter().any(|(_, ruling)| !ruling.approved);
    let rulings = decisions::rulings(&state, rulings)?;
    let mut work = Work::unfinished(&state);
    let mut prompt = None;
    if let Some(text) = text {
        let id = inbox::addressee(&state, session.as_ref())?;
        inbox::check_promptable(&state, &plan, &id, |id| {
            retries.contains(id) || skips.contains(id)
        })?;
        decisions::check_nothing_is_undecided(&state, &id, &commands)?;
        let (own_plan, workspace) = (plan.clone(), PathBuf::from(&state.started.workspace));
        let read = move |path: &Path| input::read_attachment(&workspace.join(path));
        let gather = move || input::gather(&own_plan.wording.sentences, Some(text), &files, read);
        let input = launch.set_up(timeout_ms, offload::blocking(gather)).await?;
        input::check_attachments(&plan, &state.sessions[&id].started.routing, &input)?;
        work = Work::next_prompt(&state, id.clone());
        prompt = Some((id, input));
    }
    let settings = flags.applied_to(&state.settings);
    // Refuse before the prompt is queued. It would stay in the inbox unread, and be sent twice when
    // the person tries again.
    if prompt.is_some()
        && let Some(limit) = settings.budget.timeout_ms.map(Duration::from_millis)
        && state.running_time >= limit
    {
        return Err(Refusal::OutOfTime(limit));
    }
    let mut prepared =
        launch.set_up(settings.budget.timeout_ms, prepare(&launch, &state, plan, settings)).await?;
    prepared.retries = retries;
    prepared.findings.warnings.splice(..0, warnings);

    let recorder = Recorder::take_over(
        launch.recording(journal, location, values, prepared.mask.clone())?,
        state,
    );
    let (run, findings) = prepared.into_run(&launch.seams, &recorder);
    stretch::begin(&run, &work);
    run.activity.decide(commands);
    if rejects {
        run.activity.keep_failures();
    }
    for ruling in rulings {
        recorder.record(None, Event::ApprovalDecided(ruling)).await;
    }
    if let Some((id, input)) = prompt {
        // This fails only for steering, never for a prompt.
        let _ = inbox::add(&run, &id, InputMode::Prompt, input).await;
    }
    findings.record(&launch, &run).await;
    loose_ends::settle_jobs(&run).await;
    loose_ends::skip_uncertain_calls(&run, &skips);
    serve::serve(&mut launch, run, First::Work(work)).await;
    Ok(recorder.close().await)
}

/// Takes over a run, and begins no work until its handle asks for some.
pub(crate) async fn reopen(
    mut launch: Launch,
    id: RunId,
    flags: Flags,
) -> Result<RunState, Refusal> {
    let location = launch.seams.store.location(&id, JOURNAL_FILE);
    let TakenOver { journal, replayed: Replayed { state, values, .. }, plan, .. } =
        replay(&mut launch, id, flags.timeout_ms()).await?;
    let settings = flags.applied_to(&state.settings);
    let prepared =
        launch.set_up(settings.budget.timeout_ms, prepare(&launch, &state, plan, settings)).await?;
    let recording = launch.recording(journal, location, values, prepared.mask.clone())?;
    let recorder = Recorder::take_over(recording, state);
    let (run, findings) = prepared.into_run(&launch.seams, &recorder);
    // A prompt repeats no call, and its model is told of each whose effect is unknown.
    for id in run.state().sessions.keys() {
        run.activity.note_interrupted(id);
    }
    serve::serve(&mut launch, run, First::Wait(Box::new(findings))).await;
    Ok(recorder.close().await)
}

/// Takes the run over, and passes its records to the handle.
async fn replay(
    launch: &mut Launch,
    id: RunId,
    timeout_ms: Option<u64>,
) -> Result<TakenOver, Refusal> {
    let store = launch.seams.store.clone();
    let mut taken =
        launch.set_up(timeout_ms, offload::blocking(move || take_over(&*store, &id))).await?;
    launch.earlier_plans = std::mem::take(&mut taken.earlier_plans);
    launch.link.outbox.add([Update::History(std::mem::take(&mut taken.replayed.records))]);
    Ok(taken)
}

pub(super) struct TakenOver {
    pub journal: Box<dyn Journal>,
    pub replayed: Replayed,
    pub plan: Verified,
    pub earlier_plans: Vec<Verified>,
}

/// Becomes the run's owner, and reads it. This blocks.
pub(super) fn take_over(store: &dyn JournalStore, run: &RunId) -> Result<TakenOver, Refusal> {
    let journal = store.take_over(run)?;
    let replayed = journal::replay(store, run, Detail::Whole)?;
    let plan = journal::read_plan(store, run, &replayed.state)?;
    let first = &replayed.state.started.digest;
    let (mut earlier_plans, mut in_force) = (Vec::new(), first);
    for record in &replayed.records {
        if let Event::PlanChanged { digest, .. } = &record.event {
            earlier_plans.push(journal::read_plan_with_digest(store, run, in_force, first)?);
            in_force = digest;
        }
    }
    let repaired = journal.truncate(replayed.whole_bytes);
    repaired.map_err(|error| {
        Refusal::io("repair the journal", &store.location(run, JOURNAL_FILE), error)
    })?;
    let workspace = Path::new(&replayed.state.started.workspace);
    workspace
        .read_dir()
        .map_err(|error| Refusal::io("enter the run's workspace", workspace, error))?;
    Ok(TakenOver { journal, replayed, plan, earlier_plans })
}

async fn prepare(
    launch: &Launch,
    state: &RunState,
    plan: Verified,
    settings: Settings,
) -> Result<Prepared, Refusal> {
    let started = &state.started;
    let workspace = PathBuf::from(&started.workspace);
    let (agent, target) = (state.agent().clone(), started.target.clone());
    let place = Workplace::of(state);
    let models = state.models_of_children();
    let goal = Goal { agent, target, skills: Vec::new(), settings, dry_run: false, place, models };
    let (seams, root, reuse) = (launch.seams.clone(), workspace.clone(), started.reuse.clone());
    let (run, earlier_plans) = (started.run.clone(), launch.earlier_plans.clone());
    let check = move || {
        // The earlier run may have been pruned since, and then its nodes are simply run.
        let reusable = reuse.and_then(|run| Reusable::load(&*seams.store, &run).ok());
        (Checked::new(&seams, plan, &run, root, goal, &Input::default(), &earlier_plans), reusable)
    };
    let asks_git = launch.seams.starts_programs();
    let commit = async { if asks_git { git::commit_of(workspace).await } else { None } };
    let ((checked, reusable), commit) = join(offload::blocking(check), commit).await;
    let mut prepared = checked?.prepare(launch).await?;
    if let Some(reusable) = reusable {
        // Its warning was given when the run began.
        prepared.adopt(launch, reusable, None).await;
    }
    if let (Some(was), Some(now)) = (&started.commit, commit)
        && *was != now
        && started.worktree.is_none()
    {
        let warning = format!("the workspace is at commit {now}, and the run began at {was}");
        prepared.findings.warnings.insert(0, warning.into());
    }
    if state.files().changes().iter().any(|change| change.undone_at.is_some()) {
        let warning = "changes of this run were undone, and completed work is not done again";
        prepared.findings.warnings.push(warning.to_owned().into());
    }
    Ok(prepared)
}
