//! The `webfetch` tool.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use zuno_schema::event::ToolResult;
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;

use super::call::{Call, Effect, Stop};
use crate::download::body_within;
use crate::gate::{Access, Resource};
use crate::provider::{client_builder, describe};

const LARGEST_PAGE: usize = 5 << 20;
const MOST_REDIRECTS: usize = 10;
/// The converter recurses into the page's elements.
const CONVERTER_STACK: usize = 1 << 30;

/// Fetches a web page or a text file over HTTP.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Webfetch {
    /// An http or https address.
    url: String,
    /// `html` gives the source; otherwise a page is turned into Markdown.
    format: Option<Format>,
    /// Seconds to wait. Default: 30; at most 120.
    timeout: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Markdown,
    Text,
    Html,
}

pub(super) async fn run(
    call: &Call<'_, '_>,
    Webfetch { url, format, timeout }: Webfetch,
) -> Result<ToolResult, Stop> {
    let url = Url::parse(&url).map_err(|error| format!("`{url}` is not an address: {error}."))?;
    call.begin(url.as_str(), &accesses(&url), Effect::None).await?;
    let limit = Duration::from_secs(timeout.unwrap_or(30).clamp(1, 120));
    let text = async {
        match fetch(call, url).await? {
            (true, html) if format != Some(Format::Html) => {
                call.blocking(|| to_markdown(html)).await
            }
            (_, body) => Ok(body),
        }
    };
    let text = call.session.cancel.guard(tokio::time::timeout(limit, text)).await?;
    let text = text.map_err(|_| format!("The page timed out after {limit:?}."))??;
    Ok(ToolResult::ok(call.cap().keep_ends(&text)))
}

/// The address as it is sent, and as a server will read it.
fn accesses(url: &Url) -> [Access; 2] {
    // `https://docs.rs@evil.example/` must not pass for `https://docs.rs*`.
    let (scheme, host) = (url.scheme(), url.host_str().unwrap_or_default());
    let rest = &url[url::Position::AfterHost..url::Position::AfterQuery];
    let decoded = percent_decode_str(rest).decode_utf8_lossy();
    [
        Resource::Text(format!("{scheme}://{host}{rest}")),
        Resource::Suspected(format!("{scheme}://{}{decoded}", host.trim_end_matches('.'))),
    ]
    .map(|resource| Access::new(Tool::Webfetch.permission(), resource))
}

/// Whether the body is HTML, and its text. Every hop passes the gate and the address check.
async fn fetch(call: &Call<'_, '_>, mut url: Url) -> Result<(bool, String), Stop> {
    for _ in 0..=MOST_REDIRECTS {
        let response = get(call, &url).await?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        if let Some(location) = header(LOCATION).filter(|_| response.status().is_redirection()) {
            url =
                url.join(location).map_err(|error| format!("The redirect is invalid: {error}."))?;
            call.permit(url.as_str(), &accesses(&url), Effect::None).await?;
            continue;
        }
        if !response.status().is_success() {
            return Err(format!("`{url}` answered HTTP {}.", response.status()).into());
        }
        let kind = header(CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
        let body = body_within(response, LARGEST_PAGE)
            .await
            .map_err(|error| format!("Cannot fetch `{url}`: {error}."))?;
        if body.contains(&0) {
            return Err(format!("`{url}` is not text ({kind}).").into());
        }
        let label = kind.split_once("charset=").map_or("", |(_, label)| label.trim_matches('"'));
        let encoding =
            encoding_rs::Encoding::for_label(label.as_bytes()).unwrap_or(encoding_rs::UTF_8);
        return Ok((kind.contains("html"), encoding.decode(&body).0.into_owned()));
    }
    Err(format!("There were more than {MOST_REDIRECTS} redirects.").into())
}

async fn get(call: &Call<'_, '_>, url: &Url) -> Result<Response, Stop> {
    let host = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https"));
    let host = host.ok_or_else(|| "Only http and https addresses can be fetched.".to_owned())?;
    let port = url.port_or_known_default().unwrap_or(80);
    let has_proxy = ["https_proxy", "HTTPS_PROXY"]
        .iter()
        .any(|it| call.session.run.environment.get(it).is_some());
    let addresses: Vec<SocketAddr> = match tokio::net::lookup_host(format!("{host}:{port}")).await {
        Ok(addresses) => addresses.collect(),
        // Behind a proxy, outside names often resolve only there.
        Err(_) if has_proxy => Vec::new(),
        Err(error) => return Err(format!("Cannot resolve `{host}`: {error}.").into()),
    };
    let rule = call.session.gate.own_rule(&accesses(url)[0]);
    let is_named =
        rule.is_some_and(|rule| rule.action != Action::Deny && names_host(&rule.pattern, host));
    if let Some(address) =
        addresses.iter().find(|address| !is_public(address.ip())).filter(|_| !is_named)
    {
        let reason =
            format!("{} is a private address, and no `webfetch` rule names `{host}`", address.ip());
        return Err(call.deny(url.to_string(), reason));
    }
    // Pinned, so that the address that was checked is the one that is used.
    let client = client_builder()
        .redirect(Policy::none())
        .resolve_to_addrs(host, &addresses)
        .build()
        .map_err(describe)?;
    Ok(client
        .get(url.clone())
        .send()
        .await
        .map_err(|error| format!("Cannot fetch `{url}`: {}.", describe(error)))?)
}

fn names_host(pattern: &str, host: &str) -> bool {
    let authority =
        pattern.split_once("://").map_or(pattern, |(_, rest)| rest).trim_start_matches('*');
    authority
        .strip_prefix(host)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/', '*']))
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [a, b, c, _] = v4.octets();
            let is_shared = a == 100 && (64..128).contains(&b);
            let is_reserved =
                a == 0 || a >= 224 || (a, b, c) == (192, 0, 0) || (a == 198 && b & 0xfe == 18);
            !(v4.is_private() || v4.is_loopback() || v4.is_link_local() || is_shared || is_reserved)
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 carry an IPv4 address inside.
            [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

fn to_markdown(html: String) -> Result<String, String> {
    let convert = move || {
        let skipped = vec!["script", "style", "noscript", "svg", "head"];
        htmd::HtmlToMarkdown::builder().skip_tags(skipped).build().convert(&html)
    };
    let converted = std::thread::Builder::new()
        .stack_size(CONVERTER_STACK)
        .spawn(convert)
        .map(|thread| thread.join());
    converted
        .ok()
        .and_then(|joined| joined.ok()?.ok())
        .ok_or_else(|| "The page cannot be converted; try format `html`.".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass() {
        let private = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0 \
                       224.0.0.1 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["93.184.216.34", "172.32.0.1", "2606:4700::1111", "::ffff:8.8.8.8"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn a_wildcard_names_no_host() {
        assert!(
            names_host("http://127.0.0.1:*", "127.0.0.1") && names_host("*localhost*", "localhost")
        );
        assert!(!names_host("*", "localhost") && !names_host("http://*", "localhost"));
        assert!(!names_host("http://10.0.0.11/*", "10.0.0.1"));
    }
}
