//! Skills: their names, bodies and exposure, and what they may take from a context.

use std::path::Path;

use serde::Deserialize;
use zuno_diagnostics::{Diagnostic, Sources, Span};
use zuno_schema::Digest;
use zuno_schema::config::Exposure;
use zuno_schema::plan::{self, SkillBudget};

use super::Team;
use crate::builtin;
use crate::catalog::Model;
use crate::discover::FoundSkill;
use crate::load::Written;
use crate::parse;
use crate::rules::invalid_skill;
use crate::tree::At;

pub(crate) struct Skill {
    pub frozen: plan::Skill,
    /// Where it is named; absent for a first-party skill.
    pub span: Option<Span>,
}

/// The first-party skills and those that were found, sorted.
pub(crate) fn resolve(
    found: &[FoundSkill],
    written: &Written,
    sources: &Sources,
    out: &mut Vec<Diagnostic>,
) -> Vec<Skill> {
    let built_in = builtin::SKILLS.iter().map(|skill| Skill {
        frozen: freeze(skill.name, skill.description, "built-in".to_owned(), skill.body.trim()),
        span: None,
    });
    let mut skills: Vec<_> =
        built_in.chain(found.iter().filter_map(|it| read(it, written, sources, out))).collect();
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
        digest: Digest::of_bytes(body.as_bytes()),
        body: body.to_owned(),
    }
}

fn read(
    found: &FoundSkill,
    written: &Written,
    sources: &Sources,
    out: &mut Vec<Diagnostic>,
) -> Option<Skill> {
    let mut faults = Vec::new();
    let markdown = parse::markdown(found.file, sources.text(found.file), &mut faults);
    let sidecars: Vec<_> = (found.sidecars.iter().map(|file| (*file, sources.text(*file))))
        .filter_map(|(file, text)| parse::yaml(file, text, 0..text.len(), &mut faults))
        .collect();
    out.extend(faults.into_iter().map(invalid_skill::from_fault));
    let markdown = markdown?;

    let (name, description) =
        (markdown.front.at().key("name"), markdown.front.at().key("description"));
    if name.str().is_none_or(|name| name.trim().is_empty()) {
        out.push(invalid_skill::needs_text("name", name.span()));
        return None;
    }
    if description.is_set() && description.str().is_none() {
        out.push(invalid_skill::needs_text("description", description.span()));
        return None;
    }
    let source = written.places.label(&found.folder.join("SKILL.md"));
    let mut frozen =
        freeze(name.str()?, description.str().unwrap_or_default(), source, &markdown.body);
    frozen.resources = found.has_resources.then(|| written.places.display(&found.folder));

    let exposure = |at: At<'_>| Exposure::deserialize(at.key("exposure").scalar()?).ok();
    let from_sidecars = sidecars.iter().filter_map(|sidecar| {
        let policy = sidecar.at().key("policy");
        let implicit = policy.key("allow_implicit_invocation").scalar().and_then(|it| it.as_bool());
        exposure(policy).or((implicit == Some(false)).then_some(Exposure::Explicit))
    });
    let chosen = from_sidecars.chain(settings(written, &found.folder).filter_map(exposure)).last();
    frozen.exposure = chosen.unwrap_or(frozen.exposure);
    Some(Skill { frozen, span: Some(name.span()) })
}

pub(crate) fn is_enabled(written: &Written, folder: &Path) -> bool {
    let enabled = |setting: At<'_>| setting.key("enabled").scalar()?.as_bool();
    settings(written, folder).filter_map(enabled).last().unwrap_or(true)
}

/// The entries of `skills.config` that cover the skill in `folder`, in written order.
fn settings<'a>(written: &'a Written, folder: &'a Path) -> impl Iterator<Item = At<'a>> {
    written.at("skills").key("config").items().filter(move |setting| {
        let is_recursive = setting.key("recursive").scalar().is_some_and(|it| *it == true);
        let paths = written.named(setting.key("path")).map(|it| it.candidates(&written.places));
        paths.into_iter().flatten().any(|path| {
            path == folder
                || path == folder.join("SKILL.md")
                || (is_recursive && folder.starts_with(path))
        })
    })
}

impl Team {
    pub(crate) fn skills_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Skill> {
        self.skills.iter().filter(move |skill| skill.frozen.name.as_str() == name)
    }

    pub(crate) fn skill_budget(&self, model: &Model) -> SkillBudget {
        let config = self.config().skills.clone().unwrap_or_default();
        let index = model.context().map_or(2000, |context| (context / 50).min(10_000));
        let loaded = model.context().map_or(8000, |context| (context / 10).clamp(2000, 32_000));
        SkillBudget {
            index_tokens: match config.include_instructions {
                Some(false) => 0,
                _ => config.max_context_tokens.map_or(index, |tokens| tokens.get()),
            },
            loaded_tokens: config.max_selected_context_tokens.map_or(loaded, |tokens| tokens.get()),
        }
    }
}
