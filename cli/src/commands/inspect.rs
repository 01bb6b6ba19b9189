//! `zuno agent` and `zuno debug`: thin views of the one compilation.

use serde::Serialize;
use serde_json::json;
use zuno_compiler::Compilation;
use zuno_compiler::inspect::{AgentView, Inspector};
use zuno_diagnostics::Severity;
use zuno_diagnostics::text::one_line;
use zuno_schema::config::{Network, SandboxMode};
use zuno_tools::proof::{self, ProofError};

use crate::args::{AgentCommand, DebugCommand, Format, ViewFlags};
use crate::exit::{CommandError, Exit};
use crate::view::table::Table;
use crate::{terminal, view};

pub(crate) fn agent(AgentCommand::List(flags): AgentCommand) -> Result<Exit, CommandError> {
    inspect(flags, |inspector| {
        let mut agents = inspector.agents();
        agents.retain(|agent| !agent.hidden);
        Ok((view::agent::list(&agents), json!({ "agents": agents })))
    })
}

pub(crate) fn debug(command: DebugCommand) -> Result<Exit, CommandError> {
    match command {
        DebugCommand::Config(flags) => inspect(flags, |inspector| {
            let config = inspector.config();
            Ok((view::config::settings(&config), config))
        }),
        DebugCommand::Agent { name, live: true, view } => live_agent(&name, view),
        DebugCommand::Agent { name, live: false, view } => inspect(view, |inspector| {
            let agent = find_agent(inspector, &name)?;
            Ok((view::agent::details(&agent), agent))
        }),
        DebugCommand::Permissions(flags) => inspect(flags, |inspector| {
            let (global, agents) = (inspector.global_permissions(), inspector.agents());
            let by_agent: serde_json::Map<_, _> = agents
                .iter()
                .map(|agent| (agent.name.to_string(), json!(agent.permissions)))
                .collect();
            Ok((
                view::agent::permissions(&global, &agents),
                json!({ "global": global, "agents": by_agent }),
            ))
        }),
        DebugCommand::Prompt { run, session, show_sensitive, format } => {
            super::runs::prompt(&run, session, show_sensitive, format)
        }
        DebugCommand::Sandbox { mode, network, check, format } => {
            try_sandbox(mode, network, check, format)
        }
    }
}

fn live_agent(name: &str, flags: ViewFlags) -> Result<Exit, CommandError> {
    let options = super::options(flags.compile)?;
    let compilation = super::compile(&options);
    let agent = find_agent(
        &compilation.inspect().ok_or_else(|| super::config_errors(&compilation))?,
        name,
    )?;
    super::trust::confirm_run(&compilation)?;
    let tools = super::live_tools::list(options, name)?;
    match flags.format {
        Format::Text => terminal::out(&format!(
            "{}\n{}",
            view::agent::details(&agent),
            super::live_tools::show(&tools)
        )),
        Format::Json => {
            let mut json = json!(agent);
            json["live_mcp_tools"] = json!(tools);
            terminal::json(&json);
        }
    }
    Ok(exit_for(&compilation))
}

/// Prints the text or the JSON that `view` makes, even while the config has errors.
fn inspect<T: Serialize>(
    flags: ViewFlags,
    view: impl FnOnce(&Inspector<'_>) -> Result<(String, T), CommandError>,
) -> Result<Exit, CommandError> {
    let compilation = super::compile(&super::options(flags.compile)?);
    let (text, json) =
        view(&compilation.inspect().ok_or_else(|| super::config_errors(&compilation))?)?;
    match flags.format {
        Format::Text => terminal::out(&text),
        Format::Json => terminal::json(&json),
    }
    Ok(exit_for(&compilation))
}

pub(super) fn exit_for(compilation: &Compilation) -> Exit {
    Exit::failure_if(compilation.count(Severity::Error) > 0)
}

pub(super) fn find_agent(inspector: &Inspector<'_>, name: &str) -> Result<AgentView, CommandError> {
    inspector.agent(name).ok_or_else(|| {
        CommandError::unknown(
            "agent",
            name,
            inspector.agents().iter().map(|agent| agent.name.as_str()),
        )
    })
}

fn try_sandbox(
    mode: SandboxMode,
    network: Network,
    check: bool,
    format: Format,
) -> Result<Exit, CommandError> {
    // That mode opens the network, whatever `network` says.
    let network = if mode == SandboxMode::DangerFullAccess { Network::Allow } else { network };
    let unavailable = |reason: ProofError| {
        CommandError::new(format!("the sandbox is not available: {reason}"))
            .help("`shell` is withheld unless a run has `--sandbox-on-unavailable run-unconfined`")
    };
    let mut mechanisms = Vec::new();
    let mut missing = None;
    if mode != SandboxMode::DangerFullAccess {
        missing = proof::namespaces().map_err(unavailable)?.err().map(|cause| cause.to_string());
        mechanisms.extend(["landlock", "seccomp"]);
        if missing.is_none() {
            mechanisms.push("namespaces");
        }
    }
    let mut trials = Vec::new();
    if check {
        trials = super::block_on(proof::prove(mode, network))?.map_err(unavailable)?;
    }
    let in_force = match &missing {
        _ if mechanisms.is_empty() => "In force: nothing, in this mode.".to_owned(),
        None => "In force: Landlock, seccomp, and namespaces (bubblewrap).".to_owned(),
        Some(cause) => format!(
            "In force: Landlock and seccomp. There are no namespaces, since {}.\n\
             So a setting that needs them withholds `shell`, and a change to a protected file in \
             the workspace is undone after the command.",
            one_line(cause)
        ),
    };
    let holds = trials.iter().all(|trial| trial.worked == trial.should_work);
    if format == Format::Json {
        terminal::json(
            &json!({ "mode": mode, "network": network, "holds": check.then_some(holds), "trials": trials,
                "mechanism": mechanisms.join("+"), "no_namespaces": missing }),
        );
    } else if check {
        let word = |works| if works { "allowed" } else { "blocked" };
        let mut table = Table::new(["TRIAL", "EXPECTED", "RESULT"]);
        for trial in &trials {
            table.row([trial.action, word(trial.should_work), word(trial.worked)]);
        }
        let verdict = if holds { "holds" } else { "DOES NOT hold" };
        terminal::out(&format!(
            "{table}\n{in_force}\nThe sandbox {verdict} in mode {mode} with network {network}.\n"
        ));
    } else {
        terminal::out(&format!("{in_force}\n`--check` proves the sandbox by trying it.\n"));
    }
    Ok(Exit::failure_if(!holds))
}
