//! Chooses the row of the table of dialects for one model.

use std::fmt;

use url::Url;
use zuno_schema::config::{DialectName, Transport};
use zuno_schema::plan::Api;
use zuno_schema::template::{Piece, pieces};

use super::family::{Family, Maker};
use super::servers::{SERVERS, Server};

/// The settings from which a model's dialect is chosen.
pub(crate) struct Clues<'a> {
    pub api: Api,
    pub transport: Transport,
    pub written: Option<DialectName>,
    /// Where requests go.
    pub address: &'a str,
    /// Where the catalog or `api` says that they go. `baseURL` may be a proxy for that.
    pub listed_address: Option<&'a str>,
    pub provider_id: &'a str,
    pub has_surface: bool,
    pub family: &'a Family,
}

#[derive(Clone, Copy)]
pub(crate) struct Chosen {
    pub server: &'static Server,
    pub by: Clue,
}

/// The clue that decided, strongest first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Clue {
    Key,
    Host,
    Catalog,
    ProviderId,
    Transport,
}

impl fmt::Display for Clue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Key => "its `dialect`",
            Self::Host => "its host",
            Self::Catalog => "the host that is listed for it",
            Self::ProviderId => "its provider's name",
            Self::Transport => "its transport",
        })
    }
}

/// The error is a written dialect that has no row for the model's API.
pub(crate) fn choose(clues: &Clues<'_>) -> Result<Chosen, DialectName> {
    let rows = || SERVERS.iter().filter(|row| row.apis.contains(&clues.api));
    let named = |name, by| {
        rows().find(|row| row.name == name).map(|server| Chosen { server, by }).ok_or(name)
    };
    if let Some(name) = clues.written {
        return named(name, Clue::Key);
    }
    // A cloud such as Azure uses its own dialect only for OpenAI's models. It serves the others as
    // a plain compatible server.
    let is_third_party_model =
        clues.transport == Transport::OpenaiCompatible && clues.family.maker != Maker::Openai;
    let rows = || rows().filter(|row| !(row.hosts_other_makers && is_third_party_model));
    for (address, by) in [(Some(clues.address), Clue::Host), (clues.listed_address, Clue::Catalog)]
    {
        if let Some(url) = address.and_then(with_blanks_filled)
            && let Some(server) = rows().find(|row| serves(row, &url))
        {
            return Ok(Chosen { server, by });
        }
    }
    match rows().find(|row| row.provider_ids.contains(&clues.provider_id)) {
        Some(server) => Ok(Chosen { server, by: Clue::ProviderId }),
        None => named(by_transport(clues), Clue::Transport),
    }
}

/// The dialect when only the transport is known. People also use a vendor's transport for servers
/// that imitate it, so the vendor is assumed only if the model or the address does not suggest
/// another.
fn by_transport(clues: &Clues<'_>) -> DialectName {
    let Clues { family, .. } = clues;
    let is_of = |maker| family.maker == maker;
    let could_be_vendors = !family.is_known() && clues.listed_address.is_none();
    match (clues.transport, clues.api) {
        (Transport::GoogleVertex | Transport::GoogleVertexAnthropic, _) => DialectName::Vertex,
        (Transport::Openrouter, _) => DialectName::Openrouter,
        (_, Api::Gemini) => DialectName::Google,
        (_, Api::Messages) if is_of(Maker::Anthropic) || could_be_vendors => DialectName::Anthropic,
        (_, Api::Messages) => DialectName::AnthropicCompatible,
        (Transport::Openai, _)
            if is_of(Maker::Openai) || (clues.has_surface && could_be_vendors) =>
        {
            DialectName::Openai
        }
        (Transport::Openai, Api::Chat) => DialectName::OpenaiProxy,
        _ => DialectName::Compatible,
    }
}

/// Whether `address` is at the vendor that people mean by the provider `id`.
pub(crate) fn is_vendor_address(id: &str, address: &Url) -> bool {
    let is_named = |row: &Server| row.name.to_string() == id || row.provider_ids.contains(&id);
    // The host must match exactly, since anyone can rent a subdomain of some of these. A gateway
    // that forwards credentials never counts, since its path selects the account.
    let is_at_domain =
        |row: &Server| address.domain().is_some_and(|host| row.hosts.contains(&host));
    address.scheme() == "https"
        && SERVERS
            .iter()
            .any(|row| is_named(row) && is_at_domain(row) && !row.forwards_authorization)
}

/// A reference may stand for a part of the host, such as the name of a resource.
fn with_blanks_filled(address: &str) -> Option<Url> {
    let filled = pieces(address).map(|piece| match piece {
        Piece::Text(text) => text,
        Piece::Env(_) | Piece::File(_) => "0",
    });
    Url::parse(&String::from_iter(filled)).ok()
}

fn serves(row: &Server, url: &Url) -> bool {
    row.hosts.iter().any(|host| match host.strip_prefix(':') {
        Some(port) => url.port().is_some_and(|actual| port.parse() == Ok(actual)),
        // A region may be joined to the domain with a hyphen.
        None => {
            let rest = url.domain().and_then(|domain| domain.strip_suffix(host));
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(['.', '-']))
        }
    })
}
