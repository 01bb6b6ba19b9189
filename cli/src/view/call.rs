//! A model's tool call in a few words, for the front ends that show each one.

use serde_json::Value;
use similar::TextDiff;
use zuno_diagnostics::text::shorten;
use zuno_schema::event::ToolCall;
use zuno_schema::json::{MAX_VALUES, Object, parse};
use zuno_schema::tool::Tool;

const MAX_SUBJECT_CHARS: usize = 200;
/// The arguments that say what a call acts on, in the order in which they are shown.
const SUBJECTS: [&str; 14] = [
    "action",
    "operation",
    "agent",
    "command",
    "pattern",
    "filePath",
    "url",
    "queries",
    "name",
    "objective",
    "workflow",
    "question",
    "taskID",
    "jobID",
];

/// A call with its arguments read. None of its texts is safe to print as it is.
pub(crate) struct CallView {
    pub name: String,
    pub tool: Option<Tool>,
    pub arguments: Object,
}

impl CallView {
    pub(crate) fn new(call: &ToolCall) -> Self {
        let arguments = parse(&call.arguments, MAX_VALUES).unwrap_or_default();
        Self { name: call.name.clone(), tool: call.name.parse().ok(), arguments }
    }

    pub(crate) fn text(&self, argument: &str) -> Option<&str> {
        self.arguments.get(argument)?.as_str()
    }

    /// What it acts on, on one line.
    pub(crate) fn subject(&self) -> String {
        let values: Vec<&Value> = match self.tool {
            Some(_) => SUBJECTS.iter().filter_map(|name| self.arguments.get(*name)).collect(),
            None => self.arguments.values().collect(),
        };
        let texts = values.into_iter().flat_map(|value| match value {
            Value::Array(items) => items.as_slice(),
            value => std::slice::from_ref(value),
        });
        let patched = self.text("patchText").unwrap_or_default().lines();
        let files =
            patched.filter_map(|line| Some(line.strip_prefix("*** ")?.split_once("File: ")?.1));
        let words = texts.filter_map(Value::as_str).chain(files).flat_map(str::split_whitespace);
        shorten(&Vec::from_iter(words.take(MAX_SUBJECT_CHARS)).join(" "), MAX_SUBJECT_CHARS)
    }

    /// The text that it takes out of a file, if any, and the text that it puts in.
    pub(crate) fn replacement(&self) -> Option<(Option<&str>, &str)> {
        match self.tool? {
            Tool::Write => Some((None, self.text("content")?)),
            Tool::Edit => Some((self.text("oldString"), self.text("newString")?)),
            _ => None,
        }
    }

    /// The lines of its change, each behind its mark, if it changes files.
    pub(crate) fn diff(&self) -> Option<String> {
        let Some((old, new)) = self.replacement() else {
            return self.text("patchText").map(str::to_owned);
        };
        let limit = std::time::Duration::from_millis(100);
        let diff = TextDiff::configure().timeout(limit).diff_lines(old.unwrap_or_default(), new);
        let line = |change: similar::Change<&str>| {
            format!("{}{}\n", change.tag(), change.value().trim_end())
        };
        Some(diff.iter_all_changes().map(line).collect())
    }
}
