//! The `shell` tool.

use std::path::{Path, PathBuf};
use std::time::Duration;

use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Shell;

use crate::call::{Context, Intent, Stop};
use crate::gate::{Access, Gate, Located, Resource};
use crate::output::Ends;
use crate::runner::{Command, Exit};
use crate::sandbox::Confinement;
use crate::shell_line::{self, Line, Redirection};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const MAX_TIMEOUT_MS: u64 = 3_600_000;
/// How much of one command's output is shown while it runs.
const MAX_LIVE_OUTPUT_BYTES: usize = 1 << 20;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/zero", "/dev/urandom"];

/// Runs a command line. Dropping the future kills the command's whole process group.
pub async fn shell(context: Context<'_>, shell: Shell) -> Result<ToolResult, Stop> {
    let workspace = &context.gate.workspace;
    let can_edit = context.can_edit;
    let confinement =
        workspace.confinement(can_edit).map_err(|reason| Stop::Rejected(reason.to_string()))?;
    let note = confinement.to_string();
    let line = shell_line::analyse(&shell.command, &workspace.sandbox.settings.shell).await;
    let prepare = move |gate: &Gate| prepare(gate, shell, &line, confinement, can_edit);
    let (command, intent) = context.inspect(prepare).await?;
    context.supervisor.begin(intent).await.map_err(|stop| match stop {
        Stop::Rejected(message) => Stop::Rejected(format!("{message}\n[{note}]")),
        other => other,
    })?;

    let limit = command.timeout.as_millis();
    let mut output = Ends::new(context.cap);
    let mut live = encoding_rs::UTF_8.new_decoder();
    let mut collect = |bytes: &[u8]| {
        if output.total_bytes() < MAX_LIVE_OUTPUT_BYTES {
            let room = live.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
            let mut text = String::with_capacity(room);
            let _ = live.decode_to_string(bytes, &mut text, false);
            context.supervisor.show_output(&text);
        }
        output.push(bytes);
    };
    let exit = workspace.runner.run(command, &mut collect).await.map_err(|error| {
        Stop::Rejected(format!("Cannot run `{}`: {error}.", workspace.sandbox.settings.shell))
    })?;
    let output = context.inspect(|_| Ok(output.finish())).await?;
    let ending = match exit {
        Exit::Code(0) => return Ok(ToolResult::ok(output)),
        Exit::Code(code) => format!("exit code {code}"),
        Exit::Signal(signal) => format!("killed by signal {signal}"),
        Exit::TimedOut => format!(
            "timed out after {limit} ms and was killed; pass a larger `timeout` if it needs longer"
        ),
    };
    Ok(ToolResult::error(format!("{}\n[{ending}; {note}]", output.trim_end())))
}

fn prepare(
    gate: &Gate,
    shell: Shell,
    line: &Line,
    confinement: Confinement,
    can_edit: bool,
) -> Result<(Command, Intent), Stop> {
    let Located { path: folder, mut accesses } =
        gate.locate_argument(Tool::Shell, shell.workdir.as_deref().unwrap_or("."))?;
    accesses.retain(Access::is_external);
    for command in &line.commands {
        accesses.push(Access::new(Tool::Shell.permission(), command.clone()));
    }
    let mut denial = None;
    let redirects = Redirects { gate, line, folder: &folder, confinement: &confinement, can_edit };
    for redirection in &line.redirections {
        if is_harmless(&redirection.target.text, &shell.command) {
            continue;
        }
        match redirects.accesses_of(redirection) {
            Ok(more) => accesses.extend(more),
            Err(Stop::Denied(objection)) => {
                denial = Some(*objection);
                break;
            }
            Err(other) => return Err(other),
        }
    }
    let mut intent = Intent::changing(gate, &shell.command, &accesses);
    intent.objection = denial.or(intent.objection);

    let workspace = &gate.workspace;
    let scratch = workspace
        .sandbox
        .scratch()
        .map_err(|error| Stop::Rejected(format!("Cannot create the temporary folder: {error}.")))?;
    let timeout = shell.timeout.unwrap_or(DEFAULT_TIMEOUT_MS).clamp(1, MAX_TIMEOUT_MS);
    let command = Command {
        shell: workspace.sandbox.settings.shell.clone(),
        line: shell.command,
        folder,
        variables: workspace.inherited.clone(),
        scratch: scratch.to_owned(),
        confinement,
        timeout: Duration::from_millis(timeout),
    };
    Ok((command, intent))
}

/// Whether a redirection's target is no file of the user's.
fn is_harmless(target: &str, command: &str) -> bool {
    let in_scratch = target.strip_prefix("$TMPDIR/").or_else(|| target.strip_prefix("${TMPDIR}/"));
    let is_temporary = !command.contains("TMPDIR=")
        && in_scratch.is_some_and(|rest| !rest.contains("..") && !rest.contains(['$', '`']));
    // To bash these are the network, which is the sandbox's to forbid.
    let is_socket = target.starts_with("/dev/tcp/") || target.starts_with("/dev/udp/");
    is_temporary || is_socket || DEVICES.contains(&target)
}

/// Turns the redirections of one line into reads and edits.
struct Redirects<'a> {
    gate: &'a Gate,
    line: &'a Line,
    /// Where the line starts.
    folder: &'a Path,
    confinement: &'a Confinement,
    can_edit: bool,
}

impl Redirects<'_> {
    fn accesses_of(&self, redirection: &Redirection) -> Result<Vec<Access>, Stop> {
        let Redirection { writes, target } = redirection;
        if *writes && !self.can_edit {
            return Err(Stop::denied(&target.text, "the agent cannot edit files"));
        }
        let tool = if *writes { Tool::Edit } else { Tool::Read };
        let folders = match &self.line.folders {
            _ if target.expands() => None,
            _ if target.text.starts_with('/') => Some(vec![PathBuf::new()]),
            known => known.clone(),
        };
        let Some(folders) = folders else {
            // A command can read any file, so an unknown one to read is no way round a pattern.
            let unknown = if *writes { Resource::Opaque } else { Resource::Dynamic };
            return Ok(vec![Access::new(tool.permission(), unknown(target.text.clone()))]);
        };

        let workspace = &self.gate.workspace;
        let mut accesses = Vec::new();
        let mut may_be_inside = false;
        for entered in folders {
            let located = self.gate.locate(tool, &self.folder.join(entered).join(&target.text))?;
            if *writes && let Some(reason) = workspace.protection(&located.path) {
                return Err(Stop::denied(&target.text, reason));
            }
            let mut roots = self.confinement.writable.iter().chain([&workspace.root]);
            may_be_inside |= roots.any(|root| located.path.starts_with(root));
            accesses.extend(located.accesses);
        }
        // `cd src && a > ../b` leaves the workspace only from the folder that it is no longer in.
        // Where the line may be inside, the sandbox decides.
        if may_be_inside {
            accesses.retain(|access| !access.is_external());
        }
        Ok(accesses)
    }
}
