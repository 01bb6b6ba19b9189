//! Lays one layer over another, keeping the spans of whatever is replaced.

use zuno_schema::config::fields::*;

use crate::key_path::KeyPath;
use crate::tree::{Kind, Node};

/// Objects merge deeply, `instructions` add up, and any other value replaces the lower one. A
/// `null` leaves the lower layer's value in place, except in request options.
pub(crate) fn merge(base: &mut Node, over: &Node) {
    merge_at(&mut Vec::new(), base, over);
}

fn merge_at<'a>(path: &mut Vec<&'a str>, base: &mut Node, over: &'a Node) {
    match (&mut base.kind, &over.kind) {
        (Kind::Object(members), Kind::Object(higher)) => {
            for (key, value) in higher.iter() {
                path.push(key);
                if !value.is_null() || is_null_a_value(path) {
                    if let Some(lower) = members.get_mut(key) {
                        merge_at(path, lower, value);
                    } else {
                        members.insert(key.clone(), without_nulls(path, value));
                    }
                }
                path.pop();
            }
            base.incomplete |= over.incomplete;
            (base.span, base.key_span) = (over.span, over.key_span);
        }
        (Kind::Array(items), Kind::Array(more)) if KeyPath::ROOT.instructions().matches(path) => {
            items.extend_from_slice(more);
        }
        (lower, higher) => {
            // The higher object may only amend the faulty one, so it can lack required keys.
            let amends_fault = matches!((&lower, higher), (Kind::Faulty, Kind::Object(_)));
            let mut shadowed = std::mem::take(&mut base.shadowed);
            if !base.is_null() {
                shadowed.push(base.span);
            }
            let incomplete = over.incomplete || amends_fault;
            *base = Node { shadowed, incomplete, ..without_nulls(path, over) };
        }
    }
}

/// A copy of `node`, which is at `path`, without the members whose `null` means "not set".
fn without_nulls<'a>(path: &mut Vec<&'a str>, node: &'a Node) -> Node {
    let Kind::Object(_) = node.kind else { return node.clone() };
    let mut copy = Node::empty(node.span);
    merge_at(path, &mut copy, node);
    copy
}

/// Whether `path` leads to a request option or into one. There a `null` is kept, and later removes
/// the option from the request. It is kept in an input's schema too, as in `default: null`.
fn is_null_a_value(path: &[&str]) -> bool {
    let provider = KeyPath::ROOT.provider().any();
    let model = provider.models().any();
    let (options, variant) = (provider.options(), model.variants().any());
    let holders = [
        options.untyped(),
        variant.untyped(),
        model.options().untyped(),
        KeyPath::ROOT.agents().any().options().untyped(),
        KeyPath::ROOT.workflows().any().inputs().any().untyped(),
    ];
    // These sit among the request options, but are settings like any other.
    let settings = [
        options.api_key().untyped(),
        options.api_key_command().untyped(),
        options.base_url().untyped(),
        options.endpoint().untyped(),
        options.project().untyped(),
        options.location().untyped(),
        options.resource_name().untyped(),
        options.headers().untyped(),
        options.extra_body().untyped(),
        options.timeout().untyped(),
        options.header_timeout().untyped(),
        options.chunk_timeout().untyped(),
        variant.disabled().untyped(),
    ];
    holders.iter().any(|holder| holder.strip_from(path).is_some_and(|rest| !rest.is_empty()))
        && !settings.iter().any(|setting| setting.matches(path))
}
