//! Builds the values that JSON and YAML have in common.

use serde_json::{Number, Value};
use zuno_diagnostics::{Diagnostic, Span};

use crate::raised::{duplicate_key, invalid_value, too_large};
use crate::tree::{Kind, Members, Node};

/// Deeper values are refused, which bounds every recursion over a tree.
pub(super) const MAX_DEPTH: usize = 64;

/// serde_json gives keys like this a meaning of its own: it parses the string under one as JSON. A
/// plan that held one would be read back as another plan.
const SERDE_JSON_PREFIX: &str = "$serde_json::private::";

pub(super) fn too_deep(span: Span) -> Diagnostic {
    too_large::report(MAX_DEPTH, "levels of nesting", span).help("flatten the value")
}

/// An object from members in written order. Of two with one key, the later wins.
pub(super) fn object(members: Vec<(String, Node)>, out: &mut Vec<Diagnostic>) -> Kind {
    let mut unique = Members::with_capacity_and_hasher(members.len(), Default::default());
    for (key, member) in members {
        if key.starts_with(SERDE_JSON_PREFIX) {
            let finding = invalid_value::RULE.report(format!("the key `{key}` is reserved"));
            out.push(finding.at(member.key_span, "cannot be frozen").help("rename or remove it"));
            continue;
        }
        if let Some(earlier) = unique.get(&key) {
            out.push(duplicate_key::report(&key, &member, earlier));
        }
        unique.insert(key, member);
    }
    Kind::Object(Box::new(unique))
}

/// Why an integer that a plan would round is refused.
pub(super) const INEXACT: &str =
    "this integer is above 2^53 and would be rounded; use a smaller one, or write it like `9.2e18`";

/// `8000.0` is the integer 8000, as JSON Schema and the digest both see it.
pub(super) fn number(value: f64) -> Option<Value> {
    const MAX_EXACT_INTEGER: f64 = 9_007_199_254_740_992.0;
    if value.fract() == 0.0 && value.abs() <= MAX_EXACT_INTEGER {
        return Some((value as i64).into());
    }
    Number::from_f64(value).map(Value::Number)
}
