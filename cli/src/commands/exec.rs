//! `zuno exec`, `zuno run` and `zuno resume`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Read};
use std::rc::Rc;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use zuno_executor::state::RunState;
use zuno_executor::{
    Environment, Flags, Machine, Refusal, Resume, Start, load_plan, require_digest,
};
use zuno_schema::event::{FailureKind, Target};
use zuno_schema::plan::Sealed;
use zuno_schema::{AgentName, NodeId};

use crate::args::{ExecArgs, Format, ResumeArgs, RunArgs, RunFlags, Work};
use crate::exit::{Exit, Fault};
use crate::view::progress::Progress;
use crate::{terminal, view};

const LARGEST_PROMPT: u64 = 32 << 20;

pub(crate) fn exec(args: ExecArgs) -> Result<Exit, Fault> {
    let plan = load_plan(&args.plan, None)?;
    start(plan, args.agent.map(Into::into), BTreeMap::new(), args.work)
}

pub(crate) fn run(args: RunArgs) -> Result<Exit, Fault> {
    let compilation = super::compile(&super::options(args.compile)?);
    let frozen = compilation
        .freeze()
        .ok_or_else(|| super::config_errors(&compilation).exit(Exit::Refused))?;
    drop(compilation);
    start(frozen.plan, None, frozen.secrets, args.work)
}

fn start(
    plan: Sealed,
    agent: Option<AgentName>,
    secrets: BTreeMap<String, String>,
    work: Work,
) -> Result<Exit, Fault> {
    work.digest.as_deref().map_or(Ok(()), |digest| require_digest(&plan, digest))?;
    let target = match (work.workflow, work.council) {
        (Some(name), _) => Target::Workflow(name.into()),
        (None, Some(name)) => Target::Council(name.into()),
        (None, None) => Target::Agent,
    };
    let mut prompt =
        work.prompt.map(read_prompt).transpose()?.filter(|text| !text.trim().is_empty());
    if prompt.is_none() && work.flags.files.is_empty() && !matches!(target, Target::Workflow(_)) {
        let fault = Fault::usage("there is no prompt")
            .help("say what to do, in quotes, or pass `--workflow NAME`");
        prompt = Some(
            work.dry_run
                .then(|| "[dry run: placeholder for the prompt]".to_owned())
                .ok_or(fault)?,
        );
    }
    let workspace = super::workspace()?;
    let start = Start {
        reuse: work
            .reuse
            .map(|name| Ok::<_, Fault>(super::store()?.find_to_reuse(&name, &workspace, &target)?))
            .transpose()?,
        files: work.flags.files.clone(),
        skills: work.skills.into_iter().map(Into::into).collect(),
        dry_run: work.dry_run,
        flags: flags(&work.flags),
        plan,
        workspace,
        agent,
        target,
        prompt,
    };
    let nodes = match &start.target {
        Target::Workflow(name) => {
            start.plan.workflows.get(name).map(|workflow| workflow.nodes.as_slice())
        }
        Target::Agent | Target::Council(_) => None,
    };
    let nodes = nodes.unwrap_or_default().iter().map(|node| node.id.clone()).collect();
    supervise(work.flags.format, nodes, secrets, async |machine| {
        zuno_executor::start(start, machine).await
    })
}

pub(crate) fn resume(args: ResumeArgs) -> Result<Exit, Fault> {
    let text = args.text.map(read_prompt).transpose()?;
    if text.as_ref().map_or(!args.flags.files.is_empty(), |text| text.trim().is_empty()) {
        return Err(
            Fault::usage("there is no text for the session").help("say what to do next, in quotes")
        );
    }
    let resume = Resume {
        run: super::store()?.find(&args.run, &super::workspace()?)?,
        text,
        files: args
            .flags
            .files
            .iter()
            .map(|path| Ok(super::workspace()?.join(path)))
            .collect::<Result<_, Fault>>()?,
        session: args.session.map(Into::into),
        retry: args.retry,
        skip: args.skip,
        flags: flags(&args.flags),
    };
    supervise(args.flags.format, Vec::new(), BTreeMap::new(), async |machine| {
        zuno_executor::resume(resume, machine).await
    })
}

fn read_prompt(argument: String) -> Result<String, Fault> {
    if argument != "-" {
        return Ok(argument);
    }
    match io::read_to_string(io::stdin().take(LARGEST_PROMPT + 1)) {
        Ok(text) if text.len() as u64 <= LARGEST_PROMPT => {
            Ok(text.trim_start_matches('\u{feff}').trim_end().to_owned())
        }
        Ok(_) => Err(Fault::usage("the prompt is larger than the limit of 32 MiB")),
        Err(error) => {
            Err(Fault::usage(format!("cannot read the prompt from standard input: {error}")))
        }
    }
}

fn flags(flags: &RunFlags) -> Flags {
    let RunFlags {
        max_cost,
        max_tokens,
        max_sessions,
        timeout,
        fail_fast,
        yes,
        sandbox_on_unavailable,
        ..
    } = *flags;
    Flags { max_cost, max_tokens, max_sessions, timeout, fail_fast, yes, sandbox_on_unavailable }
}

/// Runs `work` with progress and signal handling, and prints how it ended.
fn supervise(
    format: Format,
    nodes: Vec<NodeId>,
    secrets: BTreeMap<String, String>,
    work: impl AsyncFnOnce(Machine) -> Result<RunState, Refusal>,
) -> Result<Exit, Fault> {
    let progress = Rc::new(Progress::new(format, nodes));
    let interrupt = CancellationToken::new();
    let machine = Machine {
        environment: Environment::of_process().with(secrets),
        store: super::store()?,
        host: progress.clone(),
        interrupt: interrupt.clone(),
    };
    let ended = super::block_on(async {
        tokio::select! {
            biased;
            watched = watch_signals(&interrupt) => Err(match watched {
                Ok(()) => Fault::new("stopped at once")
                    .exit(Exit::Interrupted)
                    .help("go on with `zuno resume last`"),
                Err(error) => Fault::new(format!("cannot listen for signals: {error}")),
            }),
            ended = work(machine) => ended.map_err(Fault::from),
            never = progress.animate() => match never {},
        }
    });
    progress.clear();
    let state = ended??;
    let finished =
        state.finished.as_ref().ok_or_else(|| Fault::new("the run ended without a result"))?;
    if format == Format::Text && !state.started.dry_run {
        terminal::out(&view::summary::result(finished));
    }
    terminal::err(&view::summary::summary(&state, finished));
    Ok(match finished.outcome.error.as_ref().map(|error| error.kind) {
        None => Exit::Success,
        Some(FailureKind::Budget) => Exit::BudgetSpent,
        Some(FailureKind::Interrupted) => Exit::Interrupted,
        Some(_) => Exit::Failure,
    })
}

/// The first signal stops the run in good order. This returns on the second.
async fn watch_signals(interrupt: &CancellationToken) -> io::Result<()> {
    let (mut ctrl_c, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Under `nohup` a hang-up is to be ignored, and standard error is then no terminal.
    let mut hangup =
        io::stderr().is_terminal().then(|| signal(SignalKind::hangup())).transpose()?;
    loop {
        let is_insistent = tokio::select! {
            _ = ctrl_c.recv() => interrupt.is_cancelled(),
            _ = terminate.recv() => interrupt.is_cancelled(),
            // A closing terminal sends several.
            Some(()) = async { hangup.as_mut()?.recv().await } => false,
        };
        if is_insistent {
            return Ok(());
        }
        interrupt.cancel();
    }
}
