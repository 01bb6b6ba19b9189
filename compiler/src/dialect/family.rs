//! The table of model families: what a model's id tells about it, wherever it is served.
//!
//! The facts are from the capability tables of the `@ai-sdk` packages, and from models.dev.

use zuno_schema::plan::{Api, SchemaSubset};

use super::servers::Toggle;

/// The major and the minor number in an id.
type Version = (u32, u32);

/// The models whose ids have one of `names`, all of `words`, and a version of `since` or later.
pub(crate) struct Family {
    names: &'static [&'static str],
    words: &'static [&'static str],
    since: Option<Version>,

    pub maker: Maker,
    /// The efforts that it takes. Absent if the id does not tell how its reasoning is controlled.
    pub efforts: Option<&'static [&'static str]>,
    /// The least and the most thinking tokens, if it takes a budget.
    pub budget: Option<(u64, u64)>,
    pub off: Off,
    /// The request field that switches reasoning on and off in its maker's own API.
    pub toggle: Option<Toggle>,
    /// The field for the output token cap on Chat Completions, if the model accepts only one.
    pub cap_field: Option<&'static str>,
    pub sampling: Sampling,
    /// Whether it can be given an output schema at all.
    pub takes_schema: bool,
    /// What it needs of a schema, behind a server that passes one on.
    pub schema: Option<SchemaSubset>,
    pub reasoning_field: Option<&'static str>,
    /// Whether its tokenizer refuses other call ids, and a user message after a tool's.
    pub has_strict_history: bool,
    /// Whether its reasoning is bound to the tools, and it is cached only where that is marked.
    pub binds_prefix: bool,
    /// Whether Chat Completions refuses tools for it while it reasons.
    pub reasons_only_on_responses: bool,
    /// Whether it reasons when no effort is sent.
    pub reasons_unasked: bool,
}

/// Who made a model. This decides on which API its reasoning controls apply untranslated.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Maker {
    Anthropic,
    Google,
    Openai,
    Other,
}

impl Maker {
    /// Whether the controls of this maker's families are those of `api`. On another, a gateway
    /// translates them.
    pub(crate) fn is_native_to(self, api: Api) -> bool {
        match api {
            Api::Messages => self == Self::Anthropic,
            Api::Gemini => self == Self::Google,
            Api::Chat | Api::Responses => matches!(self, Self::Openai | Self::Other),
        }
    }
}

/// How reasoning is switched off, apart from an effort of `none`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Off {
    Impossible,
    Toggle,
    /// It still thinks between tool calls, and that is the least that it can do.
    BetweenTools,
}

/// Which of `temperature`, `top_p` and `top_k` a model takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sampling {
    Any,
    TemperatureOrTopP,
    /// It refuses all but its own values.
    Fixed,
}

const UNKNOWN: Family = Family {
    names: &[],
    words: &[],
    since: None,
    maker: Maker::Other,
    efforts: None,
    budget: None,
    off: Off::Impossible,
    toggle: None,
    cap_field: None,
    sampling: Sampling::Any,
    takes_schema: true,
    schema: None,
    reasoning_field: None,
    has_strict_history: false,
    binds_prefix: false,
    reasons_only_on_responses: false,
    reasons_unasked: false,
};

const LOW_TO_HIGH: Option<&[&str]> = Some(&["low", "medium", "high"]);
const LOW_TO_MAX: Option<&[&str]> = Some(&["low", "medium", "high", "xhigh", "max"]);
const NONE_TO_HIGH: Option<&[&str]> = Some(&["none", "low", "medium", "high"]);
const NONE_TO_XHIGH: Option<&[&str]> = Some(&["none", "low", "medium", "high", "xhigh"]);
const NO_EFFORTS: Option<&[&str]> = Some(&[]);

const CLAUDE: Family = Family {
    names: &["claude"],
    maker: Maker::Anthropic,
    off: Off::Toggle,
    sampling: Sampling::TemperatureOrTopP,
    schema: Some(SchemaSubset::Closed),
    binds_prefix: true,
    ..UNKNOWN
};
const ADAPTIVE_CLAUDE: Family = Family { efforts: LOW_TO_MAX, sampling: Sampling::Fixed, ..CLAUDE };
const BUDGET_CLAUDE: Family =
    Family { efforts: NO_EFFORTS, budget: Some((1024, u64::MAX)), ..CLAUDE };

const GEMINI: Family = Family { names: &["gemini"], maker: Maker::Google, ..UNKNOWN };
const BUDGET_GEMINI: Family = Family { efforts: NO_EFFORTS, off: Off::Toggle, ..GEMINI };

const GPT: Family = Family { names: &["gpt", "chatgpt", "codex"], maker: Maker::Openai, ..UNKNOWN };
const REASONING_GPT: Family =
    Family { cap_field: Some("max_completion_tokens"), sampling: Sampling::Fixed, ..GPT };
const LATE_GPT: Family = Family { reasons_only_on_responses: true, ..REASONING_GPT };

const DEEPSEEK: Family = Family {
    names: &["deepseek"],
    toggle: Some(Toggle::THINKING_TYPE),
    schema: Some(SchemaSubset::AnyObject),
    reasoning_field: Some("reasoning_content"),
    ..UNKNOWN
};
const KIMI: Family = Family {
    names: &["kimi"],
    efforts: NO_EFFORTS,
    toggle: Some(Toggle::THINKING_TYPE),
    sampling: Sampling::Fixed,
    reasoning_field: Some("reasoning_content"),
    ..UNKNOWN
};
const GLM: Family = Family { names: &["glm"], toggle: Some(Toggle::THINKING_TYPE), ..UNKNOWN };
const QWEN: Family = Family { names: &["qwen"], toggle: Some(Toggle::ENABLE_THINKING), ..UNKNOWN };
const GROK: Family = Family { names: &["grok"], efforts: NO_EFFORTS, ..UNKNOWN };
const MISTRAL: Family = Family {
    names: &["mistral", "mixtral", "codestral", "devstral", "magistral", "ministral", "pixtral"],
    has_strict_history: true,
    ..UNKNOWN
};

/// The first row that matches is the model's.
#[rustfmt::skip]
static FAMILIES: &[Family] = &[
    Family { words: &["fable"], off: Off::Impossible, ..ADAPTIVE_CLAUDE },
    Family { words: &["opus"], since: Some((5, 5)), off: Off::Impossible, ..ADAPTIVE_CLAUDE },
    Family { words: &["sonnet"], since: Some((5, 5)), off: Off::BetweenTools, ..ADAPTIVE_CLAUDE },
    Family { since: Some((4, 7)), ..ADAPTIVE_CLAUDE },
    Family { since: Some((4, 6)), efforts: Some(&["low", "medium", "high", "max"]), ..CLAUDE },
    Family { since: Some((4, 1)), ..BUDGET_CLAUDE },
    Family { since: Some((1, 0)), takes_schema: false, ..BUDGET_CLAUDE },
    CLAUDE,

    Family { since: Some((3, 1)), efforts: LOW_TO_HIGH, ..GEMINI },
    Family { words: &["pro"], since: Some((3, 0)), efforts: Some(&["low", "high"]), ..GEMINI },
    Family { since: Some((3, 0)), efforts: LOW_TO_HIGH, ..GEMINI },
    Family { words: &["pro"], since: Some((1, 0)), budget: Some((128, 32_768)), off: Off::Impossible, ..BUDGET_GEMINI },
    Family { since: Some((1, 0)), budget: Some((512, 24_576)), ..BUDGET_GEMINI },
    GEMINI,
    Family { names: &["gemma"], since: Some((4, 0)), ..BUDGET_GEMINI },

    Family { words: &["oss"], maker: Maker::Other, efforts: LOW_TO_HIGH, ..GPT },
    Family { words: &["chat"], since: Some((5, 1)), efforts: Some(&["medium"]), ..GPT },
    Family { words: &["chat"], efforts: NO_EFFORTS, ..GPT },
    Family { since: Some((6, 0)), efforts: LOW_TO_MAX, reasons_unasked: true, ..LATE_GPT },
    Family { words: &["pro"], since: Some((5, 2)), efforts: Some(&["medium", "high", "xhigh"]), reasons_unasked: true, ..LATE_GPT },
    Family { since: Some((5, 6)), efforts: NONE_TO_XHIGH, reasons_unasked: true, ..LATE_GPT },
    Family { since: Some((5, 4)), efforts: NONE_TO_XHIGH, ..LATE_GPT },
    Family { since: Some((5, 3)), efforts: NONE_TO_XHIGH, ..REASONING_GPT },
    Family { words: &["codex"], since: Some((5, 2)), efforts: Some(&["low", "medium", "high", "xhigh"]), ..REASONING_GPT },
    Family { words: &["codex", "max"], efforts: Some(&["low", "medium", "high", "xhigh"]), ..REASONING_GPT },
    Family { words: &["codex"], efforts: LOW_TO_HIGH, ..REASONING_GPT },
    Family { words: &["pro"], since: Some((5, 0)), efforts: Some(&["high"]), ..REASONING_GPT },
    Family { since: Some((5, 2)), efforts: NONE_TO_XHIGH, ..REASONING_GPT },
    Family { since: Some((5, 1)), efforts: NONE_TO_HIGH, ..REASONING_GPT },
    Family { since: Some((5, 0)), efforts: LOW_TO_HIGH, ..REASONING_GPT },
    GPT,
    Family { names: &["o1", "o3", "o4"], words: &["research"], efforts: Some(&["medium"]), ..REASONING_GPT },
    Family { names: &["o1", "o3", "o4"], efforts: LOW_TO_HIGH, ..REASONING_GPT },

    Family { since: Some((4, 0)), efforts: Some(&["low", "high", "max"]), off: Off::Toggle, ..DEEPSEEK },
    Family { words: &["reasoner"], efforts: NO_EFFORTS, ..DEEPSEEK },
    Family { words: &["chat"], reasoning_field: None, ..DEEPSEEK },
    Family { schema: None, reasoning_field: None, ..DEEPSEEK },

    Family { since: Some((3, 0)), efforts: Some(&["low", "high", "max"]), ..KIMI },
    Family { since: Some((2, 7)), ..KIMI },
    Family { since: Some((2, 5)), off: Off::Toggle, ..KIMI },
    Family { words: &["thinking"], sampling: Sampling::Any, ..KIMI },

    Family { since: Some((5, 2)), efforts: Some(&["high", "max"]), ..GLM },
    Family { efforts: NO_EFFORTS, off: Off::Toggle, ..GLM },

    Family { words: &["thinking"], efforts: NO_EFFORTS, ..QWEN },
    Family { since: Some((3, 0)), efforts: NO_EFFORTS, off: Off::Toggle, ..QWEN },
    QWEN,

    Family { words: &["mini"], efforts: Some(&["low", "high"]), ..GROK },
    Family { words: &["20"], ..GROK },
    Family { since: Some((4, 3)), efforts: NONE_TO_HIGH, ..GROK },
    GROK,

    Family { names: &["magistral"], efforts: NO_EFFORTS, ..MISTRAL },
    Family { efforts: Some(&["none", "high"]), ..MISTRAL },
];

impl Family {
    /// The family of the model that its provider knows as `id`.
    pub(crate) fn of(id: &str) -> &'static Self {
        let id = id.rsplit('/').next().unwrap_or(id).to_ascii_lowercase();
        let words = Vec::from_iter(id.split(|letter: char| !letter.is_ascii_alphanumeric()));
        FAMILIES.iter().find(|family| family.matches(&words)).unwrap_or(&UNKNOWN)
    }

    fn matches(&self, words: &[&str]) -> bool {
        let Some(version) = self.names.iter().find_map(|name| after_name(words, name)) else {
            return false;
        };
        self.words.iter().all(|word| words.contains(word)) && version_in(version) >= self.since
    }

    /// Whether the id named any family.
    pub(crate) fn is_known(&self) -> bool {
        !self.names.is_empty()
    }
}

/// What follows `name`, which may have its version joined to it, as `qwen3` does.
fn after_name<'a>(
    words: &'a [&'a str],
    name: &str,
) -> Option<impl Iterator<Item = &'a str> + use<'a>> {
    words.iter().enumerate().find_map(|(position, word)| {
        let joined = word.strip_prefix(name)?;
        if !joined.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        Some([joined].into_iter().chain(words[position + 1..].iter().copied()))
    })
}

/// The first number, if it is one digit, and a short one straight after it. Dates and sizes, as in
/// `4-20250514` and `3-32b`, are no part of a version.
fn version_in<'a>(words: impl Iterator<Item = &'a str>) -> Option<Version> {
    let mut words = words.skip_while(|word| !word.bytes().any(|byte| byte.is_ascii_digit()));
    let major = words.next()?.trim_start_matches(['k', 'v']);
    if major.len() != 1 {
        return None;
    }
    let minor = words.next().filter(|word| word.len() <= 2).and_then(|word| word.parse().ok());
    Some((major.parse().ok()?, minor.unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_tells_its_generation_however_a_host_spells_it() {
        for (id, since) in [
            ("claude-haiku-4-5", Some((4, 1))),
            ("claude-haiku-4-5@20251001", Some((4, 1))),
            ("anthropic/claude-opus-4.6", Some((4, 6))),
            ("us.anthropic.claude-opus-4-7-v1:0", Some((4, 7))),
            ("claude-sonnet-4-20250514", Some((1, 0))),
            ("claude-3-7-sonnet-latest", Some((1, 0))),
            ("claude-opus-latest", None),
            ("models/gemini-2.5-flash", Some((1, 0))),
            ("gpt-5-2025-08-07", Some((5, 0))),
            ("gpt-35-turbo", None),
            ("Qwen/Qwen3-32B", Some((3, 0))),
            ("kimi-k2.6", Some((2, 5))),
            ("deepseek-v4-pro", Some((4, 0))),
        ] {
            let family = Family::of(id);
            assert_eq!((family.is_known(), family.since), (true, since), "{id}");
        }
        for id in ["", "big", "claudette-4", "llama-3.3-70b", "gemma-3-27b"] {
            assert!(!Family::of(id).is_known(), "{id}");
        }
    }
}
