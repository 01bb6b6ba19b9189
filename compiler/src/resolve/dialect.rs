//! Builds the plan's `Dialect` from the table rows of a model's server and of its family.

use zuno_schema::Bounded;
use zuno_schema::plan::{Api, CallIds, Dialect, StructuredOutput};

use super::controls::Controls;
use crate::catalog::{Connection, Model};
use crate::dialect::{Maker, ReasoningBack, SchemaUse};

pub(crate) fn dialect(model: &Model, connection: &Connection) -> Dialect {
    let (api, server, family) = (connection.api, connection.dialect.server, model.family());
    let mut dialect = Dialect::plain(api);
    dialect.name = server.name.to_string();
    for (own, field) in [
        (server.base_path, &mut dialect.base_path),
        (server.path, &mut dialect.path),
        (server.key_header, &mut dialect.key_header),
        (server.token_header, &mut dialect.token_header),
    ] {
        if let Some(own) = own {
            *field = own.to_owned();
        }
    }
    for (alias, host) in server.host_aliases {
        dialect.host_aliases.insert((*alias).to_owned(), (*host).to_owned());
    }
    dialect.forwards_authorization = server.forwards_authorization;
    dialect.call_ids = server.call_ids;
    dialect.cap_field = cap_field(model, connection);
    // Only open-weight models have a chat template that opens a `<think>` block, and a vendor's own
    // service strips that itself.
    dialect.begins_in_think = model.entry.reasoning == Some(true)
        && family.maker == Maker::Other
        && server.schema_use != SchemaUse::Always;
    dialect.window = window(model, api);
    // Where no schema can go with tools, leaving them out lets the last answer have one.
    let frees_schema = structured_output(model, connection) == StructuredOutput::WithoutTools;
    dialect.keeps_tools = family.binds_prefix || (server.keeps_tools && !frees_schema);
    if api != Api::Chat {
        return dialect;
    }

    let passes_schema = server.follows_maker || (server.passes_cache_marks && family.binds_prefix);
    let of_family = if passes_schema { family.schema } else { None };
    dialect.schema = server.schema.or(of_family).unwrap_or(dialect.schema);
    dialect.reasoning_field = reasoning_field(model, connection).map(str::to_owned);
    if family.has_strict_history {
        dialect.call_ids = CallIds::NineAlphanumerics;
    }
    dialect.budget_field = server.budget_field.map(str::to_owned);
    dialect.user_after_tool = server.user_after_tool && !family.has_strict_history;
    dialect.cache_marks = server.passes_cache_marks && family.binds_prefix;
    dialect.asks_for_usage = server.asks_for_usage;
    dialect.usage_field = server.usage_field.map(str::to_owned);
    dialect.counts_reasoning_apart = server.counts_reasoning_apart;
    dialect.bills_reported_cost = server.bills_reported_cost;
    dialect
}

/// The dotted path of the output cap.
pub(super) fn cap_field(model: &Model, connection: &Connection) -> String {
    let server = connection.dialect.server;
    let of_maker = if server.follows_maker { model.family().cap_field } else { None };
    match connection.api {
        Api::Chat => of_maker.unwrap_or(server.cap_field).to_owned(),
        api => Dialect::plain(api).cap_field,
    }
}

/// The most tokens that the prompt and the output cap may add up to. Gemini has no such shared
/// limit. Some providers count the cap against their tokens per minute.
fn window(model: &Model, api: Api) -> Option<u64> {
    let context = model.entry.limit.as_ref().and_then(|limit| limit.context).map(Bounded::get);
    let shared = if api == Api::Gemini { None } else { context };
    let per_minute = model.provider.tokens_per_minute.map(Bounded::get);
    shared.into_iter().chain(per_minute).filter(|tokens| *tokens > 0).min()
}

fn reasoning_field<'a>(model: &'a Model, connection: &Connection) -> Option<&'a str> {
    let server = connection.dialect.server;
    let declared = model.entry.interleaved.as_ref().and_then(|value| value["field"].as_str());
    match (server.reasoning_back, declared) {
        // That field is a list of blocks, which only goes back as it came.
        (ReasoningBack::AsItCame, _) | (_, Some("reasoning_details")) => None,
        (_, Some(field)) => Some(field),
        (ReasoningBack::In(field), None) => Some(field),
        (ReasoningBack::AsTheModelSays, None) if server.follows_maker => {
            model.family().reasoning_field
        }
        (ReasoningBack::AsTheModelSays, None) => None,
    }
}

pub(crate) fn structured_output(model: &Model, connection: &Connection) -> StructuredOutput {
    let declared = model.entry.structured_output;
    if declared == Some(false) || !model.family().takes_schema {
        return StructuredOutput::Never;
    }
    // Before Gemini 3, a JSON response type and function calling exclude each other.
    let could_be_early_gemini = connection.api == Api::Gemini
        && !Controls::of(model, connection).is_ok_and(|controls| !controls.efforts.is_empty());
    match connection.dialect.server.schema_use {
        SchemaUse::Never => StructuredOutput::Never,
        SchemaUse::IfDeclared if declared.is_none() => StructuredOutput::Never,
        SchemaUse::Always if !could_be_early_gemini => StructuredOutput::Always,
        SchemaUse::Always | SchemaUse::IfDeclared | SchemaUse::WithoutTools => {
            StructuredOutput::WithoutTools
        }
    }
}
