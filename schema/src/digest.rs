//! Content digests.

use std::fmt;
use std::io::{self, BufWriter, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

/// `sha256:` and a hash in lowercase hex.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Digest(String);

impl Digest {
    /// The digest of exactly these bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::of_hash(&Sha256::digest(bytes))
    }

    /// The digest of the RFC 8785 form, which ignores key order and spacing.
    pub fn of_json(value: &Value) -> Self {
        let mut hasher = Sha256::new();
        // The pieces are mostly a few bytes, and each update of the hash has a fixed cost.
        write_canonical(value, &mut BufWriter::new(Hashing(&mut hasher)))
            .expect("hashing cannot fail, and a JSON number is finite");
        Self::of_hash(&hasher.finalize())
    }

    fn of_hash(hash: &[u8]) -> Self {
        Self(format!("sha256:{}", hex::encode(hash)))
    }

    /// The digest as it is written, with its `sha256:`.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

struct Hashing<'a>(&'a mut Sha256);

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes the RFC 8785 form of `value` piece by piece. The library would hold the text of an object
/// in memory once for each level of nesting, and a plan can be large.
fn write_canonical(value: &Value, out: &mut impl Write) -> io::Result<()> {
    match value {
        Value::Array(items) => {
            out.write_all(b"[")?;
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.write_all(b",")?;
                }
                write_canonical(item, out)?;
            }
            out.write_all(b"]")
        }
        Value::Object(members) => {
            let mut sorted = Vec::from_iter(members);
            sorted.sort_unstable_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            out.write_all(b"{")?;
            for (index, (key, member)) in sorted.into_iter().enumerate() {
                if index > 0 {
                    out.write_all(b",")?;
                }
                serde_json::to_writer(&mut *out, key)?;
                out.write_all(b":")?;
                write_canonical(member, out)?;
            }
            out.write_all(b"}")
        }
        // serde_json escapes a string as RFC 8785 does (section 3.2.2.2), and much faster.
        Value::String(text) => Ok(serde_json::to_writer(out, text)?),
        scalar => Ok(serde_json_canonicalizer::to_writer(scalar, out)?),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Digest;

    #[test]
    fn the_digest_is_that_of_the_canonical_text() {
        // In UTF-16 the emoji sorts before U+FB33, and in UTF-8 after it.
        let keys =
            json!({ "\u{fb33}": 1, "😀": 2, "é": 3, "\r": 4, "\"": 5, "": 6, "a": 7, "A": 8 });
        let numbers = json!([0, -0.0, 2.0, 1e21, 1e-7, 0.1, u64::MAX, i64::MIN]);
        let value =
            json!({ "z": [keys, [], {}, null, true], "n": numbers, "s": "\u{1}\n\"\\/\u{7f}" });
        let value = json!([value, String::from_iter('\0'..='\u{2100}')]);
        let canonical = serde_json_canonicalizer::to_vec(&value).unwrap();
        assert_eq!(Digest::of_json(&value), Digest::of_bytes(&canonical));
    }
}
