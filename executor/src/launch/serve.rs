//! Keeps a run going from one stretch to the next, until it ends.

use std::path::PathBuf;
use std::sync::Arc;

use zuno_schema::AgentName;
use zuno_schema::config::OnUnavailable;
use zuno_schema::event::{Cause, Event, Input, Outcome, Target};
use zuno_schema::plan::Sealed;
use zuno_tools::checkpoint::Store;

use super::checks::Goal;
use super::preflight::{self, Checked, Findings};
use super::run_worktree::Workplace;
use super::seams::Launch;
use super::work::Work;
use super::{inbox, loose_ends, options, stretch};
use crate::checkpoints::RUN_CHECKOUT;
use crate::journal::plan_file;
use crate::link::{Command, ForInbox, InputError};
use crate::refusal::Refusal;
use crate::run::Run;
use crate::verify::Verified;
use crate::{offload, session};

/// How a process begins with a run.
pub(super) enum First {
    /// With work whose stretch has begun.
    Work(Work),
    /// By waiting for a prompt. The findings are recorded only once a stretch begins.
    Wait(Box<Findings>),
}

/// Does the first work, and then each prompt that comes.
pub(super) async fn serve(launch: &mut Launch, mut run: Run<'_>, first: First) {
    let mut next = match first {
        First::Work(work) => Some(work),
        First::Wait(findings) => {
            let digest = run.plan.digest().clone();
            let work = wait_for_prompt(launch, &mut run).await;
            if work.is_some() {
                if *run.plan.digest() == digest {
                    findings.record(launch, &run).await;
                }
                loose_ends::settle_jobs(&run).await;
            }
            work
        }
    };
    while let Some(work) = next {
        let goes_on = stretch::run(launch, &run, work).await;
        next = if goes_on { begin_waiting_prompt(&run) } else { None };
        if next.is_none() {
            next = wait_for_prompt(launch, &mut run).await;
        }
    }
    remove_checkouts(&run).await;
    preflight::shut_down(run.tools).await;
}

/// Leaves only the checkouts in which unfinished work will go on.
async fn remove_checkouts(run: &Run<'_>) {
    let (has_any, is_completed) = {
        let state = run.state();
        (
            state.started.worktree.is_some() || state.files().has_worktrees(),
            state.outcome.as_ref().is_some_and(Outcome::is_completed),
        )
    };
    if !has_any {
        return;
    }
    let keeps_own = run.tools.checkpoints.keeps_own.get();
    let remove = move |store: &Arc<Store>| {
        let is_done =
            |top: &PathBuf| if top.ends_with(RUN_CHECKOUT) { !keeps_own } else { is_completed };
        store
            .checkouts()
            .iter()
            .filter(|top| is_done(top))
            .try_for_each(|top| store.remove_checkout(top))
    };
    // The journal has ended, so there is nobody to tell. Pruning the run removes what is left.
    let _ = run.tools.checkpoints.work(run.recorder, remove).await;
}

fn begin_waiting_prompt(run: &Run<'_>) -> Option<Work> {
    let session = inbox::prompted(run).into_iter().next()?;
    let work = Work::next_prompt(&run.state(), session);
    stretch::begin(run, &work);
    Some(work)
}

/// Serves the handle between stretches. Returns the work of the next, or `None` at the run's end.
async fn wait_for_prompt(launch: &mut Launch, run: &mut Run<'_>) -> Option<Work> {
    let interrupt = launch.link.interrupt.clone();
    while launch.seams.stays_open {
        match interrupt.run_until_cancelled(launch.commands.recv()).await?? {
            Command::Send(message, reply) => match begin_prompt(launch, run, message).await {
                Ok((work, seq)) => {
                    // A sync that fails also fails the stretch, before its first request.
                    if let Some(synced) =
                        interrupt.run_until_cancelled(run.recorder.writer.synced(seq)).await
                    {
                        let _ = reply.send(synced.map_err(InputError::from));
                    }
                    return Some(work);
                }
                Err(error) => {
                    let _ = reply.send(Err(error));
                }
            },
            Command::CancelSession(id, reply) => {
                let _ = reply.send(stretch::cancel_session(run, id));
            }
            Command::ChangePlan(plan, agent, reply) => {
                let _ = reply.send(change_plan(launch, run, plan, agent).await);
            }
            Command::Compact(reply) => match session::check_compactable(run) {
                Ok(()) => {
                    launch.link.renew_stop();
                    stretch::begin(run, &Work::Compaction);
                    let _ = reply.send(Ok(()));
                    return Some(Work::Compaction);
                }
                Err(reason) => {
                    let _ = reply.send(Err(InputError::CannotCompact(reason)));
                }
            },
            Command::Withdraw(reply) => {
                let _ = reply.send(inbox::withdraw(run).await);
            }
            Command::Close => break,
        }
    }
    None
}

/// Returns the work, and the `seq` of the prompt's record.
async fn begin_prompt(
    launch: &Launch,
    run: &Run<'_>,
    message: ForInbox,
) -> Result<(Work, u64), InputError> {
    let id = inbox::check(run, &message)?;
    launch.link.renew_stop();
    let work = Work::next_prompt(&run.state(), id.clone());
    stretch::begin(run, &work);
    Ok((work, inbox::add(run, &id, message.mode, message.input).await?))
}

/// Replaces `run` with one that is built whole for the new plan, or leaves it as it is.
async fn change_plan(
    launch: &mut Launch,
    run: &mut Run<'_>,
    plan: Sealed,
    agent: Option<AgentName>,
) -> Result<(), InputError> {
    let recorder = run.recorder;
    let (goal, first_digest) = {
        let state = run.state();
        if state.started.target != Target::Agent {
            return Err(Refusal::NoPrimarySession.into());
        }
        let mut settings = run.settings.clone();
        settings.budget = options::lower(&settings.budget, &plan.limits.budget);
        if plan.sandbox.on_unavailable == OnUnavailable::Deny
            && run.plan.sandbox.on_unavailable != OnUnavailable::Deny
        {
            settings.sandbox_on_unavailable = OnUnavailable::Deny;
        }
        let agent = agent.unwrap_or_else(|| state.agent().clone());
        let (skills, dry_run) = (state.started.skills.clone(), state.started.dry_run);
        (
            Goal {
                agent,
                target: Target::Agent,
                skills,
                settings,
                dry_run,
                place: Workplace::of(&state),
                models: state.models_of_children(),
            },
            state.started.digest.clone(),
        )
    };
    let (agent, timeout_ms) = (goal.agent.clone(), goal.settings.budget.timeout_ms);
    let (seams, root) = (launch.seams.clone(), PathBuf::from(&run.state().started.workspace));
    let id = run.state().started.run.clone();
    let earlier_plans = [launch.earlier_plans.as_slice(), std::slice::from_ref(&run.plan)].concat();
    let check = move || {
        let text = plan.to_text();
        Ok::<_, Refusal>((
            Checked::new(
                &seams,
                Verified::new(plan)?,
                &id,
                root,
                goal,
                &Input::default(),
                &earlier_plans,
            )?,
            text,
        ))
    };
    launch.link.renew_stop();
    let prepare = async {
        let (checked, text) = offload::blocking(check).await?;
        Ok((checked.prepare(launch).await?, text))
    };
    let (prepared, text) = launch.set_up(timeout_ms, prepare).await?;
    let digest = prepared.plan.digest().clone();
    if let Err(failure) = recorder.writer.put(plan_file(&digest, &first_digest), text).await {
        prepared.abandon().await;
        return Err(failure.into());
    }

    recorder.set_mask(prepared.mask.clone());
    let (new, findings) = prepared.into_run(&launch.seams, recorder);
    let old = std::mem::replace(run, new);
    // Keep the list of interrupted sessions, so that they still take prompts under the new plan.
    run.activity = old.activity;
    let authority = run.authority_of(&agent);
    let primary = authority.agent.routes.primary.as_ref();
    let primary = primary
        .map(|routing| Box::new(session::describe(run, &authority, routing, &Cause::Prompt)));
    let seq = recorder.record_small(
        None,
        Event::PlanChanged { digest, agent, settings: run.settings.clone(), primary },
    );
    launch.earlier_plans.push(old.plan);
    findings.record(launch, run).await;
    preflight::shut_down(old.tools).await;
    Ok(recorder.writer.synced(seq).await?)
}
