//! Follows each credential to the addresses that it is sent to, with and without the project.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;
use serde_json::json;
use url::Url;
use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::auth;
use zuno_schema::config::Config;
use zuno_schema::config::fields::*;
use zuno_schema::secret::{has_auth_scheme, is_secret_name};
use zuno_schema::template::{Piece, has_reference, pieces};

use super::services;
use crate::catalog::{Catalog, Model, ModelsDev, models_named_by};
use crate::cursor::At;
use crate::places::Trust;
use crate::raised::{foreign_credential, untrusted_setting};
use crate::requests::{Request, Requests};
use crate::secrets;
use crate::tree::Node;
use crate::written::{Written, is_in_higher_layer};

/// The start of `Flow::reference` for a credential that an `apiKeyCommand` prints.
const PRINTED: &str = "apiKeyCommand";

/// A variable or a file whose value goes to an address.
struct Flow {
    /// Such as `{env:KEY}`.
    reference: String,
    /// Whether it is a credential by its place or by its name.
    is_credential: bool,
    /// As it is written. Absent for a program, or a provider that has no address.
    address: Option<String>,
    /// Where the reference and the address are written, unless they come from the catalog.
    spans: Vec<Span>,
}

impl Flow {
    fn variable(&self) -> &str {
        match pieces(&self.reference).next() {
            Some(Piece::Env(name)) => name,
            _ => "",
        }
    }

    fn url(&self) -> Option<Url> {
        settled_url(self.address.as_deref()?)
    }

    /// The scheme, host and port, or all of an address where a reference has a part in those.
    fn destination(&self) -> Option<String> {
        match self.url() {
            Some(url) => Some(url.origin().ascii_serialization()),
            None => self.address.clone(),
        }
    }

    /// Whether the user's environment names the host, so that the project cannot choose it.
    fn has_users_address(&self) -> bool {
        match Vec::from_iter(pieces(self.address.as_deref().unwrap_or_default()))[..] {
            [Piece::Env(_)] => true,
            [Piece::Env(_), Piece::Text(rest), ..] => rest.starts_with('/'),
            _ => false,
        }
    }
}

/// The address up to its first reference, if no reference can change its origin. One that follows a
/// host could turn that into a user name, or into a part of another host.
pub(super) fn settled_url(address: &str) -> Option<Url> {
    let Some(Piece::Text(start)) = pieces(address).next() else { return None };
    let url = Url::parse(start).ok().filter(Url::has_host)?;
    let is_settled = !has_reference(address)
        || Url::parse(&format!("{start}@a.invalid"))
            .is_ok_and(|longer| longer.origin() == url.origin());
    if is_settled { Some(url) } else { None }
}

/// Refuses a new address for a credential of the trusted layers, and warns of a well-known
/// credential that goes to another service.
pub(crate) fn check(
    written: &Written,
    catalog: &Catalog,
    published: &ModelsDev<'_>,
    requests: &Requests,
    out: &mut Vec<Diagnostic>,
) -> serde_json::Result<()> {
    let mut untrusted =
        written.layers.iter().filter(|layer| layer.origin.trust == Trust::Untrusted);
    if !untrusted.any(|layer| layer.root().provider().is_set() || layer.root().mcp().is_set()) {
        return Ok(());
    }
    let mut usual: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for flow in flows(&written.trusted, &models_named_by(&written.trusted, published)?) {
        if flow.is_credential {
            usual.entry(flow.reference.clone()).or_default().extend(flow.destination());
        }
    }
    let mut seen = BTreeSet::new();
    for flow in flows(&written.tree, catalog.models()) {
        let blamed =
            Vec::from_iter(flow.spans.iter().copied().filter(|at| written.is_untrusted(*at)));
        let (Some(&span), Some(destination)) = (blamed.first(), flow.destination()) else {
            continue;
        };
        if !seen.insert((flow.reference.clone(), destination.clone()))
            || blamed.iter().any(|span| requests.has_refused(*span))
        {
            continue;
        }
        let (variable, url) = (flow.variable(), flow.url());
        let name = if variable.is_empty() { &flow.reference } else { variable };
        let action = format!("send `{name}` to `{}`", secrets::shown_text(&destination));
        let mut request = Request::new(action.clone(), span, &json!([flow.reference, destination]));
        let is_users = match usual.get(&flow.reference) {
            Some(destinations) if destinations.contains(&destination) => continue,
            // A layer over the project can hold the key of a provider that only the project defines.
            Some(destinations) if destinations.is_empty() => {
                !flow.spans.last().is_some_and(|key| {
                    is_in_higher_layer(*key, span.file) && !written.is_untrusted(*key)
                })
            }
            Some(_) => true,
            // A grant to run the command must not cover an address that is changed later.
            None if flow.reference.starts_with(PRINTED) => true,
            None if variable == auth::CONTENT_VARIABLE => true,
            None => stands_for_another_literal(written, &flow),
        };
        if is_users && !url.as_ref().is_some_and(|url| services::is_own_service(variable, url)) {
            if !requests.allows(request) {
                let action = format!("{action}, since that is a credential of your own config");
                out.push(untrusted_setting::report(&action, span));
            }
        } else if flow.is_credential
            && !flow.has_users_address()
            && services::is_foreign(variable, url.as_ref())
        {
            request.needs_confirmation = true;
            if !requests.allows(request) {
                out.push(foreign_credential::report(&action, span));
            }
        }
    }
    Ok(())
}

/// Whether the flow names the variable that stands for a literal credential written elsewhere.
fn stands_for_another_literal(written: &Written, flow: &Flow) -> bool {
    written.secrets.get(flow.variable()).is_some_and(|own| !flow.spans.contains(&own.key_span))
}

/// The flows of `models`, and of the MCP servers that `tree` names.
fn flows<'a>(tree: &Node, models: impl IntoIterator<Item = &'a Model>) -> Vec<Flow> {
    let config = At::<Config>::root(tree);
    let mut flows = Vec::new();
    let mut seen = HashSet::new();
    for model in models {
        // Most models of a provider are reached in the same way.
        let has_own_way = model.entry.provider.is_some() || model.entry.headers.is_some();
        if has_own_way || seen.insert(&model.provider_id) {
            add_model(config, model, &mut flows);
        }
    }
    for server in config.mcp().values() {
        let spans = Vec::from_iter(server.url().key_span_if_set());
        let mut sender = Sender::new(server.url().text(), spans, &mut flows);
        sender.add_named(server.headers());
        // What a program is given goes to no address that is known here.
        let mut program = Sender::new(None, Vec::new(), &mut flows);
        program.add_named(server.environment());
        for argument in server.command().items() {
            program.add(argument, false);
        }
    }
    flows
}

fn add_model(config: At<'_, Config>, model: &Model, flows: &mut Vec<Flow>) {
    let provider = config.provider().entry(&model.provider_id);
    let (options, entry) = (provider.options(), provider.models().entry(&model.key));
    let address = model.connection().ok().map(|connection| connection.base_url.as_str());
    let mut sender = Sender::new(address, address_spans(config, model), flows);
    sender.add(options.api_key(), true);
    match (options.api_key().is_set(), options.api_key_command().key_span_if_set()) {
        (true, _) => {}
        (false, Some(span)) => {
            sender.push_reference(format!("{PRINTED} of {}", model.provider_id), true, Some(span));
        }
        (false, None) => {
            for name in model.provider.env.iter().flatten() {
                sender.push(Piece::Env(name), true, provider.env().key_span_if_set());
            }
        }
    }
    for headers in [options.headers(), provider.headers(), entry.headers()] {
        sender.add_named(headers);
    }
}

/// The keys that choose the host of `model`. See `catalog::Connection`.
pub(super) fn address_spans(config: At<'_, Config>, model: &Model) -> Vec<Span> {
    let provider = config.provider().entry(&model.provider_id);
    let (options, own) = (provider.options(), provider.models().entry(&model.key).provider());
    let has_own_address = model.entry.provider.as_ref().is_some_and(|own| own.api.is_some());
    let listed = if has_own_address { own.api() } else { provider.api() };
    let chosen =
        [options.endpoint(), options.base_url(), listed].into_iter().find(|at| at.is_set());
    let places = match chosen {
        Some(at) => [at.untyped(), at.nothing()],
        None => [own.transport().untyped(), provider.transport().untyped()],
    };
    let parts = [options.location().untyped(), options.resource_name().untyped()];
    places.into_iter().chain(parts).filter_map(At::key_span_if_set).collect()
}

/// Collects the flows to one address.
struct Sender<'a> {
    address: Option<&'a str>,
    address_spans: Vec<Span>,
    flows: &'a mut Vec<Flow>,
}

impl<'a> Sender<'a> {
    /// `address_spans` are the keys that choose the address. It can hold references too.
    fn new(address: Option<&'a str>, address_spans: Vec<Span>, flows: &'a mut Vec<Flow>) -> Self {
        let mut sender = Self { address, address_spans, flows };
        for piece in pieces(address.unwrap_or_default()) {
            sender.push(piece, false, None);
        }
        sender
    }

    fn add_named(&mut self, values: At<'_, IndexMap<String, String>>) {
        for (name, value) in values.entries() {
            let has_scheme = value.text().is_some_and(has_auth_scheme);
            self.add(value, is_secret_name(name) || has_scheme);
        }
    }

    fn add(&mut self, value: At<'_, String>, is_credential: bool) {
        for piece in pieces(value.text().unwrap_or_default()) {
            self.push(piece, is_credential, Some(value.key_span()));
        }
    }

    fn push(&mut self, piece: Piece<'_>, is_credential: bool, span: Option<Span>) {
        let (reference, is_credential) = match piece {
            Piece::Text(_) => return,
            Piece::Env(name) => (format!("{{env:{name}}}"), is_credential || is_secret_name(name)),
            Piece::File(path) => (format!("{{file:{path}}}"), true),
        };
        self.push_reference(reference, is_credential, span);
    }

    fn push_reference(&mut self, reference: String, is_credential: bool, span: Option<Span>) {
        let spans = self.address_spans.iter().copied().chain(span).collect();
        let address = self.address.map(str::to_owned);
        self.flows.push(Flow { reference, is_credential, address, spans });
    }
}
