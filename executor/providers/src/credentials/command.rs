//! A credential that a program prints. It is kept until the provider refuses it.

use std::io;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::future::try_join;
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::timeout;
use zuno_schema::Environment;
use zuno_schema::mask::Mask;

const MAX_TIME: Duration = Duration::from_secs(60);
/// A program may leave an agent behind that keeps its pipes open.
const DRAIN_TIME: Duration = Duration::from_millis(200);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
const MAX_QUOTE_BYTES: usize = 500;

pub(crate) struct TokenCommand {
    program: String,
    arguments: Vec<String>,
    environment: Environment,
    /// Held while the program runs, so that requests that are refused together run it once.
    token: Mutex<Option<SecretString>>,
}

/// Why a command gave no credential. What it printed to standard output is never quoted.
#[derive(Debug, thiserror::Error)]
#[error("its `apiKeyCommand`, `{program}`, {problem}")]
#[non_exhaustive]
pub struct CommandError {
    program: String,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("cannot be run from the home folder: {0}")]
    Io(#[from] io::Error),
    #[error("took longer than {MAX_TIME:?}")]
    TooSlow,
    #[error("ended with {0}{1}")]
    Failed(ExitStatus, String),
    #[error("printed nothing")]
    Silent,
    #[error("printed more than a credential: it must print one line, of 64 KiB at most")]
    NotOneLine,
}

impl TokenCommand {
    pub(super) fn new(program: &str, arguments: Vec<String>, environment: &Environment) -> Self {
        Self {
            program: environment.expand_home(program),
            arguments,
            environment: environment.clone(),
            token: Mutex::default(),
        }
    }

    /// The credential. The program runs if there is none yet, or only the one that was `refused`.
    pub(crate) async fn token(
        &self,
        refused: Option<&SecretString>,
        mask: &Mask,
    ) -> Result<SecretString, CommandError> {
        let mut kept = self.token.lock().await;
        if let Some(token) = &*kept
            && refused.map(ExposeSecret::expose_secret) != Some(token.expose_secret())
        {
            return Ok(token.clone());
        }
        let printed = timeout(MAX_TIME, self.run()).await.unwrap_or(Err(Problem::TooSlow));
        let token =
            printed.map_err(|problem| CommandError { program: self.program.clone(), problem })?;
        mask.learn([token.clone()]);
        Ok(kept.insert(token.into()).clone())
    }

    async fn run(&self) -> Result<String, Problem> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).env_clear().envs(self.environment.iter());
        // It runs outside the sandbox, so it must not find code in a folder that agents can write.
        command.current_dir(self.environment.get("HOME").unwrap_or("/"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let (mut printed, mut complaint) = (Vec::new(), Vec::new());
        let status = {
            let mut reading = pin!(try_join(
                read(child.stdout.take(), &mut printed),
                read(child.stderr.take(), &mut complaint),
            ));
            tokio::select! {
                read = &mut reading => read.map(drop)?,
                _ = child.wait() => {
                    let _ = timeout(DRAIN_TIME, reading).await;
                }
            }
            child.wait().await?
        };
        if printed.len() as u64 > MAX_OUTPUT_BYTES {
            return Err(Problem::NotOneLine);
        }
        let [printed, complaint] =
            [&printed, &complaint].map(|bytes| String::from_utf8_lossy(bytes));
        if !status.success() {
            let complaint = complaint.trim();
            let end = &complaint
                [complaint.ceil_char_boundary(complaint.len().saturating_sub(MAX_QUOTE_BYTES))..];
            let quote = if end.is_empty() { String::new() } else { format!(": {end}") };
            return Err(Problem::Failed(status, quote));
        }
        match printed.trim_start_matches('\u{feff}').trim() {
            "" => Err(Problem::Silent),
            token if token.contains(char::is_control) => Err(Problem::NotOneLine),
            token => Ok(token.to_owned()),
        }
    }
}

/// Reads just past the limit, and then closes the pipe.
async fn read(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> io::Result<()> {
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES + 1).read_to_end(bytes).await?;
    }
    Ok(())
}
