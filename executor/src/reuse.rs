//! Makes workflows incremental: a node whose inputs are unchanged is not paid for again.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::json;
use zuno_schema::event::{Cause, Input, NodeResult, Outcome, SessionStarted};
use zuno_schema::plan::Routing;
use zuno_schema::tool::Tool;
use zuno_schema::{Digest, RunId};

use crate::authority::Authority;
use crate::files;
use crate::run::Setup;
use crate::session::system_prompt;
use crate::state::RunState;

/// The completed nodes of an earlier run, by the digest of their inputs. One that was refused an
/// ask is left out, since this time the answer may be yes.
#[derive(Default)]
pub(crate) struct Reusable(HashMap<Digest, (RunId, Outcome)>);

impl Reusable {
    pub(crate) fn of(earlier: &RunState) -> Self {
        let was_refused =
            |id| earlier.family(id).any(|(_, it)| it.denials.iter().any(|it| it.asked));
        let completed = earlier.nodes.values().filter(|node| {
            node.result.outcome.is_completed() && !node.session.as_ref().is_some_and(was_refused)
        });
        let entry = |node: &NodeResult| {
            (
                node.reused_from.as_ref().unwrap_or(&earlier.started.run).clone(),
                node.outcome.clone(),
            )
        };
        Self(
            completed
                .filter_map(|node| Some((node.inputs.clone()?, entry(&node.result))))
                .collect(),
        )
    }

    /// The runs that did this work, which may have been reused since.
    pub(crate) fn origins(&self) -> HashSet<&RunId> {
        self.0.values().map(|(run, _)| run).collect()
    }

    pub(crate) fn find(&self, inputs: &Digest) -> Option<(RunId, Outcome)> {
        self.0.get(inputs).cloned()
    }
}

/// Covers all that a node is given: its route, prompts, tools, rules and sandbox, attachments,
/// and the outputs of its dependencies.
pub(crate) fn digest(
    setup: &Setup,
    cause: &Cause,
    routing: &Routing,
    authority: &Authority<'_>,
    input: &Input,
) -> Digest {
    let session = SessionStarted {
        agent: authority.name.clone(),
        cause: cause.clone(),
        intent: None,
        server_instructions: Vec::new(),
        routing: routing.clone(),
        tools: authority.identities(),
        skills: authority.agent.required_skills.clone(),
    };
    let model = &setup.plan.models[&routing.route.model];
    let is_sandboxed = authority.can_edit() || authority.tools.contains(&Tool::Shell);
    Digest::of_json(&json!({
        "route": routing.route,
        "wire": [model.wire_id, model.api],
        "system": system_prompt(&setup.plan, &session),
        "tools": session.tools,
        "rules": authority.agent.rules,
        "inherited rules": Vec::from_iter(authority.ancestors.iter().map(|(_, it)| &it.rules)),
        "sandbox": is_sandboxed.then_some(&setup.plan.sandbox),
        "steps": authority.agent.steps,
        "input": input,
    }))
}

/// Says how the workspace differs from what the earlier run left, if it does.
pub(crate) async fn drift(
    earlier: &RunState,
    workspace: &Path,
    commit: Option<&str>,
    runs_folder: &Path,
) -> Option<String> {
    if Path::new(&earlier.started.workspace) != workspace {
        return Some(format!("it ran in `{}`", earlier.started.workspace));
    }
    if let Some(was) = earlier.started.commit.as_deref().filter(|was| Some(*was) != commit) {
        return Some(format!("it ran at commit {was}"));
    }
    let (workspace, runs_folder, since) =
        (workspace.to_owned(), runs_folder.to_owned(), earlier.last_time);
    let found = files::patiently(move || newer_file(&workspace, runs_folder, since)).await;
    found.unwrap_or_else(|error| Some(format!("perhaps; {error} to compare")))
}

fn newer_file(workspace: &Path, runs_folder: PathBuf, since: Timestamp) -> Option<String> {
    const MOST_ENTRIES: usize = 200_000;
    let walk = ignore::WalkBuilder::new(workspace)
        .hidden(false)
        .require_git(false)
        .filter_entry(move |entry| entry.file_name() != ".git" && entry.path() != runs_folder)
        .build();
    let is_newer = |entry: &ignore::DirEntry| {
        let modified =
            entry.metadata().ok().and_then(|it| Timestamp::try_from(it.modified().ok()?).ok());
        modified.is_some_and(|time| time > since)
    };
    let changed: Vec<_> = walk.take(MOST_ENTRIES).flatten().filter(is_newer).collect();
    // A folder's time also moves when a file is removed from it, so it is named if no file is.
    let named = changed.iter().find(|entry| !entry.path().is_dir()).or(changed.first())?.path();
    let name = named.strip_prefix(workspace).ok().filter(|name| !name.as_os_str().is_empty());
    Some(format!("`{}` is newer", name.unwrap_or(named).display()))
}
