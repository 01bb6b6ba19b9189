//! Compares instructions, the parts of a prompt, and skills.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path};

use zuno_schema::plan::{PromptPart, Skill};

use super::differences::{Differences, Widens};
use super::report::{Entry, Report, WORDING};
use crate::builtin::SKILL_SOURCE;

/// Compares texts that are known by their origins.
pub(super) fn parts(out: &mut Differences, old: &[PromptPart], new: &[PromptPart]) {
    let origins =
        |parts: &[PromptPart]| Vec::from_iter(parts.iter().map(|part| part.origin.clone()));
    out.set("text from", origins(old), origins(new), Widens::Never);
    let before: HashMap<_, _> =
        old.iter().map(|PromptPart { origin, text }| (origin, text)).collect();
    for PromptPart { origin, text } in new {
        if let Some(before) = before.get(origin) {
            out.text(origin, before, text);
        }
    }
}

pub(super) fn skills(report: &mut Report, old: &[Skill], new: &[Skill]) {
    let (mut before, mut after) = (by_name(old), by_name(new));
    // The maps would hide it if an edited plan had a skill twice, or its skills in another order.
    let has_repeats = before.len() < old.len() || after.len() < new.len();
    if has_repeats || before == after {
        report.section("skills", &old, &new, |out, _, _| out.unclassified());
    }
    // The text of a built-in skill is zuno's own, and changes with its version.
    let is_built_in = |skill: &Skill| skill.source == SKILL_SOURCE && skill.resources.is_none();
    let (mut own_before, mut own_after) = (BTreeMap::new(), BTreeMap::new());
    before.retain(|name, old| {
        let is_own = is_built_in(old) && after.get(name).is_some_and(|new| is_built_in(new));
        if is_own {
            own_before.insert(format!("of skill {name}"), *old);
            own_after.extend(after.remove(name).map(|new| (format!("of skill {name}"), new)));
        }
        !is_own
    });
    report.entries(WORDING, &own_before, &own_after, skill);
    report.entries("skills", &before, &after, skill);
}

/// The skills by name. Those that share a name are told apart by their sources.
fn by_name(skills: &[Skill]) -> BTreeMap<String, &Skill> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for skill in skills {
        *counts.entry(&skill.name).or_default() += 1;
    }
    let name = |skill: &Skill| match counts.get(skill.name.as_str()) {
        Some(1) => skill.name.to_string(),
        _ => format!("{} ({})", skill.name, skill.source),
    };
    skills.iter().map(|skill| (name(skill), skill)).collect()
}

fn skill(out: &mut Differences, entry: Entry<'_, &Skill>) {
    let Some((&old, &new)) = entry.changed_or_report(out) else { return };
    // The name is what the two were paired by, and the digest follows from the body.
    let Skill {
        name: _,
        description,
        source,
        exposure,
        resources,
        required_tools,
        digest: _,
        body,
    } = old;
    out.value("description", description, &new.description);
    out.value("source", source, &new.source);
    out.value("exposure", exposure, &new.exposure);
    out.value("required_tools", required_tools, &new.required_tools);
    // The `skill` tool reads the files of this folder.
    let is_wider = new.resources.as_deref().is_some_and(leaves_workspace);
    out.value_wider_if("resources", resources, &new.resources, is_wider);
    out.text("body", body, &new.body);
}

fn leaves_workspace(path: &str) -> bool {
    let mut steps = Path::new(path).components();
    path.starts_with(['~', '$', '/']) || steps.any(|step| step == Component::ParentDir)
}
