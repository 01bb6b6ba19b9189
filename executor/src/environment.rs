//! Variables and credentials: filling them in, and keeping them out of everything else.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
pub use zuno_schema::Environment;
use zuno_schema::plan::McpConnection::{Local, Remote};
use zuno_schema::plan::Plan;
use zuno_schema::secret::{has_auth_scheme, is_secret_name};
use zuno_schema::template::{Piece, Template, pieces};

use crate::files;

/// Stands for a credential in what a model reads.
pub(crate) const WITHHELD: &str = "[credential withheld by zuno]";
/// What the guides of local servers say to use for a key.
const PLACEHOLDERS: [&str; 6] = [
    "lm-studio",
    "no-key-required",
    "not-needed",
    "not-required",
    "sk-no-key-required",
    "token-abc123",
];

/// The text with its references filled in, or each thing that is missing.
pub(crate) fn fill(
    environment: &Environment,
    template: &Template,
    workspace: &Path,
) -> Result<String, Vec<String>> {
    let (mut text, mut missing) = (String::new(), Vec::new());
    for piece in pieces(&template.0) {
        match value(environment, piece, workspace) {
            Ok(value) => text += &value,
            Err(what) => missing.push(what),
        }
    }
    if missing.is_empty() { Ok(text) } else { Err(missing) }
}

fn value(environment: &Environment, piece: Piece<'_>, workspace: &Path) -> Result<String, String> {
    match piece {
        Piece::Text(text) => Ok(text.to_owned()),
        Piece::Env(name) => match environment.get(name).map(str::trim) {
            None | Some("") => Err(format!("variable `{name}`")),
            Some(value) => Ok(value.to_owned()),
        },
        Piece::File(path) => match files::read_text(&environment.path(workspace, path), 1) {
            Ok(text) if text.trim().is_empty() => Err(format!("file `{path}` (it is empty)")),
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim().to_owned()),
            Err(error) => Err(format!("file `{path}` ({error})")),
        },
    }
}

/// What a child process inherits: neither the plan's credentials nor anything named like one.
pub(crate) fn for_children(environment: &Environment, plan: &Plan) -> Vec<(OsString, OsString)> {
    let withheld: Vec<_> = credential_references(plan).collect();
    let is_safe = |name: &str| !is_secret_name(name) && !withheld.contains(&Piece::Env(name));
    let safe = environment.iter().filter(|(name, _)| is_safe(&name.to_string_lossy()));
    safe.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Every reference of the plan that stands for a credential.
fn credential_references(plan: &Plan) -> impl Iterator<Item = Piece<'_>> {
    let servers = plan.mcp.values().flat_map(|server| match &server.connection {
        Local { environment: named, .. } | Remote { headers: named, .. } => named,
    });
    let named = plan.models.values().flat_map(|model| &model.headers).chain(servers);
    let by_place = (named
        .filter(|(name, value)| is_secret_name(name) || has_auth_scheme(&value.0))
        .map(|(_, value)| value))
    .chain(plan.providers.values().flat_map(|provider| &provider.credentials))
    .flat_map(|template| pieces(&template.0))
    .filter(|piece| !matches!(piece, Piece::Text(_)));
    let by_name =
        plan.templates().flat_map(Template::variables).filter(|name| is_secret_name(name));
    by_place.chain(by_name.map(Piece::Env))
}

/// Takes the values of credentials out of text.
#[derive(Default)]
pub(crate) struct Redactor(Vec<SecretString>);

impl Redactor {
    pub(crate) fn new(plan: &Plan, environment: &Environment, workspace: &Path) -> Self {
        let values = credential_references(plan)
            .filter_map(|piece| value(environment, piece, workspace).ok());
        // A header such as `Bearer abc` may be echoed without its first word.
        let values: BTreeSet<String> =
            values.filter_map(|it| Some(it.rsplit(' ').next()?.to_owned())).collect();
        let mut values = Vec::from_iter(values);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values.into_iter().map(SecretString::from).collect())
    }

    /// For what a server says about a failure, where a credential is most likely to be echoed.
    pub(crate) fn error(&self, message: &str) -> String {
        let secrets =
            self.0.iter().map(ExposeSecret::expose_secret).filter(|secret| secret.len() >= 4);
        secrets.fold(message.to_owned(), |message, secret| message.replace(secret, "***"))
    }

    /// Local servers are often given a plain word for a key, and masking that would garble prose.
    fn distinctive(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(ExposeSecret::expose_secret).filter(|secret| {
            let is_word = secret.len() < 16 && secret.chars().all(|it| it.is_ascii_lowercase());
            secret.len() >= 8 && !is_word && !PLACEHOLDERS.contains(secret)
        })
    }

    pub(crate) fn occurs_in_json(&self, json: &str) -> bool {
        self.distinctive()
            .any(|secret| json.contains(Value::from(secret).to_string().trim_matches('"')))
    }

    pub(crate) fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                self.distinctive().for_each(|secret| *text = text.replace(secret, WITHHELD))
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.json(member)),
            _ => {}
        }
    }
}
