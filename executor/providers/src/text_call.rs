//! Recognises a tool call that a model wrote as text, because its server did not parse it.

use serde_json::Value;
use serde_json::value::RawValue;
use zuno_schema::json::{MAX_VALUES, parse};

use crate::conversation::ToolSpec;

/// What to do about a model whose calls arrive as text.
pub const CALL_AS_TEXT_ADVICE: &str =
    "switch on the server's tool-call parser for this model, or use another model";

/// How the chat templates of open models begin a call.
const MARKERS: [&str; 15] = [
    "<tool_call>",
    "<tool_calls>",
    "<function=",
    "<function_call",
    "<invoke name=",
    "<minimax:tool_call>",
    "<seed:tool_call>",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    "<|python_tag|>",
    "<|channel|>commentary",
    "<|start|>assistant",
    "<|tool_call",
    "<｜tool▁call",
    "<｜DSML｜",
];

/// The keys of a call in JSON.
const KEYS: [&str; 5] = ["name", "arguments", "parameters", "type", "id"];

/// How soon after a marker a tool has to be named.
const NAME_WITHIN_BYTES: usize = 80;
/// A model stops after a call, or adds one sentence at most.
const MAX_TRAILING_BYTES: usize = 120;
/// How many objects are tried as a call, which keeps a long answer linear.
const MAX_OBJECTS: usize = 32;

/// Whether `answer` holds a call that was meant to be run, as opposed to a mention of one. The
/// caller must first strip any code fence around the whole answer.
pub fn has_call_as_text(answer: &str, tools: &[ToolSpec]) -> bool {
    if tools.is_empty() {
        return false;
    }
    let is_tool = |name: &str| tools.iter().any(|tool| tool.name == name);
    if let Ok(json) = parse::<Value>(answer, MAX_VALUES) {
        return is_call(json.get(0).unwrap_or(&json), &is_tool);
    }
    let unfenced_end = answer.trim_end().trim_end_matches("```").trim_end();
    has_marker(unfenced_end, &is_tool)
        || ends_with_json_call(unfenced_end, &is_tool)
        || tools.iter().any(|tool| ends_with_call_of(unfenced_end, &tool.name))
}

fn has_marker(answer: &str, is_tool: &impl Fn(&str) -> bool) -> bool {
    let ends_like_a_call = answer.ends_with(['>', '}', ']', ')']);
    // Splitting at fences leaves what is outside them at the even positions.
    let last = answer.matches("```").count();
    for (position, block) in answer.split("```").enumerate() {
        let is_prose = position % 2 == 0;
        for (at, _) in block.match_indices(['<', '[']) {
            let (before, rest) = block.split_at(at);
            if !MARKERS.iter().any(|marker| rest.starts_with(marker)) || before.ends_with('`') {
                continue;
            }
            // Four spaces would make it a block of code.
            let unindented = before.trim_end_matches(' ');
            let begins_line = (unindented.is_empty() || unindented.ends_with('\n'))
                && before.len() - unindented.len() < 4;
            let near = &rest[..rest.floor_char_boundary(NAME_WITHIN_BYTES)];
            let names_tool = near.split(|letter: char| !is_in_name(letter)).any(is_tool);
            if (is_prose && begins_line) || (position == last && names_tool && ends_like_a_call) {
                return true;
            }
        }
    }
    false
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

fn ends_with_json_call(answer: &str, is_tool: &impl Fn(&str) -> bool) -> bool {
    let starts = answer.match_indices('{').map(|(at, _)| answer.split_at(at));
    let named = starts.filter(|(_, object)| object[1..].trim_start().starts_with("\"name\""));
    named.take(MAX_OBJECTS).any(|(before, object)| {
        let line = before.rsplit('\n').next().unwrap_or_default();
        let is_quoted = line.ends_with('`') || line.starts_with('>') || line.starts_with("    ");
        let mut values = serde_json::Deserializer::from_str(object).into_iter::<&RawValue>();
        let Some(Ok(text)) = values.next() else { return false };
        !is_quoted
            && object.len() - values.byte_offset() <= MAX_TRAILING_BYTES
            && parse(text.get(), MAX_VALUES).is_ok_and(|json| is_call(&json, is_tool))
    })
}

fn is_call(json: &Value, is_tool: &impl Fn(&str) -> bool) -> bool {
    let json = json["tool_calls"].get(0).unwrap_or(json);
    let Some(call) = json["function"].as_object().or(json.as_object()) else { return false };
    let arguments = call.get("arguments").or(call.get("parameters"));
    call.get("name").and_then(Value::as_str).is_some_and(is_tool)
        && arguments.is_some_and(|arguments| arguments.is_object() || arguments.is_string())
        && call.keys().all(|key| KEYS.contains(&key.as_str()))
}

/// Whether the answer ends with a call in the style of Python, or with an element named after the tool.
fn ends_with_call_of(answer: &str, tool: &str) -> bool {
    let mut lines = answer.lines().rev();
    let (last, before) = (lines.next().unwrap_or_default(), lines.next());
    let call = last.trim_start_matches('[').trim_end_matches(']');
    let is_python =
        call.starts_with(&format!("{tool}(")) && call.ends_with(')') && call.contains('=');
    // Alone at the end of a longer answer, it could be the last line of some code.
    let is_set_apart = call != last || before.is_none_or(|line| line == "```tool_code");
    let is_element = answer.ends_with(&format!("</{tool}>"))
        && answer.lines().any(|line| line.starts_with(&format!("<{tool}>")));
    (is_python && is_set_apart) || is_element
}

#[cfg(test)]
mod tests {
    use zuno_schema::tool::Definition;

    use super::*;

    #[test]
    fn a_call_is_told_from_talk_of_one() {
        let tools = [ToolSpec::new("read", Definition::new("", Default::default()))];
        for call in [
            "<tool_call>\n{\"name\": \"made_up\"}\n</tool_call>",
            "I will look.\n\n  <function=read>\n<parameter=filePath>a</parameter>",
            "Let me see. [TOOL_CALLS]read{\"filePath\": \"a\"}",
            "{\"name\": \"read\", \"parameters\": {}}",
            "Reading it: {\"name\": \"read\", \"arguments\": {}}",
            "<tools>\n{\"name\": \"read\", \"arguments\": {}}\n</tools>",
            "```json\n{\n  \"name\": \"read\", \"arguments\": {}\n}\n```\nThis will show the file.",
            "So:\n```xml\n<tool_call><function=read></function></tool_call>\n```",
            "<|channel|>commentary to=functions.read <|message|>{}<|call|>",
            "[read(filePath=\"a\")]",
            "Let me look.\n```tool_code\nread(filePath=\"a\")\n```",
            "<read>\n<filePath>a</filePath>\n</read>",
            "[{\"type\": \"function\", \"function\": {\"name\": \"read\", \"arguments\": \"{}\"}}]",
            "First:\n```json\n{\"name\": \"read\", \"arguments\": {}}\n```",
        ] {
            assert!(has_call_as_text(call, &tools), "{call}");
            assert!(!has_call_as_text(call, &[]), "{call}");
        }
        for talk in [
            "The parser looks for `<tool_call>` before it can read {this}.",
            "parser.py handles <function=read> wrongly on line 3; I fixed it.",
            "Such as:\n\n    <tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>\n\nIt fails.",
            "Such as:\n\n> <tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>\n\nIt fails.",
            "Use this:\n```python\nf = open(a)\nread(f, size=1)\n```",
            "{\"name\": \"read\", \"parameters\": [\"a\"], \"version\": \"1\"}",
            "Qwen writes <tool_call> tags, which we read later.",
            "For example:\n```\n<tool_call>\n{\"name\": \"read\"}\n```\nThat is all.",
            "{\"name\": \"read\", \"ok\": true}",
            "{\"finding\": \"<tool_call>{read} is not parsed\"}",
            "{\"name\": \"Ada\", \"arguments\": []}",
        ] {
            assert!(!has_call_as_text(talk, &tools), "{talk}");
        }
    }
}
