//! `zuno trust`, and the question that `zuno run` asks about a credential.

use std::fs;
use std::io::ErrorKind;

use zuno_compiler::{Compilation, Options, Record, Request};
use zuno_diagnostics::Severity;
use zuno_diagnostics::text::{count, one_line};
use zuno_tools::files::create_private_folder;

use crate::args::TrustArgs;
use crate::exit::{CommandError, Exit};
use crate::terminal;

pub(crate) fn run(args: TrustArgs) -> Result<Exit, CommandError> {
    let options =
        Options { configs: args.configs, catalog: args.catalog, ..super::default_options()? };
    let record = zuno_compiler::trust_record(&options).ok_or_else(|| {
        CommandError::usage("there is no folder outside the project to remember trust in")
            .help("set `ZUNO_STATE_DIR` to one, or pass `--trust-project` to each command")
    })?;
    if args.revoke {
        let worktree = one_line(&record.worktree.to_string_lossy());
        let state = if revoke(&record)? { "no longer" } else { "not" };
        terminal::err(&format!("{worktree} is {state} trusted.\n"));
        return Ok(Exit::Success);
    }

    let project = one_line(&record.project.to_string_lossy());
    let survey = zuno_compiler::survey(&options);
    let requests = survey.requests();
    if requests.is_empty() {
        // An error in the config may hide a request for trust.
        if survey.count(Severity::Error) > 0 {
            return Err(super::config_errors(&survey).help("`zuno check` shows them"));
        }
        terminal::out(&format!("{project} asks for nothing that needs trust.\n"));
        return Ok(Exit::Success);
    }
    terminal::out(&format!("The config of {project} asks to:\n{}", list(&survey, requests)));
    let settings = count(requests.len(), "setting");
    if requests.iter().any(|request| !request.is_granted) && !args.yes {
        if !terminal::can_ask() {
            return Err(CommandError::new(
                "nothing was granted, since there is no terminal to ask at",
            )
            .help("if you grant all of that, run `zuno trust --yes`"));
        }
        if !terminal::confirm("Do you grant all of that?") {
            return Err(CommandError::new("nothing was granted"));
        }
    }
    if let Some(folder) = record.path.parent() {
        let made = create_private_folder(folder);
        made.map_err(|error| {
            CommandError::new(format!("cannot create `{}`: {error}", folder.display()))
        })?;
    }
    super::write(&record.path, record.text(requests))?;
    terminal::err(&format!(
        "Trusted {settings}. A change needs trust again, and `zuno trust --revoke` takes it back.\n"
    ));
    Ok(Exit::Success)
}

/// Asks the person at the terminal, if there is one, about what a run would do with only a warning.
pub(super) fn confirm_run(compilation: &Compilation) -> Result<(), CommandError> {
    let mut open = compilation.requests().to_vec();
    open.retain(|request| request.needs_confirmation && !request.is_granted);
    if open.is_empty() || !terminal::can_ask() {
        return Ok(());
    }
    terminal::err(&format!("This run would:\n{}", list(compilation, &open)));
    if terminal::confirm("Go on?") {
        return Ok(());
    }
    Err(CommandError::new("the run was not started, and nothing was sent").exit(Exit::Refused))
}

/// Returns whether there was anything to take back.
fn revoke(record: &Record) -> Result<bool, CommandError> {
    match fs::remove_dir_all(&record.folder) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => {
            Err(CommandError::new(format!("cannot remove `{}`: {error}", record.folder.display())))
        }
    }
}

/// Nothing is cut short, since the end of a command matters as much as its start.
fn list(compilation: &Compilation, requests: &[Request]) -> String {
    let mut text = String::new();
    for request in requests {
        let place = request.span.map(|span| format!("{}: ", compilation.sources.start(span)));
        let state = if request.is_granted { " (granted)" } else { "" };
        let line = format!("{}{}{state}", place.unwrap_or_default(), request.action);
        text += &format!("  - {}\n", one_line(&line));
    }
    text
}
