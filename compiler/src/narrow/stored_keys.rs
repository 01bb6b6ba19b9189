//! Keeps the keys in `auth.json` from addresses that only a project's files choose.
//!
//! A key is stored by its provider's name, and a project can give any name to any address. Trust
//! changes the decision only where a key is stored, so that it leaves other plans' digests alone.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::ProviderId;
use zuno_schema::config::fields::*;

use super::credentials::{address_spans, settled_url};
use super::services::{is_loopback, is_platform};
use crate::catalog::{Catalog, ModelsDev, models_named_by, published_addresses};
use crate::dialect::is_vendor_address;
use crate::discover::Disk;
use crate::raised::foreign_credential;
use crate::requests::Request;
use crate::secrets;
use crate::written::Written;

/// The providers that may not use a stored key. Where there is one, its user is told, and can
/// grant it.
pub(crate) fn deny(
    written: &Written,
    catalog: &Catalog,
    published: &ModelsDev<'_>,
    disk: &Disk<'_>,
    out: &mut Vec<Diagnostic>,
) -> serde_json::Result<BTreeSet<ProviderId>> {
    let chosen = chosen_by_the_project(written, catalog, disk.options.trust_project);
    let mut denied = BTreeSet::new();
    if chosen.is_empty() {
        return Ok(denied);
    }
    let trusted = models_named_by(&written.trusted, published)?;
    let stored = disk.providers_with_stored_keys();
    for (id, addresses) in chosen {
        let mut usual = published_addresses(id, published)?;
        let own = trusted.iter().filter(|model| model.provider_id == *id);
        usual.extend(own.filter_map(|model| Some(model.connection().ok()?.base_url.clone())));
        for (address, span) in addresses {
            if usual.contains(address) {
                continue;
            }
            if stored.contains(id.as_str()) {
                let shown = secrets::shown_text(address);
                let action = format!("send the key that `auth.json` holds for `{id}` to `{shown}`");
                let meaning = json!(["auth.json", id, address]);
                let request = Request::new(action.clone(), span, &meaning);
                if disk.options.trust_project || disk.requests.allows(request) {
                    continue;
                }
                out.push(foreign_credential::report_withheld(&action, span));
            }
            denied.insert(id.clone());
        }
    }
    Ok(denied)
}

/// For each provider that could use a stored key, the addresses that a project's file has a part
/// in and that are neither on this machine nor that provider's vendor's.
fn chosen_by_the_project<'a>(
    written: &Written,
    catalog: &'a Catalog,
    is_project_trusted: bool,
) -> BTreeMap<&'a ProviderId, BTreeMap<&'a str, Span>> {
    let is_of_the_project = |span: &Span| match written.origin_of(*span) {
        Some(origin) if is_project_trusted => written.places.is_project_folder(&origin.folder),
        _ => written.is_untrusted(*span),
    };
    let mut chosen: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for model in catalog.models() {
        let provider = written.root().provider().entry(&model.provider_id);
        let options = provider.options();
        if !provider.is_set() || options.api_key().is_set() || options.api_key_command().is_set() {
            continue;
        }
        let spans = address_spans(written.root(), model);
        let blamed = spans.into_iter().find(is_of_the_project);
        let (Some(span), Ok(connection)) = (blamed, model.connection()) else { continue };
        let id = &model.provider_id;
        let is_harmless = settled_url(&connection.base_url).is_some_and(|url| {
            is_vendor_address(id, &url) || (is_loopback(&url) && !is_platform(id))
        });
        if !is_harmless {
            chosen
                .entry(&model.provider_id)
                .or_default()
                .insert(connection.base_url.as_str(), span);
        }
    }
    chosen
}
