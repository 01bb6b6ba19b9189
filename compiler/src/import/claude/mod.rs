//! The config of Claude Code: `.claude/`, `.mcp.json` and `CLAUDE.md`.

mod agents;
mod instructions;
mod patterns;
mod permissions;
mod services;

use zuno_schema::json::Object;
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;

use self::permissions::{Permissions, Scope};
use self::services::Models;
use super::draft::{Draft, agent_name};
use super::reader::{Reader, insert_unless_empty, take, take_object, take_text};
use super::rules::follow_renames;
use super::skills;
use crate::places::Trust;

pub(super) const PLACES: [&str; 3] = [".claude", ".mcp.json", "CLAUDE.md"];

const SETTINGS: &str = ".claude/settings.json";

pub(super) fn read(reader: &mut Reader<'_>) -> Draft {
    let mut draft = Draft { source: SETTINGS.to_owned(), ..Draft::default() };
    let mut servers = services::servers(reader);
    let mut permissions = Permissions::new(servers.keys().cloned().collect());
    let (mut variables, mut model) = (Object::new(), None);

    let shared = reader.path(SETTINGS);
    let users = reader
        .disk
        .places
        .home
        .as_ref()
        .map(|home| home.join(SETTINGS))
        .filter(|path| *path != shared);
    let files = users.map(|path| (path, Trust::Trusted, Scope::Personal)).into_iter().chain([
        (shared, Trust::Untrusted, Scope::Shared),
        (reader.path(".claude/settings.local.json"), Trust::Untrusted, Scope::Personal),
    ]);
    for (path, trust, scope) in files {
        let Some(mut settings) = reader.json(&path, trust) else { continue };
        permissions.add_settings(reader, &mut settings, scope);
        services::switch_off(&mut servers, take(&mut settings.keys, &["disabledMcpjsonServers"]));
        let own_variables = take_object(&mut settings.keys, "env");
        if scope == Scope::Personal {
            reader.note(
                &settings.name,
                "it is personal, so only its restrictions and its choice of provider are carried",
            );
        } else {
            model = take_text(&mut settings.keys, &["model"]);
            reader.note_rest(&settings.name, "", &settings.keys);
            let others = own_variables.iter().filter(|(name, _)| !services::is_about_models(name));
            reader.note_rest(
                &settings.name,
                "env.",
                &others.map(|(name, value)| (name.clone(), value.clone())).collect(),
            );
        }
        variables.extend(own_variables);
    }
    draft.rules = permissions.rules();
    if draft
        .rules
        .iter()
        .any(|rule| rule.permission == Tool::Read.permission() && rule.action == Action::Deny)
    {
        reader.note(SETTINGS, "a rule for `read` does not bind commands; to hide a file from them too, use `sandbox.hiddenPaths`");
    }

    let mut models = Models::new(variables);
    let model = model.or_else(|| models.default_name());
    if let Some(route) = model.and_then(|name| models.route(reader, SETTINGS, &name)) {
        draft.config.insert("model".to_owned(), route.into());
    }
    draft.skills = skills::skills(reader, &reader.path(".claude/skills"));
    draft.skills.extend(skills::commands(reader, ".claude/commands"));
    let mut renames = Vec::new();
    for (stem, mut document) in reader.markdown_under(".claude/agents") {
        let own_name = take_text(&mut document.keys, &["name"]).unwrap_or(stem);
        renames.push((own_name.clone(), agent_name("claude", &own_name)));
        let known = agents::Known { permissions: &permissions, skills: &draft.skills };
        draft.agents.push(agents::agent(reader, &own_name, document, &known, &mut models));
    }
    follow_renames(&mut draft.rules, &renames);

    draft.config.extend(models.provider().map(|provider| ("provider".to_owned(), provider)));
    let instructions = instructions::paths(reader);
    if !instructions.is_empty() {
        draft.config.insert("instructions".to_owned(), instructions.into());
    }
    insert_unless_empty(&mut draft.config, "mcp", servers);
    draft
}
