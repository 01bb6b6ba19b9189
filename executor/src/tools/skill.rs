//! The `skill` tool. Skill text comes from the plan; only resource files are read from disk.

use schemars::JsonSchema;
use serde::Deserialize;
use zuno_schema::config::Exposure;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};
use zuno_schema::{estimate_tokens, plan};

use super::call::{Call, Effect, Stop};
use super::read;
use crate::gate::{Access, resolve};

/// Lists skills, loads one's instructions, or reads a file that belongs to one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Skill {
    /// What to do.
    action: Action,
    /// The skill, for `load` and `read_resource`.
    name: Option<String>,
    /// Its source, where two skills share a name.
    source: Option<String>,
    /// For `read_resource`: a file or folder, relative to the skill.
    path: Option<String>,
    /// For `read_resource`: the first line to show.
    offset: Option<usize>,
    /// For `list`: text to look for.
    query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[serde(alias = "search")]
    List,
    Load,
    ReadResource,
}

pub(super) async fn run(call: &Call<'_, '_>, arguments: Skill) -> Result<ToolResult, Stop> {
    let session = call.session;
    let access =
        |skill: &plan::Skill| [Access::text(Tool::Skill.permission(), skill.name.as_str())];
    if let Action::List = arguments.action {
        call.begin("list", &[], Effect::None).await?;
        let query = arguments.query.unwrap_or_default().to_lowercase();
        let visible = session.run.plan.skills.iter().filter(|skill| {
            let objection = session.gate.judge(&access(skill), None);
            skill.exposure != Exposure::Explicit
                && objection.is_none_or(|it| it.action != zuno_schema::permission::Action::Deny)
        });
        let lines = visible
            .map(|skill| format!("{} ({}): {}\n", skill.name, skill.source, skill.description));
        let text: String = lines.filter(|line| line.to_lowercase().contains(&query)).collect();
        return Ok(ToolResult::ok(call.cap().keep_ends(&text)));
    }
    let skill = find(&session.run.plan.skills, &arguments)?;
    call.begin(&skill.name, &access(skill), Effect::None).await?;
    match arguments.action {
        Action::ReadResource => resource(call, skill, arguments).await,
        _ => load(call, skill),
    }
}

fn find<'p>(
    skills: &'p [plan::Skill],
    Skill { name, source, .. }: &Skill,
) -> Result<&'p plan::Skill, String> {
    let name = name.as_deref().ok_or("This action needs `name`.")?;
    let is_meant = |skill: &&plan::Skill| {
        skill.name.as_str() == name && source.as_ref().is_none_or(|it| *it == skill.source)
    };
    match Vec::from_iter(skills.iter().filter(is_meant))[..] {
        [] => Err(format!("There is no skill `{name}`. The `list` action shows them.")),
        [only] => Ok(only),
        ref several => {
            let sources: Vec<_> = several.iter().map(|skill| skill.source.as_str()).collect();
            Err(format!("`{name}` is ambiguous. Set `source` to one of: {}.", sources.join(", ")))
        }
    }
}

fn load(call: &Call<'_, '_>, skill: &plan::Skill) -> Result<ToolResult, Stop> {
    if call.session.state().started.skills.contains(&skill.name) {
        return Ok(ToolResult::ok("This skill is already loaded: it is in your instructions."));
    }
    let (tokens, budget) =
        (estimate_tokens(skill.body.len()), call.session.model().skill_budget.loaded_tokens);
    if tokens > budget {
        return Err(format!(
            "The skill takes about {tokens} tokens, and this model's budget for skills is {budget}."
        )
        .into());
    }
    let more = skill
        .resources
        .as_ref()
        .map(|_| "\n\n[This skill has files; `read_resource` with path `.` lists them.]");
    Ok(ToolResult::ok(skill.body.clone() + more.unwrap_or_default()))
}

async fn resource(
    call: &Call<'_, '_>,
    skill: &plan::Skill,
    arguments: Skill,
) -> Result<ToolResult, Stop> {
    let run = call.session.run;
    let written = arguments.path.unwrap_or_else(|| ".".to_owned());
    let failed = |error| format!("Cannot read `{written}` of skill `{}`: {error}.", skill.name);
    let named =
        skill.resources.as_ref().ok_or_else(|| format!("Skill `{}` has no files.", skill.name))?;
    let folder = resolve(&run.environment.path(&run.workspace, named)).map_err(failed)?;
    let path = resolve(&folder.join(&written)).map_err(failed)?;
    if !path.starts_with(&folder) {
        return Err(call.deny(written, "it is outside the skill's folder".to_owned()));
    }
    let (_, mut accesses) = call.session.gate.path(Tool::Read.permission(), &path)?;
    // The plan vouches for a folder outside the workspace, but not for a link that leads there.
    if named.starts_with(['/', '~']) || named.starts_with("../") {
        accesses.retain(|access| access.permission != EXTERNAL_DIRECTORY);
    }
    call.permit(&written, &accesses, Effect::None).await?;
    let shown =
        read::show(&path, arguments.offset.unwrap_or(1).max(1), call.cap()).map_err(failed)?;
    Ok(if shown.media.is_empty() {
        shown
    } else {
        ToolResult::error("Only text resources can be read.")
    })
}
