//! Finds the credentials that a config spells out, and takes them out of it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;
use zuno_diagnostics::Span;
use zuno_schema::secret::{has_auth_scheme, is_secret_name};
use zuno_schema::template::has_reference;

use super::purpose::{Purpose, SECTIONS};
use crate::tree::{Kind, Node};
use crate::written::Extracted;

/// Matches keys with a vendor's prefix, and tokens after `Bearer` or `Basic`.
pub(super) static KEY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let prefixed = r"(?:sk-|AIza|gh[pousr]_|github_pat_|xox[abp]-)[A-Za-z0-9_-]{8,}";
    Regex::new(&format!(r"(?-u:\b)(?:{prefixed}|(?:Bearer|Basic) [A-Za-z0-9._~+/=-]{{4,}})"))
        .expect("the pattern is valid")
});

/// A credential that config spells out.
pub(crate) struct Literal {
    /// Keys, and positions in lists.
    pub path: Vec<String>,
    pub text: String,
    pub span: Span,
}

/// The literal credentials of a layer, or of the merged config.
pub(crate) fn find_literals(tree: &Node) -> Vec<Literal> {
    let mut found = Vec::new();
    for section in SECTIONS.iter() {
        if let Some(node) = tree.members().and_then(|members| members.get(*section)) {
            search(&mut vec![section], node, &mut found);
        }
    }
    found
}

fn search<'a>(path: &mut Vec<&'a str>, node: &'a Node, found: &mut Vec<Literal>) {
    let purpose = Purpose::of(path);
    let mut inspect = |purpose: Purpose, node: &Node, position: Option<usize>| {
        if let Some(text) = node.as_str()
            && is_literal_secret(purpose, text)
        {
            let keys = path.iter().map(ToString::to_string);
            let path = keys.chain(position.as_ref().map(ToString::to_string)).collect();
            found.push(Literal { path, text: text.to_owned(), span: node.span });
        }
    };
    inspect(purpose, node, None);
    if purpose == Purpose::Argument {
        // The first item is the program. Each argument is read together with the item before it.
        for (index, [before, argument]) in node.items().array_windows().enumerate() {
            let follows_secret_flag = matches!(
                (before.as_str(), argument.as_str()),
                (Some(flag), Some(value)) if flag.starts_with('-') && is_secret_setting(flag, value)
            );
            let purpose = if follows_secret_flag { Purpose::Credential } else { purpose };
            inspect(purpose, argument, Some(index + 1));
        }
    }
    for (key, member) in node.members().into_iter().flatten() {
        path.push(key);
        search(path, member, found);
        path.pop();
    }
}

/// Whether `text`, used for `purpose`, spells a credential out.
fn is_literal_secret(purpose: Purpose, text: &str) -> bool {
    let is_literal = || !text.is_empty() && !has_reference(text);
    match purpose {
        Purpose::Credential => is_literal(),
        Purpose::Address => url_holds_secret(text),
        Purpose::Connection | Purpose::Argument => {
            url_holds_secret(text) || (is_literal() && (assigns_secret(text) || is_token(text)))
        }
        Purpose::Plain => false,
    }
}

/// Whether `text` is like `--api-key=VALUE` or `Authorization: VALUE`.
fn assigns_secret(text: &str) -> bool {
    text.split_once(['=', ':']).is_some_and(|(name, value)| is_secret_setting(name, value.trim()))
}

fn is_token(text: &str) -> bool {
    let follows_scheme = has_auth_scheme(text) && !text.split(' ').skip(1).all(is_plain_word);
    follows_scheme
        || (!text.contains(' ') && KEY_SHAPE.find(text).is_some_and(|key| key.start() == 0))
}

/// Whether the flag or variable `name` is given a credential. `--api-key-file`, `--no-auth`,
/// `--auth oauth` and `--ssh-key ./id` are not.
fn is_secret_setting(name: &str, value: &str) -> bool {
    let is_name =
        name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    let last_word = name.rsplit(['-', '_']).next().unwrap_or_default();
    let is_harmless = value.len() < 4
        || value.starts_with(['-', '/', '.', '~'])
        || value.contains("://")
        || (is_plain_word(value) && ["auth", "key"].contains(&last_word));
    is_name && !name.starts_with("--no-") && is_secret_name(last_word) && !is_harmless
}

/// Whether `text` is short and lowercase, as a word is and a generated key is not.
fn is_plain_word(text: &str) -> bool {
    text.len() < 16
        && text.chars().all(|letter| letter.is_ascii_lowercase() || "-._".contains(letter))
}

fn url_holds_secret(text: &str) -> bool {
    let Ok(url) = Url::parse(text) else { return false };
    let is_literal =
        |value: &str| !value.is_empty() && !value.contains("env:") && !value.contains("env%3A");
    let is_in_authority = match url.password() {
        // The URL parser reads `{env:NAME}@host` as the user `{env` with a password.
        Some(password) => is_literal(password) && !url.username().ends_with("env"),
        None => {
            url.scheme().starts_with("http")
                && is_literal(url.username())
                && !is_plain_word(url.username())
        }
    };
    is_in_authority
        || url.query_pairs().any(|(name, value)| is_secret_name(&name) && is_literal(&value))
}

/// The variable that stands for the literal at `path`.
pub(crate) fn variable_for(path: &[String]) -> String {
    let name = path.join("_").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("ZUNO_SECRET_{}", name.to_ascii_uppercase())
}

/// Replaces each literal credential by a reference to a variable, and returns the values.
pub(crate) fn extract(merged: &mut Node) -> BTreeMap<String, Extracted> {
    let mut literals = find_literals(merged);
    literals.sort_by(|a, b| a.path.cmp(&b.path));
    let mut values = BTreeMap::new();
    for Literal { path, text, .. } in literals {
        let mut variable = variable_for(&path);
        // Providers `a-b` and `a_b` spell the same variable, and must not get each other's key.
        while values.contains_key(&variable) {
            variable.push('_');
        }
        if let Some(node) = merged.get_mut(&path) {
            node.kind = Kind::Scalar(format!("{{env:{variable}}}").into());
            values.insert(variable, Extracted { value: text, key_span: node.key_span });
        }
    }
    values
}
