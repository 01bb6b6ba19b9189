//! Takes over a run from its journal and its own copy of the plan.

use std::collections::HashSet;
use std::path::PathBuf;

use zuno_schema::event::{self, *};
use zuno_schema::plan::Plan;
use zuno_schema::{RunId, SessionId};

use super::preflight::{self, Goal};
use super::{Ending, Flags, Machine, commit_of, drive, input, pursue_target};
use crate::authority::Authority;
use crate::cancel::Cancel;
use crate::reuse::Reusable;
use crate::run::Run;
use crate::session::{Assignment, PRIMARY, Worker};
use crate::state::{RunState, SessionState};
use crate::{Refusal, verify};

pub struct Resume {
    pub run: RunId,
    /// More work for `session`. Without it, the run goes on where it stopped.
    pub text: Option<String>,
    /// Attached to `text`.
    pub files: Vec<PathBuf>,
    /// Default: the primary agent's.
    pub session: Option<SessionId>,
    /// Nodes or sessions whose uncertain call may be made again.
    pub retry: Vec<String>,
    /// Here a limit may be raised.
    pub flags: Flags,
}

/// The final state always has `finished` set.
pub async fn resume(resume: Resume, machine: Machine) -> Result<RunState, Refusal> {
    let Resume { run: id, text, files, session, retry, flags } = resume;
    let (plan, state, journal) = machine.store.reopen(&id)?;
    fits_plan(&state, &plan).map_err(Refusal::BrokenInvariant)?;
    let started = state.started.clone();
    let workspace = PathBuf::from(&started.workspace);
    workspace
        .read_dir()
        .map_err(|error| Refusal::io("enter the run's workspace", &workspace, error))?;
    let retries = retries(&state, &retry)?;
    let follow_up = match text {
        Some(text) => Some((
            addressee(&state, session, &retries)?,
            input::gather(Some(text), &files, &workspace)?,
        )),
        None => None,
    };
    let settings = Settings {
        budget: flags.replace(&state.settings.budget),
        fail_fast: flags.fail_fast || state.settings.fail_fast,
        yes: flags.yes || state.settings.yes,
        sandbox_on_unavailable: flags
            .sandbox_on_unavailable
            .unwrap_or(state.settings.sandbox_on_unavailable),
    };
    let mut warnings = Vec::new();
    if let Some((was, now)) =
        started.commit.as_ref().zip(commit_of(&workspace)).filter(|(was, now)| *was != now)
    {
        warnings.push(format!("the workspace is at commit {now}, and the run began at {was}"));
    }

    let input = follow_up.as_ref().map_or(&started.input, |(_, input)| input);
    let goal =
        Goal { agent: &started.agent, target: &started.target, input, skills: &[], dry_run: false };
    let mut setup =
        preflight::prepare(plan, workspace, settings.clone(), &goal, &machine, &mut warnings)
            .await?;
    setup.retries = retries;
    // The earlier run may have been pruned since, and then its nodes are simply run.
    let earlier = started.reuse.as_ref().and_then(|earlier| machine.store.state(earlier).ok());
    setup.reusable = earlier.as_ref().map(Reusable::of).unwrap_or_default();

    let run = Run::take_over(setup, state, Some(journal));
    run.emit(
        None,
        Event::RunResumed { run: id, format: event::FORMAT, digest: started.digest, settings },
    );
    warnings.extend(settle_jobs(&run));
    drive(&run, warnings, &machine.interrupt, async |cancel| go_on(&run, follow_up, cancel).await)
        .await;
    Ok(run.into_state())
}

/// A journal is a file like any other, so what it names is checked against the plan.
fn fits_plan(state: &RunState, plan: &Plan) -> Result<(), String> {
    for (id, SessionState { started, .. }) in &state.sessions {
        started.routing.all().try_for_each(|route| verify::has_model(plan, route))?;
        if !plan.agents.contains_key(&started.agent)
            && !matches!(started.cause, Cause::Synthesis { .. })
        {
            return Err(format!("it lacks the agent of session {id}"));
        }
    }
    Ok(())
}

/// The session, then its parent, and so on up.
fn lineage<'s>(
    state: &'s RunState,
    id: &SessionId,
) -> impl Iterator<Item = (&'s SessionId, &'s SessionState)> {
    std::iter::successors(state.sessions.get_key_value(id), |(_, session)| {
        state.sessions.get_key_value(session.parent()?)
    })
}

/// The sessions that the names cover, children included.
fn retries(state: &RunState, names: &[String]) -> Result<HashSet<SessionId>, Refusal> {
    let mut covered = HashSet::new();
    for name in names {
        let is_named = |(id, session): (&SessionId, &SessionState)| {
            id.as_str() == name
                || session.started.cause.node().is_some_and(|node| node.as_str() == name)
        };
        let found: Vec<_> =
            state.sessions.keys().filter(|id| lineage(state, id).any(is_named)).cloned().collect();
        if found.is_empty() {
            let nodes = state
                .sessions
                .values()
                .filter_map(|session| session.started.cause.node())
                .map(ToString::to_string);
            return Err(Refusal::unknown(
                "node or session",
                name,
                nodes.chain(state.sessions.keys().map(ToString::to_string)),
            ));
        }
        covered.extend(found);
    }
    Ok(covered)
}

fn addressee(
    state: &RunState,
    named: Option<SessionId>,
    retries: &HashSet<SessionId>,
) -> Result<SessionId, Refusal> {
    let refuse = |message: String| Err(Refusal::CannotContinue(message));
    if named.is_none() && !state.sessions.contains_key(PRIMARY) {
        return refuse("this run has no primary session; name one with `--session` (`zuno runs show` lists them)".to_owned());
    }
    let (id, session) = state.find_session(named.as_deref().unwrap_or(PRIMARY))?;
    match session.uncertain_call() {
        _ if matches!(session.started.cause, Cause::Synthesis { .. }) => {
            refuse(format!("session {id} is a council's synthesis, not an agent"))
        }
        Some((tool, subject)) if !retries.contains(id) => refuse(format!(
            "session {id} is uncertain: whether `{tool} {subject}` took effect is unknown; check, then add `--retry {id}`"
        )),
        _ => Ok(id.clone()),
    }
}

/// A job that never began is cancelled, one that was running is uncertain, and neither is
/// replayed. Returns a warning for each job whose report its parent never got.
fn settle_jobs(run: &Run) -> Vec<String> {
    let open: Vec<_> = run
        .state()
        .jobs
        .iter()
        .filter(|(_, job)| job.outcome.is_none())
        .map(|(id, job)| (id.clone(), job.caller.clone()))
        .collect();
    for (job, caller) in open {
        let outcome = Outcome::from(match run.state().has_begun(&caller) {
            true => FailureKind::Uncertain
                .because("the job was running when its process ended, and is not replayed"),
            false => FailureKind::Cancelled.because("the job had not begun when its process ended"),
        });
        let stranded: Vec<_> = {
            let state = run.state();
            let is_part = |id| {
                lineage(&state, id).any(|(_, session)| session.cause.caller() == Some(&caller))
            };
            state
                .sessions
                .iter()
                .filter(|(id, it)| it.outcome.is_none() && is_part(*id))
                .map(|(id, _)| id.clone())
                .collect()
        };
        stranded.iter().for_each(|id| run.emit(Some(id), Event::SessionFinished(outcome.clone())));
        run.emit(Some(&caller.session), Event::JobFinished { job, outcome });
    }
    let state = run.state();
    let unheard = state.jobs.iter().filter(|(_, job)| !job.delivered);
    let warn = |(id, job): (_, &crate::state::Job)| match job.outcome.as_ref()?.status {
        Status::Completed if job.delivery == Delivery::Quiet => None,
        Status::Completed => Some(format!(
            "the report of job {id} was never delivered; it is stored, and the `job` tool returns it"
        )),
        status => Some(format!("background job {id} is {status} and is not replayed")),
    };
    unheard.filter_map(warn).collect()
}

async fn go_on(run: &Run, follow_up: Option<(SessionId, Input)>, cancel: Cancel) -> Ending {
    let given = run.state().follow_ups.len();
    let unfinished = || {
        let state = run.state();
        let work = state.work.get(&Cause::FollowUp { number: given })?;
        // Text for the primary agent supersedes the run's own prompt; text for a child does not.
        let matters = work.session.as_str() == PRIMARY
            || !work.outcome.as_ref().is_some_and(Outcome::is_completed);
        matters.then(|| (given, work.session.clone(), Input::default()))
    };
    let Some((number, id, input)) =
        follow_up.map(|(id, input)| (given + 1, id, input)).or_else(unfinished)
    else {
        return pursue_target(run, cancel).await;
    };
    let authority = {
        let state = run.state();
        let children: Vec<_> =
            lineage(&state, &id).filter(|(id, _)| id.as_str() != PRIMARY).collect();
        let names = children.iter().rev().map(|(_, session)| &session.started.agent);
        names.fold(Authority::primary(run, &state.started.agent), |parent, name| {
            parent.child(run, name, &run.plan.agents[name])
        })
    };
    let assignment =
        Assignment::new(Cause::FollowUp { number }, Worker::Existing(id), authority, input);
    assignment.carry_out(run, cancel, run.no_slot()).await.into()
}
