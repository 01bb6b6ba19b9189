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

/// A command that has ended, and what it printed.
pub(crate) struct Ended<'a> {
    pub line: &'a str,
    pub output: &'a str,
    pub has_failed: bool,
}

pub(crate) fn hints(
    Ended { line, output, has_failed }: Ended<'_>,
    confinement: &Confinement,
    policy: &Policy,
    withheld: &[String],
) -> Vec<String> {
    // A command that went on to succeed may merely have printed such words.
    let is_error = |line: &&str| {
        let line = line.to_lowercase();
        has_failed
            || WRITE_ERRORS
                .iter()
                .chain(&["no such file or directory"])
                .any(|error| line.ends_with(error))
    };
    let errors = Vec::from_iter(output.lines().filter(is_error)).join("\n");
    let words = errors.to_lowercase();
    let mut hints = Vec::new();
    if has_failed
        && let Some(name) =
            withheld.iter().find(|name| line.contains(*name) || output.contains(*name))
    {
        hints.push(format!("`{name}` is withheld from commands, unless `sandbox.env` names it"));
    }
    if !confinement.is_enforced() {
        return hints;
    }
    let is_named = |guarded: &&Guarded| errors.contains(&tail(&guarded.path));
    let is_hidden =
        |guarded: &&Guarded| policy.concealment(&guarded.path).is_some() && guarded.path.exists();
    // The temporary folder is in the state folder, so many errors name that.
    let in_scratch =
        |guarded: &&Guarded| guarded.reason == Reason::State && errors.contains("/tmp/");
    let hidden = policy
        .hidden
        .iter()
        .filter(is_named)
        .filter(|guarded| !in_scratch(guarded))
        .find(is_hidden);
    if let Some(Guarded { path, .. }) = hidden {
        hints.push(format!(
            "`{}` is hidden, unless `sandbox.readablePaths` names it",
            path.display()
        ));
    }
    let is_network = NETWORK_WORDS.iter().any(|word| words.contains(word));
    if is_network && confinement.network != Network::Allow {
        hints.push(network_hint(confinement.network).to_owned());
    }
    let is_explained = hidden.is_some() || (is_network && confinement.network != Network::Allow);
    let write_errors = if is_explained { &WRITE_ERRORS[..1] } else { &WRITE_ERRORS };
    if write_errors.iter().any(|error| words.contains(error)) {
        hints.push(
            match policy.protected.iter().filter(|guarded| !in_scratch(guarded)).find(is_named) {
                _ if confinement.mode == SandboxMode::ReadOnly => {
                    "writing needs `sandbox.mode` `workspace-write`, and an agent that can edit"
                        .to_owned()
                }
                Some(Guarded { path, reason }) => {
                    format!("`{}` is {}", path.display(), protection(*reason))
                }
                None => "writing to another folder needs `sandbox.writableRoots`".to_owned(),
            },
        );
    }
    hints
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
            "`sandbox.network` allows only its `hosts`, through the proxy in `HTTPS_PROXY`"
        }
        _ => "only what this command starts can be reached, unless `sandbox.network` lists `hosts`",
    }
}

/// The end of a path, as an error would name it from any folder: `.ssh`, `.git/config`.
fn tail(path: &Path) -> String {
    let text = path.to_string_lossy();
    let start = text.rfind("/.").or(text.rfind('/')).map_or(0, |slash| slash + 1);
    text[start..].to_owned()
}
