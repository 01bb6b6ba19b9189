//! The one permission gate. Every tool call is turned into accesses, and every access is judged.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use zuno_schema::AgentName;
use zuno_schema::permission::{Action, PermissionMode, Rule, matches};
use zuno_schema::plan::Agent;
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

use crate::paths::resolve;
use crate::workspace::Workspace;

/// Something that a call would do.
#[derive(Clone, Debug)]
pub struct Access {
    pub(crate) permission: String,
    pub(crate) resource: Resource,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Resource {
    /// A command, an address or a name.
    Text(String),
    /// A command whose arguments the shell will expand. All that is sure is how it starts.
    Partial { text: String, start: String },
    /// An absolute path.
    Path(PathBuf),
    /// Another reading of a command or an address. A pattern can object to it, but it needs no
    /// pattern to allow it.
    Alias(String),
    /// Something that is not wholly known until it runs. Only a rule for `*` decides it.
    Dynamic(String),
    /// Something unknown until it runs. No pattern can allow it, and any pattern might forbid it.
    Opaque(String),
}

impl Access {
    pub(crate) fn new(permission: &str, resource: Resource) -> Self {
        Self { permission: permission.to_owned(), resource }
    }

    /// A use of `permission` on a command, an address or a name.
    pub fn text(permission: &str, text: impl Into<String>) -> Self {
        Self::new(permission, Resource::Text(text.into()))
    }

    /// A use of `tool` on an absolute path.
    pub(crate) fn path(tool: Tool, path: &Path) -> Self {
        Self::new(tool.permission(), Resource::Path(path.to_owned()))
    }

    pub(crate) fn is_external(&self) -> bool {
        self.permission == EXTERNAL_DIRECTORY
    }
}

/// Why a call is not simply allowed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Objection {
    /// `Ask` or `Deny`.
    pub action: Action,
    /// The path, command, address or name that is objected to.
    pub resource: String,
    /// What objects, in words.
    pub reason: String,
    /// The rule that objects, unless it is a mode or a fixed protection.
    pub rule: Option<Rule>,
    /// For an ask, every reason to ask about the call, this one included.
    pub(crate) grounds: Vec<Ground>,
}

/// One reason to ask.
#[derive(Clone, Debug)]
pub(crate) struct Ground {
    /// The permission that is asked for, and the rule that asks. Absent where the mode does.
    pub rule: Option<(String, Rule)>,
    pub resource: String,
}

impl Objection {
    /// A denial that no rule can lift.
    pub fn deny(resource: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            action: Action::Deny,
            resource: resource.into(),
            reason: reason.into(),
            rule: None,
            grounds: Vec::new(),
        }
    }
}

/// A path that a model named.
pub(crate) struct Located {
    /// Where it really leads.
    pub path: PathBuf,
    /// What using it takes.
    pub accesses: Vec<Access>,
}

/// One list of rules that a call must pass.
struct RuleList {
    agent: AgentName,
    rules: Vec<Rule>,
    /// Whether it belongs to the agent whose calls are judged, and not to an ancestor.
    is_own: bool,
    /// Whether its asks count as allows. An agent's mode says so for its own rules only.
    skips_asks: bool,
}

/// Judges the calls of one agent.
pub struct Gate {
    pub(crate) workspace: Arc<Workspace>,
    /// Those of each ancestor, and last the agent's own.
    lists: Vec<RuleList>,
    /// The nearest agent of the lineage whose mode is `strict`, unless asks are granted.
    strict: Option<AgentName>,
}

impl Gate {
    /// `lineage` runs from the primary agent down to the one whose calls are judged. With
    /// `grants_asks`, only a deny is an objection.
    pub fn new<'a>(
        workspace: Arc<Workspace>,
        lineage: impl IntoIterator<Item = (&'a AgentName, &'a Agent)>,
        grants_asks: bool,
    ) -> Self {
        let mut gate = Self { workspace, lists: Vec::new(), strict: None };
        let mut lineage = lineage.into_iter().peekable();
        while let Some((name, agent)) = lineage.next() {
            let is_own = lineage.peek().is_none();
            let allows_all = agent.permission_mode == PermissionMode::AllowAll;
            for (rules, skips_asks) in
                [(&agent.rules, grants_asks || allows_all), (&agent.trusted_rules, grants_asks)]
            {
                gate.add_list(RuleList {
                    agent: name.clone(),
                    rules: rules.clone(),
                    is_own,
                    skips_asks,
                });
            }
            if agent.permission_mode == PermissionMode::Strict && !grants_asks {
                gate.strict = Some(name.clone());
            }
        }
        gate
    }

    /// Judges by `rules` alone, which are said to be those of `agent`.
    pub fn of_rules(
        workspace: Arc<Workspace>,
        agent: &AgentName,
        rules: &[Rule],
        grants_asks: bool,
    ) -> Self {
        let mut gate = Self { workspace, lists: Vec::new(), strict: None };
        let (agent, rules) = (agent.clone(), rules.to_vec());
        gate.add_list(RuleList { agent, rules, is_own: true, skips_asks: grants_asks });
        gate
    }

    fn add_list(&mut self, mut list: RuleList) {
        for rule in &mut list.rules {
            rule.pattern = self.workspace.environment.expand_home(&rule.pattern);
        }
        self.lists.push(list);
    }

    /// Locates a tool's path argument, which may start with `~`. This blocks.
    pub(crate) fn locate_argument(&self, tool: Tool, written: &str) -> Result<Located, BadPath> {
        let expanded = self.workspace.environment.expand_home(written);
        let mut located = self.locate(tool, Path::new(&expanded))?;
        if self.workspace.sandbox.is_scratch(&located.path) {
            located.accesses.retain(|access| !access.is_external());
        }
        Ok(located)
    }

    /// Follows the links in a path, for `tool` to use it. This blocks.
    pub(crate) fn locate(&self, tool: Tool, written: &Path) -> Result<Located, BadPath> {
        let named = self.workspace.root.join(written);
        let path = resolve(&named).map_err(|error| BadPath(written.to_owned(), error))?;
        let mut accesses = vec![Access::path(tool, &path)];
        if !path.starts_with(&self.workspace.root) {
            let folder = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
            let all = self.workspace.original_path(folder).join("*");
            accesses.push(Access::text(EXTERNAL_DIRECTORY, all.to_string_lossy()));
        }
        // A link called `.env` is a `.env` file, wherever it leads.
        if named.is_symlink()
            && let (Some(Ok(folder)), Some(name)) = (named.parent().map(resolve), named.file_name())
        {
            accesses.push(Access::path(tool, &folder.join(name)));
        }
        Ok(Located { path, accesses })
    }

    /// The strongest objection to a call that changes nothing.
    pub fn judge(&self, accesses: &[Access]) -> Option<Objection> {
        self.strongest(None, accesses)
    }

    /// The strongest objection to a call that may change `subject`.
    pub(crate) fn judge_change(&self, subject: &str, accesses: &[Access]) -> Option<Objection> {
        let strict = self.strict.as_ref().map(|agent| Objection {
            action: Action::Ask,
            grounds: vec![Ground { rule: None, resource: subject.to_owned() }],
            ..Objection::deny(subject, format!("permission mode `strict` of `{agent}`"))
        });
        self.strongest(strict, accesses)
    }

    /// Whether a rule denies one of `accesses`. An ask is not a denial.
    pub fn denies(&self, accesses: &[Access]) -> bool {
        self.judge(accesses).is_some_and(|objection| objection.action == Action::Deny)
    }

    /// Among equals the first access wins, and any access wins over `of_mode`.
    fn strongest(&self, of_mode: Option<Objection>, accesses: &[Access]) -> Option<Objection> {
        let of_rules = accesses.iter().rev().flat_map(|access| self.objections(access));
        let mut all = Vec::from_iter(of_mode.into_iter().chain(of_rules));
        let grounds = all.iter_mut().flat_map(|found| std::mem::take(&mut found.grounds)).collect();
        Some(Objection { grounds, ..all.into_iter().max_by_key(|found| found.action)? })
    }

    fn objections(&self, access: &Access) -> Vec<Objection> {
        let mut objections = Vec::new();
        if let Resource::Path(path) = &access.resource
            && let Some(reason) = self.workspace.concealment(path)
        {
            return vec![Objection::deny(self.workspace.name_of(path), reason)];
        }
        for list in &self.lists {
            // Whom an ancestor may delegate to says nothing about whom its child may.
            if !list.is_own && access.permission == Tool::Task.name() {
                continue;
            }
            let Some(rule) = self.deciding(&list.rules, access) else { continue };
            if rule.action == Action::Deny || (rule.action == Action::Ask && !list.skips_asks) {
                objections.push(self.objection(&list.agent, rule, access));
            }
        }
        objections
    }

    fn objection(&self, agent: &AgentName, rule: &Rule, access: &Access) -> Objection {
        let origin = &rule.origin;
        let plain = || format!("the rule `{rule}` of `{agent}` ({origin})");
        let (resource, reason) = match &access.resource {
            Resource::Path(path) => (self.workspace.name_of(path), plain()),
            Resource::Text(text) | Resource::Alias(text) => (text.clone(), plain()),
            Resource::Partial { text, .. }
                if rule.pattern != "*" && matches(&rule.pattern, text) =>
            {
                (text.clone(), plain())
            }
            Resource::Partial { text, .. } | Resource::Dynamic(text) | Resource::Opaque(text) => {
                let reason = format!(
                    "what it does cannot be told from its text, and `{agent}` has the rule \
                     `{rule}` ({origin}); spell out each program and argument"
                );
                (text.clone(), reason)
            }
        };
        let ground = Ground {
            rule: Some((access.permission.clone(), rule.clone())),
            resource: resource.clone(),
        };
        Objection {
            action: rule.action,
            resource,
            reason,
            rule: Some(rule.clone()),
            grounds: vec![ground],
        }
    }

    /// Whether a pattern denies `access`, as opposed to a rule for everything.
    pub(crate) fn singles_out(&self, access: &Access) -> bool {
        let mut deciding = self.lists.iter().filter_map(|list| self.deciding(&list.rules, access));
        deciding.any(|rule| rule.action == Action::Deny && rule.pattern != "*")
    }

    /// The rule that decides `access` in each of the agent's own lists: first in the list of all
    /// its rules, then in that of the trusted ones.
    pub(crate) fn own_rules(&self, access: &Access) -> Vec<&Rule> {
        let own = self.lists.iter().filter(|list| list.is_own);
        own.filter_map(|list| self.deciding(&list.rules, access)).collect()
    }

    fn deciding<'a>(&self, rules: &'a [Rule], access: &Access) -> Option<&'a Rule> {
        let mut latest_first = rules.iter().rev().filter(|rule| rule.governs(&access.permission));
        match &access.resource {
            Resource::Text(text) => latest_first.find(|rule| matches(&rule.pattern, text)),
            Resource::Partial { text, start } => deciding_partial(latest_first, text, start),
            Resource::Path(path) => {
                latest_first.find(|rule| self.path_matches(&rule.pattern, path))
            }
            Resource::Alias(text) => latest_first
                .find(|rule| matches(&rule.pattern, text))
                .filter(|rule| rule.pattern != "*"),
            Resource::Dynamic(_) => latest_first.find(|rule| rule.pattern == "*"),
            Resource::Opaque(_) => {
                let specific = latest_first.clone().take_while(|rule| rule.pattern != "*");
                let general = latest_first.find(|rule| rule.pattern == "*");
                specific.chain(general).max_by_key(|rule| rule.action)
            }
        }
    }

    fn path_matches(&self, pattern: &str, path: &Path) -> bool {
        let path = &self.workspace.original_path(path);
        if pattern.starts_with('/') {
            return matches(pattern, &path.to_string_lossy());
        }
        // `./src/*` and `**/secrets/*` are meant to cover the top of the workspace too.
        let name = self.workspace.original().name_of(path);
        let is_anchored = ["./", "*/", "**/"].iter().any(|start| pattern.starts_with(start));
        matches(pattern, &name) || (is_anchored && matches(pattern, &format!("./{name}")))
    }
}

/// The strictest rule that could decide a command which begins with `start`.
fn deciding_partial<'a>(
    latest_first: impl Iterator<Item = &'a Rule>,
    text: &str,
    start: &str,
) -> Option<&'a Rule> {
    let mut possible = Vec::new();
    for rule in latest_first {
        let pattern = rule.pattern.as_str();
        if pattern == "*" {
            // `* --force*` could match any command at all, which is not what its writer meant.
            possible.retain(|rule: &&Rule| {
                !rule.pattern.starts_with('*') || matches(&rule.pattern, text)
            });
        }
        let is_sure = pattern == text || (pattern.ends_with('*') && matches(pattern, start));
        if is_sure || may_match_after(pattern, start) {
            possible.push(rule);
        }
        if is_sure {
            break;
        }
    }
    possible.into_iter().rev().max_by_key(|rule| rule.action)
}

/// Whether `pattern` matches some text that begins with `start`. An expansion may be empty too.
fn may_match_after(pattern: &str, start: &str) -> bool {
    let mut fixed = pattern.chars().take_while(|letter| *letter != '*').zip(start.chars());
    fixed.all(|(wanted, letter)| wanted == letter || wanted == '?')
        && (pattern.contains('*') || pattern.chars().count() >= start.trim_end().chars().count())
}

/// A path whose links cannot be followed.
#[derive(Debug, thiserror::Error)]
#[error("cannot resolve `{path}`: {1}", path = .0.display())]
pub(crate) struct BadPath(PathBuf, std::io::Error);
