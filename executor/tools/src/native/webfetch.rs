//! The `webfetch` tool.

use std::net::SocketAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Response, Url};
use zuno_schema::event::ToolResult;
use zuno_schema::permission::{Action, Rule};
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::{PageFormat, Webfetch};

use crate::call::{Context, Intent, Stop};
use crate::gate::{Access, Gate, Resource};
use crate::web::{self, FetchError, is_public};

const MAX_PAGE_BYTES: usize = 5 << 20;
const MAX_REDIRECTS: usize = 10;
/// The converter recurses into the page's elements.
const CONVERTER_STACK_BYTES: usize = 1 << 30;

/// Fetches a page. Every hop passes the gate and the check for private addresses.
pub async fn webfetch(context: Context<'_>, webfetch: Webfetch) -> Result<ToolResult, Stop> {
    let Webfetch { url, format, timeout, .. } = webfetch;
    let parse = move |gate: &Gate| match Url::parse(&url) {
        Ok(url) => Ok((intent(gate, &url), url)),
        Err(error) => Err(Stop::Rejected(format!("`{url}` is not an address: {error}."))),
    };
    let (intent, url) = context.inspect(parse).await?;
    context.supervisor.begin(intent).await?;

    let limit = Duration::from_secs(timeout.unwrap_or(30).clamp(1, 120));
    let cap = context.cap;
    let text = async {
        let page = fetch(context, url).await?;
        let shorten = move |gate: &Gate| {
            let mut text = page.into_text(format)?;
            gate.workspace.mask.text(&mut text);
            Ok(cap.keep_ends(&text))
        };
        context.inspect(shorten).await
    };
    match tokio::time::timeout(limit, text).await {
        Ok(text) => Ok(ToolResult::ok(text?)),
        Err(_) => Err(Stop::Rejected(format!("The page timed out after {limit:?}."))),
    }
}

struct Page {
    /// In lowercase.
    content_type: String,
    body: Vec<u8>,
}

impl Page {
    fn into_text(self, format: Option<PageFormat>) -> Result<String, Stop> {
        let (_, charset) = self.content_type.split_once("charset=").unwrap_or_default();
        let encoding = encoding_rs::Encoding::for_label(charset.trim_matches('"').as_bytes());
        let text = encoding.unwrap_or(encoding_rs::UTF_8).decode(&self.body).0.into_owned();
        if self.content_type.contains("html") && format != Some(PageFormat::Html) {
            to_markdown(text)
        } else {
            Ok(text)
        }
    }
}

fn intent(gate: &Gate, url: &Url) -> Intent {
    Intent::reading(gate, url.as_str(), &accesses(url))
}

/// The address as it is sent, and as a server will read it.
fn accesses(url: &Url) -> [Access; 2] {
    // `https://docs.rs@evil.example/` must not pass for `https://docs.rs*`.
    let (scheme, host) = (url.scheme(), url.host_str().unwrap_or_default());
    let rest = &url[url::Position::AfterHost..url::Position::AfterQuery];
    let decoded = percent_decode_str(rest).decode_utf8_lossy();
    [
        Resource::Text(format!("{scheme}://{host}{rest}")),
        Resource::Alias(format!("{scheme}://{}{decoded}", host.trim_end_matches('.'))),
    ]
    .map(|resource| Access::new(Tool::Webfetch.permission(), resource))
}

async fn fetch(context: Context<'_>, mut url: Url) -> Result<Page, Stop> {
    for _ in 0..=MAX_REDIRECTS {
        let response = get(context, &url).await?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        if response.status().is_redirection()
            && let Some(location) = header(LOCATION)
        {
            let invalid = |error| Stop::Rejected(format!("The redirect is invalid: {error}."));
            url = url.join(location).map_err(invalid)?;
            context.supervisor.permit(intent(context.gate, &url)).await?;
            continue;
        }
        if !response.status().is_success() {
            return Err(Stop::Rejected(format!("`{url}` answered HTTP {}.", response.status())));
        }
        let content_type = header(CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
        let body = web::body_within(response, MAX_PAGE_BYTES).await;
        let body = body.map_err(|error| cannot_fetch(&url, error))?;
        if body.contains(&0) {
            return Err(Stop::Rejected(format!("`{url}` is not text ({content_type}).")));
        }
        return Ok(Page { content_type, body });
    }
    Err(Stop::Rejected(format!("There were more than {MAX_REDIRECTS} redirects.")))
}

async fn get(context: Context<'_>, url: &Url) -> Result<Response, Stop> {
    let ("http" | "https", Some(host)) = (url.scheme(), url.host_str()) else {
        return Err(Stop::Rejected("Only http and https addresses can be fetched.".to_owned()));
    };
    let port = url.port_or_known_default().unwrap_or(80);
    let environment = &context.gate.workspace.environment;
    let has_proxy = environment.get("https_proxy").or(environment.get("HTTPS_PROXY")).is_some();
    let addresses: Vec<SocketAddr> = match tokio::net::lookup_host(format!("{host}:{port}")).await {
        Ok(addresses) => addresses.collect(),
        // Behind a proxy, outside names often resolve only there.
        Err(_) if has_proxy => Vec::new(),
        Err(error) => return Err(Stop::Rejected(format!("Cannot resolve `{host}`: {error}."))),
    };
    let rules = context.gate.own_rules(&accesses(url)[0]);
    let names = |rule: &&Rule| rule.action != Action::Deny && names_host(&rule.pattern, host);
    for address in addresses.iter().map(SocketAddr::ip).filter(|address| !is_public(*address)) {
        let kind = if !rules.first().is_some_and(names) {
            ""
        // A project may name its own development server, but not the network around this machine.
        } else if !address.is_loopback() && !rules.iter().all(names) {
            "trusted "
        } else {
            continue;
        };
        let reason =
            format!("{address} is a private address, and no {kind}`webfetch` rule names `{host}`");
        return Err(Stop::denied(url.as_str(), reason));
    }
    // Pinned, so that the address that was checked is the one that is used.
    let builder = web::client(Policy::none()).resolve_to_addrs(host, &addresses);
    let client = context.inspect(|_| Ok(builder.build())).await?;
    let client = client.map_err(|error| cannot_fetch(url, error.into()))?;
    client.get(url.clone()).send().await.map_err(|error| cannot_fetch(url, error.into()))
}

fn cannot_fetch(url: &Url, error: FetchError) -> Stop {
    Stop::Rejected(format!("Cannot fetch `{url}`: {error}."))
}

fn names_host(pattern: &str, host: &str) -> bool {
    let authority =
        pattern.split_once("://").map_or(pattern, |(_, rest)| rest).trim_start_matches('*');
    authority
        .strip_prefix(host)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/', '*']))
}

fn to_markdown(html: String) -> Result<String, Stop> {
    let convert = move || {
        let skipped = vec!["script", "style", "noscript", "svg", "head"];
        htmd::HtmlToMarkdown::builder().skip_tags(skipped).build().convert(&html)
    };
    let converted = std::thread::Builder::new()
        .stack_size(CONVERTER_STACK_BYTES)
        .spawn(convert)
        .map(|thread| thread.join());
    converted.ok().and_then(|joined| joined.ok()?.ok()).ok_or_else(|| {
        Stop::Rejected("The page cannot be converted; try format `html`.".to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_names_no_host() {
        assert!(
            names_host("http://127.0.0.1:*", "127.0.0.1") && names_host("*localhost*", "localhost")
        );
        assert!(!names_host("*", "localhost") && !names_host("http://*", "localhost"));
        assert!(!names_host("http://10.0.0.11/*", "10.0.0.1"));
    }
}
