//! What changed in meaning between two plans.
//!
//! The walk visits every field, so no change can go unreported. The wording is in [`describe`].

mod describe;
mod permissions;
mod routes;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use zuno_schema::json::Object;
use zuno_schema::plan::{Plan, Sealed};

use self::describe::{Finding, describe};

/// One change of meaning.
#[derive(Debug, Serialize)]
pub struct Change {
    /// Whether a run can now do, reach or spend more.
    pub wider: bool,
    /// The part of the plan, such as `agents`.
    pub section: String,
    /// The entries of that part that changed in this same way.
    pub names: Vec<String>,
    /// What changed, as the rest of a sentence whose subject is the section and the names.
    pub summary: String,
    /// A unified diff, where text changed.
    pub detail: Option<String>,
}

/// Wider authority comes first. Empty exactly when the digests are equal.
pub fn diff(old: &Sealed, new: &Sealed) -> Vec<Change> {
    if old.digest() == new.digest() {
        return Vec::new();
    }
    let mut walk = Walk { old, new, found: IndexMap::new() };
    walk.visit(&mut Vec::new(), &by_name(old), &by_name(new));
    if walk.found.is_empty() {
        walk.note(&["digest"], Finding::plain("differs in fields that this version does not read"));
    }
    let change = |((section, Finding { wider, summary, detail }), names)| Change {
        wider,
        section,
        names,
        summary,
        detail,
    };
    let mut changes: Vec<Change> = walk.found.into_iter().map(change).collect();
    changes.sort_by_key(|change| (!change.wider, change.section != "agents"));
    changes
}

struct Walk<'a> {
    old: &'a Plan,
    new: &'a Plan,
    found: IndexMap<(String, Finding), Vec<String>>,
}

impl Walk<'_> {
    fn visit<'v>(&mut self, path: &mut Vec<&'v str>, old: &'v Value, new: &'v Value) {
        if old == new {
            return;
        }
        if let Some(findings) = describe(path, (self.old, old), (self.new, new)) {
            return findings.into_iter().for_each(|finding| self.note(path, finding));
        }
        let keys = |value: &'v Value| value.as_object().into_iter().flat_map(Object::keys);
        for key in keys(old).chain(keys(new).filter(|key| old.get(key).is_none())) {
            path.push(key);
            self.visit(path, &old[key], &new[key]);
            path.pop();
        }
    }

    fn note(&mut self, path: &[&str], finding: Finding) {
        let (section, name) = match path {
            [section, name, ..] if describe::has_entries(section) => (*section, Some(*name)),
            [section, ..] => (*section, None),
            [] => ("plan", None),
        };
        let names = self.found.entry((section.to_owned(), finding)).or_default();
        names.extend(
            name.filter(|name| names.last().is_none_or(|last| last != name)).map(str::to_owned),
        );
    }
}

/// The plan with its lists of named things turned into maps, so that they are compared by name.
fn by_name(plan: &Plan) -> Value {
    let mut document = json!(plan);
    let skills = plan.skills.iter().map(|skill| {
        let is_shared = plan.skills.iter().filter(|other| other.name == skill.name).count() > 1;
        let name = if is_shared {
            format!("{} ({})", skill.name, skill.source)
        } else {
            skill.name.to_string()
        };
        (name, json!(skill))
    });
    document["skills"] = skills.collect();
    for (name, workflow) in &plan.workflows {
        let entry = &mut document["workflows"][name.as_str()];
        entry["nodes"] =
            workflow.nodes.iter().map(|node| (node.id.as_str(), json!(node))).collect();
        entry["order"] = workflow.nodes.iter().map(|node| node.id.as_str()).collect();
    }
    document
}
