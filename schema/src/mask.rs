//! Takes the values of credentials out of text.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock};

use memchr::memmem;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::json::for_each_string;

/// Stands for a credential in what a model reads.
pub const WITHHELD: &str = "[credential withheld by zuno]";

/// The dummy keys that the guides of local model servers suggest. They are not masked in text.
const PLACEHOLDERS: [&str; 6] = [
    "lm-studio",
    "no-key-required",
    "not-needed",
    "not-required",
    "sk-no-key-required",
    "token-abc123",
];

/// A line of a longer credential, such as a PEM key, is masked alone if it has this many bytes.
const MIN_LINE_BYTES: usize = 16;

/// Knows a plan's credentials, longest first, so that one that holds another is masked whole.
/// A clone shares what the original learns.
#[derive(Clone, Default)]
pub struct Mask(Arc<RwLock<Arc<Secrets>>>);

#[derive(Default)]
struct Secrets(Vec<SecretString>);

impl Secrets {
    fn all(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(ExposeSecret::expose_secret)
    }

    /// Local servers are often given a plain word for a key, and masking that would garble prose.
    fn distinctive(&self) -> impl Iterator<Item = &str> {
        self.all().filter(|secret| {
            let is_word = secret.len() < 16 && secret.bytes().all(|byte| byte.is_ascii_lowercase());
            secret.len() >= 8 && !is_word && !PLACEHOLDERS.contains(secret)
        })
    }
}

impl Mask {
    /// A separate mask for these credentials and for `values`.
    pub fn with(&self, values: impl IntoIterator<Item = String>) -> Self {
        let mask = Self(Arc::new(RwLock::new(self.secrets())));
        mask.learn(values);
        mask
    }

    /// Masks `values` too from now on, such as a token that is fetched during a run.
    pub fn learn(&self, values: impl IntoIterator<Item = String>) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut secrets: BTreeSet<String> = known.all().map(str::to_owned).collect();
        for value in values {
            if value.contains('\n') {
                // Tools show a file line by line.
                let words = value.split_whitespace().filter(|word| word.len() >= MIN_LINE_BYTES);
                secrets.extend(words.map(str::to_owned));
                secrets.insert(value);
                continue;
            }
            // A header such as `Bearer abc` may be echoed without its first word.
            secrets.extend(value.rsplit(' ').next().map(str::to_owned));
        }
        let mut secrets = Vec::from_iter(secrets);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        *known = Arc::new(Secrets(secrets.into_iter().map(SecretString::from).collect()));
    }

    fn secrets(&self) -> Arc<Secrets> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Masks what a server says about a failure. A credential is most likely to be echoed there,
    /// so plain words are masked too.
    pub fn error(&self, message: &str) -> String {
        let known = self.secrets();
        let secrets = known.all().filter(|secret| secret.len() >= 4);
        secrets.fold(message.to_owned(), |message, secret| message.replace(secret, "***"))
    }

    /// Masks the credentials in `text`.
    pub fn text(&self, text: &mut String) {
        for secret in self.secrets().distinctive() {
            if contains(text, secret) {
                *text = text.replace(secret, WITHHELD);
            }
        }
    }

    /// Masks the credentials in every string of `value`.
    pub fn json(&self, value: &mut Value) {
        for_each_string(value, &mut |text| self.text(text));
    }

    /// Whether [`Mask::json`] would change `value`.
    pub fn occurs_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => {
                self.secrets().distinctive().any(|secret| contains(text, secret))
            }
            Value::Array(items) => items.iter().any(|item| self.occurs_in(item)),
            Value::Object(members) => members.values().any(|member| self.occurs_in(member)),
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        }
    }

    /// Whether a credential occurs in serialised JSON, where it may be escaped.
    pub fn occurs_in_json_text(&self, json: &str) -> bool {
        self.secrets()
            .distinctive()
            .any(|secret| contains(json, Value::from(secret).to_string().trim_matches('"')))
    }

    /// Masks text that arrives in pieces. `held` is the text that has arrived and is not yet shown.
    /// Returns what can be shown now, and leaves in `held` an end that could begin a credential.
    pub fn release(&self, held: &mut String) -> String {
        self.text(held);
        let secrets = self.secrets();
        let longest = secrets.distinctive().map(str::len).max().unwrap_or(0);
        let could_begin = |start: &usize| {
            let end = held.get(*start..);
            end.is_some_and(|end| secrets.distinctive().any(|secret| secret.starts_with(end)))
        };
        let start = (held.len().saturating_sub(longest)..held.len()).find(could_begin);
        let kept = held.split_off(start.unwrap_or(held.len()));
        std::mem::replace(held, kept)
    }
}

fn contains(text: &str, secret: &str) -> bool {
    memmem::find(text.as_bytes(), secret.as_bytes()).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_masked_wherever_a_stream_splits_it() {
        let mask = Mask::default().with(["sk-CANARY-0123".into()]);
        let text = "é sk-CANARY-0123, sk-sk-CANARY-0123 and sk-CAN";
        for size in 1..text.len() {
            let (mut held, mut shown) = (String::new(), String::new());
            for piece in Vec::from_iter(text.chars()).chunks(size) {
                held.extend(piece);
                shown += &mask.release(&mut held);
            }
            assert_eq!(shown, format!("é {WITHHELD}, sk-{WITHHELD} and "), "{size}");
            assert_eq!(held, "sk-CAN");
        }
    }
}
