//! Takes over a run from its journal and its own copy of the plan.

use std::collections::HashSet;
use std::path::PathBuf;

use zuno_schema::event::{self, *};
use zuno_schema::plan::Plan;
use zuno_schema::{RunId, SessionId};

use super::preflight::{self, Goal};
use super::{Ending, Flags, Machine, commit_of, drive, input, loose_ends, pursue_target};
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
    /// Nodes or sessions that go on without their uncertain call.
    pub skip: Vec<String>,
    /// Here a limit may be raised.
    pub flags: Flags,
}

/// Text that `resume` gave to a session.
struct FollowUp {
    number: usize,
    session: SessionId,
    /// Absent if an earlier process gave it.
    input: Option<Input>,
}

/// The final state always has `finished` set.
pub async fn resume(resume: Resume, machine: Machine) -> Result<RunState, Refusal> {
    let Resume { run: id, text, files, session, retry, skip, flags } = resume;
    let (plan, state, journal) = machine.store.reopen(&id)?;
    fits_plan(&state, &plan).map_err(Refusal::BrokenInvariant)?;
    let started = state.started.clone();
    let workspace = PathBuf::from(&started.workspace);
    workspace
        .read_dir()
        .map_err(|error| Refusal::io("enter the run's workspace", &workspace, error))?;
    let mut warnings = Vec::new();
    let retries = covered(&state, "--retry", &retry, &mut warnings)?;
    let skips = covered(&state, "--skip", &skip, &mut warnings)?;
    let follow_up = match text {
        Some(text) => Some(FollowUp {
            number: state.follow_ups.len() + 1,
            session: addressee(&state, session, &(&retries | &skips))?,
            input: Some(input::gather(Some(text), &files, &workspace)?),
        }),
        None => unfinished_follow_up(&state),
    };
    let settings = Settings {
        budget: flags.replace(&state.settings.budget),
        fail_fast: flags.fail_fast || state.settings.fail_fast,
        yes: flags.yes || state.settings.yes,
        sandbox_on_unavailable: flags
            .sandbox_on_unavailable
            .unwrap_or(state.settings.sandbox_on_unavailable),
    };
    if let Some((was, now)) =
        started.commit.as_ref().zip(commit_of(&workspace)).filter(|(was, now)| *was != now)
    {
        warnings.push(format!("the workspace is at commit {now}, and the run began at {was}"));
    }

    let input = follow_up.as_ref().and_then(|it| it.input.as_ref()).unwrap_or(&started.input);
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
    let aside = follow_up.as_ref().map(|it| it.session.clone()).filter(|id| id.as_str() != PRIMARY);
    run.emit(
        None,
        Event::RunResumed {
            run: id,
            format: event::FORMAT,
            digest: started.digest,
            settings,
            aside,
        },
    );
    warnings.extend(loose_ends::settle_jobs(&run));
    loose_ends::skip_uncertain_calls(&run, &skips);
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

/// The sessions that the names given to `flag` cover, children included.
fn covered(
    state: &RunState,
    flag: &str,
    names: &[String],
    warnings: &mut Vec<String>,
) -> Result<HashSet<SessionId>, Refusal> {
    let named = state.sessions.iter().flat_map(|(id, session)| {
        let role = match &session.started.cause {
            Cause::Seat { seat, .. } => Some(seat.as_str()),
            cause => cause.node().map(|node| node.as_str()),
        };
        role.into_iter().chain([id.as_str()]).map(move |name| (name, id))
    });
    let mut covered = HashSet::new();
    for name in names {
        let mut roots = named.clone().filter(|(known, _)| known == name).peekable();
        if roots.peek().is_none() {
            return Err(Refusal::unknown("node or session", name, named.map(|(name, _)| name)));
        }
        let family = Vec::from_iter(roots.flat_map(|(_, root)| state.family(root)));
        if family.iter().all(|(_, session)| session.uncertain_call().is_none()) {
            warnings.push(format!(
                "`{flag} {name}` changes nothing, since no call there is uncertain; completed \
                 work is kept, and `--session` with text asks for more"
            ));
        }
        covered.extend(family.into_iter().map(|(id, _)| id.clone()));
    }
    Ok(covered)
}

/// New text ends a session's open calls, so none may be uncertain unless the user has `checked` it.
fn addressee(
    state: &RunState,
    named: Option<SessionId>,
    checked: &HashSet<SessionId>,
) -> Result<SessionId, Refusal> {
    let refuse = |message: String| Err(Refusal::CannotContinue(message));
    if named.is_none() && !state.sessions.contains_key(PRIMARY) {
        return refuse("this run has no primary session; name one with `--session` (`zuno runs show` lists them)".to_owned());
    }
    let (id, session) = state.find_session(named.as_deref().unwrap_or(PRIMARY))?;
    if matches!(session.started.cause, Cause::Synthesis { .. }) {
        return refuse(format!("session {id} is a council's synthesis, not an agent"));
    }
    let callers =
        Vec::from_iter(session.open_calls().map(|(call, _)| Caller { session: id.clone(), call }));
    let below = callers.iter().flat_map(|caller| state.working_for(caller));
    let mut unchecked =
        [(id, session)].into_iter().chain(below).filter(|(id, _)| !checked.contains(*id));
    match unchecked.find_map(|(id, session)| Some((id, session.uncertain_call()?.1))) {
        Some((id, call)) => refuse(format!(
            "session {id} is uncertain: whether `{call}` took effect is unknown; check, then add \
             `--skip {id}`, or first resume with `--retry {id}` and no text"
        )),
        None => Ok(id.clone()),
    }
}

/// What a resume without text goes on with, if not the run's first prompt. Text for the primary
/// agent supersedes that prompt; text for a child matters only once the run's own work is done.
fn unfinished_follow_up(state: &RunState) -> Option<FollowUp> {
    let is_complete =
        |outcome: &Option<Outcome>| outcome.as_ref().is_some_and(Outcome::is_completed);
    let latest = state.follow_ups.len();
    let is_open = |number| {
        state.assigned.get(&Cause::FollowUp { number }).is_some_and(|it| !is_complete(&it.outcome))
    };
    let number = match is_complete(&state.outcome) && is_open(latest) {
        true => latest,
        false => *state.follow_ups.iter().rfind(|(_, id)| id.as_str() == PRIMARY)?.0,
    };
    Some(FollowUp { number, session: state.follow_ups.get(&number)?.clone(), input: None })
}

async fn go_on(run: &Run, follow_up: Option<FollowUp>, cancel: Cancel) -> Ending {
    let Some(FollowUp { number, session, input }) = follow_up else {
        return pursue_target(run, cancel).await;
    };
    if input.is_some() {
        loose_ends::abandon_children(run, &session);
    }
    let authority = {
        let state = run.state();
        let children: Vec<_> =
            state.lineage(&session).filter(|(id, _)| id.as_str() != PRIMARY).collect();
        let names = children.iter().rev().map(|(_, session)| &session.started.agent);
        names.fold(Authority::primary(run, &state.started.agent), |parent, name| {
            parent.child(run, name, &run.plan.agents[name])
        })
    };
    let (cause, worker) = (Cause::FollowUp { number }, Worker::Existing(session));
    let assignment = Assignment::new(cause, worker, authority, input.unwrap_or_default());
    assignment.carry_out(run, cancel, run.no_slot()).await.into()
}
