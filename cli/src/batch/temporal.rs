//! Has `zuno-temporal` submit and follow a round, so that this program links nothing of Temporal.
//!
//! It gets a request as a line of JSON, and answers with a line for each notice. A second line
//! cancels the batch. It ends when its input does, so it never outlives this process.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;
use zuno_batch::{Error, Notice, Request};
use zuno_schema::BatchId;

const PROGRAM: &str = "zuno-temporal";

/// The one beside this program is of the same version, so it comes before those on the path.
pub(crate) fn program() -> Result<PathBuf, Error> {
    let own_folder = env::current_exe().ok().and_then(|own| Some(own.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    let folders =
        own_folder.into_iter().chain(env::split_paths(&path).filter(|folder| folder.is_absolute()));
    folders.map(|folder| folder.join(PROGRAM)).find(|file| file.is_file()).ok_or_else(|| {
        Error::new(format!("a batch on Temporal needs `{PROGRAM}`, which is not on the path"))
            .help("install it from zuno's source with `cargo install --locked --path cli/temporal`")
    })
}

/// Copies a batch that another machine has begun from `store` to the state folder.
pub(crate) async fn fetch(state_folder: &Path, batch: &BatchId, store: &str) -> Result<(), Error> {
    let mut command = command("fetch", state_folder, batch)?;
    command.arg(format!("--store={store}"));
    converse(command, "", &CancellationToken::new(), drop).await
}

/// Follows the round to its end, unless it is to `detach`.
pub(crate) async fn submit(
    state_folder: &Path,
    batch: &BatchId,
    request: &Request,
    detach: bool,
    interrupt: &CancellationToken,
    tell: impl Fn(Notice),
) -> Result<(), Error> {
    let mut command = command("submit", state_folder, batch)?;
    if detach {
        command.arg("--detach");
    }
    converse(command, &format!("{}\n", serde_json::json!(request)), interrupt, tell).await
}

fn command(name: &str, state_folder: &Path, batch: &BatchId) -> Result<Command, Error> {
    let mut command = Command::new(program()?);
    command.arg(name).arg(batch.as_str()).arg("--state-folder").arg(state_folder);
    // Ctrl-C must reach this process alone, which passes it on as a message.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).kill_on_drop(true);
    Ok(command)
}

async fn converse(
    mut command: Command,
    first_line: &str,
    interrupt: &CancellationToken,
    tell: impl Fn(Notice),
) -> Result<(), Error> {
    let talk = async {
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (mut input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        // If it has ended already, its output says why.
        let _ = input.write_all(first_line.as_bytes()).await;
        let (mut lines, mut has_cancelled) = (BufReader::new(output).lines(), false);
        loop {
            let line = tokio::select! {
                line = lines.next_line() => line?,
                () = interrupt.cancelled(), if !has_cancelled => {
                    has_cancelled = true;
                    let _ = input.write_all(b"cancel\n").await;
                    continue;
                }
            };
            match line.as_deref().map(serde_json::from_str).transpose()? {
                Some(Notice::Failed(error)) => return Ok(Err(error)),
                Some(notice) => tell(notice),
                None => break,
            }
        }
        let status = child.wait().await?;
        if status.success() { Ok(Ok(())) } else { Err(io::Error::other(status.to_string())) }
    };
    talk.await.unwrap_or_else(|error| {
        Err(Error::new(format!("`{PROGRAM}` failed: {error}"))
            .help("check that it has zuno's version"))
    })
}
