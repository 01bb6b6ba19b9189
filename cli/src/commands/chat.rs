//! `zuno chat` and `zuno acp`.

use std::io::{self, IsTerminal};

use zuno_compiler::Compilation;
use zuno_diagnostics::Severity;
use zuno_executor::{Presence, load_plan};

use super::exec::limits;
use crate::args::{ChatArgs, TeamArgs};
use crate::conversation::{Host, Source};
use crate::exit::{CommandError, Exit};
use crate::{terminal, view};

pub(crate) fn chat(ChatArgs { run, team }: ChatArgs) -> Result<Exit, CommandError> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() || console::is_dumb() {
        return Err(CommandError::usage("`zuno chat` needs a terminal")
            .help("`zuno run` takes a prompt without one"));
    }
    let (host, source) = host_and_source(team, Presence::Conversing)?;
    let confirm = |compilation: &Compilation| {
        if host.flags.yes { Ok(()) } else { super::trust::confirm_run(compilation) }
    };
    let (store, workspace) = (super::store()?, super::workspace()?);
    let opening = match run {
        Some(name) => host.go_on(store.load(&store.find(&name, &workspace)?)?, source, confirm)?,
        None => host.begin(source, &workspace, |compilation| {
            if compilation.count(Severity::Error) == 0 {
                return confirm(compilation);
            }
            terminal::err_findings(&compilation.diagnostics, &compilation.sources);
            Err(super::config_errors(compilation).exit(Exit::Refused))
        })?,
    };
    let (exit, state) = super::block_on(crate::chat::run(opening))??;
    if let Some(state) = state {
        let cost = if state.usage.cost.is_some() {
            format!(", {}", view::cost(&state.usage))
        } else {
            String::new()
        };
        terminal::err(&view::line(&format!(
            "Run {0}{cost}. To go on: zuno chat {0}",
            state.started.run
        )));
    }
    Ok(exit)
}

pub(crate) fn acp(args: TeamArgs) -> Result<Exit, CommandError> {
    let (host, source) = host_and_source(args, Presence::Watching)?;
    super::block_on(crate::acp::serve(host, source))?
}

fn host_and_source(args: TeamArgs, presence: Presence) -> Result<(Host, Source), CommandError> {
    let source = match &args.plan {
        Some(path) => Source::Plan(
            load_plan(path, args.digest.as_deref())?,
            args.compile.agent.map(Into::into),
        ),
        None => Source::Config(Box::new(super::options(args.compile)?)),
    };
    Ok((
        Host { state_folder: super::state_folder()?, flags: limits(&args.limits), presence },
        source,
    ))
}
