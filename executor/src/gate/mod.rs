//! The one permission gate. Every tool call is turned into accesses, and every access is judged.

mod parsable;
mod paths;
mod programs;
pub(crate) mod shell_line;

use std::path::{Path, PathBuf};

use zuno_schema::AgentName;
use zuno_schema::permission::{Action, PermissionMode, Rule, matches};
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

pub(crate) use self::paths::resolve;
use crate::authority::Authority;
use crate::run::Setup;

/// Something that a call would do.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub permission: String,
    pub resource: Resource,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Resource {
    /// A command, an address or a name.
    Text(String),
    /// An absolute path.
    Path(PathBuf),
    /// Another reading of a command. A pattern can object to it, but it needs no allowance.
    Suspected(String),
    /// Something that is not wholly known until it runs. Only a rule for everything decides it.
    Unvouched(String),
    /// Something unknown until it runs. No pattern can allow it, and any pattern might forbid it.
    Opaque(String),
}

impl Access {
    pub(crate) fn new(permission: &str, resource: Resource) -> Self {
        Self { permission: permission.to_owned(), resource }
    }

    pub(crate) fn text(permission: &str, text: impl Into<String>) -> Self {
        Self::new(permission, Resource::Text(text.into()))
    }
}

/// Why an access is not simply allowed.
pub(crate) struct Objection {
    /// `Ask` or `Deny`.
    pub action: Action,
    pub resource: String,
    pub reason: String,
}

#[derive(Clone)]
pub(crate) struct Gate {
    /// The ancestors, and last the session's own agent.
    lineage: Vec<(AgentName, Vec<Rule>)>,
    mode: PermissionMode,
    /// `--yes`.
    grants_asks: bool,
    workspace: PathBuf,
}

impl Gate {
    pub(crate) fn new(setup: &Setup, authority: &Authority<'_>) -> Self {
        let expand = |rule: &Rule| Rule {
            pattern: setup.environment.expand_home(&rule.pattern),
            ..rule.clone()
        };
        let lineage = authority
            .ancestors
            .iter()
            .map(|(name, agent)| (name, *agent))
            .chain([(&authority.name, authority.agent)]);
        Self {
            lineage: lineage
                .map(|(name, agent)| (name.clone(), agent.rules.iter().map(expand).collect()))
                .collect(),
            mode: authority.agent.permission_mode,
            grants_asks: setup.settings.yes,
            workspace: setup.workspace.clone(),
        }
    }

    /// Where a path really leads, and the accesses that using it takes.
    pub(crate) fn path(
        &self,
        permission: &str,
        written: &Path,
    ) -> Result<(PathBuf, Vec<Access>), String> {
        let named = self.workspace.join(written);
        let real = resolve(&named)
            .map_err(|error| format!("cannot resolve `{}`: {error}", written.display()))?;
        let mut accesses = vec![Access::new(permission, Resource::Path(real.clone()))];
        if !real.starts_with(&self.workspace) {
            let folder = if real.is_dir() { &real } else { real.parent().unwrap_or(&real) };
            accesses.push(Access::text(EXTERNAL_DIRECTORY, folder.join("*").to_string_lossy()));
        }
        // A link called `.env` is a `.env` file, wherever it leads.
        if named.is_symlink()
            && let (Some(Ok(folder)), Some(name)) = (named.parent().map(resolve), named.file_name())
        {
            accesses.push(Access::new(permission, Resource::Path(folder.join(name))));
        }
        Ok((real, accesses))
    }

    /// Relative to the workspace for a path inside it.
    pub(crate) fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.workspace).unwrap_or(path).to_string_lossy() {
            same if same.is_empty() => ".".to_owned(),
            name => name.into_owned(),
        }
    }

    /// The strongest objection to a call. `side_effect` is what it would change, if anything.
    pub(crate) fn judge(
        &self,
        accesses: &[Access],
        side_effect: Option<&str>,
    ) -> Option<Objection> {
        let strict =
            side_effect.filter(|_| self.mode == PermissionMode::Strict).map(|subject| Objection {
                action: Action::Ask,
                resource: subject.to_owned(),
                reason: "permission mode `strict`".to_owned(),
            });
        let objections = strict
            .into_iter()
            .chain(accesses.iter().rev().flat_map(|access| self.objections(access)));
        let skips_asks = self.grants_asks || self.mode == PermissionMode::AllowAll;
        objections.filter(|it| it.action == Action::Deny || !skips_asks).max_by_key(|it| it.action)
    }

    fn objections<'a>(&'a self, access: &'a Access) -> impl Iterator<Item = Objection> {
        self.lineage.iter().enumerate().filter_map(move |(depth, (agent, rules))| {
            let rule = self.deciding(rules, access)?;
            let is_own = depth + 1 == self.lineage.len();
            // Whom an ancestor may delegate to says nothing about whom its child may.
            let binds = is_own || (rule.action == Action::Deny && access.permission != Tool::Task.name());
            (binds && rule.action != Action::Allow).then(|| Objection {
                action: rule.action,
                resource: match &access.resource {
                    Resource::Path(path) => self.name(path),
                    Resource::Text(text) | Resource::Suspected(text) | Resource::Unvouched(text) | Resource::Opaque(text) => text.clone(),
                },
                reason: match &access.resource {
                    Resource::Unvouched(_) | Resource::Opaque(_) => format!(
                        "what it does cannot be told from its text, and `{agent}` has the rule `{rule}` ({})",
                        rule.origin
                    ),
                    _ => format!("the rule `{rule}` of `{agent}` ({})", rule.origin),
                },
            })
        })
    }

    /// Whether a pattern denies `access`, as opposed to a rule for everything.
    pub(crate) fn singles_out(&self, access: &Access) -> bool {
        let mut deciding =
            self.lineage.iter().filter_map(|(_, rules)| self.deciding(rules, access));
        deciding.any(|rule| rule.action == Action::Deny && rule.pattern != "*")
    }

    /// The rule of the session's own agent that decides `access`.
    pub(crate) fn own_rule(&self, access: &Access) -> Option<&Rule> {
        self.deciding(&self.lineage.last()?.1, access)
    }

    fn deciding<'a>(&self, rules: &'a [Rule], access: &Access) -> Option<&'a Rule> {
        let mut latest_first = rules.iter().rev().filter(|rule| rule.governs(&access.permission));
        match &access.resource {
            Resource::Text(text) => latest_first.find(|rule| matches(&rule.pattern, text)),
            Resource::Path(path) => {
                latest_first.find(|rule| self.path_matches(&rule.pattern, path))
            }
            Resource::Suspected(text) => latest_first
                .find(|rule| matches(&rule.pattern, text))
                .filter(|rule| rule.pattern != "*"),
            Resource::Unvouched(_) => latest_first.find(|rule| rule.pattern == "*"),
            Resource::Opaque(_) => {
                let specific = latest_first.clone().take_while(|rule| rule.pattern != "*");
                specific
                    .chain(latest_first.find(|rule| rule.pattern == "*"))
                    .max_by_key(|rule| rule.action)
            }
        }
    }

    fn path_matches(&self, pattern: &str, path: &Path) -> bool {
        if pattern.starts_with('/') {
            return matches(pattern, &path.to_string_lossy());
        }
        // `./src/*` and `**/secrets/*` are meant to cover the top of the workspace too.
        let name = self.name(path);
        let is_anchored = ["./", "*/", "**/"].iter().any(|start| pattern.starts_with(start));
        matches(pattern, &name) || (is_anchored && matches(pattern, &format!("./{name}")))
    }
}
