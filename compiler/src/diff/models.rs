//! Compares providers, models, and the list of models that a `task` call may choose.

use std::collections::BTreeSet;

use serde_json::json;
use zuno_schema::json::object;
use zuno_schema::plan::{
    Dialect, Model, ModelSelection, Price, Provider, Rates, Retry, SkillBudget, Timeouts,
};

use super::differences::{Differences, Widens};
use super::report::Entry;

/// A new provider or model is not wider in itself. Its host and its variables show in `needs`.
pub(super) fn provider(out: &mut Differences, entry: Entry<'_, Provider>) {
    let Some((old, new)) = entry.changed_or_report(out) else { return };
    let Provider {
        credentials,
        credential_command,
        stored_credential,
        concurrency,
        requests_per_minute,
        tokens_per_minute,
        timeouts,
        retry,
    } = old;
    out.sensitive("credentials", credentials, &new.credentials);
    out.sensitive("credential_command", credential_command, &new.credential_command);
    let stored = new.stored_credential;
    out.value_wider_if("stored_credential", stored_credential, &stored, stored);
    out.value("concurrency", concurrency, &new.concurrency);
    out.value("requests_per_minute", requests_per_minute, &new.requests_per_minute);
    out.value("tokens_per_minute", tokens_per_minute, &new.tokens_per_minute);

    let Timeouts { header_ms, idle_ms, total_ms } = timeouts;
    out.value("timeouts.header_ms", header_ms, &new.timeouts.header_ms);
    out.value("timeouts.idle_ms", idle_ms, &new.timeouts.idle_ms);
    out.value("timeouts.total_ms", total_ms, &new.timeouts.total_ms);

    let Retry { max_attempts, initial_delay_ms, max_delay_ms, jitter_percent, recovery_window_ms } =
        retry;
    out.value("retry.max_attempts", max_attempts, &new.retry.max_attempts);
    out.value("retry.initial_delay_ms", initial_delay_ms, &new.retry.initial_delay_ms);
    out.value("retry.max_delay_ms", max_delay_ms, &new.retry.max_delay_ms);
    out.value("retry.jitter_percent", jitter_percent, &new.retry.jitter_percent);
    out.value("retry.recovery_window_ms", recovery_window_ms, &new.retry.recovery_window_ms);
}

pub(super) fn model(out: &mut Differences, entry: Entry<'_, Model>, has_cost_budget: bool) {
    let Some((old, new)) = entry.changed_or_report(out) else { return };
    let Model {
        provider,
        api,
        dialect,
        base_url,
        wire_id,
        headers,
        context,
        inputs,
        tool_call,
        structured_output,
        cache_key,
        price,
        skill_budget: SkillBudget { index_tokens, loaded_tokens },
    } = old;
    // Another provider means that another credential goes to this model's address.
    out.sensitive("provider", provider, &new.provider);
    out.value("api", api, &new.api);
    dialects(out, dialect, &new.dialect, has_cost_budget);
    out.sensitive("base_url", base_url, &new.base_url);
    out.value("wire_id", wire_id, &new.wire_id);
    out.sensitive_map("headers", headers, &new.headers);
    out.value("context", context, &new.context);
    out.value("inputs", inputs, &new.inputs);
    out.value("tool_call", tool_call, &new.tool_call);
    out.value("structured_output", structured_output, &new.structured_output);
    out.value("cache_key", cache_key, &new.cache_key);
    match (price, &new.price) {
        (Some(old), Some(new)) => prices(out, old, new, has_cost_budget),
        (old, new) => out.value("price", old, new),
    }
    out.value("skill_budget.index_tokens", index_tokens, &new.skill_budget.index_tokens);
    out.value("skill_budget.loaded_tokens", loaded_tokens, &new.skill_budget.loaded_tokens);
}

/// The type is `non_exhaustive`, so its fields are compared by name.
fn dialects(out: &mut Differences, old: &Dialect, new: &Dialect, has_cost_budget: bool) {
    let (old, new) = (object(json!(old)), object(json!(new)));
    let fields: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    for field in fields {
        let is_wider = match field.as_str() {
            "name" | "cap_field" | "budget_field" | "begins_in_think" | "window"
            | "reasoning_field" | "call_ids" | "user_after_tool" | "keeps_tools" | "max_tools"
            | "schema" | "cache_marks" => false,
            "asks_for_usage" | "usage_field" | "counts_reasoning_apart" | "bills_reported_cost" => {
                has_cost_budget
            }
            // The others decide where a request and its credential go.
            _ => true,
        };
        out.value_wider_if(&format!("dialect.{field}"), &old.get(field), &new.get(field), is_wider);
    }
}

/// Under a cost budget, a lower price counts as wider, since a run can then do more.
fn prices(out: &mut Differences, old: &Price, new: &Price, has_cost_budget: bool) {
    let Price { rates, over_200k, tiers } = old;
    let thresholds = tiers.iter().chain(&new.tiers).map(|tier| tier.above).chain([200_000]);
    let is_cheaper = |above: u64| {
        let rates = |price: &Price| by_name(price.rates_for(above.saturating_add(1)));
        rates(old).into_iter().zip(rates(new)).any(|((_, before), (_, after))| after < before)
    };
    let is_wider = has_cost_budget && thresholds.into_iter().any(is_cheaper);
    out.value_wider_if("price.tiers", tiers, &new.tiers, is_wider);
    let is_wider = has_cost_budget && reasoning_rate(&new.rates) < reasoning_rate(rates);
    out.value_wider_if("price.reasoning", &rates.reasoning, &new.rates.reasoning, is_wider);
    for ((name, before), (_, after)) in by_name(rates).into_iter().zip(by_name(&new.rates)) {
        out.value_wider_if(
            &format!("price.{name}"),
            &before,
            &after,
            has_cost_budget && after < before,
        );
    }
    // Without rates of its own, a long request is charged the usual ones.
    let long = |price: &Price| by_name(price.over_200k.as_ref().unwrap_or(&price.rates));
    for ((name, before), (_, after)) in long(old).into_iter().zip(long(new)) {
        out.value_wider_if(
            &format!("price.over_200k.{name}"),
            &over_200k.is_some().then_some(before),
            &new.over_200k.is_some().then_some(after),
            has_cost_budget && after < before,
        );
    }
}

fn reasoning_rate(rates: &Rates) -> f64 {
    rates.reasoning.unwrap_or(rates.output)
}

fn by_name(rates: &Rates) -> [(&'static str, f64); 4] {
    let &Rates { input, output, reasoning: _, cache_read, cache_write } = rates;
    [("input", input), ("output", output), ("cache_read", cache_read), ("cache_write", cache_write)]
}

pub(super) fn selection(
    out: &mut Differences,
    old: &Option<ModelSelection>,
    new: &Option<ModelSelection>,
) {
    let allowed = |selection: &Option<ModelSelection>| match selection {
        // The digest follows from the list.
        Some(ModelSelection { allowed_models, digest: _ }) => allowed_models.clone(),
        None => BTreeSet::new(),
    };
    out.set("allowed model", allowed(old), allowed(new), Widens::ByGaining);
}
