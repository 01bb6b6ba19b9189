//! Where the commands of `--run-commands` run, and what they may reach from there.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zuno_executor::Store;
use zuno_executor::runner::LocalRunner;
use zuno_providers::credentials::References;
use zuno_schema::Environment;
use zuno_schema::config::{Network, OnUnavailable, SandboxMode};
use zuno_schema::permission::{self, Rule};
use zuno_schema::plan::{Action, CommandSandbox, Node, Plan, Sandbox, Sealed};
use zuno_schema::tool::EXTERNAL_DIRECTORY;
use zuno_tools::{Surroundings, Workspace, checkpoint, files};

/// A copy of the workspace, and a folder of runs. Dropping it removes both.
pub(super) struct Scratch {
    folder: PathBuf,
    pub workspace: PathBuf,
    /// The plan, with commands that can change only the copy.
    pub plan: Sealed,
}

impl Scratch {
    /// This blocks.
    pub(super) fn new(plan: &Sealed, root: &Path, environment: &Environment) -> io::Result<Self> {
        let mut around = Surroundings::default();
        around.environment = environment.clone();
        around.credential_files.extend(References::new(environment, root).files(plan));
        let mut narrow = confined(plan);
        let original =
            Workspace::open(root.into(), &narrow.sandbox, around, Arc::new(LocalRunner::default()));
        // What is hidden in the workspace is not copied, and must not be read where it is.
        let hidden = original.hidden_paths().into_iter().filter(|path| path.starts_with(root));
        narrow.sandbox.hidden_paths.extend(hidden.map(|path| path.to_string_lossy().into_owned()));

        let folder = tempfile::Builder::new().prefix("zuno-test-").tempdir()?.keep();
        let mut scratch = Self { folder, workspace: PathBuf::new(), plan: Sealed::new(narrow) };
        scratch.workspace = checkpoint::copy(&original, &scratch.folder.join("files"))?;
        Ok(scratch)
    }

    pub(super) fn store(&self) -> Store {
        Store::new(&self.folder.join("state"))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = files::remove_tree(&self.folder);
    }
}

/// A stand-in can approve anything, so no command or edit of a test may have a credential, a host,
/// or a folder outside the copy.
fn confined(plan: &Plan) -> Plan {
    let mut narrow = plan.clone();
    for workflow in narrow.workflows.values_mut() {
        confine(&mut workflow.nodes, &plan.sandbox);
    }
    // A file tool reaches any folder once its ask is granted, and a test can grant every ask.
    for agent in narrow.agents.values_mut() {
        agent.rules.push(Rule {
            permission: EXTERNAL_DIRECTORY.to_owned(),
            pattern: "*".to_owned(),
            action: permission::Action::Deny,
            origin: "a test may use only its copy of the workspace, by relative paths".to_owned(),
        });
    }
    let sandbox = &mut narrow.sandbox;
    sandbox.on_unavailable = OnUnavailable::Deny;
    if sandbox.mode == SandboxMode::DangerFullAccess {
        sandbox.mode = SandboxMode::WorkspaceWrite;
    }
    for grants in [&mut sandbox.env, &mut sandbox.writable_roots, &mut sandbox.readable_paths] {
        grants.clear();
    }
    narrow
}

fn confine(nodes: &mut [Node], common: &Sandbox) {
    for node in nodes {
        match &mut node.action {
            Some(Action::Nodes(members)) => confine(members, common),
            Some(Action::Run(command)) => {
                let (granted, mut own) = (command.sandbox_in(common), CommandSandbox::default());
                own.mode = Some(match granted.mode {
                    SandboxMode::ReadOnly => SandboxMode::ReadOnly,
                    _ => SandboxMode::WorkspaceWrite,
                });
                // With named hosts, a command has a loopback of its own too.
                own.network = Some(match granted.network {
                    Network::Loopback | Network::Hosts => Network::Loopback,
                    _ => Network::Deny,
                });
                command.sandbox = Some(own);
            }
            _ => {}
        }
    }
}
