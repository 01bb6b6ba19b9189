//! The `skill` tool. Skill text comes from the plan; only resource files are read from disk.

use zuno_schema::config::Exposure;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::{Skill, SkillAction};
use zuno_schema::{estimate_tokens, plan};

use super::read;
use crate::call::{Context, Intent, Stop};
use crate::gate::{Access, Gate};
use crate::paths::resolve;

/// Lists skills, loads one, or reads one of its files. The call's subject is the skill's name.
pub async fn skill(context: Context<'_>, arguments: Skill) -> Result<ToolResult, Stop> {
    if arguments.action == SkillAction::List {
        context.supervisor.begin(Intent::reading(context.gate, "list", &[])).await?;
        return Ok(list(context, &arguments.query.unwrap_or_default()));
    }
    let skill = find(context.skills.all, &arguments)?;
    let intent = Intent::reading(context.gate, &skill.name, &[access(skill)]);
    if arguments.action == SkillAction::ReadResource {
        context.supervisor.permit(intent).await?;
        return read_resource(context, skill, arguments).await;
    }
    context.supervisor.begin(intent).await?;
    load(context, skill)
}

fn access(skill: &plan::Skill) -> Access {
    Access::text(Tool::Skill.permission(), skill.name.as_str())
}

fn list(context: Context<'_>, query: &str) -> ToolResult {
    let query = query.to_lowercase();
    let mut text = String::new();
    for skill in context.skills.all {
        let line = format!("{} ({}): {}\n", skill.name, skill.source, skill.description);
        if skill.exposure != Exposure::Explicit
            && !context.gate.denies(&[access(skill)])
            && skill.missing_tool(|tool| context.supervisor.holds(tool)).is_none()
            && line.to_lowercase().contains(&query)
        {
            text += &line;
        }
    }
    ToolResult::ok(context.cap.keep_ends(&text))
}

fn find<'p>(skills: &'p [plan::Skill], arguments: &Skill) -> Result<&'p plan::Skill, Stop> {
    let Some(name) = arguments.name.as_deref() else {
        return Err(Stop::Rejected("This action needs `name`.".to_owned()));
    };
    let is_meant = |skill: &&plan::Skill| {
        skill.name.as_str() == name
            && arguments.source.as_ref().is_none_or(|source| *source == skill.source)
    };
    let problem = match Vec::from_iter(skills.iter().filter(is_meant)).as_slice() {
        [only] => return Ok(only),
        [] => format!("There is no skill `{name}`. The `list` action shows them."),
        several => {
            let sources: Vec<_> = several.iter().map(|skill| skill.source.as_str()).collect();
            format!("`{name}` is ambiguous. Set `source` to one of: {}.", sources.join(", "))
        }
    };
    Err(Stop::Rejected(problem))
}

fn load(context: Context<'_>, skill: &plan::Skill) -> Result<ToolResult, Stop> {
    if context.skills.preloaded.contains(&skill.name) {
        return Ok(ToolResult::ok("This skill is already loaded: it is in your instructions."));
    }
    if let Some(tool) = skill.missing_tool(|tool| context.supervisor.holds(tool)) {
        return Err(Stop::Rejected(format!("The skill needs `{tool}`, which you do not have.")));
    }
    let (tokens, budget) = (estimate_tokens(skill.body.len()), context.skills.max_tokens);
    if tokens > budget {
        return Err(Stop::Rejected(format!(
            "The skill takes about {tokens} tokens, and this model's budget for skills is {budget}."
        )));
    }
    let mut text = skill.body.clone();
    if skill.resources.is_some() {
        text += "\n\n[This skill has files; `read_resource` with path `.` lists them.]";
    }
    Ok(ToolResult::ok(text))
}

async fn read_resource(
    context: Context<'_>,
    skill: &plan::Skill,
    arguments: Skill,
) -> Result<ToolResult, Stop> {
    let Some(named) = skill.resources.clone() else {
        return Err(Stop::Rejected(format!("Skill `{}` has no files.", skill.name)));
    };
    let written = arguments.path.unwrap_or_else(|| ".".to_owned());
    let cannot_read = format!("Cannot read `{written}` of skill `{}`", skill.name);
    let failed = move |error| Stop::Rejected(format!("{cannot_read}: {error}."));
    let unresolved = failed.clone();
    let locate = move |gate: &Gate| {
        // A checkout lacks a skill that Git ignores, or that is beside the repository.
        let workspace = gate.workspace.original();
        let folder = workspace.environment.path(&workspace.root, &named);
        let folder = resolve(&folder).map_err(&unresolved)?;
        let path = resolve(&folder.join(&written)).map_err(&unresolved)?;
        if !path.starts_with(&folder) {
            return Err(Stop::denied(written, "it is outside the skill's folder"));
        }
        let mut accesses = gate.locate(Tool::Read, &path)?.accesses;
        // The plan names a folder outside the workspace openly, but not a link that leads there.
        if named.starts_with(['/', '~'])
            || named.starts_with("../")
            || path.starts_with(&workspace.root)
        {
            accesses.retain(|access| !access.is_external());
        }
        Ok((path, Intent::reading(gate, &written, &accesses)))
    };
    let (path, intent) = context.inspect(locate).await?;
    context.supervisor.permit(intent).await?;
    // A call that has begun has passed the gate.
    context.supervisor.begin(Intent::reading(context.gate, &skill.name, &[])).await?;

    let cap = context.cap;
    let shown = context
        .inspect(move |gate| {
            read::show(&path, arguments.offset, cap, &gate.workspace.mask).map_err(failed)
        })
        .await?
        .result;
    if shown.media.is_empty() {
        Ok(shown)
    } else {
        Ok(ToolResult::error("Only text resources can be read."))
    }
}
