//! The `shell` tool.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::time::timeout;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

use super::call::{Call, Effect, Stop};
use super::edit::protection;
use super::output::Ends;
use crate::gate::shell_line::{self, Redirection};
use crate::gate::{Access, Resource};
use crate::process::Group;
use crate::sandbox::Confinement;

const USUAL_TIMEOUT_MS: u64 = 120_000;
const LONGEST_TIMEOUT_MS: u64 = 3_600_000;
/// For output that a process outside the group keeps open.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

/// Runs a shell command without input, in a sandbox that may forbid writing and the network.
/// `$TMPDIR` is writable. Nothing that it starts outlives it. Prefer the file tools for files.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Shell {
    /// The command line.
    command: String,
    /// Milliseconds before it is killed. Default: 120000; at most 3600000.
    timeout: Option<u64>,
    /// The folder to run in. Default: the workspace.
    workdir: Option<String>,
    /// What the command is for.
    #[serde(rename = "description")]
    _description: Option<String>,
}

pub(super) async fn run(call: &Call<'_, '_>, shell: Shell) -> Result<ToolResult, Stop> {
    let session = call.session;
    let confinement = session.run.sandbox.confinement(session.authority.can_edit())?;
    let (folder, mut accesses) =
        call.path(Tool::Shell.permission(), shell.workdir.as_deref().unwrap_or("."))?;
    accesses.retain(|access| access.permission == EXTERNAL_DIRECTORY);
    let admitted = async {
        accesses.extend(accesses_of(call, &shell.command, &folder, &confinement).await?);
        call.begin(&shell.command, &accesses, Effect::Changes).await
    };
    admitted.await.map_err(|stop| match stop {
        Stop::Rejected(message) => Stop::Rejected(format!("{message}\n[{confinement}]")),
        cut_short => cut_short,
    })?;

    let limit = Duration::from_millis(
        shell.timeout.unwrap_or(USUAL_TIMEOUT_MS).clamp(1, LONGEST_TIMEOUT_MS),
    );
    let mut output = Ends::new(call.cap());
    let status = session
        .cancel
        .guard(execute(call, &shell.command, &folder, &confinement, limit, &mut output))
        .await?;
    let ending = match status
        .map_err(|error| format!("Cannot run `{}`: {error}.", session.run.plan.sandbox.shell))?
    {
        Some(status) if status.success() => return Ok(ToolResult::ok(output.finish())),
        Some(status) => match status.code() {
            Some(code) => format!("exit code {code}"),
            None => format!("killed by signal {}", status.signal().unwrap_or_default()),
        },
        None => format!(
            "timed out after {} ms and was killed; pass a larger `timeout` if it needs longer",
            limit.as_millis()
        ),
    };
    Ok(ToolResult::error(format!("{}\n[{ending}; {confinement}]", output.finish().trim_end())))
}

/// Every command of the line, and every file that it redirects to or from.
async fn accesses_of(
    call: &Call<'_, '_>,
    command: &str,
    folder: &Path,
    confinement: &Confinement,
) -> Result<Vec<Access>, Stop> {
    let line = call.session.cancel.guard(shell_line::analyse(command)).await?;
    let mut accesses: Vec<_> =
        line.commands.into_iter().map(|it| Access::new(Tool::Shell.permission(), it)).collect();
    for Redirection { writes, target } in line.redirections {
        let is_temporary = ["$TMPDIR/", "${TMPDIR}/"].iter().any(|start| {
            !command.contains("TMPDIR=")
                && target
                    .text
                    .strip_prefix(start)
                    .is_some_and(|rest| !rest.contains("..") && !rest.contains(['$', '`']))
        });
        let is_device =
            ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/zero", "/dev/urandom"]
                .contains(&target.text.as_str());
        // To bash, `/dev/tcp` is the network, which is the sandbox's to forbid.
        if is_temporary
            || is_device
            || target.text.starts_with("/dev/tcp/")
            || target.text.starts_with("/dev/udp/")
        {
            continue;
        }
        if writes && !call.session.authority.can_edit() {
            return Err(call.deny(target.text, "the agent cannot edit files".to_owned()));
        }
        let permission = if writes { Tool::Edit } else { Tool::Read }.permission();
        let folders = match target.text.starts_with('/') {
            true => Some(vec![PathBuf::new()]),
            false => line.folders.clone(),
        };
        let Some(folders) = folders.filter(|_| !target.expands) else {
            // A command can read any file, so an unknown one to read is no way round a pattern.
            let unknown = if writes { Resource::Opaque } else { Resource::Unvouched };
            accesses.push(Access::new(permission, unknown(target.text)));
            continue;
        };
        // `cd src && a > ../b` leaves the workspace only from the folder that it is no longer in.
        // Where the line may be inside, the sandbox decides.
        let (mut outside, mut may_be_inside) = (Vec::new(), false);
        for written in folders.iter().map(|entered| folder.join(entered).join(&target.text)) {
            let (path, mut needed) = call.session.gate.path(permission, &written)?;
            if let Some(reason) = protection(call.session.run, &path).filter(|_| writes) {
                return Err(call.deny(target.text, reason));
            }
            outside.extend(needed.extract_if(.., |access| access.permission == EXTERNAL_DIRECTORY));
            let mut roots = confinement.writable.iter().chain([&call.session.run.workspace]);
            may_be_inside |= roots.any(|root| path.starts_with(root));
            accesses.extend(needed);
        }
        accesses.extend(outside.into_iter().filter(|_| !may_be_inside));
    }
    Ok(accesses)
}

/// `None` if it timed out. Dropping this future kills the command's whole process group.
async fn execute(
    call: &Call<'_, '_>,
    line: &str,
    folder: &Path,
    confinement: &Confinement,
    limit: Duration,
    output: &mut Ends,
) -> io::Result<Option<ExitStatus>> {
    let run = call.session.run;
    // One pipe for both streams keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    let group = Group::new()?;
    let mut command = group.command(
        &run.plan.sandbox.shell,
        folder,
        zuno_providers::credentials::inheritable(&run.environment, &run.plan),
    );
    command.args(["-c", line]).stdout(writer.try_clone()?).stderr(writer);
    let mut child = confinement.spawn(command, run.sandbox.scratch()?)?;

    let mut reader = Receiver::from_owned_fd(reader.into())?;
    let mut collect = std::pin::pin!(async {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(length @ 1..) = reader.read(&mut chunk).await {
            output.push(&chunk[..length]);
        }
    });
    let mut exit = std::pin::pin!(timeout(limit, child.wait()));
    let ended = tokio::select! {
        ended = &mut exit => ended,
        () = &mut collect => return exit.await.ok().transpose(),
    };
    drop(group);
    let _ = timeout(LAST_OUTPUT, collect).await;
    ended.ok().transpose()
}
