//! Tells from a command's output which setting would allow what the sandbox seems to have refused.
//!
//! The kernel reports a refusal only to the command, so this is a guess, and is worded as one.

use std::path::Path;

use zuno_schema::config::{Network, SandboxMode};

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

/// Not writable without namespaces, since they are shared with the whole machine.
const SHARED_DEVICES: [&str; 2] = ["/dev/shm", "/dev/ptmx"];

/// A command that has ended, and what it printed.
pub(crate) struct Ended<'a> {
    pub line: &'a str,
    pub output: &'a str,
    pub has_failed: bool,
    /// It says "permission denied" of a file that is not executable.
    pub could_not_execute: bool,
}

pub(crate) fn hints(
    Ended { line, output, has_failed, could_not_execute }: Ended<'_>,
    confinement: &Confinement,
    policy: &Policy,
    mut withheld: impl Iterator<Item = String>,
) -> Vec<String> {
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
    // Both the workspace and the home folder can have a `.zuno`.
    let is_outside = |guarded: &&Guarded| !policy.is_in_writable_folder(&guarded.path);
    if let Some(Guarded { path, reason }) = named(&policy.protected, errors).min_by_key(is_outside)
    {
        return format!("`{}` is {}", path.display(), protection(*reason));
    }
    match SHARED_DEVICES.iter().find(|device| errors.contains(**device)) {
        Some(device) => format!("`{device}` needs bubblewrap, or `sandbox.writableRoots`"),
        None => "writing to another folder needs `sandbox.writableRoots`".to_owned(),
    }
}

/// Completes "it is", for a protected path.
pub(crate) fn protection(reason: Reason) -> String {
    match reason {
        Reason::Configured => "protected by `sandbox.protectedPaths`".to_owned(),
        _ => format!("protected {}, unless `sandbox.writableRoots` names it", reason.describe()),
    }
}

fn network_hint(network: Network) -> &'static str {
    match network {
        Network::Deny => {
            "sockets need `sandbox.network`: `loopback`, `{\"hosts\": [...]}` or `allow`"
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
