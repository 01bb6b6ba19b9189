//! The `web_search` tool. Both services are hosted MCP servers without sessions, so a query is one
//! `tools/call` request.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Client;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::redirect::Policy;
use serde_json::{Value, json};
use zuno_schema::config::SearchProvider;
use zuno_schema::event::ToolResult;
use zuno_schema::json::{MAX_VALUES, parse};
use zuno_schema::plan;
use zuno_schema::template::Template;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::WebSearch;

use crate::arguments::invalid;
use crate::call::{Context, Intent, Stop};
use crate::gate::{Access, Gate};
use crate::output::{abridge, mask_and_cut};
use crate::web::{self, FetchError};

const MAX_RESPONSE_BYTES: usize = 5 << 20;
const MAX_QUERY_BYTES: usize = 2000;

/// The search service of a plan, with its references filled in.
pub struct SearchService {
    settings: plan::WebSearch,
    url: String,
    key: Option<String>,
}

struct Hit {
    /// Absent for a text that is no page, such as a notice.
    url: Option<String>,
    text: String,
}

impl SearchService {
    /// Fills in each template of `settings` with `fill`.
    pub fn new<E>(
        settings: &plan::WebSearch,
        fill: impl Fn(&Template) -> Result<String, E>,
    ) -> Result<Self, E> {
        let key = match settings.provider {
            SearchProvider::Exa => fill(&settings.credential).ok(),
            _ => Some(fill(&settings.credential)?),
        };
        Ok(Self { settings: settings.clone(), url: fill(&settings.url)?, key })
    }

    async fn send(&self, client: &Client, query: &str) -> Result<Vec<u8>, FetchError> {
        let params = match self.settings.provider {
            SearchProvider::Exa => json!({
                "name": "web_search_exa",
                "arguments": { "query": query, "numResults": self.settings.max_results },
            }),
            _ => json!({
                "name": "web_search",
                "arguments": { "objective": query, "search_queries": [query] },
            }),
        };
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let mut request = client
            .post(&self.url)
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .timeout(Duration::from_millis(self.settings.timeout_ms.get()))
            .body(call.to_string());
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        web::body_within(request.send().await?.error_for_status()?, MAX_RESPONSE_BYTES).await
    }
}

/// Runs the queries together, and takes their results in turns. `service` is absent in a test.
pub async fn web_search(
    context: Context<'_>,
    service: Option<&SearchService>,
    WebSearch { queries, .. }: WebSearch,
) -> Result<ToolResult, Stop> {
    let max = service.map_or(usize::MAX, |service| service.settings.max_queries.count());
    let is_sound = |query: &String| !query.trim().is_empty() && query.len() <= MAX_QUERY_BYTES;
    if !(1..=max).contains(&queries.len()) || !queries.iter().all(is_sound) {
        return Err(invalid(format!(
            "`queries` takes 1 to {max} texts, each of at most {MAX_QUERY_BYTES} bytes"
        )));
    }
    let access = |query| Access::text(Tool::WebSearch.permission(), query);
    let accesses = Vec::from_iter(queries.iter().map(access));
    context.supervisor.begin(Intent::reading(context.gate, &queries.join("; "), &accesses)).await?;
    let service =
        service.ok_or_else(|| Stop::Rejected("There is no search service.".to_owned()))?;

    // The key must not follow a redirect.
    let client = context.inspect(|_| Ok(web::client(Policy::none()).build())).await?;
    let client = client.map_err(Stop::tool_failed)?;
    let bodies = join_all(queries.iter().map(|query| service.send(&client, query))).await;
    let (max_results, cap) = (service.settings.max_results.count(), context.cap);
    let show = move |gate: &Gate| {
        let (mut lists, mut problems) = (Vec::new(), Vec::new());
        for (query, body) in queries.iter().zip(bodies) {
            match body.map_err(|error| error.to_string()).and_then(|body| hits(&body)) {
                Ok(hits) => lists.push(hits),
                Err(problem) => problems.push(format!("[`{query}` failed: {}]", abridge(&problem))),
            }
        }
        let is_error = lists.is_empty();
        let mut texts = in_turns(lists, max_results);
        let share = cap.bytes / (texts.len() + 1);
        for text in &mut texts {
            *text = mask_and_cut(&gate.workspace.mask, text, share);
        }
        texts.extend(problems);
        Ok(ToolResult { is_error, ..ToolResult::ok(cap.keep_ends(&texts.join("\n\n"))) })
    };
    context.inspect(show).await
}

/// The answer is one JSON-RPC response, alone or as an event of a stream.
fn hits(body: &[u8]) -> Result<Vec<Hit>, String> {
    let body = String::from_utf8_lossy(body);
    let events = body.lines().filter_map(|line| line.strip_prefix("data:"));
    let mut messages =
        [&*body].into_iter().chain(events).filter_map(|text| parse(text, MAX_VALUES).ok());
    let response: Value = messages
        .find(|message: &Value| message.get("result").or(message.get("error")).is_some())
        .ok_or("the service's answer is no MCP response")?;
    if let Some(error) = response.get("error") {
        return Err(error["message"].as_str().unwrap_or("the service reports an error").to_owned());
    }
    let content = response["result"]["content"].as_array().into_iter().flatten();
    let texts = content.filter_map(|part| part["text"].as_str());
    if response["result"]["isError"] == true {
        return Err(texts.collect());
    }
    Ok(texts.flat_map(pages).collect())
}

/// Parallel lists its pages as JSON, and Exa as blocks of text with a `URL:` line.
fn pages(text: &str) -> Vec<Hit> {
    let json: Value = parse(text, MAX_VALUES).unwrap_or_default();
    let Some(results) = json["results"].as_array() else {
        let of_block = |block: &str| Hit {
            url: block.lines().find_map(|line| line.strip_prefix("URL: ")).map(str::to_owned),
            text: block.trim().to_owned(),
        };
        return text.split("\n\n---\n\n").map(of_block).collect();
    };
    let of_result = |result: &Value| {
        let [title, url] = ["title", "url"].map(|key| result[key].as_str().unwrap_or_default());
        let excerpts =
            result["excerpts"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let excerpts = Vec::from_iter(excerpts).join("\n");
        Hit { url: Some(url.to_owned()), text: format!("Title: {title}\nURL: {url}\n{excerpts}") }
    };
    results.iter().map(of_result).collect()
}

/// The first hit of each list, then the second of each, and no page twice.
fn in_turns(lists: Vec<Vec<Hit>>, max: usize) -> Vec<String> {
    let mut ranked =
        Vec::from_iter(lists.into_iter().flat_map(|hits| hits.into_iter().enumerate()));
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut seen = HashSet::new();
    ranked.retain(|(_, hit)| hit.url.clone().is_none_or(|url| seen.insert(url)));
    ranked.into_iter().take(max).map(|(_, hit)| hit.text).collect()
}
