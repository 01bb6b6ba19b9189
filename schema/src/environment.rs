//! Environment variables, as a value that is passed to the compiler and to a run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

/// A snapshot of environment variables. The default is empty.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// The variables of this process.
    pub fn of_process() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// Adds variables that exist only in memory, such as a config's literal credentials.
    pub fn with(mut self, variables: BTreeMap<String, String>) -> Self {
        self.0.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// A variable's value. One that is empty or not UTF-8 counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// Every variable, as it would be passed to a program.
    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    /// Replaces a leading `~` or `$HOME` with the home folder, if that is known.
    pub fn expand_home(&self, written: &str) -> String {
        if let Some(rest) = written.strip_prefix('~').or_else(|| written.strip_prefix("$HOME"))
            && (rest.is_empty() || rest.starts_with('/'))
            && let Some(home) = self.get("HOME")
        {
            return format!("{}{rest}", home.trim_end_matches('/'));
        }
        written.to_owned()
    }

    /// Locates a path of the plan, which is absolute, starts with `~/`, or is relative to
    /// `workspace`.
    pub fn path(&self, workspace: &Path, written: &str) -> PathBuf {
        workspace.join(self.expand_home(written))
    }

    /// zuno's folder under an XDG base folder, whose default is `fallback` in the home folder.
    pub fn xdg_folder(&self, variable: &str, fallback: &str) -> Option<PathBuf> {
        let base = match self.get(variable) {
            Some(base) => PathBuf::from(base),
            None => Path::new(self.get("HOME")?).join(fallback),
        };
        Some(base.join("zuno"))
    }

    /// Where runs and trusted projects are kept. A relative path starts at the working folder.
    pub fn state_folder(&self) -> Option<PathBuf> {
        let named = self.get("ZUNO_STATE_DIR").map(PathBuf::from);
        named.or_else(|| self.xdg_folder("XDG_STATE_HOME", ".local/state"))
    }

    /// Where `zuno models --refresh` keeps the models.dev catalog.
    pub fn catalog_cache(&self) -> Option<PathBuf> {
        Some(self.xdg_folder("XDG_CACHE_HOME", ".cache")?.join("models.json"))
    }
}

/// Shows only the names, since a value may be a credential.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
