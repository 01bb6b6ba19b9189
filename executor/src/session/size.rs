//! Estimates how many tokens a conversation takes.

use zuno_providers::ToolSpec;
use zuno_schema::estimate_tokens;
use zuno_schema::event::Input;

use crate::state::{CallResult, Entry};

/// What an image costs, roughly. A PDF costs about that for each page.
const MEDIA_TOKENS: u64 = 1500;
/// The sentence that stands for a result that is missing.
const MISSING_RESULT_TOKENS: u64 = 30;

pub(super) fn of_tools(tools: &[ToolSpec]) -> u64 {
    estimate_tokens(serde_json::to_vec(tools).map_or(0, |json| json.len()))
}

pub(super) fn of_input(input: &Input) -> u64 {
    input_parts(input).map(|(_, tokens)| tokens).sum()
}

pub(super) fn of_entries(entries: &[Entry]) -> u64 {
    let mut total = 0;
    for_each_part(entries, |_, tokens| total += tokens);
    total
}

fn input_parts(input: &Input) -> impl Iterator<Item = (&str, u64)> {
    let texts =
        input.parts.iter().map(|part| (part.origin.as_str(), estimate_tokens(part.text.len())));
    texts.chain(input.media.iter().map(|file| (file.name.as_str(), MEDIA_TOKENS)))
}

/// Calls `visit` with the origin and the tokens of each part.
pub(super) fn for_each_part<'a>(entries: &'a [Entry], mut visit: impl FnMut(&'a str, u64)) {
    for entry in entries {
        match entry {
            Entry::Input(input) => {
                for (origin, tokens) in input_parts(input) {
                    visit(origin, tokens);
                }
            }
            Entry::Turn(turn) => {
                let arguments: usize = turn.calls.iter().map(|call| call.arguments.len()).sum();
                visit("a model turn", estimate_tokens(turn.text.len() + arguments));
            }
            Entry::Results(results) => {
                for (call, result) in results {
                    let tokens = match result {
                        CallResult::Given(result) => {
                            estimate_tokens(result.text.len())
                                + MEDIA_TOKENS * result.media.len() as u64
                        }
                        CallResult::NotMade | CallResult::Uncertain => MISSING_RESULT_TOKENS,
                    };
                    visit(&call.name, tokens);
                }
            }
        }
    }
}
