//! Clones a target, with the user's own Git config and credentials.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;
use zuno_diagnostics::text::shorten;
use zuno_schema::event::ObjectId;
use zuno_tools::files::{create_private_folder, remove_tree};

use crate::order::short_name;

const MAX_TIME: Duration = Duration::from_mins(30);
const MAX_ERROR_CHARS: usize = 300;

/// Nobody is there to type a password, and a transfer that stalls must end.
const UNATTENDED: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("SSH_ASKPASS", "false"),
    ("GIT_HTTP_LOW_SPEED_LIMIT", "1"),
    ("GIT_HTTP_LOW_SPEED_TIME", "120"),
];
/// Other transports, such as `ext::`, run a program that the URL names.
const PROTOCOLS: &str = "file:git:http:https:ssh";
/// A hook that runs zuno has these set, and they would aim each call at that hook's repository.
const OF_ANOTHER_REPOSITORY: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

/// Why there is no clone.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CloneError {
    #[error("{0}")]
    Git(String),
    #[error("it has no branch, tag or commit `{0}`")]
    NoReference(String),
    #[error("Git took longer than {} minutes", MAX_TIME.as_secs() / 60)]
    TooSlow,
    #[error("cannot start Git: {0}")]
    NoGit(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Clones `url` to a new folder in `parent`, which is emptied first, and checks out `reference`.
/// With `pinned`, the files are those of that commit, wherever the reference has moved since.
/// Returns the folder and its commit. Dropping the future ends Git.
pub(crate) async fn clone(
    url: &str,
    reference: Option<&str>,
    pinned: Option<&ObjectId>,
    parent: &Path,
) -> Result<(PathBuf, ObjectId), CloneError> {
    if parent.exists() {
        remove_tree(parent)?;
    }
    create_private_folder(parent)?;
    let name = short_name(url);
    let name = if name.is_empty() || name.starts_with('.') { "repository" } else { name };
    git(parent, &["clone", "--quiet", "--no-checkout", "--no-hardlinks", "--", url, name]).await?;
    let folder = parent.join(name).canonicalize()?;

    let (mut branch, mut commit) = (None, None);
    if let Some(reference) = reference {
        let name = reference.trim_start_matches("refs/heads/");
        commit = resolve(&folder, &format!("refs/remotes/origin/{name}")).await;
        if commit.is_some() && name != "HEAD" {
            branch = Some(name);
        }
    }
    let commit = match (pinned, commit) {
        (Some(pinned), _) => find(&folder, pinned.as_str()).await?,
        (None, Some(commit)) => commit,
        (None, None) => find(&folder, reference.unwrap_or("HEAD")).await?,
    };
    let id = commit.as_str();
    match (branch, reference) {
        (Some(name), _) => {
            git(&folder, &["checkout", "--quiet", "--force", "-B", name, id]).await?
        }
        (None, Some(_)) => {
            git(&folder, &["checkout", "--quiet", "--force", "--detach", id]).await?
        }
        (None, None) => git(&folder, &["reset", "--quiet", "--hard", id]).await?,
    };
    if let Some(name) = branch {
        git(&folder, &["branch", "--quiet", &format!("--set-upstream-to=origin/{name}")]).await?;
    }
    Ok((folder, commit))
}

/// A clone has branches and tags only, so anything else, such as `refs/pull/1/head`, is fetched.
async fn find(folder: &Path, name: &str) -> Result<ObjectId, CloneError> {
    if let Some(commit) = resolve(folder, name).await {
        return Ok(commit);
    }
    let missing = || CloneError::NoReference(name.to_owned());
    git(folder, &["fetch", "--quiet", "--", "origin", name]).await.map_err(|_| missing())?;
    resolve(folder, "FETCH_HEAD").await.ok_or_else(missing)
}

async fn resolve(folder: &Path, name: &str) -> Option<ObjectId> {
    let name = format!("{name}^{{commit}}");
    let id = git(folder, &["rev-parse", "--verify", "--quiet", "--end-of-options", &name]).await;
    id.ok()?.trim().to_owned().try_into().ok()
}

/// Git starts programs of its own for a transfer, and they must end with it.
struct KillGroup(Option<Pid>);

impl Drop for KillGroup {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn git(folder: &Path, arguments: &[&str]) -> Result<String, CloneError> {
    let mut command = Command::new("git");
    // A relative `core.hooksPath` would run the repository's own files, outside the sandbox.
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="]).args(arguments);
    command.envs(UNATTENDED).env("GIT_ALLOW_PROTOCOL", PROTOCOLS).env("LC_ALL", "C");
    for name in OF_ANOTHER_REPOSITORY {
        command.env_remove(name);
    }
    command.current_dir(folder).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().map_err(CloneError::NoGit)?;
    let mut group = KillGroup(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let output = tokio::time::timeout(MAX_TIME, child.wait_with_output()).await;
    let output = output.map_err(|_| CloneError::TooSlow)??;
    group.0 = None;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = said.lines().find(|line| !line.to_lowercase().starts_with("warning:"));
    let cause = cause.map_or_else(|| output.status.to_string(), |line| line.replace("fatal: ", ""));
    Err(CloneError::Git(shorten(&cause, MAX_ERROR_CHARS)))
}
