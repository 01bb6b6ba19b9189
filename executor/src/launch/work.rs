//! What a stretch is for: the run's own target, or a later prompt.

use zuno_schema::SessionId;
use zuno_schema::event::*;
use zuno_schema::plan::path::parse_path;

use super::loose_ends;
use crate::cancel::Cancel;
use crate::delegation::{Children, council, workflow};
use crate::offload;
use crate::run::Run;
use crate::session::{self, Assignment, Parent, Worker};
use crate::state::{PRIMARY, RunState};

pub(super) enum Work {
    Target,
    /// A later prompt, which may still be in its session's inbox.
    FollowUp {
        number: usize,
        session: SessionId,
    },
    /// A summary of the primary session's history, which a person has asked for.
    Compaction,
}

/// How some work ended.
pub(super) struct Ending {
    pub outcome: Outcome,
    pub nodes: Option<Vec<NodeResult>>,
    pub council: Option<CouncilResult>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, nodes: None, council: None }
    }
}

impl Work {
    /// The oldest prompt in the inbox of `session`.
    pub(super) fn next_prompt(state: &RunState, session: SessionId) -> Self {
        Self::FollowUp { number: state.last_follow_up() + 1, session }
    }

    /// What a resume without text goes on with. A prompt to the primary agent supersedes the run's
    /// first prompt. One to a child matters only once the run's own work is done.
    pub(super) fn unfinished(state: &RunState) -> Self {
        let mut latest_first = state.follow_ups.iter().rev();
        let is_done = state.outcome.as_ref().is_some_and(Outcome::is_completed);
        let follow_up = match latest_first.clone().next() {
            Some(latest @ (&number, _))
                if is_done && state.completed(&Cause::FollowUp { number }).is_none() =>
            {
                Some(latest)
            }
            _ => latest_first.find(|(_, session)| session.as_str() == PRIMARY),
        };
        follow_up.map_or(Self::Target, |(&number, session)| Self::FollowUp {
            number,
            session: session.clone(),
        })
    }

    /// The later prompts that their sessions were at work on when the run last stopped.
    pub(super) fn cut_short(state: &RunState) -> Vec<Self> {
        let mut prompts = Vec::new();
        for (id, session) in &state.sessions {
            let was_stopped = match &session.outcome {
                // Its process ended first.
                None => true,
                Some(outcome) => outcome.error.as_ref().is_some_and(|error| {
                    matches!(
                        error.kind,
                        FailureKind::Interrupted
                            | FailureKind::Budget
                            | FailureKind::Uncertain
                            | FailureKind::Waiting
                    )
                }),
            };
            if was_stopped && let Cause::FollowUp { number } = session.cause {
                prompts.push(Self::FollowUp { number, session: id.clone() });
            }
        }
        prompts
    }

    /// The child that this is for, if it is not the run's own work.
    pub(super) fn child(&self) -> Option<&SessionId> {
        match self {
            Self::FollowUp { session, .. } if session.as_str() != PRIMARY => Some(session),
            _ => None,
        }
    }

    /// The session that this is for, if it leaves the run's own outcome as it is.
    pub(super) fn aside(&self) -> Option<SessionId> {
        match self {
            Self::Compaction => Some(PRIMARY.into()),
            _ => self.child().cloned(),
        }
    }

    pub(super) async fn carry_out<'a>(&self, run: &'a Run<'a>, cancel: Cancel) -> Ending {
        let authority = run.primary_authority();
        let routing = authority.agent.routes.primary.clone().expect("preflight found this route");
        let model = routing.route.model.clone();
        // For a workflow or a council, the primary agent lends its authority and is not called.
        let parent = Parent {
            run,
            authority,
            model,
            caller: None,
            cancel,
            stopwatch: None,
            delegation: &Children,
        };
        if let Self::FollowUp { number, session } = self {
            return follow_up(&parent, Cause::FollowUp { number: *number }, session).await.into();
        }
        if let Self::Compaction = self {
            return compact(&parent).await.into();
        }
        let (target, input) = {
            let started = &run.state().started;
            (started.target.clone(), started.input.clone())
        };
        match target {
            Target::Agent => {
                let assignment = Assignment::new(
                    Cause::Prompt,
                    Worker::New(routing),
                    parent.authority.clone(),
                    input,
                );
                assignment.carry_out(&parent, None).await.into()
            }
            Target::Workflow(name) => {
                let (inputs, only) = {
                    let started = &run.state().started;
                    (started.inputs.clone(), started.only.clone())
                };
                let nodes = &run.plan.workflows[&name].nodes;
                let Ok(only) =
                    only.map_or(Ok(Vec::new()), |path| parse_path(&run.plan, nodes, &path))
                else {
                    return Outcome::from(
                        FailureKind::Unsupported.because("the run is for an unknown node"),
                    )
                    .into();
                };
                let (outcome, nodes) = workflow::run(&parent, &name, input, inputs, only).await;
                Ending { nodes: Some(nodes), ..outcome.into() }
            }
            Target::Council(name) => {
                let (outcome, result) = council::run(&parent, &name, input).await;
                Ending { council: Some(result), ..outcome.into() }
            }
        }
    }
}

async fn compact(primary: &Parent<'_>) -> Outcome {
    let (run, id) = (primary.run, &SessionId::from(PRIMARY));
    // A summary ends a turn's open calls as a new prompt does.
    let ended = run.state().sessions[id].outcome.clone();
    loose_ends::abandon_children(run, id).await;
    session::skip_uncertain_call(run, id);
    let done = session::compact_now(run, id, &primary.cancel).await;
    // Record the session's earlier outcome again. If it has none, its process had died.
    let ended =
        ended.unwrap_or_else(|| FailureKind::Interrupted.because("its process ended").into());
    run.recorder.record(Some(id), Event::SessionFinished(ended)).await;
    done.map_or_else(Outcome::from, |()| Outcome::completed(""))
}

async fn follow_up(primary: &Parent<'_>, cause: Cause, id: &SessionId) -> Outcome {
    let run = primary.run;
    let mut authority = primary.authority.clone();
    let children: Vec<_> = run
        .state()
        .lineage(id)
        .filter(|(id, _)| id.as_str() != PRIMARY)
        .map(|(_, session)| session.started.agent.clone())
        .collect();
    for agent in children.iter().rev() {
        // The session may have begun under another plan.
        if !run.plan.agents.contains_key(agent) {
            return FailureKind::Unsupported
                .because(format!("the plan lacks `{agent}`, of session {id}"))
                .into();
        }
        authority = authority.child(agent);
    }

    let assigned = run.state().assigned.get(&cause).map(|assigned| assigned.input.clone());
    if assigned.is_none() {
        loose_ends::abandon_children(run, id).await;
    }
    let prompt =
        assigned.unwrap_or_else(|| run.state().sessions[id].next_input(InputMode::Prompt).cloned());
    let bytes = prompt.as_deref().map_or(0, offload::input_bytes);
    let input = offload::sized(bytes, move || prompt.as_deref().cloned().unwrap_or_default()).await;
    Assignment::new(cause, Worker::Existing(id.clone()), authority, input)
        .carry_out(primary, None)
        .await
}
