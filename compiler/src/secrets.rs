//! Keeping credentials out of diagnostics and out of the plan.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;
use zuno_schema::secret::is_secret_name;
use zuno_schema::template::{Piece, has_reference, pieces};

use crate::tree::{Kind, Node};

/// What a string is used for, which decides when its references are filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A key or a token. Both kinds of reference wait for the run.
    Credential,
    /// An address. `{env:}` waits for the run.
    Address,
    /// Another header or MCP variable. `{env:}` waits for the run.
    Connection,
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
            _ => Self::Plain,
        }
    }

    /// Whether `text`, in this role, spells a credential out.
    pub(crate) fn is_literal_secret(self, text: &str) -> bool {
        match self {
            Self::Credential => !text.is_empty() && !has_reference(text),
            Self::Address | Self::Connection => url_holds_secret(text),
            Self::Plain => false,
        }
    }
}

fn url_holds_secret(text: &str) -> bool {
    let is_literal =
        |value: &str| !value.is_empty() && !value.contains("env:") && !value.contains("env%3A");
    Url::parse(text).is_ok_and(|url| {
        url.password()
            .is_some_and(|password| is_literal(password) && !url.username().ends_with("env"))
            || url.query_pairs().any(|(name, value)| is_secret_name(&name) && is_literal(&value))
    })
}

/// The variable that stands for the literal at `path`.
pub(crate) fn variable_for(path: &[&str]) -> String {
    let name = path.join("_").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("ZUNO_SECRET_{}", name.to_ascii_uppercase())
}

/// Replaces each literal credential by a reference to a variable, and returns the values.
pub(crate) fn extract(merged: &mut Node) -> BTreeMap<String, String> {
    let mut literals = BTreeMap::new();
    merged.for_each_string(&mut |path, node| {
        if let Some(text) = node.at().str().filter(|text| Role::of(path).is_literal_secret(text)) {
            literals
                .insert(Vec::from_iter(path.iter().copied().map(str::to_owned)), text.to_owned());
        }
    });
    // Providers `a-b` and `a_b` spell the same variable, and must not get each other's key.
    let mut values = BTreeMap::new();
    for (path, value) in literals {
        let mut variable = variable_for(&Vec::from_iter(path.iter().map(String::as_str)));
        while values.contains_key(&variable) {
            variable.push('_');
        }
        if let Some(node) = merged.get_mut(&path) {
            node.kind = Kind::Scalar(format!("{{env:{variable}}}").into());
        }
        values.insert(variable, value);
    }
    values
}

/// The values of secret-looking keys in source text. It works on text alone, so that it also
/// covers comments, misspelt keys and files that do not parse.
pub(crate) fn find_in_text(text: &str) -> Vec<Range<usize>> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([A-Za-z0-9_.-]+)(?:["'”][ \t\n]*[:=]*|[ \t]*[:=])[ \t\n]*"#)
            .expect("the pattern is valid")
    });
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"://[^/:@ \n"]*:([^/@ \n"]+)@"#).expect("the pattern is valid")
    });
    let keyed = KEY.captures_iter(text).filter_map(|found| {
        let start = found.get_match().end();
        is_secret_name(&found[1]).then(|| value_at(text, start))?
    });
    let passwords = PASSWORD.captures_iter(text).filter_map(|found| Some(found.get(1)?.range()));
    keyed.chain(passwords).collect()
}

/// The value that starts at `start`, unless it is plainly not a secret.
fn value_at(text: &str, start: usize) -> Option<Range<usize>> {
    // A bound on the search keeps a long line of such keys from taking quadratic time.
    let rest = &text[start..text.floor_char_boundary(start + (16 << 10))];
    let line = rest.split('\n').next()?;
    let (start, value) = match line.strip_prefix(['"', '\'']) {
        Some(inner) => {
            let closes = |&(at, _): &(usize, &str)| {
                let after = inner[at + 1..].trim_start();
                !inner[..at].ends_with('\\')
                    && (after.is_empty() || after.starts_with([',', '}', ']', '/', '#', '"']))
            };
            let end =
                inner.match_indices(&line[..1]).find(closes).map_or(inner.len(), |(at, _)| at);
            (start + 1, &inner[..end])
        }
        None if line.starts_with(['{', '[', ',', ']', '}']) => return None,
        None => (start, line.split([',', '}']).next()?.trim_end_matches('"')),
    };
    let harmless = ["true", "false", "null", "allow", "ask", "deny"].contains(&value.trim())
        || pieces(value).all(|piece| match piece {
            Piece::Text(text) => matches!(text.trim(), "" | "Bearer" | "Basic"),
            Piece::Env(_) | Piece::File(_) => true,
        });
    (!harmless).then(|| start..start + value.len())
}

#[cfg(test)]
mod tests {
    use super::find_in_text;

    #[test]
    fn secrets_are_found_in_broken_text() {
        for text in [
            r#"{"apiKey": "CANARY",, }"#,
            r#"{"apiKey": CANARY }"#,
            r#"{"apiKey" "CANARY"}"#,
            r#"{"apiKey: "CANARY"}"#,
            r#"{"apiKey": "CANARY"#,
            r#"{"apiKey": "a\"CANARY"}"#,
            "{\"api_key\":\n  'CANARY'}",
            "{“apiKey”: “CANARY”}",
            "// apiKey = CANARY",
            "Authorization: Bearer CANARY",
            r#"{"baseURL": "https://me:CANARY@example.com/v1"}"#,
            r#"{"url": "https://example.com/?token=CANARY"}"#,
        ] {
            let at = text.find("CANARY").unwrap();
            let covered = find_in_text(text).iter().any(|it| it.start <= at && at + 6 <= it.end);
            assert!(covered, "{text}");
        }
        let clean = r#"{"apiKey": "{env:K}", "maxTokens": 5, "env": ["MY_KEY", "OTHER_KEY"]}"#;
        assert!(find_in_text(clean).is_empty());
    }
}
