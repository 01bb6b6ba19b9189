//! Which paths of this machine may be written, and which may not even be read.
//!
//! The file tools and the sandbox both go by this. Every path here is free of links.

use std::path::{Path, PathBuf};

use zuno_schema::config::SandboxMode;
use zuno_schema::secret::credential_stores;
use zuno_schema::{Environment, plan};

use super::git::GitPaths;
use crate::folder::Folder;
use crate::paths::{resolve, resolve_with_links};

/// What zuno reads from a folder of its user's config.
const CONFIG_ENTRIES: [&str; 9] = [
    "zuno.json",
    "zuno.jsonc",
    "agent",
    "agents",
    "skill",
    "skills",
    "workflow",
    "workflows",
    "AGENTS.md",
];

/// Why a path is protected or hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// `sandbox.protectedPaths` or `sandbox.hiddenPaths` names it.
    Configured,
    CredentialStore,
    /// A file that the plan takes a credential from, or config that may spell one out.
    CredentialFile,
    State,
    UserConfig,
    ProjectConfig,
    Git,
    /// The work has a checkout of its own, and this is the workspace that it was taken from.
    Isolation,
}

impl Reason {
    /// Completes "it is protected" and "it is hidden".
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Configured => "by the config",
            Self::CredentialStore | Self::CredentialFile => "since it may hold credentials",
            Self::State => "since it holds the journals of runs",
            Self::UserConfig => "since it is its user's own config",
            Self::ProjectConfig => "since it is in `.zuno`",
            Self::Git => "since it decides which programs Git starts",
            Self::Isolation => "since this work has a worktree of its own; use relative paths",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Guarded {
    pub path: PathBuf,
    pub reason: Reason,
}

/// What a policy needs to know beside the plan.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub workspace: &'a Path,
    pub environment: &'a Environment,
    pub journals: Option<&'a Path>,
    pub credential_files: &'a [PathBuf],
}

/// Maps paths between the user's working tree and a private checkout of it.
#[derive(Clone)]
pub(crate) struct CheckoutMapping {
    /// The workspace as its user has it.
    pub original: PathBuf,
    /// The top of its working tree.
    pub from: PathBuf,
    /// The top of the checkout.
    pub to: PathBuf,
}

impl CheckoutMapping {
    /// The place in the checkout of a path in the user's working tree.
    pub(crate) fn in_checkout(&self, path: &Path) -> Option<PathBuf> {
        Some(self.to.iter().chain(path.strip_prefix(&self.from).ok()?).collect())
    }

    /// The place in the user's working tree of a path in the checkout.
    pub(crate) fn in_original(&self, path: &Path) -> Option<PathBuf> {
        Some(self.from.iter().chain(path.strip_prefix(&self.to).ok()?).collect())
    }
}

#[derive(Default)]
pub(crate) struct Policy {
    /// In mode `workspace-write`: the workspace, the writable roots, and the Git folder.
    pub writable: Vec<PathBuf>,
    /// Just the writable roots.
    roots: Vec<PathBuf>,
    /// The roots that name a protected path, which may be a file.
    lifted: Vec<PathBuf>,
    pub protected: Vec<Guarded>,
    pub hidden: Vec<Guarded>,
    /// These stay readable inside a hidden folder.
    pub readable: Vec<PathBuf>,
    /// The grants that were dropped, as they are written.
    pub ignored: Vec<String>,
    /// A private checkout. It lies in the state folder, whose guards are not for it.
    checkout: Option<PathBuf>,
}

impl Policy {
    /// This follows links, so it blocks.
    pub(super) fn new(settings: &plan::Sandbox, machine: Machine<'_>) -> Self {
        let Machine { workspace, environment, .. } = machine;
        let mut policy = Self::default();
        let roots = settings.writable_roots.iter().map(|root| environment.path(workspace, root));
        let mut changeable = Vec::from_iter(roots.filter_map(|root| resolve(&root).ok()));
        changeable.push(workspace.to_owned());
        policy.roots = policy.grants(&settings.writable_roots, &changeable, machine);
        policy.readable = policy.grants(&settings.readable_paths, &changeable, machine);
        for path in &settings.protected_paths {
            policy.protect(&environment.path(workspace, path), Reason::Configured);
        }
        for path in &settings.hidden_paths {
            policy.hide(&environment.path(workspace, path), Reason::Configured);
        }
        policy.add_credentials(machine);
        policy.add_zuno_folders(machine);
        policy.add_repository(workspace, environment);
        policy
    }

    /// The same guards and grants for `workspace` in a checkout, which alone is written in place of
    /// the original. This blocks.
    pub(super) fn moved(
        &self,
        mapping: &CheckoutMapping,
        workspace: &Path,
        environment: &Environment,
    ) -> Self {
        let follow = |path: &PathBuf| match mapping.in_checkout(path) {
            Some(moved) if path.starts_with(&mapping.original) => moved,
            _ => path.clone(),
        };
        // The user's `.git` may be a file, and the checkout's is a folder for commands to use.
        let with_copies = |all: &[Guarded]| {
            let own = all.iter().filter(|guarded| guarded.path != mapping.from.join(".git"));
            let copies = own.filter_map(|guarded| {
                Some(Guarded { path: mapping.in_checkout(&guarded.path)?, ..*guarded })
            });
            Vec::from_iter(all.iter().cloned().chain(copies))
        };
        let readable = self.readable.iter().flat_map(|path| [path.clone(), follow(path)]);
        let mut policy = Self {
            roots: self.roots.iter().map(follow).collect(),
            lifted: self.lifted.iter().map(follow).collect(),
            protected: with_copies(&self.protected),
            hidden: with_copies(&self.hidden),
            readable: readable.chain([mapping.to.clone()]).collect(),
            checkout: Some(mapping.to.clone()),
            ..Self::default()
        };
        if let Some(&Guarded { reason, .. }) = self.protection(&mapping.original) {
            policy.protected.push(Guarded { path: workspace.to_owned(), reason });
        }
        policy
            .protected
            .insert(0, Guarded { path: mapping.original.clone(), reason: Reason::Isolation });
        policy.add_repository(workspace, environment);
        policy
    }

    /// Guards the repository that `workspace` is in, and settles what is writable.
    fn add_repository(&mut self, workspace: &Path, environment: &Environment) {
        let repository = GitPaths::of(workspace, environment);
        for path in &repository.control_files {
            self.protect(path, Reason::Git);
        }
        let git_folder = repository.folder.filter(|folder| !folder.starts_with(workspace));
        let mut writable =
            [&[workspace.to_owned()], &self.roots[..], git_folder.as_slice()].concat();
        self.readable.extend(writable.iter().cloned());
        writable.retain(|root| self.protection(root).is_none());
        self.writable = writable;
    }

    /// Resolves the `written` paths. One that leads through a link in a `changeable` folder is
    /// dropped, since a repository or a command could point that link anywhere.
    fn grants<'a>(
        &mut self,
        written: impl IntoIterator<Item = &'a String>,
        changeable: &[PathBuf],
        Machine { workspace, environment, .. }: Machine<'_>,
    ) -> Vec<PathBuf> {
        let is_changeable = |link: &PathBuf| changeable.iter().any(|root| link.starts_with(root));
        let mut granted = Vec::new();
        for name in written {
            match resolve_with_links(&environment.path(workspace, name)) {
                Ok((real, links)) if !links.iter().any(is_changeable) => {
                    granted.push(real);
                }
                _ => self.ignored.push(name.clone()),
            }
        }
        granted
    }

    fn add_credentials(&mut self, Machine { environment, credential_files, .. }: Machine<'_>) {
        for store in credential_stores(environment) {
            self.hide(&store, Reason::CredentialStore);
        }
        for file in credential_files {
            self.hide(file, Reason::CredentialFile);
        }
    }

    fn add_zuno_folders(&mut self, Machine { workspace, environment, journals, .. }: Machine<'_>) {
        let personal = environment.get("HOME").map(|home| Path::new(home).join(".zuno"));
        let named = |variable| environment.get(variable).map(PathBuf::from);
        let usual = Path::new(&environment.expand_home("~/.config/zuno")).to_owned();
        let folders = [
            environment.xdg_folder("XDG_CONFIG_HOME", ".config"),
            usual.is_absolute().then_some(usual),
            personal,
            named("ZUNO_CONFIG_DIR"),
        ];
        for folder in folders.into_iter().flatten().map(|folder| workspace.join(folder)) {
            // A config folder that is also the workspace stays writable. Only its config entries
            // are protected.
            if folder != workspace || named("ZUNO_CONFIG_DIR").is_none() {
                self.protect(&folder, Reason::UserConfig);
            }
            // Each may be a link to another place, such as a repository of dotfiles.
            if !self.roots.contains(&resolve(&folder).unwrap_or_default()) {
                for name in CONFIG_ENTRIES {
                    self.protect(&folder.join(name), Reason::UserConfig);
                }
            }
            // The files of skills are there too, and must stay readable.
            for name in ["zuno.json", "zuno.jsonc"] {
                self.hide(&folder.join(name), Reason::CredentialFile);
            }
        }
        // The catalog says where a provider's key is sent.
        for file in named("ZUNO_CONFIG").into_iter().chain(environment.catalog_cache()) {
            self.protect(&workspace.join(file), Reason::UserConfig);
        }
        self.protect(&workspace.join(".zuno"), Reason::ProjectConfig);

        let mut state = Vec::from_iter(journals.map(Path::to_owned));
        if let Some(folder) = environment.state_folder().map(|folder| workspace.join(folder)) {
            if resolve(&folder).is_ok_and(|real| workspace.starts_with(real)) {
                state.extend(["trust", "ledger", "batches"].map(|name| folder.join(name)));
            } else {
                state.push(folder);
            }
        }
        for path in state {
            self.protect(&workspace.join(&path), Reason::State);
            self.hide(&workspace.join(&path), Reason::State);
        }
    }

    /// A link on the way is protected too, since a new one could lead somewhere else.
    fn protect(&mut self, path: &Path, reason: Reason) {
        let Ok((real, links)) = resolve_with_links(path) else { return };
        for path in links.into_iter().chain([real]) {
            let guarded = Guarded { path, reason };
            if reason != Reason::Configured && self.is_named(&guarded.path) {
                self.lifted.push(guarded.path);
            } else if !self.protected.contains(&guarded) {
                self.protected.push(guarded);
            }
        }
    }

    fn hide(&mut self, path: &Path, reason: Reason) {
        // Without a home folder, `~` stays as it is.
        if path.is_absolute()
            && let Ok(path) = resolve(path)
            && !self.hidden.iter().any(|known| known.path == path)
        {
            self.hidden.push(Guarded { path, reason });
        }
    }

    /// Whether a writable root is `path` itself, or the `.git` that it is in.
    fn is_named(&self, path: &Path) -> bool {
        self.roots
            .iter()
            .any(|root| root == path || (root.ends_with(".git") && path.starts_with(root)))
    }

    /// Whether a writable root that has `name` in its own path holds `path`.
    pub(crate) fn is_granted_in(&self, name: &str, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root) && root.iter().any(|part| part == name))
    }

    /// Why `path` may not be written.
    pub(crate) fn protection(&self, path: &Path) -> Option<&Guarded> {
        self.protected.iter().find(|guarded| self.covers(guarded, path))
    }

    /// A writable root inside a built-in protection lifts it there.
    fn covers(&self, protected: &Guarded, path: &Path) -> bool {
        let lifts = |root: &PathBuf| path.starts_with(root) && root.starts_with(&protected.path);
        let is_around = |top: &PathBuf| *top != protected.path && lifts(top);
        path.starts_with(&protected.path)
            && !self.checkout.as_ref().is_some_and(is_around)
            && (protected.reason == Reason::Configured || !self.roots.iter().any(lifts))
    }

    pub(super) fn is_in_writable_folder(&self, path: &Path) -> bool {
        self.writable.iter().any(|root| path.starts_with(root))
    }

    /// The outermost protected paths that Landlock cannot keep, and a mount or the watch can.
    pub(super) fn protected_inside_roots(&self, has_mounts: bool) -> Vec<&Guarded> {
        let kept = Vec::from_iter(self.protected.iter().filter(|Guarded { path, reason }| {
            // These cannot be watched: they can be huge, or change all the time.
            let needs_mount =
                matches!(reason, Reason::Configured | Reason::State | Reason::Isolation);
            self.is_in_writable_folder(path) && (has_mounts || !needs_mount)
        }));
        let is_covered = |above: &Path| kept.iter().any(|outer| self.covers(outer, above));
        kept.iter().copied().filter(|inner| !inner.path.parent().is_some_and(is_covered)).collect()
    }

    /// The kernel can grant only what exists, and a fresh machine has no cache folders yet. This blocks.
    pub(super) fn create_missing_roots(&self) {
        for root in &self.writable {
            let may_be_file =
                self.lifted.contains(root) || self.hidden.iter().any(|known| known.path == *root);
            let command_can_create = root.parent().is_some_and(|above| {
                self.is_in_writable_folder(above) && self.protection(above).is_none()
            });
            if !may_be_file && !command_can_create && !root.exists() {
                // If this fails, so does the command that needs it, with the same error.
                let _ = Folder::create(root);
            }
        }
    }

    /// Why `path` may not be read. The innermost of the hidden and the readable paths decides.
    pub(crate) fn concealment(&self, path: &Path) -> Option<&Guarded> {
        self.hidden.iter().find(|guarded| {
            let lifts = |open: &PathBuf| path.starts_with(open) && open.starts_with(&guarded.path);
            path.starts_with(&guarded.path) && !self.readable.iter().any(lifts)
        })
    }

    /// The folders that commands may write to in `mode`.
    pub(super) fn writable_in(&self, mode: SandboxMode) -> &[PathBuf] {
        if mode == SandboxMode::WorkspaceWrite { &self.writable } else { &[] }
    }
}
