//! Spells a test as a person would.

use serde_json::{Value, json};
use zuno_diagnostics::Sources;
use zuno_diagnostics::text::one_line;
use zuno_schema::json;
use zuno_schema::test::TestFile;

use crate::parse::Syntax;
use crate::print::{yaml_block, yaml_line};

/// The text of a test's file.
#[non_exhaustive]
pub struct TestText {
    /// The text.
    pub text: String,
    /// The extension that says its language.
    pub extension: &'static str,
}

/// `test` under the lines of `comment`. It is YAML, unless it is too large for that.
pub fn write(test: &TestFile, comment: &[String]) -> TestText {
    let (whole, mut text) = (json!(test), heading("#", comment));
    for (key, value) in json::object(whole.clone()) {
        text += &match (key.as_str(), &value) {
            ("expect", _) => format!(
                "expect:{}\n",
                String::from_iter(test.expect.iter().map(|line| expectation(line)))
            ),
            ("given", Value::Object(given)) => {
                let entry = |(path, stand_in): (&String, &Value)| {
                    format!("\n  {}:{}", yaml_line(&path.as_str().into()), yaml_block(stand_in, 2))
                };
                format!("given:{}\n", String::from_iter(given.iter().map(entry)))
            }
            _ => format!("{key}:{}\n", yaml_block(&value, 0)),
        };
    }
    // YAML has a limit on its size, and refuses some characters that JSON's strings may hold.
    if reads_back(&text) != Some(whole) {
        return write_json(test, comment);
    }
    TestText { text, extension: "yaml" }
}

/// The same as JSON, with comments.
pub fn write_json(test: &TestFile, comment: &[String]) -> TestText {
    TestText { text: format!("{}{:#}\n", heading("//", comment), json!(test)), extension: "jsonc" }
}

fn heading(mark: &str, comment: &[String]) -> String {
    comment.iter().map(|line| format!("{mark} {}\n", one_line(line))).collect()
}

fn expectation(text: &str) -> String {
    let is_plain =
        text.starts_with(|first: char| first.is_ascii_alphabetic()) && !text.contains([':', '#']);
    if is_plain { format!("\n  - {text}") } else { format!("\n  - {}", Value::from(text)) }
}

fn reads_back(text: &str) -> Option<Value> {
    let file = Sources::new(|_| Vec::new()).add(String::new(), None, String::new());
    Syntax::Yaml.parse(file, text, &mut Vec::new())?.to_json()
}
