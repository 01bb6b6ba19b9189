//! The `shell` tool.

use std::path::{Path, PathBuf};
use std::time::Duration;

use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Shell;

use crate::call::{Context, Intent, Reach, Stop};
use crate::execute::{Executed, Permitted, execute, sandbox_hints};
use crate::gate::{Access, Gate, Located, Objection, Resource};
use crate::output::{Ends, MaskedText};
use crate::runner::Exit;
use crate::sandbox::Confinement;
use crate::sandbox::policy::Reason;
use crate::shell_line::{self, Line, Redirection};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
pub(super) const MAX_TIMEOUT_MS: u64 = 3_600_000;
/// How much of one command's output is shown while it runs.
const MAX_LIVE_OUTPUT_BYTES: usize = 1 << 20;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/zero", "/dev/urandom"];

/// Runs a command line. Dropping the future kills the command and all that it started.
pub async fn shell(context: Context<'_>, shell: Shell) -> Result<ToolResult, Stop> {
    let workspace = &context.gate.workspace;
    let permitted = begin(context, shell).await?;
    let mut output = Ends::new(context.cap);
    let mut text = MaskedText::new(&workspace.mask);
    let mut show = |text: &str| {
        if output.total_bytes() < MAX_LIVE_OUTPUT_BYTES {
            context.supervisor.show_output(text);
        }
        output.push(text.as_bytes());
    };
    // Credentials are masked first, since a part of one that has been cut is not recognised.
    let mut collect = |_, bytes: &[u8]| show(&text.push(bytes));
    let executed = execute(workspace, permitted.clone(), &mut collect).await.map_err(|error| {
        Stop::Rejected(format!("Cannot run `{}`: {error}.", workspace.sandbox.settings.shell))
    })?;
    show(&text.finish());
    for denial in &executed.denials {
        context.supervisor.note_denial(denial.clone());
    }
    context.inspect(move |gate| Ok(report(gate, &permitted, &executed, output.finish()))).await
}

/// Has the line judged, and its call begun.
pub(super) async fn begin(context: Context<'_>, shell: Shell) -> Result<Permitted, Stop> {
    let workspace = &context.gate.workspace;
    let can_edit = context.can_edit;
    let confinement =
        workspace.confinement(can_edit).map_err(|reason| Stop::Rejected(reason.to_string()))?;
    let line = shell_line::analyse(&shell.command, &workspace.sandbox.settings.shell).await;
    let prepare = move |gate: &Gate| prepare(gate, shell, &line, confinement, can_edit);
    let (permitted, intent) = context.inspect(prepare).await?;
    context.supervisor.begin(intent).await.map_err(|stop| match stop {
        Stop::Rejected(message) => {
            Stop::Rejected(format!("{message}\n[{}]", permitted.confinement))
        }
        other => other,
    })?;
    Ok(permitted)
}

/// The output, and after it how the command ended and what the sandbox had to do with that.
pub(super) fn report(
    gate: &Gate,
    permitted: &Permitted,
    executed: &Executed,
    output: String,
) -> ToolResult {
    let Permitted { confinement, timeout, .. } = permitted;
    let ending = match executed.exit {
        Exit::Code(0) => None,
        // A shell reports a signal in this way, and so does the sandbox.
        Exit::Code(code @ 129..160) => {
            Some(format!("exit code {code}, as when killed by signal {}", code - 128))
        }
        Exit::Code(code) => Some(format!("exit code {code}")),
        Exit::Signal(signal) => Some(format!("killed by signal {signal}")),
        Exit::TimedOut => Some(format!(
            "timed out after {} ms and was killed; pass a larger `timeout` if it needs longer",
            timeout.as_millis()
        )),
    };
    let hints = sandbox_hints(&gate.workspace, permitted, executed.exit, &output);

    let mut notes =
        Vec::from_iter(ending.iter().map(|ending| format!("[{ending}; {confinement}]")));
    for Objection { resource, reason, .. } in &executed.denials {
        notes.push(format!("[the sandbox refused `{resource}`: {reason}]"));
    }
    if !hints.is_empty() {
        notes.push(format!("[if the sandbox is the cause: {}]", hints.join("; ")));
    }
    let text = if notes.is_empty() {
        output
    } else {
        format!("{}\n{}", output.trim_end(), notes.join("\n"))
    };
    if ending.is_none() && executed.denials.is_empty() {
        ToolResult::ok(text)
    } else {
        ToolResult::error(text)
    }
}

fn prepare(
    gate: &Gate,
    shell: Shell,
    line: &Line,
    confinement: Confinement,
    can_edit: bool,
) -> Result<(Permitted, Intent), Stop> {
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
    let reach = if confinement.can_write() { Reach::Workspace } else { Reach::Nothing };
    let mut intent = Intent::changing(gate, &shell.command, &accesses, reach);
    intent.objection = denial.or(intent.objection);
    intent.folder = Some(folder.clone());

    let timeout =
        Duration::from_millis(shell.timeout.unwrap_or(DEFAULT_TIMEOUT_MS).clamp(1, MAX_TIMEOUT_MS));
    Ok((Permitted { line: shell.command, folder, confinement, timeout, step: None }, intent))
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
            // A command can read any file anyway, so an unknown input needs only the rule for `*`.
            let unknown = if *writes { Resource::Opaque } else { Resource::Dynamic };
            return Ok(vec![Access::new(tool.permission(), unknown(target.text.clone()))]);
        };

        let workspace = &self.gate.workspace;
        let mut accesses = Vec::new();
        let mut may_be_inside = false;
        for entered in folders {
            let located = self.gate.locate(tool, &self.folder.join(entered).join(&target.text))?;
            if *writes && let Some(reason) = workspace.protection(&located.path) {
                let guarded = workspace.sandbox.policy.protection(&located.path);
                if !self.confinement.is_enforced()
                    || guarded.is_none_or(|guarded| guarded.reason != Reason::Git)
                {
                    return Err(Stop::denied(&target.text, reason));
                }
                // The sandbox refuses or undoes this, and the rest of the line can run. But until it
                // is undone, it could make an allowed `git` start any program.
                accesses.push(Access::new(
                    Tool::Shell.permission(),
                    Resource::Opaque(target.text.clone()),
                ));
            }
            let mut roots = self.confinement.writable.iter().chain([&workspace.root]);
            may_be_inside |= roots.any(|root| located.path.starts_with(root));
            accesses.extend(located.accesses);
        }
        // Each folder that the line may be in was tried, and `cd src && a > ../b` is outside the
        // workspace only if the `cd` failed. So if any reading is inside, leave it to the sandbox.
        if may_be_inside {
            accesses.retain(|access| !access.is_external());
        }
        Ok(accesses)
    }
}
