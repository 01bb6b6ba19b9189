//! The command of a `run` node.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::runtime::Sandbox;
use crate::config::{Network, SandboxMode};
use crate::expression::Expression;

/// A command whose text is fixed. Values reach it through its environment and its input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Command {
    /// What is run.
    pub line: Line,
    /// Its standard input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<Expression>,
    /// Whether its output is the list of the lines that it prints.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lines: bool,
    /// Whether it is run again, unasked, if it was cut off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
    /// Whether it must pass the plan's `command_rules`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub judged: bool,
    /// How its sandbox differs from the plan's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<CommandSandbox>,
}

impl Command {
    /// `line`, with no input and in the plan's own sandbox.
    pub fn new(line: Line) -> Self {
        Self { line, stdin: None, lines: false, idempotent: false, judged: false, sandbox: None }
    }

    /// What it can reach in a plan whose sandbox is `common`.
    pub fn sandbox_in(&self, common: &Sandbox) -> Sandbox {
        let mut sandbox = common.clone();
        let Some(own) = &self.sandbox else { return sandbox };
        sandbox.mode = own.mode.unwrap_or(common.mode);
        if let Some(network) = own.network {
            (sandbox.network, sandbox.hosts) = (network, own.hosts.clone());
        }
        sandbox.env.extend(own.env.iter().cloned());
        sandbox.writable_roots.extend(own.writable_roots.iter().cloned());
        match sandbox.mode {
            SandboxMode::ReadOnly => sandbox.writable_roots.clear(),
            SandboxMode::WorkspaceWrite => {}
            SandboxMode::DangerFullAccess => sandbox.network = Network::Allow,
        }
        sandbox
    }
}

/// A line for the plan's shell, or a program and its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "CommandLine")]
pub enum Line {
    /// The shell is given `-c` and this.
    Shell(String),
    /// No shell reads these.
    Arguments(Vec<String>),
}

/// As a shell would be given it, so that people and rules read both forms alike.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(line) => f.write_str(line.trim_end()),
            Self::Arguments(words) => {
                f.write_str(&Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" "))
            }
        }
    }
}

/// `word`, in quotes if a shell would not take it as it is.
pub fn shell_word(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:,+@%".contains(letter);
    // Only an option can hold `=` and not be taken for an assignment.
    let is_option = word.starts_with('-');
    if !word.is_empty()
        && word.chars().all(|letter| is_plain(letter) || (is_option && letter == '='))
    {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// What one command's sandbox has in place of, or beside, the plan's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CommandSandbox {
    /// In place of the plan's mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<SandboxMode>,
    /// In place of the plan's network and hosts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    /// What it may reach if `network` is `hosts`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
    /// More variables that it gets although they hold a credential.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub env: BTreeSet<String>,
    /// More folders that it may write to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub writable_roots: BTreeSet<String>,
}
