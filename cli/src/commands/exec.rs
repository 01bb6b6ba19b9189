//! `zuno exec`, `zuno run` and `zuno resume`.

use std::collections::BTreeMap;
use std::io::{self, Read};

use zuno_executor::{Engine, Environment, Flags, Resume, Start, load_plan, require_digest};
use zuno_schema::AgentName;
use zuno_schema::event::Target;
use zuno_schema::plan::Sealed;

use crate::args::{ExecArgs, ResumeArgs, RunArgs, RunFlags, StartArgs};
use crate::exit::{CommandError, Exit};
use crate::live::{self, supervise};

const MAX_PROMPT_BYTES: u64 = 32 << 20;

pub(crate) fn exec(args: ExecArgs) -> Result<Exit, CommandError> {
    let plan = load_plan(&args.plan, None)?;
    start(plan, args.agent.map(Into::into), BTreeMap::new(), args.work)
}

pub(crate) fn run(args: RunArgs) -> Result<Exit, CommandError> {
    let compilation = super::compile(&super::options(args.compile)?);
    let Some(frozen) = compilation.freeze() else {
        return Err(super::config_errors(&compilation).exit(Exit::Refused));
    };
    drop(compilation);
    start(frozen.plan, None, frozen.secrets, args.work)
}

/// `secrets` are the credentials that the config has written out, by the variable that stands for
/// each in the plan.
fn start(
    plan: Sealed,
    agent: Option<AgentName>,
    secrets: BTreeMap<String, String>,
    work: StartArgs,
) -> Result<Exit, CommandError> {
    if let Some(digest) = &work.digest {
        require_digest(&plan, digest)?;
    }
    let target = match (work.workflow, work.council) {
        (Some(name), _) => Target::Workflow(name.into()),
        (None, Some(name)) => Target::Council(name.into()),
        (None, None) => Target::Agent,
    };
    let mut prompt =
        work.prompt.map(read_prompt).transpose()?.filter(|text| !text.trim().is_empty());
    if prompt.is_none() && work.flags.files.is_empty() && !matches!(target, Target::Workflow(_)) {
        if !work.dry_run {
            return Err(CommandError::usage("there is no prompt")
                .help("say what to do, in quotes, or pass `--workflow NAME`"));
        }
        prompt = Some("[dry run: placeholder for the prompt]".to_owned());
    }
    let (store, workspace) = (super::store()?, super::workspace()?);
    let reuse =
        work.reuse.map(|name| store.find_to_reuse(&name, &workspace, &target)).transpose()?;

    let mut options = display_options(&work.flags);
    options.dry_run = work.dry_run;
    options.secret_names = secrets.keys().cloned().collect();
    if let Target::Workflow(name) = &target
        && let Some(workflow) = plan.workflows.get(name)
    {
        options.nodes = workflow.nodes.iter().map(|node| node.id.clone()).collect();
    }
    let start = Start {
        flags: flags(&work.flags),
        files: work.flags.files,
        skills: work.skills.into_iter().map(Into::into).collect(),
        dry_run: work.dry_run,
        plan,
        workspace,
        agent,
        target,
        prompt,
        reuse,
    };
    let engine = Engine::new(Environment::of_process().with(secrets), store);
    super::block_on(supervise(engine, options, work.flags.timeout, |engine| engine.start(start)))?
}

pub(crate) fn resume(args: ResumeArgs) -> Result<Exit, CommandError> {
    let text = args.text.map(read_prompt).transpose()?;
    let lacks_text = match &text {
        Some(text) => text.trim().is_empty(),
        None => !args.flags.files.is_empty(),
    };
    if lacks_text {
        return Err(CommandError::usage("there is no text for the session")
            .help("say what to do next, in quotes"));
    }
    let (store, here) = (super::store()?, super::workspace()?);
    let resume = Resume {
        run: store.find(&args.run, &here)?,
        text,
        // The run's workspace may be another folder.
        files: args.flags.files.iter().map(|path| here.join(path)).collect(),
        session: args.session.map(Into::into),
        retry: args.retry,
        skip: args.skip,
        flags: flags(&args.flags),
    };
    let (engine, options) =
        (Engine::new(Environment::of_process(), store), display_options(&args.flags));
    super::block_on(supervise(engine, options, args.flags.timeout, |engine| engine.resume(resume)))?
}

fn read_prompt(argument: String) -> Result<String, CommandError> {
    if argument != "-" {
        return Ok(argument);
    }
    let text = io::read_to_string(io::stdin().take(MAX_PROMPT_BYTES + 1)).map_err(|error| {
        CommandError::usage(format!("cannot read the prompt from standard input: {error}"))
    })?;
    if text.len() as u64 > MAX_PROMPT_BYTES {
        return Err(CommandError::usage("the prompt is larger than the limit of 32 MiB"));
    }
    Ok(text.trim_start_matches('\u{feff}').trim_end().to_owned())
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

fn display_options(flags: &RunFlags) -> live::Options {
    let RunFlags { format, stream, .. } = *flags;
    live::Options { format, stream, dry_run: false, nodes: Vec::new(), secret_names: Vec::new() }
}
