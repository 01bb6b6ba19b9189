//! Recognises a tool call that a model wrote as text, because its server did not parse it.

use serde_json::Value;
use zuno_schema::json::{MAX_VALUES, parse};

use crate::conversation::ToolSpec;

/// How the chat templates of open models begin a call.
const MARKERS: [&str; 13] = [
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
    "<|tool_call",
    "<｜tool▁call",
    "<｜DSML｜",
];

/// How soon after a marker inside a line a tool has to be named.
const NAME_WITHIN_BYTES: usize = 80;

/// Whether `answer` holds a call that was meant to be run. It is `answer` without any code fence
/// around all of it. A marker that is quoted, in backticks or in a fence, is only talk of one.
pub fn has_call_as_text(answer: &str, tools: &[ToolSpec]) -> bool {
    if tools.is_empty() {
        return false;
    }
    let is_tool = |name: &str| tools.iter().any(|tool| tool.name == name);
    if let Ok(json) = parse::<Value>(answer, MAX_VALUES) {
        return is_call(json.get(0).unwrap_or(&json), &is_tool);
    }
    // Splitting at backticks leaves what is outside them at the even positions.
    for prose in answer.split("```").step_by(2) {
        for (at, _) in prose.match_indices(['<', '[']) {
            let (before, rest) = prose.split_at(at);
            if !MARKERS.iter().any(|marker| rest.starts_with(marker)) || before.ends_with('`') {
                continue;
            }
            let indent = before.trim_end_matches([' ', '\t']);
            let near = &rest[..rest.floor_char_boundary(NAME_WITHIN_BYTES)];
            let mut names = near.split(|letter: char| !is_in_name(letter));
            let is_call_like = near.contains(['{', '=']) && names.any(is_tool);
            if indent.is_empty() || indent.ends_with('\n') || is_call_like {
                return true;
            }
        }
    }
    // A call in JSON after some words, with or without a fence.
    let end = answer.trim_end_matches(['`', '\n', ' ']);
    let last_block = end.rfind("\n{").map(|at| parse::<Value>(&end[at..], MAX_VALUES));
    last_block.is_some_and(|json| json.is_ok_and(|json| is_call(&json, &is_tool)))
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

fn is_call(json: &Value, is_tool: &impl Fn(&str) -> bool) -> bool {
    let json = json["tool_calls"].get(0).unwrap_or(json);
    let call = json.get("function").filter(|inner| inner.is_object()).unwrap_or(json);
    call["name"].as_str().is_some_and(is_tool)
        && ["arguments", "parameters"].iter().any(|key| call.get(key).is_some())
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
            "[{\"type\": \"function\", \"function\": {\"name\": \"read\", \"arguments\": \"{}\"}}]",
            "First:\n```json\n{\"name\": \"read\", \"arguments\": {}}\n```",
        ] {
            assert!(has_call_as_text(call, &tools), "{call}");
            assert!(!has_call_as_text(call, &[]), "{call}");
        }
        for talk in [
            "The parser looks for `<tool_call>` before it can read {this}.",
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
