//! Works out how a model's reasoning is controlled: from its `reasoning_options`, its id or its age.

use zuno_schema::config::{ReasoningControl, ReasoningOption};
use zuno_schema::plan::Api;

use crate::catalog::{Connection, Model};
use crate::dialect::{Family, Off, Toggle};

/// Anthropic models from this month on think adaptively; earlier ones take a budget.
const ADAPTIVE_SINCE: &str = "2026-02";
/// Gemini models from this month on take a level; earlier ones take a budget.
const GEMINI_LEVELS_SINCE: &str = "2025-11";
/// The largest budget that every budget-style Gemini model accepts.
const MAX_GEMINI_BUDGET: u64 = 24_576;

pub(crate) struct Controls<'a> {
    pub efforts: Vec<&'a str>,
    /// The least and the most thinking tokens, if it takes a budget.
    pub budget: Option<(u64, u64)>,
    pub off: Off,
}

/// The controls cannot be told without a release date: older models take a budget, newer ones an
/// effort, and each refuses the other.
#[derive(Clone, Copy)]
pub(crate) struct UnknownAge;

impl<'a> Controls<'a> {
    pub(crate) fn of(model: &'a Model, connection: &Connection) -> Result<Self, UnknownAge> {
        let (api, server, family) = (connection.api, connection.dialect.server, model.family());
        let is_translated = server.translates_efforts && api == Api::Chat;
        let by_id = if family.maker.is_native_to(api) && !is_translated {
            Self::of_family(family)
        } else {
            None
        };
        let listed = model.entry.reasoning_options.as_deref();
        let listed = listed.map(|options| Self::listed(options, api, is_recent(model, api)));
        // Catalogs list Claude's controls unevenly: a budget that it now refuses, or no way off.
        let known = if api == Api::Messages { by_id.or(listed) } else { listed.or(by_id) };
        if let Some(controls) = known {
            return Ok(controls);
        }

        let by_efforts = |off| Self { efforts: usual_efforts(api), budget: None, off };
        let by_budget =
            Self { efforts: Vec::new(), budget: Some((0, max_budget(api))), off: Off::Toggle };
        match api {
            Api::Chat if !server.assumes_efforts => {
                Ok(Self { efforts: Vec::new(), budget: None, off: Off::Toggle })
            }
            Api::Chat | Api::Responses => Ok(by_efforts(Off::Impossible)),
            Api::Messages if !server.is_native => Ok(by_budget),
            Api::Messages | Api::Gemini => match is_recent(model, api) {
                Some(true) => Ok(by_efforts(Off::Toggle)),
                Some(false) => Ok(by_budget),
                None => Err(UnknownAge),
            },
        }
    }

    fn of_family(family: &Family) -> Option<Self> {
        Some(Self { efforts: family.efforts?.to_vec(), budget: family.budget, off: family.off })
    }

    fn listed(options: &'a [ReasoningOption], api: Api, is_recent: Option<bool>) -> Self {
        let find = |kind| options.iter().find(|option| option.control == Some(kind));
        let mut efforts = match find(ReasoningControl::Effort).map(|option| &option.values) {
            Some(Some(values)) => values.iter().flatten().map(String::as_str).collect(),
            Some(None) => usual_efforts(api),
            None => Vec::new(),
        };
        let budget = find(ReasoningControl::BudgetTokens).map(|range| {
            let min = range.min.map_or(0, |tokens| tokens as u64);
            (min, range.max.map_or(max_budget(api), |tokens| tokens as u64))
        });
        let has_toggle = find(ReasoningControl::Toggle).is_some()
            || budget
                .is_some_and(|(min, _)| api == Api::Messages || (api == Api::Gemini && min == 0));
        if budget.is_some() && matches!(api, Api::Messages | Api::Gemini) && is_recent != Some(true)
        {
            efforts.clear();
        }
        Self { efforts, budget, off: if has_toggle { Off::Toggle } else { Off::Impossible } }
    }
}

/// The field that switches the model's reasoning on and off, on Chat Completions.
pub(crate) fn toggle(model: &Model, connection: &Connection) -> Option<Toggle> {
    let server = connection.dialect.server;
    if connection.api != Api::Chat {
        return None;
    }
    if server.follows_maker { model.family().toggle } else { server.toggle }
}

fn is_recent(model: &Model, api: Api) -> Option<bool> {
    let since = if api == Api::Gemini { GEMINI_LEVELS_SINCE } else { ADAPTIVE_SINCE };
    let date = model.entry.release_date.as_deref()?;
    // Only a date that begins with its year sorts as text.
    date.get(..4)?.parse::<u16>().ok()?;
    Some(date >= since)
}

fn usual_efforts(api: Api) -> Vec<&'static str> {
    match api {
        Api::Chat | Api::Responses => vec!["none", "low", "medium", "high", "xhigh"],
        Api::Messages => vec!["low", "medium", "high", "xhigh", "max"],
        Api::Gemini => vec!["low", "medium", "high"],
    }
}

fn max_budget(api: Api) -> u64 {
    if api == Api::Gemini { MAX_GEMINI_BUDGET } else { u64::MAX }
}
