//! Reads skills: their names, bodies and exposure.
//!
//! See "Child capability ceiling and required Skills" in the Zuno orchestration guide.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Span};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Exposure, SkillSetting};
use zuno_schema::{Digest, plan};

use crate::builtin;
use crate::cursor::At;
use crate::discover::{Disk, FoundSkill, SKILL_FILE};
use crate::parse;
use crate::raised::invalid_skill;
use crate::tree::Node;
use crate::written::Written;

pub(crate) struct Skill {
    pub frozen: plan::Skill,
    /// The `name` in its front matter. A first-party skill has none.
    pub span: Option<Span>,
}

/// The entries of `skills.config` in written order, each with the paths that it may mean.
pub(crate) struct SkillSettings<'a>(Vec<(At<'a, SkillSetting>, Vec<PathBuf>)>);

impl<'a> SkillSettings<'a> {
    pub(crate) fn new(written: &'a Written) -> Self {
        let settings = written.root().skills().config().items().filter_map(|setting| {
            Some((setting, written.path(setting.path())?.candidates(&written.places)))
        });
        Self(settings.collect())
    }

    pub(crate) fn is_enabled(&self, folder: &Path) -> bool {
        self.covering(folder).filter_map(|setting| setting.enabled().get()).last().unwrap_or(true)
    }

    fn exposure(&self, folder: &Path) -> Option<Exposure> {
        self.covering(folder).filter_map(|setting| setting.exposure().get()).last()
    }

    /// The entries that apply to the skill in `folder`.
    fn covering(&self, folder: &Path) -> impl Iterator<Item = At<'a, SkillSetting>> {
        let file = folder.join(SKILL_FILE);
        let covering = self.0.iter().filter(move |(setting, paths)| {
            let is_recursive = setting.recursive().get() == Some(true);
            paths.iter().any(|path| {
                path == folder || *path == file || (is_recursive && folder.starts_with(path))
            })
        });
        covering.map(|(setting, _)| *setting)
    }
}

/// The first-party skills and those that were found, sorted by name and then by source.
pub(crate) fn read_all(
    found: &[FoundSkill],
    settings: &SkillSettings<'_>,
    disk: &Disk<'_>,
    out: &mut Vec<Diagnostic>,
) -> Vec<Skill> {
    let built_in = builtin::SKILLS.iter().map(|skill| Skill {
        frozen: plan::Skill {
            required_tools: skill.required_tools.iter().map(ToString::to_string).collect(),
            ..freeze(
                skill.name,
                skill.description,
                builtin::SKILL_SOURCE.to_owned(),
                skill.body.trim(),
            )
        },
        span: None,
    });
    let mut skills: Vec<Skill> = built_in.collect();
    skills.extend(found.iter().filter_map(|skill| read(skill, settings, disk, out)));
    skills.sort_by(|a, b| {
        (&a.frozen.name, &a.frozen.source).cmp(&(&b.frozen.name, &b.frozen.source))
    });
    skills
}

fn freeze(name: &str, description: &str, source: String, body: &str) -> plan::Skill {
    plan::Skill {
        name: name.into(),
        description: description.trim().to_owned(),
        source,
        exposure: if description.is_empty() { Exposure::Explicit } else { Exposure::Index },
        resources: None,
        required_tools: BTreeSet::new(),
        digest: Digest::of_bytes(body.as_bytes()),
        body: body.to_owned(),
    }
}

fn read(
    found: &FoundSkill,
    settings: &SkillSettings<'_>,
    disk: &Disk<'_>,
    out: &mut Vec<Diagnostic>,
) -> Option<Skill> {
    let mut faults = Vec::new();
    let markdown = parse::markdown(found.file, disk.sources.text(found.file), &mut faults);
    let mut exposure = None;
    for &file in &found.sidecars {
        let text = disk.sources.text(file);
        if let Some(sidecar) = parse::yaml(file, text, 0..text.len(), &mut faults) {
            exposure = sidecar_exposure(&sidecar).or(exposure);
        }
    }
    out.extend(
        faults.into_iter().map(|fault| invalid_skill::from_fault(fault, markdown.is_none())),
    );
    let markdown = markdown?;

    let front = At::<Value>::root(&markdown.front);
    let (name, description) =
        (front.member::<String>("name"), front.member::<String>("description"));
    if name.text().is_none_or(|name| name.trim().is_empty()) {
        out.push(invalid_skill::needs_text("name", name.span()));
        return None;
    }
    if description.is_set() && description.text().is_none() {
        out.push(invalid_skill::needs_text("description", description.span()));
        return None;
    }
    let source = disk.places.label(&found.folder.join(SKILL_FILE));
    let mut frozen =
        freeze(name.text()?, description.text().unwrap_or_default(), source, &markdown.body);
    let required = front.member::<Vec<String>>("requiredTools");
    // One name, or several with commas between them, is as clear as a list.
    let names = required.texts().map(|(name, _)| name).chain(required.untyped().as_str());
    let names = names.flat_map(|text| text.split(',')).map(str::trim);
    frozen.required_tools = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
    if found.has_resources {
        frozen.resources = Some(disk.places.display(&found.folder));
    }
    if let Some(exposure) = settings.exposure(&found.folder).or(exposure) {
        frozen.exposure = exposure;
    }
    Some(Skill { frozen, span: Some(name.span()) })
}

/// The exposure that a skill's own `agents/*.yaml` asks for.
fn sidecar_exposure(sidecar: &Node) -> Option<Exposure> {
    let policy = At::<Value>::root(sidecar).member::<Value>("policy");
    let is_implicit = policy.member::<bool>("allow_implicit_invocation").get();
    match policy.member::<Exposure>("exposure").get() {
        None if is_implicit == Some(false) => Some(Exposure::Explicit),
        exposure => exposure,
    }
}
