//! Turns a reasoning level or a variant's name into request options for one model.
//!
//! See "Reasoning levels and variants" in the Zuno model routing guide.

use serde_json::json;
use strum::VariantArray;
use zuno_schema::config::{Level, ReasoningControl, ReasoningOption};
use zuno_schema::json::{Object, merge, object};
use zuno_schema::plan::Api;

use crate::catalog::Model;

/// Anthropic models from this month on think adaptively; earlier ones take a budget.
const ADAPTIVE_SINCE: &str = "2026-02";
/// Gemini models from this month on take a level; earlier ones take a budget.
const GEMINI_LEVELS_SINCE: &str = "2025-11";
/// The smallest budget that Anthropic accepts.
const MIN_BUDGET: u64 = 1024;
/// The largest budget that every budget-style Gemini model accepts.
const MAX_GEMINI_BUDGET: u64 = 24_576;

/// The reasoning that a route asks for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Request {
    Level(Level),
    Variant(String),
    /// `--thinking`: `high`, else the strongest level that there is.
    Thinking,
}

impl Request {
    /// The level of this name, or else a variant.
    pub(crate) fn named(name: &str) -> Self {
        name.parse().map_or_else(|_| Self::Variant(name.to_owned()), Self::Level)
    }
}

/// A level or variant that the model has.
pub(crate) struct Reasoning {
    pub name: String,
    pub options: Object,
}

/// `cap` is the route's output token cap, which a thinking budget must stay under.
pub(crate) fn resolve(model: &Model, request: &Request, cap: u64) -> Option<Reasoning> {
    let variant = |name: &str| {
        let mut options = model.variant(name)?.options.clone();
        // Some files wrap a variant's options in one more `options`.
        let wrapped = options.remove("options").map(object).unwrap_or_default();
        merge(&mut options, &wrapped);
        Some(options)
    };
    let (name, options) = match request {
        Request::Variant(name) => (name.clone(), variant(name)?),
        Request::Level(level) => {
            (level.to_string(), variant(level.into()).or_else(|| generic(model, *level, cap))?)
        }
        Request::Thinking => {
            let preferred = [Level::High, Level::Max, Level::Xhigh, Level::Medium, Level::Low];
            return preferred
                .into_iter()
                .find_map(|level| resolve(model, &Request::Level(level), cap));
        }
    };
    Some(Reasoning { name, options })
}

/// Whether [`resolve`] would succeed. It does not copy a variant's options, which can be large.
pub(crate) fn is_supported(model: &Model, request: &Request, cap: u64) -> bool {
    let variant = match request {
        Request::Variant(name) => model.variant(name),
        Request::Level(level) => model.variant(level.into()),
        Request::Thinking => None,
    };
    variant.is_some() || resolve(model, request, cap).is_some()
}

/// The names that `resolve` accepts for the model.
pub(crate) fn available(model: &Model) -> Vec<&str> {
    let generic = Level::VARIANTS
        .iter()
        .filter(|level| generic(model, **level, model.output_limit()).is_some());
    model
        .variants()
        .map(|(name, _)| name)
        .chain(generic.map(|level| -> &str { level.into() }))
        .collect()
}

/// Whether the model takes a number of thinking tokens rather than a named effort.
pub(crate) fn takes_budget(model: &Model, api: Api) -> bool {
    let since = if api == Api::Gemini { GEMINI_LEVELS_SINCE } else { ADAPTIVE_SINCE };
    let is_old = model.entry.release_date.as_deref().is_some_and(|date| date < since);
    control(model, ReasoningControl::BudgetTokens).is_some() || is_old
}

fn control(model: &Model, kind: ReasoningControl) -> Option<&ReasoningOption> {
    model.entry.reasoning_options.as_ref()?.iter().find(|option| option.control == Some(kind))
}

/// The transport's own mapping, for a reasoning model that declares no variants.
fn generic(model: &Model, level: Level, cap: u64) -> Option<Object> {
    let is_disabled =
        model.entry.variants.as_ref().is_some_and(|all| all.contains_key::<str>(level.into()));
    if model.entry.reasoning != Some(true) || model.variants().next().is_some() || is_disabled {
        return None;
    }
    let api = model.connection().map_or(Api::Chat, |connection| connection.api);
    if level == Level::Off && !can_switch_off(model, api) {
        return None;
    }
    let name: &str = level.into();
    Some(object(match (api, level) {
        (Api::Chat | Api::Responses, Level::Off) => json!({ "reasoningEffort": "none" }),
        (Api::Chat | Api::Responses, Level::Max) => {
            json!({ "reasoningEffort": effort(model, name, "xhigh")? })
        }
        (Api::Chat | Api::Responses, _) => json!({ "reasoningEffort": effort(model, name, name)? }),
        (Api::Messages, Level::Off) => {
            json!({ "thinking": { "type": "disabled" }, "effort": null })
        }
        (Api::Messages, _) if takes_budget(model, api) => {
            let tokens = budget(model, level, u64::MAX).min(cap.saturating_sub(1));
            if tokens < MIN_BUDGET {
                return None;
            }
            json!({ "thinking": { "type": "enabled", "budgetTokens": tokens } })
        }
        (Api::Messages, _) => {
            json!({ "thinking": { "type": "adaptive" }, "effort": effort(model, name, name)? })
        }
        (Api::Gemini, Level::Off) => {
            json!({ "thinkingConfig": { "includeThoughts": false, "thinkingBudget": 0 } })
        }
        (Api::Gemini, _) if takes_budget(model, api) => {
            let tokens = budget(model, level, MAX_GEMINI_BUDGET);
            json!({ "thinkingConfig": { "includeThoughts": true, "thinkingBudget": tokens } })
        }
        (Api::Gemini, _) => {
            let value = effort(model, name, level.min(Level::High).into())?;
            json!({ "thinkingConfig": { "includeThoughts": true, "thinkingLevel": value } })
        }
    }))
}

/// Whether the model lists this effort. `None` if it has no list.
fn lists_effort(model: &Model, value: &str) -> Option<bool> {
    let values = control(model, ReasoningControl::Effort)?.values.as_ref()?;
    Some(values.iter().flatten().any(|listed| listed == value))
}

/// The level's own name where the model lists it, else the transport's usual value for it.
fn effort<'a>(model: &Model, exact: &'a str, usual: &'a str) -> Option<&'a str> {
    match lists_effort(model, exact) {
        None => Some(usual),
        Some(true) => Some(exact),
        Some(false) => lists_effort(model, usual)?.then_some(usual),
    }
}

fn can_switch_off(model: &Model, api: Api) -> bool {
    let budget = control(model, ReasoningControl::BudgetTokens);
    model.entry.reasoning_options.is_none()
        || control(model, ReasoningControl::Toggle).is_some()
        || lists_effort(model, "none") == Some(true)
        || budget.is_some_and(|range| api == Api::Messages || range.min.unwrap_or(0.0) <= 0.0)
}

/// The thinking tokens for `level`, within the model's own range or else below `default_max`.
fn budget(model: &Model, level: Level, default_max: u64) -> u64 {
    let wanted: u64 = match level {
        Level::Off => 0,
        Level::Low => MIN_BUDGET,
        Level::Medium => 4096,
        Level::High => 16_000,
        Level::Xhigh => 24_000,
        Level::Max => 31_999,
    };
    let range = control(model, ReasoningControl::BudgetTokens);
    let min = range.and_then(|range| range.min).map_or(0, |tokens| tokens as u64);
    let max = range.and_then(|range| range.max).map_or(default_max, |tokens| tokens as u64);
    wanted.max(min).min(max)
}
