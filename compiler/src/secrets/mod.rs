//! Keeping credentials out of diagnostics and out of the plan.

mod in_text;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;
use zuno_diagnostics::Span;
use zuno_schema::secret::{has_auth_scheme, is_secret_name};
use zuno_schema::template::has_reference;

pub(crate) use self::in_text::find_in_text;
use crate::tree::{At, Kind, Node};

/// What a string is used for, which decides when its references are filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A key or a token. Both kinds of reference wait for the run.
    Credential,
    /// An address. `{env:}` waits for the run.
    Address,
    /// Another header or MCP variable. `{env:}` waits for the run.
    Connection,
    /// An argument of an MCP server. An `{env:}` that is named like a credential waits for the run.
    Argument,
    /// Everything is inlined.
    Plain,
}

impl Role {
    pub(crate) fn of(path: &[&str]) -> Self {
        match path {
            ["provider", _, "options", "apiKey"] | ["mcp", _, "oauth", "clientSecret"] => {
                Self::Credential
            }
            ["provider", _, "api"]
            | ["provider", _, "options", "baseURL" | "endpoint"]
            | ["provider", _, "models", _, "provider", "api"]
            | ["mcp", _, "url"] => Self::Address,
            ["provider" | "mcp", _, "headers", name]
            | ["provider", _, "options", "headers", name]
            | ["provider", _, "models", _, "headers", name]
            | ["mcp", _, "environment", name] => {
                if is_secret_name(name) {
                    Self::Credential
                } else {
                    Self::Connection
                }
            }
            ["mcp", _, "oauth", _] => Self::Connection,
            ["mcp", _, "command"] => Self::Argument,
            _ => Self::Plain,
        }
    }

    pub(crate) fn defers(self, variable: &str) -> bool {
        match self {
            Self::Credential | Self::Address | Self::Connection => true,
            Self::Argument => is_secret_name(variable),
            Self::Plain => false,
        }
    }

    /// Whether `text`, in this role, spells a credential out.
    fn is_literal_secret(self, text: &str) -> bool {
        let is_literal = !text.is_empty() && !has_reference(text);
        let is_assigned =
            || text.split_once(['=', ':']).is_some_and(|(name, it)| is_given(name, it.trim()));
        let is_token = || {
            let is_signed = has_auth_scheme(text) && !text.split(' ').skip(1).all(is_plain_word);
            is_signed
                || (!text.contains(' ') && KEY_SHAPE.find(text).is_some_and(|it| it.start() == 0))
        };
        match self {
            Self::Credential => is_literal,
            Self::Address => url_holds_secret(text),
            Self::Connection | Self::Argument => {
                url_holds_secret(text) || (is_literal && (is_assigned() || is_token()))
            }
            Self::Plain => false,
        }
    }
}

/// Keys that their makers mark, and tokens behind a scheme.
static KEY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let marked = r"(?:sk-|AIza|gh[pousr]_|github_pat_|xox[abp]-)[A-Za-z0-9_-]{8,}";
    Regex::new(&format!(r"(?-u:\b)(?:{marked}|(?:Bearer|Basic) [A-Za-z0-9._~+/=-]{{4,}})"))
        .expect("the pattern is valid")
});

/// Whether a flag or a variable is given a credential. `--api-key-file`, `--no-auth`, `--auth oauth`
/// and `--ssh-key ./id` are not.
fn is_given(name: &str, value: &str) -> bool {
    let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-' || it == '_');
    let last_word = name.rsplit(['-', '_']).next().unwrap_or_default();
    let is_setting = value.len() < 4
        || value.starts_with(['-', '/', '.', '~'])
        || value.contains("://")
        || (is_plain_word(value) && ["auth", "key"].contains(&last_word));
    is_name && !name.starts_with("--no-") && is_secret_name(last_word) && !is_setting
}

fn is_plain_word(text: &str) -> bool {
    text.len() < 16 && text.chars().all(|it| it.is_ascii_lowercase() || "-._".contains(it))
}

fn url_holds_secret(text: &str) -> bool {
    let is_literal =
        |value: &str| !value.is_empty() && !value.contains("env:") && !value.contains("env%3A");
    Url::parse(text).is_ok_and(|url| {
        let in_authority = match url.password() {
            Some(password) => is_literal(password) && !url.username().ends_with("env"),
            None => {
                url.scheme().starts_with("http")
                    && is_literal(url.username())
                    && !is_plain_word(url.username())
            }
        };
        in_authority
            || url.query_pairs().any(|(name, value)| is_secret_name(&name) && is_literal(&value))
    })
}

/// A credential that config spells out.
pub(crate) struct Literal {
    /// Keys, and positions in lists.
    pub path: Vec<String>,
    pub text: String,
    pub span: Span,
}

pub(crate) fn literals(tree: At<'_>) -> Vec<Literal> {
    let mut found = Vec::new();
    for section in ["provider", "mcp"] {
        find_literals(&mut vec![section], tree.key(section), &mut found);
    }
    found
}

fn find_literals<'a>(path: &mut Vec<&'a str>, at: At<'a>, found: &mut Vec<Literal>) {
    let role = Role::of(path);
    let mut note = |role: Role, at: At<'_>, position: Option<usize>| {
        let Some(text) = at.str().filter(|text| role.is_literal_secret(text)) else { return };
        let path = path.iter().map(ToString::to_string).chain(position.map(|it| it.to_string()));
        found.push(Literal { path: path.collect(), text: text.to_owned(), span: at.span() });
    };
    note(role, at, None);
    for (position, item) in at.items().enumerate().skip(1).filter(|_| role == Role::Argument) {
        let flag = at.item(position - 1).str().filter(|it| it.starts_with('-'));
        let is_value = flag.zip(item.str()).is_some_and(|(flag, value)| is_given(flag, value));
        note(if is_value { Role::Credential } else { role }, item, Some(position));
    }
    for (key, member) in at.members() {
        path.push(key);
        find_literals(path, member, found);
        path.pop();
    }
}

/// The variable that stands for the literal at `path`.
pub(crate) fn variable_for(path: &[String]) -> String {
    let name = path.join("_").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("ZUNO_SECRET_{}", name.to_ascii_uppercase())
}

/// Replaces each literal credential by a reference to a variable, and returns the values.
pub(crate) fn extract(merged: &mut Node) -> BTreeMap<String, String> {
    let mut literals = literals(merged.at());
    literals.sort_by(|a, b| a.path.cmp(&b.path));
    // Providers `a-b` and `a_b` spell the same variable, and must not get each other's key.
    let mut values = BTreeMap::new();
    for Literal { path, text, .. } in literals {
        let mut variable = variable_for(&path);
        while values.contains_key(&variable) {
            variable.push('_');
        }
        if let Some(node) = merged.get_mut(&path) {
            node.kind = Kind::Scalar(format!("{{env:{variable}}}").into());
        }
        values.insert(variable, text);
    }
    values
}
