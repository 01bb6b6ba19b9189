//! Runs the command of a workflow's `run` node. No model chose it, so only the sandbox restricts
//! it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use zuno_schema::plan::Line;
use zuno_schema::tool::Tool;

use crate::execute::{Executed, Permitted, execute, sandbox_hints};
use crate::gate::{Access, Gate, Objection};
use crate::output::{Cap, Ends, MaskedText};
use crate::runner::{Exit, Step, Stream};
use crate::shell_line;
use crate::workspace::Workspace;

/// The most standard output that is kept whole.
pub const MAX_OUTPUT_BYTES: usize = 32 << 20;

/// How a command ended, and what it printed. Credentials are masked.
#[non_exhaustive]
pub struct Ended {
    /// How it ended.
    pub exit: Exit,
    /// The head and the tail of both streams.
    pub text: String,
    /// Whether there was more between those.
    pub is_cut: bool,
    /// All of its standard output, if that was wanted apart. Past [`MAX_OUTPUT_BYTES`] there is
    /// none, and the command is killed.
    pub output: Option<String>,
    /// The hosts that the sandbox refused, and the changes that it undid.
    pub denials: Vec<Objection>,
    /// If it failed, the settings that would allow what the sandbox seems to have refused.
    pub hints: Vec<String>,
}

/// What `gate` says to `line`. Its variables count as assignments before it: one such as
/// `LD_PRELOAD` changes what an allowed program does.
pub async fn judge(gate: &Gate, line: &Line, step: &Step) -> Option<Objection> {
    let assignments = step.variables.iter().map(|(name, _)| format!("{name}=$VALUE\n"));
    let text = format!("{}{line}", String::from_iter(assignments));
    let analysed = shell_line::analyse(&text, &gate.workspace.sandbox.settings.shell).await;
    let access = |command| Access::new(Tool::Shell.permission(), command);
    gate.judge(&Vec::from_iter(analysed.commands.into_iter().map(access)))
}

/// Dropping the future kills the command and all that it started.
pub async fn run(
    workspace: &Arc<Workspace>,
    line: &Line,
    mut step: Step,
    timeout: Duration,
    cap: Cap,
) -> io::Result<Ended> {
    let confinement = workspace.confinement(true).map_err(io::Error::other)?;
    let line = match line {
        Line::Shell(text) => text.clone(),
        Line::Arguments(words) => {
            step.arguments = Some(words.clone());
            line.to_string()
        }
    };
    let mut output = step.splits_streams.then(String::new);
    let folder = workspace.root.clone();
    let permitted = Permitted { line, folder, confinement, timeout, step: Some(step) };

    let (mut ends, overflow) = (Ends::new(cap), CancellationToken::new());
    let mut keep = |stream, text: String| {
        ends.push(text.as_bytes());
        if let (Stream::Output, Some(whole)) = (stream, &mut output) {
            whole.push_str(&text);
        }
        if output.take_if(|whole| whole.len() > MAX_OUTPUT_BYTES).is_some() {
            overflow.cancel();
        }
    };
    let [mut of_output, mut of_errors] = [(); 2].map(|()| MaskedText::new(&workspace.mask));
    let mut collect = |stream, bytes: &[u8]| match stream {
        Stream::Output => keep(stream, of_output.push(bytes)),
        Stream::Error => keep(stream, of_errors.push(bytes)),
    };
    let executed =
        overflow.run_until_cancelled(execute(workspace, permitted.clone(), &mut collect));
    let killed = || Executed { exit: Exit::Signal(Signal::KILL.as_raw()), denials: Vec::new() };
    let Executed { exit, denials } = executed.await.transpose()?.unwrap_or_else(killed);
    keep(Stream::Output, of_output.finish());
    keep(Stream::Error, of_errors.finish());

    let (text, is_cut) = ends.into_text();
    let mut ended = Ended { exit, text, is_cut, output, denials, hints: Vec::new() };
    if exit != Exit::Code(0) {
        let (workspace, text) = (workspace.clone(), ended.text.clone());
        ended.hints =
            spawn_blocking(move || sandbox_hints(&workspace, &permitted, exit, &text)).await?;
    }
    Ok(ended)
}
