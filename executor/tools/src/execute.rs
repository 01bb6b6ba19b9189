//! Runs a line in the sandbox, with the guards that work before and after it.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;
use zuno_schema::config::Network;

use crate::gate::Objection;
use crate::runner::proxy::Proxy;
use crate::runner::{Command, Exit, Step, Stream};
use crate::sandbox::Confinement;
use crate::sandbox::hints::{Ended, hints};
use crate::sandbox::watch::Running;
use crate::workspace::{Workspace, describe};

/// A line that may run.
#[derive(Clone)]
pub(crate) struct Permitted {
    pub line: String,
    pub folder: PathBuf,
    pub confinement: Confinement,
    pub timeout: Duration,
    pub step: Option<Step>,
}

pub(crate) struct Executed {
    pub exit: Exit,
    /// The hosts that were refused, and the changes that were undone.
    pub denials: Vec<Objection>,
}

/// Dropping the future kills the command and all that it started.
pub(crate) async fn execute(
    workspace: &Arc<Workspace>,
    permitted: Permitted,
    output: &mut dyn FnMut(Stream, &[u8]),
) -> io::Result<Executed> {
    let own = workspace.clone();
    let (command, running) = spawn_blocking(move || prepare(&own, permitted)).await??;
    let proxy = command.proxy.clone();
    let exit = workspace.runner.run_with_streams(command, output).await;

    let mut denials = Vec::new();
    for address in proxy.iter().flat_map(|proxy| proxy.take_refused()) {
        denials.push(Objection::deny(address, "it is not among the `hosts` of `sandbox.network`"));
    }
    // A command that could not be waited for may have run all the same.
    if running.is_some() {
        let own = workspace.clone();
        for change in spawn_blocking(move || own.sandbox.undo_changes(running)).await? {
            denials.push(Objection::deny(workspace.name_of(&change.path), describe(&change)));
        }
    }
    Ok(Executed { exit: exit?, denials })
}

/// The settings that would allow what the sandbox seems to have refused to a command. This blocks.
pub(crate) fn sandbox_hints(
    workspace: &Workspace,
    permitted: &Permitted,
    exit: Exit,
    output: &str,
) -> Vec<String> {
    let ended = Ended {
        line: &permitted.line,
        output,
        has_failed: exit != Exit::Code(0),
        could_not_execute: exit == Exit::Code(126),
    };
    hints(ended, &permitted.confinement, &workspace.sandbox, withheld_variables(workspace))
}

/// The names of zuno's variables that a command does not get.
fn withheld_variables(workspace: &Workspace) -> impl Iterator<Item = String> {
    let names = workspace.environment.iter().map(|(name, _)| name);
    let withheld = names.filter(|name| !is_passed_on(workspace, name));
    withheld.map(|name| name.to_string_lossy().into_owned())
}

fn is_passed_on(workspace: &Workspace, name: &OsStr) -> bool {
    workspace.inherited.iter().any(|(inherited, _)| inherited == name)
        || name.to_str().is_some_and(|name| workspace.sandbox.settings.env.contains(name))
}

fn prepare(workspace: &Workspace, permitted: Permitted) -> io::Result<(Command, Option<Running>)> {
    let Permitted { line, folder, confinement, timeout, step } = permitted;
    let sandbox = &workspace.sandbox;
    let scratch = sandbox.scratch().map_err(|error| {
        io::Error::other(format!("the temporary folder cannot be made: {error}"))
    })?;
    let passed = workspace.environment.iter().filter(|(name, _)| is_passed_on(workspace, name));
    let mut variables = Vec::from_iter(passed.map(|(name, value)| (name.clone(), value.clone())));
    if let Some(step) = &step {
        variables.extend(step.variables.iter().map(|(name, value)| (name.into(), value.into())));
    }
    let mut proxy = None;
    if confinement.has_private_network() && confinement.network == Network::Hosts {
        let own =
            proxy.insert(Arc::new(Proxy::new(&sandbox.settings.hosts, &workspace.environment)));
        variables.extend(own.variables());
    } else if confinement.has_private_network() {
        // This machine's proxy is out of reach, and would be tried for the command's own servers.
        variables.retain(|(name, _)| !name.to_string_lossy().to_lowercase().ends_with("_proxy"));
    }
    let (view, running) = sandbox.begin_command(&confinement, &scratch)?;
    let shell = sandbox.settings.shell.clone();
    Ok((
        Command {
            shell,
            line,
            folder,
            variables,
            scratch,
            confinement,
            view,
            proxy,
            timeout,
            step,
        },
        running,
    ))
}
