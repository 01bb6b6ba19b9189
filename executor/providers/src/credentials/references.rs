//! Fills in a plan's `{env:}` and `{file:}` references, and says which of them are credentials.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use zuno_schema::plan::{McpConnection, Plan};
use zuno_schema::secret::{has_auth_scheme, is_secret_name};
use zuno_schema::template::{Piece, Template, pieces};
use zuno_schema::{Environment, auth};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Where the values of references come from. A `{file:}` is read when it is filled in, so the
/// methods block.
#[derive(Clone, Copy)]
pub struct References<'a> {
    environment: &'a Environment,
    workspace: &'a Path,
}

/// The variables and files that a value needs and that are not there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Missing {
    /// Providing everything in any one of these lists would do.
    alternatives: Vec<Vec<Lack>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Lack {
    #[error("variable `{0}`")]
    Variable(String),
    #[error("file `{path}` ({problem})")]
    File { path: String, problem: String },
    #[error("a valid `{place}` ({problem})")]
    Store { place: String, problem: String },
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all =
            |lacks: &Vec<Lack>| Vec::from_iter(lacks.iter().map(Lack::to_string)).join(" and ");
        f.write_str(&Vec::from_iter(self.alternatives.iter().map(all)).join(" or "))
    }
}

impl<'a> References<'a> {
    /// A relative `{file:}` path starts at `workspace`.
    pub fn new(environment: &'a Environment, workspace: &'a Path) -> Self {
        Self { environment, workspace }
    }

    /// The text with its references filled in.
    pub fn fill(self, template: &Template) -> Result<String, Missing> {
        let (mut text, mut lacks) = (String::new(), Vec::new());
        for piece in pieces(&template.0) {
            match self.value(piece) {
                Ok(value) => text += &value,
                Err(lack) => lacks.push(lack),
            }
        }
        if lacks.is_empty() { Ok(text) } else { Err(Missing { alternatives: vec![lacks] }) }
    }

    /// The first of `templates` that can be filled in, or `None` if there are no templates.
    pub(super) fn fill_first(self, templates: &[Template]) -> Result<Option<String>, Missing> {
        let mut alternatives = Vec::new();
        for template in templates {
            match self.fill(template) {
                Ok(value) => return Ok(Some(value)),
                Err(missing) => alternatives.extend(missing.alternatives),
            }
        }
        if alternatives.is_empty() { Ok(None) } else { Err(Missing { alternatives }) }
    }

    pub(super) fn environment(self) -> &'a Environment {
        self.environment
    }

    /// The key that `auth.json` holds for `provider`. A faulty entry is an error, since passing it
    /// over would use another account than its user meant.
    pub(super) fn stored_key(self, provider: &str) -> Result<Option<String>, Missing> {
        match self.stored()?.remove(provider) {
            Some(auth::Entry::Key(key)) => Ok(Some(key)),
            Some(auth::Entry::SignIn) | None => Ok(None),
            Some(_) => Err(invalid_store(
                "auth.json",
                format!(r#"its entry `{provider}` is not like {{"type": "api", "key": "..."}}"#),
            )),
        }
    }

    /// It is no error if there is no such file.
    fn stored(self) -> Result<BTreeMap<String, auth::Entry>, Missing> {
        if let Some(content) = self.environment.get(auth::CONTENT_VARIABLE) {
            return auth::entries(content)
                .map_err(|error| invalid_store(auth::CONTENT_VARIABLE, error));
        }
        let Some(path) = auth::path(self.environment).filter(|path| path.exists()) else {
            return Ok(BTreeMap::new());
        };
        let text = read_small_file(&path).map_err(|error| invalid_store(path.display(), error))?;
        auth::entries(&text).map_err(|error| invalid_store(path.display(), error))
    }

    /// The values of those of the plan's credentials that are there, and every stored key.
    pub fn secrets(self, plan: &Plan) -> impl Iterator<Item = String> {
        let referred = credential_references(plan).into_iter();
        let stored =
            self.stored().unwrap_or_default().into_values().filter_map(|entry| match entry {
                auth::Entry::Key(key) => Some(key),
                _ => None,
            });
        referred.filter_map(move |piece| self.value(piece).ok()).chain(stored)
    }

    /// The files that hold the plan's credentials.
    pub fn files(self, plan: &Plan) -> impl Iterator<Item = PathBuf> {
        credential_references(plan).into_iter().filter_map(move |piece| match piece {
            Piece::File(path) => Some(self.environment.path(self.workspace, path)),
            Piece::Text(_) | Piece::Env(_) => None,
        })
    }

    fn value(self, piece: Piece<'_>) -> Result<String, Lack> {
        match piece {
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Env(name) => match self.environment.get(name).map(str::trim) {
                None | Some("") => Err(Lack::Variable(name.to_owned())),
                Some(value) => Ok(value.to_owned()),
            },
            Piece::File(path) => read_secret(&self.environment.path(self.workspace, path))
                .map_err(|error| Lack::File { path: path.to_owned(), problem: error.to_string() }),
        }
    }
}

fn invalid_store(place: impl fmt::Display, problem: impl fmt::Display) -> Missing {
    let lack = Lack::Store { place: place.to_string(), problem: problem.to_string() };
    Missing { alternatives: vec![vec![lack]] }
}

fn read_small_file(path: &Path) -> std::io::Result<String> {
    // Opening a pipe would block, and a device has no end.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(std::io::Error::other("it is not a regular file of 1 MiB or less"));
    }
    fs::read_to_string(path)
}

fn read_secret(path: &Path) -> std::io::Result<String> {
    match read_small_file(path)?.trim_start_matches('\u{feff}').trim() {
        "" => Err(std::io::Error::other("it is empty")),
        secret => Ok(secret.to_owned()),
    }
}

/// The variables that a program may inherit: neither the plan's credentials, nor anything that is
/// named like one.
pub fn inheritable(environment: &Environment, plan: &Plan) -> Vec<(OsString, OsString)> {
    let withheld = credential_references(plan);
    let mut variables = Vec::new();
    for (name, value) in environment.iter() {
        let text = name.to_string_lossy();
        // The address of a collector of traces may have a user and a password.
        let has_password = text.starts_with("OTEL_")
            && text.ends_with("_ENDPOINT")
            && value.to_string_lossy().contains('@');
        if !is_secret_name(&text) && !has_password && !withheld.contains(&Piece::Env(&text)) {
            variables.push((name.clone(), value.clone()));
        }
    }
    variables
}

/// Every reference of the plan that stands for a credential, by its place or by its name.
fn credential_references(plan: &Plan) -> Vec<Piece<'_>> {
    let server_settings = plan.mcp.values().flat_map(|server| match &server.connection {
        McpConnection::Local { environment, .. } => environment,
        McpConnection::Remote { headers, .. } => headers,
    });
    let mut templates: Vec<&Template> =
        plan.providers.values().flat_map(|provider| &provider.credentials).collect();
    for (name, value) in
        plan.models.values().flat_map(|model| &model.headers).chain(server_settings)
    {
        if is_secret_name(name) || has_auth_scheme(&value.0) {
            templates.push(value);
        }
    }
    let by_place = templates.into_iter().flat_map(|template| pieces(&template.0));
    let own_sandboxes = plan.nodes().filter_map(|node| node.command()?.sandbox.as_ref());
    let of_nodes = own_sandboxes.flat_map(|sandbox| &sandbox.env);
    let passed_on = plan.sandbox.env.iter().chain(of_nodes).map(String::as_str);
    let variables = plan.templates().flat_map(Template::variables).chain(passed_on);
    let by_name = variables.filter(|name| is_secret_name(name));
    by_place
        .filter(|piece| !matches!(piece, Piece::Text(_)))
        .chain(by_name.map(Piece::Env))
        .collect()
}
