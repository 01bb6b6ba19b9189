//! Turns a reasoning level or a variant's name into request options for one model.
//!
//! See "Reasoning levels and variants" in the Zuno model routing guide.

use serde_json::{Value, json};
use strum::VariantArray;
use zuno_schema::config::Level;
use zuno_schema::json::{Object, merge, nested, object};
use zuno_schema::plan::Api;

use super::controls::{self, Controls};
use crate::catalog::{Connection, Model};
use crate::dialect::Off;

/// The smallest budget that Anthropic accepts.
const MIN_BUDGET: u64 = 1024;

/// The reasoning that a route asks for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ReasoningRequest {
    Level(Level),
    Variant(String),
    /// `--thinking`: `high`, else the strongest level that there is.
    Thinking,
}

impl ReasoningRequest {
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
pub(crate) fn resolve(model: &Model, request: &ReasoningRequest, cap: u64) -> Option<Reasoning> {
    let variant = |name: &str| {
        let mut options = model.variant(name)?.options.clone();
        // Some files wrap a variant's options in one more `options`.
        let wrapped = options.remove("options").map(object).unwrap_or_default();
        merge(&mut options, &wrapped);
        Some(options)
    };
    let (name, options) = match request {
        ReasoningRequest::Variant(name) => (name.clone(), variant(name)?),
        ReasoningRequest::Level(level) => {
            (level.to_string(), variant(level.into()).or_else(|| generic(model, *level, cap))?)
        }
        ReasoningRequest::Thinking => {
            let preferred = [Level::High, Level::Max, Level::Xhigh, Level::Medium, Level::Low];
            return preferred
                .into_iter()
                .find_map(|level| resolve(model, &ReasoningRequest::Level(level), cap));
        }
    };
    Some(Reasoning { name, options })
}

/// Whether [`resolve`] would succeed. It does not copy a variant's options, which can be large.
pub(crate) fn is_supported(model: &Model, request: &ReasoningRequest, cap: u64) -> bool {
    let variant = match request {
        ReasoningRequest::Variant(name) => model.variant(name),
        ReasoningRequest::Level(level) => model.variant(level.into()),
        ReasoningRequest::Thinking => None,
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

/// Whether the model's levels come from its API's own mapping, and not from variants.
pub(crate) fn has_generic_levels(model: &Model) -> bool {
    model.entry.reasoning == Some(true) && model.variants().next().is_none()
}

/// The API's own mapping, for a reasoning model that declares no variants.
fn generic(model: &Model, level: Level, cap: u64) -> Option<Object> {
    let is_disabled =
        model.entry.variants.as_ref().is_some_and(|all| all.contains_key::<str>(level.into()));
    if !has_generic_levels(model) || is_disabled {
        return None;
    }
    // Another rule reports a model that cannot be called.
    let Ok(connection) = model.connection() else { return Some(Object::new()) };
    let controls = Controls::of(model, connection).ok()?;
    match connection.api {
        Api::Chat | Api::Responses => on_openai(model, connection, &controls, level, cap),
        Api::Messages => on_messages(&controls, level, cap).map(object),
        Api::Gemini => {
            let config = on_gemini(&controls, level, cap)?;
            Some(object(json!({ "thinkingConfig": config })))
        }
    }
}

fn on_openai(
    model: &Model,
    connection: &Connection,
    controls: &Controls<'_>,
    level: Level,
    cap: u64,
) -> Option<Object> {
    let by_effort = |value: &str| object(json!({ "reasoningEffort": value }));
    let toggle = match controls.off {
        Off::Toggle => controls::toggle(model, connection),
        Off::Impossible | Off::BetweenTools => None,
    };
    let switched = |is_on| {
        let (path, value) = toggle?.field(is_on);
        Some(nested(path, value))
    };
    if level == Level::Off {
        if controls.efforts.contains(&"none") {
            return Some(by_effort("none"));
        }
        // An effort among the model's own options would contradict the toggle.
        let mut options = switched(false)?;
        options.insert("reasoningEffort".to_owned(), Value::Null);
        return Some(options);
    }

    let usual: &str = level.min(Level::Xhigh).into();
    let mut options = switched(true).unwrap_or_default();
    if !controls.efforts.is_empty() {
        options.extend(by_effort(effort(controls, &[level.into(), usual, "default"])?));
    } else if let (Some(range), Some(field)) =
        (controls.budget, connection.dialect.server.budget_field)
    {
        merge(&mut options, &nested(field, budget(range, level, cap)?.into()));
    } else if controls.budget.is_some() && toggle.is_none() {
        // With no field for a budget, the server derives one from the effort.
        options = by_effort(level.min(Level::High).into());
    }
    if options.is_empty() { None } else { Some(options) }
}

fn on_messages(controls: &Controls<'_>, level: Level, cap: u64) -> Option<Value> {
    if level == Level::Off {
        let mode = match controls.off {
            Off::Impossible => return None,
            Off::Toggle => "disabled",
            Off::BetweenTools => "between_tools",
        };
        return Some(json!({ "thinking": { "type": mode }, "effort": null }));
    }
    if !controls.efforts.is_empty() {
        // Without a display, a long think streams nothing but pings.
        let thinking = json!({ "type": "adaptive", "display": "summarized" });
        return Some(json!({ "thinking": thinking, "effort": effort(controls, &[level.into()])? }));
    }
    // Here a budget is also how a toggle is switched on.
    let (min, max) = match controls.budget {
        None if controls.off == Off::Toggle => (0, u64::MAX),
        range => range?,
    };
    let tokens = budget((min.max(MIN_BUDGET), max), level, cap)?;
    Some(json!({ "thinking": { "type": "enabled", "budgetTokens": tokens } }))
}

fn on_gemini(controls: &Controls<'_>, level: Level, cap: u64) -> Option<Value> {
    let by_level = |name: &str| json!({ "includeThoughts": true, "thinkingLevel": name });
    let has_only_toggle = controls.efforts.is_empty() && controls.budget.is_none();
    match (level, controls.off) {
        (Level::Off, Off::Toggle) if has_only_toggle => Some(by_level("minimal")),
        (Level::Off, Off::Toggle) => Some(json!({ "includeThoughts": false, "thinkingBudget": 0 })),
        (Level::Off, _) => None,
        (_, Off::Toggle) if has_only_toggle => Some(by_level("high")),
        _ if controls.efforts.is_empty() => {
            let tokens = budget(controls.budget?, level, cap)?;
            Some(json!({ "includeThoughts": true, "thinkingBudget": tokens }))
        }
        _ => effort(controls, &[level.into(), level.min(Level::High).into()]).map(by_level),
    }
}

/// The first of `names` that the model takes.
fn effort<'a>(controls: &Controls<'_>, names: &[&'a str]) -> Option<&'a str> {
    names.iter().copied().find(|name| controls.efforts.contains(name))
}

/// The thinking tokens for `level`, within the model's range. Thinking counts against `cap`, so
/// some of that is kept for the answer.
fn budget((min, max): (u64, u64), level: Level, cap: u64) -> Option<u64> {
    let wanted: u64 = match level {
        Level::Off => 0,
        Level::Low => MIN_BUDGET,
        Level::Medium => 4096,
        Level::High => 16_000,
        Level::Xhigh => 24_000,
        Level::Max => 31_999,
    };
    let for_the_answer = (cap / 4).clamp(1024, 4096);
    let tokens = wanted.max(min).min(max).min(cap.saturating_sub(for_the_answer));
    if tokens >= min.max(1) { Some(tokens) } else { None }
}
