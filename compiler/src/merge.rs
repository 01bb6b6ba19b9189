//! Lays one layer over another, keeping the spans of whatever is replaced.

use crate::tree::{Kind, Node};

pub(crate) fn merge(base: &mut Node, over: &Node) {
    merge_at(&mut Vec::new(), base, over);
}

fn merge_at<'a>(path: &mut Vec<&'a str>, base: &mut Node, over: &'a Node) {
    match (&mut base.kind, &over.kind) {
        (Kind::Object(members), Kind::Object(higher)) => {
            for (key, value) in higher.iter() {
                path.push(key);
                match members.get_mut(key) {
                    _ if value.at().is_null() && !is_free_form(path) => {}
                    Some(lower) => merge_at(path, lower, value),
                    None => drop(members.insert(key.clone(), alone(path, value))),
                }
                path.pop();
            }
            base.incomplete |= over.incomplete;
            (base.span, base.key_span) = (over.span, over.key_span);
        }
        (Kind::Array(items), Kind::Array(more)) if path[..] == ["instructions"] => {
            items.extend_from_slice(more);
        }
        (lower, higher) => {
            // The higher object may be a mere amendment to what the fault hides.
            let amends_fault = matches!((&lower, higher), (Kind::Faulty, Kind::Object(_)));
            let mut shadowed = std::mem::take(&mut base.shadowed);
            shadowed.extend(base.at().span_if_set());
            let incomplete = over.incomplete || amends_fault;
            *base = Node { shadowed, incomplete, ..alone(path, over) };
        }
    }
}

/// A copy of `node` without the nulls that say nothing.
fn alone<'a>(path: &mut Vec<&'a str>, node: &'a Node) -> Node {
    let Kind::Object(_) = node.kind else { return node.clone() };
    let mut copy = Node::empty(node.span);
    merge_at(path, &mut copy, node);
    copy
}

/// In these maps `null` is a value like any other; elsewhere it says nothing.
fn is_free_form(path: &[&str]) -> bool {
    match path {
        ["provider", _, "options", key] => {
            !["apiKey", "baseURL", "endpoint", "headers", "extraBody"].contains(key)
                && !key.ends_with("imeout")
        }
        ["provider", _, "models", _, "variants", _, key] => *key != "disabled",
        ["agents" | "provider", _, "options", _, ..]
        | ["provider", _, "models", _, "options", _, ..]
        | ["provider", _, "models", _, "variants", _, _, ..] => true,
        _ => false,
    }
}
