//! The ids that pair a tool call with its result.

use std::collections::HashSet;

use zuno_schema::Digest;
use zuno_schema::plan::CallIds;

/// Every server takes an id of this many letters and digits.
const PORTABLE_LENGTH: usize = 9;

/// Gives each call of one turn an id of its own, since servers leave ids out and repeat them.
#[derive(Default)]
pub(super) struct DistinctIds(HashSet<String>);

impl DistinctIds {
    pub(super) fn next(&mut self, given: &str) -> String {
        let mut id = given.to_owned();
        while id.is_empty() || !self.0.insert(id.clone()) {
            // Random, since a counter would give the same ids in the next turn.
            id = std::iter::repeat_with(fastrand::alphanumeric).take(PORTABLE_LENGTH).collect();
        }
        id
    }
}

/// `id` in the form that the server takes. It depends on nothing else, so a call and its result
/// agree in every request.
pub(super) fn on_the_wire(id: &str, rule: CallIds) -> String {
    let is_portable =
        id.len() == PORTABLE_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if rule != CallIds::NineAlphanumerics || is_portable {
        return id.to_owned();
    }
    Digest::of_bytes(id.as_bytes()).as_str().chars().rev().take(PORTABLE_LENGTH).collect()
}
