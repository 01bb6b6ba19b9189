//! Finds where a known key belongs that is written too deep or too high.

use serde_json::Value;
use zuno_diagnostics::Suggestion;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, ProviderOptions};
use zuno_schema::json::Object;
use zuno_schema::tool::OTHER_PERMISSIONS;

use super::keywords::KEYWORDS;
use super::violations::{Path, is_valid};
use crate::cursor::At;
use crate::foreign_tools::our_name;
use crate::key_path::{KeyPath, is_rules};
use crate::outline::{ALL_KEYS, Outline};
use crate::request_options::{REQUEST_OPTIONS, WIRE_NAMES};
use crate::tree::{Kind, Node, joined};

/// How many levels below a key its home is searched for: enough to get from the top of a config to
/// a provider's `options`.
const MAX_STEPS_DOWN: usize = 3;

/// Of a map or a list, only this many entries are tried: those that are written nearest.
const MAX_ENTRIES: usize = 3;

/// The place that a key was meant for.
pub(super) struct Home {
    /// It ends with the key.
    pub path: Path,
    /// Whether it is vacant, and no other place is as likely.
    pub is_certain: bool,
}

/// How likely a place is. Less is better, and the fields count in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_taken: bool,
    steps: usize,
    /// Whether the object that would hold the key is yet to be written.
    is_new: bool,
}

/// The nearest other place that takes the key at `path` with its value.
pub(super) fn find_home(layer: &Node, path: &[String]) -> Option<Home> {
    let (key, holder) = path.split_last()?;
    let value = layer.get(path)?;
    if !may_have_home(key, value) {
        return None;
    }
    let mut search = Search { layer, path, key, value, json: value.to_json()?, found: Vec::new() };
    let objects = (0..=holder.len()).rev().map(|length| &holder[..length]);
    let objects = objects.filter(|object| layer.get(object).and_then(Node::members).is_some());
    for (up, object) in objects.enumerate() {
        search.try_below(object, up, if up == 0 { MAX_STEPS_DOWN } else { usize::from(up == 1) });
        // Such as a model's `options` for its provider's.
        if up > 1
            && let Some(name) = holder.last()
            && Outline::at(object).is_some_and(|outline| outline.field(name).is_some())
        {
            search.try_in(&joined(object, &[name]), up + 1);
        }
    }
    let mut found = search.found;
    found.sort_by_key(|(rank, home)| (*rank, distance(layer, &home[..home.len() - 1], value)));
    let (rank, home) = found.first()?.clone();
    let has_rival = found.iter().any(|(other_rank, other)| *other_rank == rank && *other != home);
    Some(Home { path: home, is_certain: !has_rival && !rank.is_taken })
}

/// The search is slow, and a key that no object has can only be the name of an entry.
fn may_have_home(key: &str, value: &Node) -> bool {
    let is_known = |key: &str| {
        ALL_KEYS.contains(key)
            || [&KEYWORDS[..], &REQUEST_OPTIONS].iter().any(|keys| keys.contains(&key))
    };
    let may_be_entry =
        value.members().is_some_and(|members| members.keys().all(|key| is_known(key)));
    is_known(key) || is_permission(key) || may_be_entry
}

fn is_permission(key: &str) -> bool {
    our_name(key).is_some() || OTHER_PERMISSIONS.contains(&key) || key == "*"
}

/// Whether the member of a map at `path` makes sense as an entry of that map.
pub(super) fn is_entry(layer: &Node, path: &[String]) -> bool {
    let Some(value) = layer.get(path) else { return true };
    let is_valid = value.to_json().is_none_or(|json| fits(layer, path, json));
    match (value.members(), Outline::at(path)) {
        (Some(members), Some(entry)) if is_valid && !members.is_empty() => {
            entry.entry().is_some() || members.keys().any(|key| has_key(entry, key))
        }
        (Some(_), _) => is_valid,
        // A scalar that is named like a config key is taken for that key, misplaced.
        (None, _) => false,
    }
}

/// Whether the value at `path` is a fixed word of a key of the same name nearby, as `strict` is no
/// `mode` of an agent but one of its `permission`.
pub(super) fn is_word_elsewhere(layer: &Node, path: &[String]) -> bool {
    let outline = find_home(layer, path).and_then(|home| Outline::at(&home.path));
    outline.is_some_and(|outline| !outline.words().is_empty())
}

/// Whether the unknown key at `path` is more likely in the wrong place than a typo of `meant`.
pub(super) fn is_likelier_misplaced(
    layer: &Node,
    path: &[String],
    meant: Option<Suggestion<'_>>,
) -> bool {
    let (Some(meant), Some(json)) = (meant, layer.get(path).and_then(Node::to_json)) else {
        return true;
    };
    !meant.certain || !fits(layer, &joined(&path[..path.len() - 1], &[meant.name]), json)
}

struct Search<'a> {
    layer: &'a Node,
    path: &'a [String],
    key: &'a str,
    value: &'a Node,
    json: Value,
    found: Vec<(Rank, Path)>,
}

impl Search<'_> {
    /// Tries `object`, which is `steps` away, and the objects up to `depth` levels below it.
    fn try_below(&mut self, object: &[String], steps: usize, depth: usize) {
        self.try_in(object, steps);
        if depth == 0 {
            return;
        }
        let Some(outline) = Outline::at(object) else { return };
        let written = self.layer.get(object);
        let mut inner = Vec::new();
        if outline.entry().is_some() {
            let names = written.and_then(Node::members).into_iter().flat_map(|all| all.keys());
            inner = self.nearest(names.map(|name| joined(object, &[name])));
        }
        for (key, field) in outline.fields() {
            let path = joined(object, &[key]);
            match self.layer.get(&path).map(|node| &node.kind) {
                Some(Kind::Array(items)) => {
                    let items = items.iter().enumerate().filter(|(_, item)| self.suits(item));
                    let items = items.map(|(at, _)| joined(&path, &[&at.to_string()]));
                    inner.extend(self.nearest(items));
                }
                Some(Kind::Object(_)) => inner.push(path),
                // An object is made only beside the key, or to hold a rule.
                None if field.takes("object") && (steps == 0 || is_rules(&path)) => {
                    inner.push(path)
                }
                _ => {}
            }
        }
        for path in inner.iter().filter(|inner| !self.path.starts_with(inner)) {
            self.try_below(path, steps + 1, depth - 1);
        }
    }

    /// Whether an item of a list, which is most often a node, has room for the key.
    fn suits(&self, item: &Node) -> bool {
        let node = At::<config::Node>::root(item);
        node.can_have(self.key) && !node.untyped().member::<Value>(self.key).is_set()
    }

    fn try_in(&mut self, object: &[String], steps: usize) {
        let home = joined(object, &[self.key]);
        if home != self.path
            && self.belongs_in(object, steps)
            && fits(self.layer, &home, self.json.clone())
        {
            let is_taken = self.layer.get(&home).is_some();
            let is_new = self.layer.get(object).is_none();
            // Only a rule takes an action as its value, so a map of rules ranks as two steps
            // nearer.
            let steps = if is_rules(object) { steps.saturating_sub(2) } else { steps };
            self.found.push((Rank { is_taken, steps, is_new }, home));
        }
    }

    fn belongs_in(&self, object: &[String], steps: usize) -> bool {
        let Some(outline) = Outline::at(object) else { return false };
        if is_rules(object) {
            return is_permission(self.key);
        }
        let provider = KeyPath::ROOT.provider().any();
        if self.key == provider.options().key()
            && At::<ProviderOptions>::root(self.value).base_url().is_set()
        {
            return provider.matches(object);
        }
        if let Some(field) = outline.field(self.key) {
            let is_unused = object.is_empty() && field.is_free_form();
            return !is_unused;
        }
        if object.last().is_some_and(|name| name == "options") {
            return REQUEST_OPTIONS.contains(&self.key) && steps == 1;
        }
        match (outline.entry(), self.value.members()) {
            (Some(entry), Some(members)) => {
                let is_name = !ALL_KEYS.contains(self.key);
                is_name
                    && steps == 1
                    && !members.is_empty()
                    && members.keys().all(|key| has_key(entry, key))
            }
            (Some(_), None) => false,
            (None, _) => is_schema(object) && steps == 1 && KEYWORDS.contains(&self.key),
        }
    }

    fn nearest(&self, paths: impl Iterator<Item = Path>) -> Vec<Path> {
        let mut paths = Vec::from_iter(paths);
        paths.sort_by_cached_key(|path| distance(self.layer, path, self.value));
        paths.truncate(MAX_ENTRIES);
        paths
    }
}

/// How far above `value` the object at `path` starts. One that starts below it comes last.
fn distance(layer: &Node, path: &[String], value: &Node) -> (bool, usize) {
    let start = |node: &Node| node.key_span.range().start;
    let object = layer.get(path).map_or(usize::MAX, start);
    (object > start(value), object.abs_diff(start(value)))
}

/// Whether `key` means something in an entry of a map. The entries without fields are schemas.
fn has_key(entry: Outline, key: &str) -> bool {
    let is_variant = entry.field("disabled").is_some();
    let is_option = REQUEST_OPTIONS.contains(&key) || WIRE_NAMES.contains(&key);
    entry.field(key).is_some()
        || (is_variant && is_option)
        || (entry.is_free_form() && KEYWORDS.contains(&key))
}

fn is_schema(path: &[String]) -> bool {
    let workflow = KeyPath::ROOT.workflows().any();
    let output = workflow.nodes().item().output().key();
    workflow.inputs().any().matches(path)
        || workflow.nodes().strip_from(path).and_then(<[_]>::last).is_some_and(|key| key == output)
}

/// Whether a layer would be valid that holds nothing but `value` at `path`.
fn fits(layer: &Node, path: &[String], value: Value) -> bool {
    let wrap = |inner, (length, key): (usize, &String)| match layer.get(&path[..length]) {
        Some(Node { kind: Kind::Array(_), .. }) => Value::Array(vec![inner]),
        _ => Object::from_iter([(key.clone(), inner)]).into(),
    };
    is_valid(&path.iter().enumerate().rev().fold(value, wrap))
}
