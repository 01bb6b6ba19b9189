//! Tells from a command's output which setting would allow what the sandbox seems to have refused.
//!
//! The kernel reports a refusal only to the command, so this is a guess, and is worded as one.

use std::path::Path;

use zuno_schema::config::{Network, SandboxMode};

use super::Sandbox;
use super::confinement::Confinement;
use super::policy::{Guarded, Policy, Reason};

/// How the C library words the errors of a refused write. All of these are in lowercase.
const WRITE_ERRORS: [&str; 4] = [
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "device or resource busy",
];
const NETWORK_WORDS: [&str; 12] = [
    "socket",
    "connect",
    "resolve",
    "resolution",
    "network",
    "listen",
    "bind",
    "getaddrinfo",
    "dns",
    "proxy",
    "enotfound",
    "eai_again",
];

/// How programs name shared memory and pseudo-terminals, in lowercase.
const SHARED_MEMORY_WORDS: [&str; 4] = ["/dev/shm", "shm_open", "sem_open", "semlock"];
const TERMINAL_WORDS: [&str; 3] = ["/dev/ptmx", "openpty", "pty devices"];

/// A command that has ended, and what it printed.
pub(crate) struct Ended<'a> {
    pub line: &'a str,
    pub output: &'a str,
    pub has_failed: bool,
    /// The shell exited with 126. Its "permission denied" is then about a file that is not
    /// executable, and not about the sandbox.
    pub could_not_execute: bool,
}

pub(crate) fn hints(
    Ended { line, output, has_failed, could_not_execute }: Ended<'_>,
    confinement: &Confinement,
    sandbox: &Sandbox,
    mut withheld: impl Iterator<Item = String>,
) -> Vec<String> {
    let policy = &sandbox.policy;
    let mut hints = Vec::new();
    if has_failed
        && let Some(name) = withheld.find(|name| line.contains(name) || output.contains(name))
    {
        hints.push(format!("`{name}` is withheld from commands, unless `sandbox.env` names it"));
    }
    if !confinement.is_enforced() {
        return hints;
    }
    // A command that went on to succeed may merely have printed such words.
    let errors = output.lines().filter(|line| has_failed || ends_like_an_error(line));
    let errors = Vec::from_iter(errors).join("\n");
    let words = errors.to_lowercase();

    let mut hidden = named(&policy.hidden, &errors);
    let hidden = hidden.find(|guarded| policy.concealment(&guarded.path).is_some());
    if let Some(Guarded { path, .. }) = hidden {
        hints.push(format!(
            "`{}` is hidden, unless `sandbox.readablePaths` names it",
            path.display()
        ));
    }
    let is_network = confinement.network != Network::Allow
        && NETWORK_WORDS.iter().any(|word| words.contains(word));
    if is_network {
        hints.push(network_hint(confinement.network).to_owned());
    }
    let is_explained = hidden.is_some() || is_network || could_not_execute;
    let write_errors = if is_explained { &WRITE_ERRORS[..1] } else { &WRITE_ERRORS };
    if write_errors.iter().any(|error| words.contains(error)) {
        hints.push(write_hint(&errors, confinement.mode, policy));
    }
    if sandbox.bubblewrap().is_err() {
        hints.extend(namespace_hint(&words, confinement.mode).map(str::to_owned));
    }
    if words.contains("invalid cross-device link") {
        hints.push(
            "a folder that holds a guarded path is a mount of its own, so copy and remove".into(),
        );
    }
    hints
}

fn ends_like_an_error(line: &str) -> bool {
    let line = line.to_lowercase();
    WRITE_ERRORS.iter().chain(&["no such file or directory"]).any(|error| line.ends_with(error))
}

/// The paths of `all` that exist, and that `errors` seem to name.
fn named<'a>(all: &'a [Guarded], errors: &'a str) -> impl Iterator<Item = &'a Guarded> {
    all.iter().filter(move |Guarded { path, reason }| {
        // The temporary folder is in the state folder, so many errors name that.
        let in_scratch = *reason == Reason::State && errors.contains("/tmp/");
        !in_scratch && errors.contains(&tail(path)) && path.exists()
    })
}

fn write_hint(errors: &str, mode: SandboxMode, policy: &Policy) -> String {
    if mode == SandboxMode::ReadOnly {
        return "writing needs `sandbox.mode` `workspace-write`, and an agent that can edit".into();
    }
    // Git writes a new file beside its config, so a grant of that one file would not help.
    if errors.contains("could not lock config file") && errors.contains(".gitconfig") {
        return "your own Git config is protected; `git -c NAME=VALUE` sets a key for one command"
            .into();
    }
    // Both the workspace and the home folder can have a `.zuno`.
    let is_outside = |guarded: &&Guarded| !policy.is_in_writable_folder(&guarded.path);
    if let Some(Guarded { path, reason }) = named(&policy.protected, errors).min_by_key(is_outside)
    {
        return format!("`{}` is {}", path.display(), protection(*reason));
    }
    "writing to another folder needs `sandbox.writableRoots`".to_owned()
}

/// What is refused only where a command has no namespaces of its own.
fn namespace_hint(words: &str, mode: SandboxMode) -> Option<&'static str> {
    let names = |all: &[&str]| all.iter().any(|word| words.contains(word));
    if names(&SHARED_MEMORY_WORDS) {
        Some("shared memory needs bubblewrap, or `/dev/shm` in `sandbox.writableRoots`")
    } else if names(&TERMINAL_WORDS) {
        Some(
            "a terminal needs bubblewrap, or `/dev/pts` and `/dev/ptmx` in `sandbox.writableRoots`",
        )
    } else if mode == SandboxMode::ReadOnly && words.contains("operation not permitted") {
        Some(
            "under `read-only`, setting a file's mode or times needs bubblewrap, even in `$TMPDIR`",
        )
    } else {
        None
    }
}

/// Completes "it is", for a protected path.
pub(crate) fn protection(reason: Reason) -> String {
    match reason {
        Reason::Configured => "protected by `sandbox.protectedPaths`".to_owned(),
        Reason::Isolation => format!("protected {}", reason.describe()),
        _ => format!("protected {}, unless `sandbox.writableRoots` names it", reason.describe()),
    }
}

fn network_hint(network: Network) -> &'static str {
    match network {
        Network::Deny => {
            "sockets need `sandbox.network`: `loopback`, `{\"hosts\": [...]}` or `allow`; Unix \
             sockets need `allow`"
        }
        Network::Hosts => {
            "`sandbox.network` allows only its `hosts`, through the proxy in `HTTPS_PROXY`; Unix \
             sockets need `allow`"
        }
        _ => {
            "only what this command starts can be reached, unless `sandbox.network` lists `hosts`; \
             Unix sockets need `allow`"
        }
    }
}

/// The end of a path, as an error would name it from any folder: `.ssh`, `.git/config`.
fn tail(path: &Path) -> String {
    let text = path.to_string_lossy();
    let start = text.rfind("/.").or(text.rfind('/')).map_or(0, |slash| slash + 1);
    text[start..].to_owned()
}
