//! Runs the command of a `run` node, once however often the run is resumed.

use std::sync::Arc;

use zuno_schema::abridge;
use zuno_schema::event::*;
use zuno_schema::permission::Action;
use zuno_schema::plan::Command;
use zuno_tools::output::Cap;
use zuno_tools::runner::{self, Exit};
use zuno_tools::step::{self, Ended, MAX_OUTPUT_BYTES};
use zuno_tools::{Gate, Objection, Workspace};
use zuno_workflow::{CommandEnd, CommandTask, NO_EXIT};

use crate::ask::Answer;
use crate::session::Parent;
use crate::stopwatch::Stopwatch;
use crate::{consent, offload};

/// The tool name under which a `run` node's command appears in asks and denials.
const TOOL: &str = "run";

pub(super) async fn run(
    parent: &Parent<'_>,
    instance: Instance,
    task: CommandTask<'_>,
) -> CommandEnd {
    let (run, command) = (parent.run, task.command);
    let launched = Launched::new(abridge(&command.line.to_string()), command.idempotent);
    let is_uncertain =
        run.state().steps().get(&instance).is_some_and(|step| step.uncertain_command().is_some());
    match run.activity.take_decision(&instance) {
        Some(Decision::Skip) => return skipped(task.captures_output),
        None if is_uncertain => return uncertainty(&instance, &launched).into(),
        _ => {}
    }
    let mut step = runner::Step::default();
    step.variables = task.variables.clone();
    step.input = task.input.clone();
    step.splits_streams = task.captures_output;
    let is_dry = run.state().started.dry_run;
    if let Err(reason) = parent.may_go_on() {
        return reason.into();
    }
    if command.judged
        && !is_dry
        && let Err(failure) = judge(parent, command, &step).await
    {
        let is_denied = failure.kind == FailureKind::Denied;
        let mut end = CommandEnd::from(failure);
        end.denials = usize::from(is_denied);
        return end;
    }

    if let Some(stand_ins) = &run.tools.stand_ins {
        match stand_ins.command(&instance, &task) {
            Some(end) => return end,
            None if stand_ins.runs_commands() => {}
            None => return FailureKind::Command.because("it has no stand-in").into(),
        }
    }

    let workspace = workspace_of(parent, command).await;
    if !is_dry && workspace.confinement(true).is_ok_and(|confinement| confinement.can_write()) {
        let (checkpoints, by) = (&run.tools.checkpoints, Author::node(instance.clone()));
        let begin = checkpoints.begin(run.recorder, &workspace, by, None);
        if let Err(reason) = parent.cancel.guard(begin).await {
            return reason.into();
        }
    }
    let started = Event::CommandStarted(Step::new(instance.clone(), launched.clone()));
    let seq = run.recorder.record_small(None, started);
    let mut end = CommandEnd::default();
    end.exit_code = Some(NO_EXIT);
    if is_dry {
        end.exit_code = Some(0);
        return end;
    }
    // After a crash, the journal must know of every side effect that may have happened.
    if let Err(reason) = run.recorder.writer.synced(seq).await.and(parent.cancel.check()) {
        end.failure = Some(FailureKind::Cancelled.because(format!("it never started: {reason}")));
        return end;
    }
    let stopwatch = Stopwatch::start(run.clock.clone(), parent.stopwatch.clone());
    let cap = Cap::of(&run.plan.limits);
    let ended =
        parent.cancel.guard(step::run(&workspace, &command.line, step, task.timeout, cap)).await;
    stopwatch.stop();
    let ended = match ended {
        Ok(Ok(ended)) => ended,
        Ok(Err(error)) => {
            let message = format!("`{}` could not be started: {error}", launched.command);
            end.failure = Some(FailureKind::Command.because(message));
            return end;
        }
        // The `timeoutMs` of an enclosing node ends the command as its own timeout would.
        Err(reason) if reason.kind == FailureKind::Timeout => {
            end.failure = Some(reason);
            return end;
        }
        Err(reason) if command.idempotent => return reason.into(),
        Err(_) => return uncertainty(&instance, &launched).into(),
    };

    end.failure =
        failure_of(&ended, &launched.command, task.captures_output, task.timeout.as_millis());
    end.is_cut = ended.is_cut;
    if let Exit::Code(code) = ended.exit {
        end.exit_code = Some(code);
    }
    (end.text, end.output, end.denials) =
        (ended.text, ended.output.unwrap_or_default(), ended.denials.len());
    for objection in ended.denials {
        record_denial(parent, objection, None);
    }
    end
}

/// Takes the checkpoint after the command of `instance`, if that is one that may have changed files.
pub(super) async fn record_changes(parent: &Parent<'_>, instance: Instance) {
    let (recorder, checkpoints) = (parent.run.recorder, &parent.run.tools.checkpoints);
    checkpoints
        .end(recorder, &parent.authority.workspace, &Author::node(instance), &parent.cancel)
        .await;
}

/// The folder of `parent`, under the sandbox of `command`.
async fn workspace_of(parent: &Parent<'_>, command: &Command) -> Arc<Workspace> {
    let here = parent.authority.workspace.clone();
    match parent.run.tools.own_sandbox_of(command).cloned() {
        Some(own) => offload::blocking(move || own.in_place_of(&here)).await,
        None => here,
    }
}

fn uncertainty(instance: &Instance, launched: &Launched) -> Failure {
    let message = format!("`{}` began, and whether it took effect is unknown", launched.command);
    FailureKind::Uncertain
        .because(message)
        .advising(Advice::DecideCall { name: instance.to_string() })
}

/// The end of a command that a person skipped. It exits with 0, since any other code would make a
/// loop or a later resume run it again. If its output is needed it still fails, as there is none.
fn skipped(needs_output: bool) -> CommandEnd {
    let mut end = CommandEnd::default();
    (end.exit_code, end.was_skipped) = (Some(0), true);
    if needs_output {
        let failure = FailureKind::Command.because("it was skipped, and so has no output");
        end.failure = Some(failure.advising("resume once more to run it again"));
    }
    end
}

/// Fails if the user's own rules object to the command, unless that is an ask that a person grants.
async fn judge(parent: &Parent<'_>, command: &Command, step: &runner::Step) -> Result<(), Failure> {
    let (run, line) = (parent.run, &command.line);
    let gate = Gate::of_rules(
        parent.authority.workspace.clone(),
        &run.state().agent().clone(),
        &run.plan.command_rules,
        run.settings.yes,
    );
    let Some(objection) = step::judge(&gate, line, step).await else { return Ok(()) };
    let mut refusal = (objection.clone(), None);
    if objection.action == Action::Ask {
        let mut answer = Answer::Unattended;
        if let Some(asks) = &run.tools.asks {
            let ask =
                asks.draft(&parent.authority.name, TOOL, format!("`{line}`"), objection.clone());
            answer = consent::get(run, asks, ask, &parent.cancel).await?;
        }
        match consent::refusal(objection, answer, Cap::of(&run.plan.limits)) {
            Some(refused) => refusal = refused,
            None => return Ok(()),
        }
    }
    let (objection, advice) = refusal;
    let message =
        format!("permission denied for `{}`: {}", abridge(&objection.resource), objection.reason);
    record_denial(parent, objection, advice.clone());
    let advice =
        advice.unwrap_or_else(|| "trust the project's command, or change that rule".into());
    Err(FailureKind::Denied.because(message).advising(advice))
}

fn record_denial(parent: &Parent<'_>, objection: Objection, advice: Option<Advice>) {
    let denial = consent::denial(&parent.authority.name, TOOL, objection, advice);
    // A command of a workflow that a model called counts for that model's node too.
    let session = parent.caller.as_ref().map(|caller| &caller.session);
    parent.run.recorder.record_small(session, Event::PermissionDenied(denial));
}

fn failure_of(ended: &Ended, line: &str, needs_output: bool, timeout_ms: u128) -> Option<Failure> {
    let failure = match ended.exit {
        _ if needs_output && ended.output.is_none() => {
            let message = format!("`{line}` printed more than {} MiB", MAX_OUTPUT_BYTES >> 20);
            FailureKind::InvalidOutput.because(message).advising("have it write to a file instead")
        }
        Exit::Code(0) => return None,
        Exit::Code(code) => {
            FailureKind::Command.because(format!("`{line}` exited with code {code}"))
        }
        Exit::Signal(signal) => {
            FailureKind::Command.because(format!("`{line}` was killed by signal {signal}"))
        }
        _ => {
            let message = format!("`{line}` took longer than {timeout_ms} ms, and was killed");
            return Some(FailureKind::Timeout.because(message).advising("raise its `timeoutMs`"));
        }
    };
    if ended.hints.is_empty() {
        return Some(failure);
    }
    Some(
        failure
            .advising(format!("if the sandbox is the cause: {}", ended.hints.join("; ")).as_str()),
    )
}
