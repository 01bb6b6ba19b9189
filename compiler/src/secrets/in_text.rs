//! Finds what must be masked where source is quoted. It works on text alone, so that it also
//! covers comments, misspelt keys and files that do not parse.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use zuno_schema::secret::is_secret_name;
use zuno_schema::template::{Piece, pieces};

use super::literals::KEY_SHAPE;

/// How far a value is searched. Without a bound, a long line of keys would take quadratic time.
const MAX_VALUE_BYTES: usize = 16 << 10;

/// The password of an address, or its user if it has none.
pub(super) static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"://(?:[^/:@ \n"]*:)?([^/@ \n"]+)@"#).expect("the pattern is valid")
});

/// The byte ranges of `text` that may hold a credential.
pub(crate) fn find_in_text(text: &str) -> Vec<Range<usize>> {
    // A flag in a list of arguments (group 1) or a key (group 2), up to where its value starts.
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(-[A-Za-z0-9_-]+",)[ \t\n]*"|([A-Za-z0-9_.-]+)(?:["'”][ \t\n]*[:=]*|[ \t]*[:=])[ \t\n]*"#)
            .expect("the pattern is valid")
    });
    let keyed = KEY.captures_iter(text).filter_map(|found| {
        let end = found.get_match().end();
        let (name, value_start) = match found.get(1) {
            // The match takes in the quote that opens the flag's value.
            Some(flag) => (flag.as_str(), end - 1),
            None => (&found[2], end),
        };
        if is_secret_name(name) { value_at(text, value_start) } else { None }
    });
    let passwords = PASSWORD.captures_iter(text).filter_map(|found| Some(found.get(1)?.range()));
    keyed.chain(passwords).chain(KEY_SHAPE.find_iter(text).map(|key| key.range())).collect()
}

/// The value that starts at `start`, unless it is plainly not a secret.
fn value_at(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..text.floor_char_boundary(start + MAX_VALUE_BYTES)];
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
    let is_harmless = ["true", "false", "null", "allow", "ask", "deny"].contains(&value.trim())
        || pieces(value).all(|piece| match piece {
            Piece::Text(text) => matches!(text.trim(), "" | "Bearer" | "Basic"),
            Piece::Env(_) | Piece::File(_) => true,
        });
    if is_harmless { None } else { Some(start..start + value.len()) }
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
            r#"["server", "--api-key", "CANARY"]"#,
            r#"{"X-Team": "Bearer CANARY"}"#,
            r#"{"env": ["sk-CANARY0123"]}"#,
            r#"{"url": "https://CANARY@example.com"}"#,
            "Authorization: Bearer CANARY",
            r#"{"baseURL": "https://me:CANARY@example.com/v1"}"#,
            r#"{"url": "https://example.com/?token=CANARY"}"#,
        ] {
            let at = text.find("CANARY").unwrap();
            let covered =
                find_in_text(text).iter().any(|range| range.start <= at && at + 6 <= range.end);
            assert!(covered, "{text}");
        }
        let clean = r#"{"apiKey": "{env:K}", "maxTokens": 5, "env": ["MY_KEY", "OTHER_KEY"]}"#;
        assert!(find_in_text(clean).is_empty());
    }
}
