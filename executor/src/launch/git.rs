//! Asks Git which commit a workspace is at.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::offload;

/// The commit only feeds a warning, which is not worth a long wait.
const MAX_WAIT: Duration = Duration::from_secs(5);

pub(super) async fn commit_of(workspace: PathBuf) -> Option<String> {
    let spawn = move || {
        workspace.ancestors().find(|folder| folder.join(".git").exists())?;
        let mut git = Command::new("git");
        git.args(["rev-parse", "HEAD"]).current_dir(&workspace).kill_on_drop(true);
        git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
    };
    let git = offload::blocking(spawn).await?;
    let output = tokio::time::timeout(MAX_WAIT, git.wait_with_output()).await.ok()?.ok()?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
