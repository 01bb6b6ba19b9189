//! Starts and resumes runs: everything between a plan and its last event.

mod input;
mod loose_ends;
mod preflight;
mod reach;
mod resume;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use zuno_schema::config::OnUnavailable;
use zuno_schema::event::{self, *};
use zuno_schema::plan::{Budget, Sealed};
use zuno_schema::{AgentName, RunId, SkillName};

use self::preflight::Goal;
pub use self::resume::{Resume, resume};
use crate::authority::Authority;
use crate::cancel::Cancel;
use crate::reuse::{self, Reusable};
use crate::run::{Host, Run, Setup};
use crate::session::{Assignment, Parent, Worker};
use crate::state::RunState;
use crate::store::{Store, new_run_id};
use crate::{Refusal, council, workflow};
use zuno_schema::Environment;

/// Where a run happens.
#[derive(Clone)]
pub struct Machine {
    pub environment: Environment,
    pub store: Store,
    pub host: Rc<dyn Host>,
    /// Cancelling this stops the run in good order.
    pub interrupt: CancellationToken,
}

/// The flags that both a new and a resumed run take.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_sessions: Option<u64>,
    pub timeout: Option<Duration>,
    pub fail_fast: bool,
    pub yes: bool,
    pub sandbox_on_unavailable: Option<OnUnavailable>,
}

pub struct Start {
    pub plan: Sealed,
    /// A canonical path.
    pub workspace: PathBuf,
    /// Default: the plan's.
    pub agent: Option<AgentName>,
    pub target: Target,
    pub prompt: Option<String>,
    pub files: Vec<PathBuf>,
    pub skills: Vec<SkillName>,
    pub reuse: Option<RunId>,
    pub dry_run: bool,
    pub flags: Flags,
}

impl Flags {
    /// Each limit that is given replaces the one in `budget`.
    fn replace(&self, budget: &Budget) -> Budget {
        Budget {
            max_cost: self.max_cost.or(budget.max_cost),
            max_tokens: self.max_tokens.or(budget.max_tokens),
            max_sessions: self.max_sessions.unwrap_or(budget.max_sessions),
            timeout_ms: self
                .timeout
                .map(|it| it.as_millis().try_into().unwrap_or(u64::MAX))
                .or(budget.timeout_ms),
        }
    }

    /// A new run stays within the budget that was reviewed.
    fn lower(&self, budget: &Budget) -> Budget {
        let wanted = self.replace(budget);
        Budget {
            max_cost: wanted.max_cost.into_iter().chain(budget.max_cost).reduce(f64::min),
            max_tokens: wanted.max_tokens.into_iter().chain(budget.max_tokens).min(),
            max_sessions: wanted.max_sessions.min(budget.max_sessions),
            timeout_ms: wanted.timeout_ms.into_iter().chain(budget.timeout_ms).min(),
        }
    }
}

/// The final state always has `finished` set.
pub async fn start(start: Start, machine: Machine) -> Result<RunState, Refusal> {
    start_with(start, machine, |_| {}).await
}

/// `adjust` is for tests on a paused clock, which cannot wait on a socket.
pub(crate) async fn start_with(
    start: Start,
    machine: Machine,
    adjust: impl FnOnce(&mut Setup),
) -> Result<RunState, Refusal> {
    let Start { plan, workspace, agent, target, prompt, files, skills, reuse, dry_run, flags } =
        start;
    let agent = agent.unwrap_or_else(|| plan.default_agent.clone());
    let settings = Settings {
        budget: flags.lower(&plan.limits.budget),
        fail_fast: flags.fail_fast,
        yes: flags.yes,
        sandbox_on_unavailable: flags.sandbox_on_unavailable.unwrap_or(plan.sandbox.on_unavailable),
    };
    let mut warnings = Vec::new();
    if settings.budget != flags.replace(&plan.limits.budget) {
        warnings
            .push("a flag can only lower the plan's budget, so the plan's limit stands".to_owned());
    }
    let input = input::gather(prompt, &files, &workspace)?;
    let earlier = reuse.as_ref().map(|run| machine.store.state(run)).transpose()?;
    let commit = if dry_run { None } else { commit_of(&workspace) };

    let goal = Goal { agent: &agent, target: &target, input: &input, skills: &skills, dry_run };
    let mut setup =
        preflight::prepare(plan, workspace, settings.clone(), &goal, &machine, &mut warnings)
            .await?;
    adjust(&mut setup);
    if let Some(earlier) = &earlier {
        setup.reusable = Reusable::of(earlier);
        let run = &earlier.started.run;
        let origins = setup.reusable.origins();
        warnings.extend(origins.is_empty().then(|| format!("run {run} has no node to reuse")));
        let older = origins.into_iter().filter(|origin| *origin != run);
        let oldest =
            older.filter_map(|it| machine.store.state(it).ok()).min_by_key(|it| it.last_time);
        let earlier = oldest.as_ref().unwrap_or(earlier);
        let drift =
            reuse::drift(earlier, &setup.workspace, commit.as_deref(), &setup.runs_folder).await;
        let run = &earlier.started.run;
        warnings.extend(drift.map(|how| {
            format!(
                "the workspace has changed since run {run} ({how}), so reused results may be stale"
            )
        }));
    }

    let id = new_run_id();
    let journal =
        (!dry_run).then(|| machine.store.create(&id, &setup.plan.to_text())).transpose()?;
    let started = RunStarted {
        run: id,
        format: event::FORMAT,
        digest: setup.plan.digest().clone(),
        workspace: setup.workspace.to_string_lossy().into_owned(),
        commit,
        agent,
        target,
        input,
        skills,
        settings,
        reuse,
        dry_run,
    };
    let run = Run::begin(setup, started, journal);
    drive(&run, warnings, &machine.interrupt, async |cancel| pursue_target(&run, cancel).await)
        .await;
    Ok(run.into_state())
}

fn commit_of(workspace: &Path) -> Option<String> {
    workspace.ancestors().find(|folder| folder.join(".git").exists())?;
    let mut git = Command::new("git");
    let output = git
        .args(["rev-parse", "HEAD"])
        .current_dir(workspace)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// How the work of one process ended.
struct Ending {
    outcome: Outcome,
    nodes: Option<Vec<NodeResult>>,
    council: Option<CouncilResult>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, nodes: None, council: None }
    }
}

/// Under `--workflow` and `--council` the primary agent lends its authority, and is not called.
async fn pursue_target(run: &Run, cancel: Cancel) -> Ending {
    let RunStarted { agent, target, input, .. } = run.state().started.clone();
    let authority = Authority::primary(run, &agent);
    let routing =
        authority.agent.routes.primary.clone().expect("preflight found the primary agent's route");
    let parent = Parent { authority, model: routing.route.model.clone(), caller: None, cancel };
    match target {
        Target::Agent => {
            let assignment =
                Assignment::new(Cause::Prompt, Worker::New(routing), parent.authority, input);
            assignment.carry_out(run, parent.cancel, run.no_slot()).await.into()
        }
        Target::Workflow(name) => {
            let (outcome, nodes) = workflow::run(run, &parent, &name, &input).await;
            Ending { nodes: Some(nodes), ..outcome.into() }
        }
        Target::Council(name) => {
            let (outcome, result) = council::run(run, &parent, &name, &input).await;
            Ending { council: Some(result), ..outcome.into() }
        }
    }
}

/// Runs `work` until it ends or is stopped and has drained, then writes the last event.
async fn drive(
    run: &Run,
    warnings: Vec<String>,
    interrupt: &CancellationToken,
    work: impl AsyncFnOnce(Cancel) -> Ending,
) {
    let mut seen = HashSet::new();
    warnings.into_iter().filter(|it| seen.insert(it.clone())).for_each(|warning| run.warn(warning));
    run.servers
        .listings()
        .for_each(|(server, tools)| run.emit(None, Event::McpConnected { server, tools }));

    let limit = run.settings.budget.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
    let left = limit.saturating_sub(run.state().running_time);
    let out_of_time = FailureKind::Budget.because(format!(
        "the time budget of {limit:?} is spent; resume with a higher `--timeout`"
    ));
    let cancel = Cancel::default();
    if left.is_zero() {
        cancel.cancel(out_of_time.clone());
    }
    let stop = async {
        match interrupt.run_until_cancelled(tokio::time::sleep(left)).await {
            Some(()) => out_of_time,
            None => FailureKind::Interrupted.because("the run was interrupted"),
        }
    };
    let Ending { mut outcome, nodes, council } = cancel.on(stop, work(cancel.clone())).await;

    // What stopped the whole run explains more than how one of its parts ended.
    let stopped = cancel.check().err().filter(|_| !outcome.is_completed());
    if let Some(reason) = stopped.or(run.proceed().err()) {
        outcome = Outcome { output: outcome.output, ..reason.into() };
    }
    let finished = {
        let state = run.state();
        let (denials, warnings) = (state.denials.clone(), state.warnings.clone());
        RunFinished {
            outcome,
            usage: state.usage,
            agents: state.usage_by_agent(),
            nodes,
            council,
            denials,
            warnings,
        }
    };
    run.emit(None, Event::RunFinished(Box::new(finished)));
}
