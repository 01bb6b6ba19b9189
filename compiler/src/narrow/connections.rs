//! Tells when an untrusted layer would change how a provider or a server of the user's is reached.

use zuno_diagnostics::Span;
use zuno_schema::config::fields::*;
use zuno_schema::config::{Classified, Config, Lookup, Untrusted};

use crate::cursor::At;
use crate::key_path::KeyPath;
use crate::tree::Node;
use crate::written::is_in_higher_layer;

/// A value that decides how a provider or a server is reached.
struct Part<'a> {
    is_credential: bool,
    node: &'a Node,
}

/// If the untrusted `node` at `path` changes a connection of the trusted layers, where they define
/// it. `same` is their value at that path.
pub(super) fn changed(
    trusted: At<'_, Config>,
    path: &[&str],
    node: &Node,
    same: Option<&Node>,
) -> Option<Span> {
    if same.is_some_and(|same| covers(same, node)) || has_no_effect(trusted, path, node) {
        return None;
    }
    // Each connection is an entry of a top-level map.
    let (entry, inside) = path.split_at_checked(2)?;
    let (mut definition, mut lookup) = (trusted.node()?, Config::untrusted as Lookup);
    for key in entry {
        definition = definition.members()?.get(*key)?;
        lookup = within(lookup, key)?;
    }
    let mut parts = Vec::new();
    collect_parts(definition, lookup, &mut parts);

    let (last, above) = inside.split_last()?;
    let class = above.iter().try_fold(lookup, |lookup, key| within(lookup, key))?(last);
    // If the trusted layers only add an address, or only a key, from above the project, the
    // provider still counts as the project's own.
    let only_amends = |part: &Part<'_>| {
        let mut spans = part.node.shadowed.iter().chain([&part.node.span]);
        part.is_credential != matches!(class, Untrusted::Credential)
            && spans.all(|span| is_in_higher_layer(*span, node.span.file))
    };
    if parts.iter().all(only_amends) {
        return None;
    }
    parts.first().map(|part| part.node.key_span)
}

fn within(lookup: Lookup, key: &str) -> Option<Lookup> {
    match lookup(key) {
        Untrusted::Within(inner) => Some(inner),
        _ => None,
    }
}

fn collect_parts<'a>(object: &'a Node, lookup: Lookup, parts: &mut Vec<Part<'a>>) {
    for (key, node) in object.members().into_iter().flatten() {
        match lookup(key) {
            Untrusted::Within(inner) => collect_parts(node, inner, parts),
            Untrusted::Address | Untrusted::Program => {
                parts.push(Part { is_credential: false, node })
            }
            Untrusted::Credential => parts.push(Part { is_credential: true, node }),
            _ => {}
        }
    }
}

/// Whether the merged value is the trusted one: it is equal, or comes from a higher layer.
fn covers(trusted: &Node, untrusted: &Node) -> bool {
    match (trusted.members(), untrusted.members()) {
        (Some(theirs), Some(own)) => {
            own.iter().all(|(key, value)| theirs.get(key).is_some_and(|same| covers(same, value)))
        }
        _ => {
            is_in_higher_layer(trusted.span, untrusted.span.file)
                || trusted.to_json() == untrusted.to_json()
        }
    }
}

/// Whether a key that the trusted layers set wins over this one. See `catalog::Connection`.
fn has_no_effect(trusted: At<'_, Config>, path: &[&str], node: &Node) -> bool {
    let any = KeyPath::ROOT.provider().any();
    let (Some(_), Some(id)) = (any.strip_from(path), path.get(1)) else { return false };
    let provider = trusted.provider().entry(id);
    let options = provider.options();
    let has_url = options.endpoint().is_set() || options.base_url().is_set();
    let of_model = any.models().any().provider();
    if any.env().matches(path) {
        options.api_key().is_set()
    } else if any.options().base_url().matches(path) {
        options.endpoint().is_set()
    } else if any.api().matches(path) || of_model.api().matches(path) {
        has_url
    } else if any.transport().matches(path) || of_model.transport().matches(path) {
        // A transport chooses an address only if none is given, and `openai` is where a provider of
        // that name leads anyway.
        has_url
            || provider.api().is_set()
            || (!provider.transport().is_set() && node.as_str() == Some(id))
    } else {
        false
    }
}
