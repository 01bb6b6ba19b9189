//! The config of opencode: `opencode.json` and `.opencode/`, in the keys of its versions 1 and 2.

mod agents;
mod permissions;
mod services;

use indexmap::IndexMap;
use serde_json::Value;
use zuno_schema::json::Object;

use super::draft::{Draft, Skill, as_plain_text};
use super::output::start_files_at;
use super::reader::{Document, Reader, carry, names, rename, take, take_object, take_text};
use super::rules::follow_renames;
use super::skills;
use crate::places::Trust;
use crate::raised::invalid_value;

pub(super) const PLACES: [&str; 3] = ["opencode.json", "opencode.jsonc", ".opencode"];

const FILE_NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// The keys of agents, oldest first.
const AGENT_KEYS: [&str; 3] = ["mode", "agent", "agents"];

pub(super) fn read(reader: &mut Reader<'_>) -> Draft {
    let personal = personal_restrictions(reader);
    let (source, project) = project_config(reader);
    let mut agents = project_agents(reader, &source, &project);
    restrict_agents(&mut agents, &personal, &source);
    let mut config = personal;
    merge(&mut config, project);
    config.retain(|key, _| !AGENT_KEYS.contains(&key.as_str()));

    let mut draft = Draft {
        rules: permissions::take_rules(reader, &source, &mut config, &[]),
        ..Draft::default()
    };
    let own_names = agents.keys().map(String::as_str).chain(["explore"]);
    let renames =
        Vec::from_iter(own_names.map(|name| (name.to_owned(), permissions::our_agent(name))));
    follow_renames(&mut draft.rules, &renames);
    draft.agents = agents::all(reader, agents, &draft.rules, &renames);
    draft.skills = skills_and_commands(reader, &source, &mut config);
    // opencode starts a run with `build`. Our default agent is another, which the limits of `build`
    // would not bind.
    let has_build = draft
        .agents
        .iter()
        .any(|agent| agent.name == "build" && !agent.keys.contains_key("disable"));
    let first =
        take_text(&mut config, &["default_agent"]).or(has_build.then(|| "build".to_owned()));
    draft.config.extend(
        first.map(|name| ("default_agent".to_owned(), permissions::our_agent(&name).into())),
    );
    rename(&mut config, &[("snapshots", "snapshot")]);
    let same = [
        "model",
        "small_model",
        "enabled_providers",
        "disabled_providers",
        "subagent_depth",
        "snapshot",
    ];
    carry(&mut config, &mut draft.config, &same);
    services::carry_all(reader, &source, &mut config, &mut draft.config);
    instructions(reader, &source, &mut config, &mut draft.config);
    if take(&mut config, &["plugin", "plugins"]).is_some()
        || ["plugin", "plugins"].iter().any(|name| reader.path(".opencode").join(name).exists())
    {
        reader.note(
            &source,
            "zuno runs no plugins; if one of them blocks calls, write that as a rule",
        );
    }
    reader.note_rest(&source, "", &config);
    Draft { source, ..draft }
}

/// What the user's own config takes away from the project's agents.
fn personal_restrictions(reader: &mut Reader<'_>) -> Object {
    let ours = reader.disk.options.environment.xdg_folder("XDG_CONFIG_HOME", ".config");
    let mut config = Object::new();
    for path in ours
        .iter()
        .flat_map(|ours| FILE_NAMES.map(|name| ours.with_file_name("opencode").join(name)))
    {
        if let Some(mut file) = reader.json(&path, Trust::Trusted) {
            let mut kept = Object::new();
            carry(&mut file.keys, &mut kept, &[&permissions::KEYS[..], &AGENT_KEYS].concat());
            merge(&mut config, kept);
            reader.note(&file.name, "it is personal, so only its permissions are carried");
        }
    }
    config
}

/// Lays each agent over the limits that the user's own config gives it.
fn restrict_agents(agents: &mut IndexMap<String, Document>, personal: &Object, source: &str) {
    for name in permissions::BUILT_IN {
        if AGENT_KEYS
            .iter()
            .any(|key| personal.get(*key).is_some_and(|agents| agents.get(name).is_some()))
        {
            let empty =
                Document { name: source.to_owned(), keys: Object::new(), body: String::new() };
            agents.entry(name.to_owned()).or_insert(empty);
        }
    }
    for (name, document) in agents {
        let lower = AGENT_KEYS.iter().filter_map(|key| personal.get(*key)?.get(name)?.as_object());
        let mut restrictions = Object::new();
        for mut entry in lower.cloned() {
            carry(&mut entry, &mut restrictions, &permissions::KEYS);
            carry(&mut entry, &mut restrictions, &["disable", "disabled"]);
        }
        merge(&mut restrictions, std::mem::take(&mut document.keys));
        document.keys = restrictions;
    }
}

/// The project's JSON files as one, with the name of the first.
fn project_config(reader: &mut Reader<'_>) -> (String, Object) {
    let (mut source, mut config) = (None, Object::new());
    for folder in [".", ".opencode"] {
        for name in FILE_NAMES {
            let Some(mut file) = reader.json(&reader.path(folder).join(name), Trust::Untrusted)
            else {
                continue;
            };
            if folder != "." {
                file.keys.values_mut().for_each(|value| start_files_at(folder, value));
            }
            merge(&mut config, file.keys);
            source.get_or_insert(file.name);
        }
    }
    (source.unwrap_or(".opencode".to_owned()), config)
}

/// Those of the JSON, with those of the Markdown files laid over them.
fn project_agents(
    reader: &mut Reader<'_>,
    source: &str,
    config: &Object,
) -> IndexMap<String, Document> {
    let mut agents: IndexMap<String, Document> = IndexMap::new();
    let mut add = |name: String, mut document: Document, is_mode: bool| {
        if is_mode {
            document.keys.entry("mode").or_insert("primary".into());
        }
        if let Some(mut lower) = agents.shift_remove(&name) {
            merge(&mut lower.keys, document.keys);
            document.keys = lower.keys;
        }
        agents.insert(name, document);
    };
    for key in AGENT_KEYS {
        for (name, entry) in config.get(key).and_then(Value::as_object).into_iter().flatten() {
            let keys = entry.as_object().cloned().unwrap_or_default();
            add(
                name.clone(),
                Document { name: source.to_owned(), keys, body: String::new() },
                key == "mode",
            );
        }
    }
    for folder in ["mode", "modes", "agent", "agents"] {
        for (stem, mut document) in reader.markdown_under(&format!(".opencode/{folder}")) {
            if let Some(Value::String(description)) = document.keys.get_mut("description") {
                *description = as_plain_text(reader, &document.name, description);
            }
            if !document.body.is_empty() {
                document.keys.insert(
                    "prompt".to_owned(),
                    as_plain_text(reader, &document.name, &document.body).into(),
                );
            }
            let name = take_text(&mut document.keys, &["name"]).unwrap_or(stem);
            add(name, document, folder.starts_with("mode"));
        }
    }
    // An unreadable file that amends an agent stops the import, or the agent would lack the limits
    // in that file.
    for (stem, file) in std::mem::take(&mut reader.unread) {
        if agents.contains_key(&stem) || permissions::BUILT_IN.contains(&stem.as_str()) {
            let fault = invalid_value::RULE
                .report(format!("`{file}` amends the agent `{stem}`, and cannot be read"));
            reader.faults.push(fault.help("mend its front matter"));
        }
    }
    agents
}

fn skills_and_commands(reader: &mut Reader<'_>, source: &str, config: &mut Object) -> Vec<Skill> {
    let more = take(config, &["skills"]).unwrap_or_default();
    let more = names(more.get("paths").unwrap_or(&more)).unwrap_or_default();
    let mut all = Vec::new();
    for folder in [".opencode/skill", ".opencode/skills"].into_iter().chain(more) {
        if folder.contains("://") {
            reader.note(source, "a folder of skills is left out, since zuno fetches none");
        } else {
            let root = reader.disk.places.resolve(&reader.path(""), folder);
            all.extend(skills::skills(reader, &root));
        }
    }
    let mut commands = skills::commands(reader, ".opencode/command");
    commands.extend(skills::commands(reader, ".opencode/commands"));
    for (name, entry) in
        ["command", "commands"].into_iter().flat_map(|key| take_object(config, key))
    {
        let mut keys = entry.as_object().cloned().unwrap_or_default();
        let body = take_text(&mut keys, &["template"]).unwrap_or_default();
        if zuno_schema::template::has_reference(&body) {
            reader.note(
                source,
                format!("the `{{env:}}` or `{{file:}}` in the command `{name}` stays text"),
            );
        }
        commands.push(skills::skill(
            reader,
            &name,
            Document { name: source.to_owned(), keys, body },
        ));
    }
    // In opencode only a person starts a command, so these are not listed to models.
    all.extend(commands.into_iter().map(|command| Skill { is_listed: false, ..command }));
    all
}

fn instructions(reader: &mut Reader<'_>, source: &str, theirs: &mut Object, ours: &mut Object) {
    let list = take(theirs, &["instructions"]).unwrap_or_default();
    let (remote, local): (Vec<&str>, Vec<&str>) =
        names(&list).into_iter().flatten().partition(|path| path.contains("://"));
    if !remote.is_empty() {
        reader.note(
            source,
            "instructions at an address are left out, since zuno fetches none; save them as files",
        );
    }
    if !local.is_empty() {
        ours.insert("instructions".to_owned(), local.into());
    }
}

/// As opencode does it: objects merge, and a key keeps the place that it had first.
fn merge(lower: &mut Object, higher: Object) {
    for (key, value) in higher {
        match (lower.get_mut(&key), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            (Some(Value::Array(rules)), Value::Array(more))
                if ["permissions", "instructions"].contains(&key.as_str()) =>
            {
                rules.extend(more)
            }
            (_, value) => _ = lower.insert(key, value),
        }
    }
}
