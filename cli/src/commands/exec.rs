//! `zuno exec`, `zuno run` and `zuno resume`.

use std::collections::BTreeMap;
use std::io::{self, Read};

use zuno_compiler::Options;
use zuno_executor::{
    Engine, Environment, Flags, Resume, Start, StartOptions, Store, load_plan, require_digest,
};
use zuno_schema::event::{Ruling, Target};
use zuno_schema::plan::Sealed;
use zuno_schema::{AgentName, RunId};

use crate::args::{ExecArgs, LimitFlags, ResumeArgs, RunArgs, RunFlags, StartArgs};
use crate::conversation::secrets_for;
use crate::exit::{CommandError, Exit};
use crate::live::{self, supervise};

const MAX_PROMPT_BYTES: u64 = 32 << 20;

pub(crate) fn exec(args: ExecArgs) -> Result<Exit, CommandError> {
    let plan = load_plan(&args.plan, None)?;
    start(
        plan,
        args.agent.map(Into::into),
        Environment::of_process(),
        display_options(&args.work.flags),
        args.work,
    )
}

pub(crate) fn run(args: RunArgs) -> Result<Exit, CommandError> {
    // A resume finds the credentials again only in config that needs none of these flags.
    let needs_flags = !args.compile.configs.is_empty() || args.compile.trust_project;
    let compilation = super::compile(&super::options(args.compile)?);
    let Some(frozen) = compilation.freeze() else {
        return Err(super::config_errors(&compilation).exit(Exit::Refused));
    };
    if !args.work.flags.limits.yes && !args.work.dry_run {
        super::trust::confirm_run(&compilation)?;
    }
    drop(compilation);
    let mut options = display_options(&args.work.flags);
    if needs_flags {
        options.secret_names = frozen.secrets.keys().cloned().collect();
    }
    start(frozen.plan, None, Environment::of_process().with(frozen.secrets), options, args.work)
}

fn start(
    plan: Sealed,
    agent: Option<AgentName>,
    environment: Environment,
    mut options: live::Options,
    work: StartArgs,
) -> Result<Exit, CommandError> {
    if let Some(digest) = &work.digest {
        require_digest(&plan, digest)?;
    }
    let (target, prompt) = (target(&work), prompt(&work)?);
    if prompt.is_none() && needs_prompt(&work) {
        return Err(CommandError::usage("there is no prompt")
            .help("say what to do, in quotes, or pass `--workflow NAME`"));
    }
    let (store, workspace) = (super::store()?, super::workspace()?);
    let reuse =
        work.reuse.map(|name| store.find_to_reuse(&name, &workspace, &target)).transpose()?;

    options.dry_run = work.dry_run;
    options.prompts_of = work.verbose.then(|| plan.clone());
    let mut for_workflow = StartOptions::default();
    for_workflow.only = work.only;
    if let Target::Workflow(name) = &target
        && let Some(workflow) = plan.workflows.get(name)
    {
        options.nodes = workflow.nodes.iter().map(|node| node.id.clone()).collect();
        for_workflow.inputs =
            super::inputs::gather(workflow, work.inputs_file.as_deref(), work.inputs)?;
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
    let engine = Engine::new(environment, store).in_worktree(work.worktree);
    super::block_on(supervise(
        engine,
        &super::state_folder()?,
        options,
        work.flags.limits.timeout,
        |engine| engine.start_with(start, for_workflow),
    ))?
}

pub(super) fn target(work: &StartArgs) -> Target {
    match (&work.workflow, &work.council) {
        (Some(name), _) => Target::Workflow(name.as_str().into()),
        (None, Some(name)) => Target::Council(name.as_str().into()),
        (None, None) => Target::Agent,
    }
}

pub(super) fn needs_prompt(work: &StartArgs) -> bool {
    work.flags.files.is_empty() && work.workflow.is_none()
}

/// The prompt that is given, or one for a dry run that needs one.
pub(super) fn prompt(work: &StartArgs) -> Result<Option<String>, CommandError> {
    let given = work.prompt.clone().map(read_prompt).transpose()?;
    let given = given.filter(|text| !text.trim().is_empty());
    if given.is_none() && work.dry_run && needs_prompt(work) {
        return Ok(Some("[dry run: placeholder for the prompt]".to_owned()));
    }
    Ok(given)
}

pub(super) fn resume(run: RunId, args: ResumeArgs) -> Result<Exit, CommandError> {
    let text = args.text.map(read_prompt).transpose()?;
    let lacks_text = match &text {
        Some(text) => text.trim().is_empty(),
        None => !args.flags.files.is_empty(),
    };
    if lacks_text {
        return Err(CommandError::usage("there is no text for the session")
            .help("say what to do next, in quotes"));
    }
    let comment = args.comment.unwrap_or_default();
    let ruling = |approved| Ruling::new(approved, comment.clone());
    let mut rulings = Vec::from_iter(args.approve.into_iter().map(|path| (path, ruling(true))));
    rulings.extend(args.reject.into_iter().map(|path| (path, ruling(false))));
    let (store, here) = (super::store()?, super::workspace()?);
    let resume = Resume {
        run,
        text,
        // The run's workspace may be another folder.
        files: args.flags.files.iter().map(|path| here.join(path)).collect(),
        session: args.session.map(Into::into),
        retry: args.retry,
        skip: args.skip,
        flags: flags(&args.flags),
    };
    let environment = Environment::of_process();
    let secrets = written_secrets(&store, &resume.run, &environment).unwrap_or_default();
    let (engine, options) =
        (Engine::new(environment.with(secrets), store), display_options(&args.flags));
    super::block_on(supervise(
        engine,
        &super::state_folder()?,
        options,
        args.flags.limits.timeout,
        |engine| engine.resume_with(resume, rulings),
    ))?
}

/// The credentials that the run's config wrote out, of those whose variables are not set.
fn written_secrets(
    store: &Store,
    run: &RunId,
    environment: &Environment,
) -> Option<BTreeMap<String, String>> {
    let (plan, workspace) = store.plan(run).ok()?;
    let is_wanted = |name: &String| {
        name.starts_with("ZUNO_SECRET_")
            && plan.needs.variables.contains(name)
            && environment.get(name).is_none()
    };
    if !plan.needs.variables.iter().any(is_wanted) {
        return None;
    }
    let options =
        Options { folder: workspace, environment: environment.clone(), ..Options::default() };
    let mut secrets = secrets_for(&plan, zuno_compiler::compile(&options).freeze()?);
    secrets.retain(|name, _| is_wanted(name));
    Some(secrets)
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
    Flags {
        fail_fast: flags.fail_fast,
        fail_on_denial: flags.fail_on_denial,
        ..limits(&flags.limits)
    }
}

pub(super) fn limits(flags: &LimitFlags) -> Flags {
    let LimitFlags { yes, max_cost, max_tokens, max_sessions, timeout, sandbox_on_unavailable } =
        *flags;
    Flags {
        max_cost,
        max_tokens,
        max_sessions,
        timeout,
        yes,
        sandbox_on_unavailable,
        ..Flags::default()
    }
}

fn display_options(flags: &RunFlags) -> live::Options {
    let RunFlags { format, stream, .. } = *flags;
    live::Options {
        format,
        stream,
        dry_run: false,
        grants_asks: flags.limits.yes,
        prompts_of: None,
        nodes: Vec::new(),
        secret_names: Vec::new(),
    }
}
