//! Takes what looks like a credential out of a value that is going into a test.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;
use serde_json::Value;
use zuno_schema::json::for_each_string;
use zuno_schema::mask::{Mask, WITHHELD};
use zuno_schema::secret::is_secret_name;

use crate::secrets::find_in_text;

/// What replaces a credential. It differs from the journal's `WITHHELD`, which tools refuse to
/// write.
const MARK: &str = "[masked]";

/// A shorter word under a name such as `key` is more likely an id or a choice.
const MIN_SECRET_BYTES: usize = 8;

/// A shorter secret is masked only where it is found, since it may be an ordinary word elsewhere.
const MIN_REPEATED_BYTES: usize = 6;

/// Credentials that commands print and a config does not hold: private keys in PEM, JWTs, and the
/// keys of AWS, Stripe, GitLab, npm, Hugging Face and PyPI.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)",
        r"(?-u:\b)eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
        r"(?-u:\b)(?:AKIA|ASIA)[A-Z0-9]{16,}",
        r"(?-u:\b)(?:[sr]k_(?:live|test)_|npm_|hf_)[A-Za-z0-9]{20,}",
        r"(?-u:\b)(?:glpat-|pypi-AgE)[A-Za-z0-9_-]{16,}",
    ];
    Regex::new(&shapes.join("|")).expect("the pattern is valid")
});

/// Names that hold a credential in config, and often something else in a model's answer.
const EVERYDAY_NAMES: [&str; 4] = ["key", "keys", "auth", "pass"];

/// What the names around a value say of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Suspicion {
    None,
    Weak,
    Strong,
}

impl Suspicion {
    fn of_name(name: &str) -> Self {
        if EVERYDAY_NAMES.iter().any(|word| name.eq_ignore_ascii_case(word)) {
            Self::Weak
        } else if is_secret_name(name) {
            Self::Strong
        } else {
            Self::None
        }
    }

    fn covers(self, text: &str) -> bool {
        match self {
            Self::None => false,
            Self::Weak => text.len() >= MIN_SECRET_BYTES && !text.contains(' '),
            Self::Strong => !text.is_empty(),
        }
    }
}

/// Masks the credentials that `known` has, those that have a well-known shape, and the texts below
/// names such as `token`, wherever they recur. Returns whether there were any.
pub fn redact(value: &mut Value, known: &Mask) -> bool {
    let mut redactor = Redactor { known, found: Vec::new() };
    redactor.value(value, Suspicion::None);
    let distinct = redactor.found.iter().filter(|secret| secret.len() >= MIN_REPEATED_BYTES);
    let mut search = AhoCorasick::builder();
    if let Ok(secrets) = search.match_kind(MatchKind::LeftmostLongest).build(distinct) {
        let marks = vec![MARK; secrets.patterns_len()];
        for_each_string(value, &mut |text| *text = secrets.replace_all(text, &marks));
    }
    !redactor.found.is_empty()
}

struct Redactor<'a> {
    known: &'a Mask,
    /// What it has masked.
    found: Vec<String>,
}

impl Redactor<'_> {
    fn value(&mut self, value: &mut Value, suspicion: Suspicion) {
        match value {
            Value::String(text) if suspicion.covers(text) => {
                self.found.push(std::mem::replace(text, MARK.to_owned()));
            }
            Value::String(text) => self.text(text),
            Value::Array(items) => {
                // Under `output: lines`, a private key is spread over items.
                let mut is_in_key = false;
                for item in items {
                    let line =
                        item.as_str().filter(|text| !text.contains('\n')).unwrap_or_default();
                    is_in_key |= line.contains("-----BEGIN ") && line.contains("PRIVATE KEY");
                    let suspicion = if is_in_key { Suspicion::Strong } else { suspicion };
                    is_in_key &= !line.contains("-----END ");
                    self.value(item, suspicion);
                }
            }
            Value::Object(members) => {
                for (mut name, mut member) in std::mem::take(members) {
                    self.value(&mut member, suspicion.max(Suspicion::of_name(&name)));
                    self.text(&mut name);
                    members.insert(name, member);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn text(&mut self, text: &mut String) {
        self.known.text(text);
        let mut ranges = find_in_text(text);
        ranges.extend(SHAPES.find_iter(text).map(|shape| shape.range()));
        ranges.extend(text.match_indices(WITHHELD).map(|(start, _)| start..start + WITHHELD.len()));
        ranges.sort_by_key(|range| range.start);
        let (mut result, mut end) = (String::new(), 0);
        for range in ranges {
            if range.start >= end {
                result += &text[end..range.start];
                result += MARK;
            }
            end = end.max(range.end);
            self.found.push(text[range].to_owned());
        }
        *text = result + &text[end..];
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_text_below_a_secret_name_is_masked() {
        let mut value = json!({
            "password": "short",
            "clientSecret": "with some spaces",
            "api_keys": ["9f8e7d6c"],
            "credentials": { "value": "x", "expires": 5 },
            "key": "9f8e7d6c5b4a",
            "ghp_0123456789abcdef": "ok",
        });
        assert!(redact(&mut value, &Mask::default()));
        let masked = json!({
            "password": MARK,
            "clientSecret": MARK,
            "api_keys": [MARK],
            "credentials": { "value": MARK, "expires": 5 },
            "key": MARK,
            MARK: "ok",
        });
        assert_eq!(value, masked);
        let mut everyday = json!({ "key": "ABC-12", "auth": "looks fine to me", "pass": true });
        assert!(!redact(&mut everyday, &Mask::default()));
    }

    #[test]
    fn a_secret_is_masked_wherever_it_recurs() {
        let mut value = json!(["it is horse-battery.", { "db_password": "horse-battery" }]);
        redact(&mut value, &Mask::default());
        assert_eq!(value, json!(["it is [masked].", { "db_password": MARK }]));
    }

    #[test]
    fn keys_that_commands_print_are_known_by_their_shape() {
        let body = "CANARY0123456789CANARY";
        let pem = ["-----BEGIN RSA PRIVATE KEY-----", body, "-----END RSA PRIVATE KEY-----"];
        let mut samples = vec![json!(pem), json!(pem.join("\n")), json!(pem[..2].join("\n"))];
        for prefix in ["AKIA", "sk_live_", "glpat-", "npm_", "hf_", "eyJ0123456789.eyJ0123456789."]
        {
            samples.push(json!(format!("see {prefix}{body}")));
        }
        for sample in samples {
            let mut value = json!([sample, "npm_config_cache stays"]);
            redact(&mut value, &Mask::default());
            assert!(!value.to_string().contains("CANARY"), "{value}");
            assert_eq!(value[1], "npm_config_cache stays");
        }
    }
}
