//! Fits a draft around the config that is there, and spells it as files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use zuno_schema::json::{Object, for_each_string};
use zuno_schema::permission::Rule;
use zuno_schema::template::{Piece, pieces};

use super::draft::{Agent, Draft, Skill};
use super::ours::Ours;
use super::reader::Reader;
use super::rules::as_map;
use super::{credentials, limits};
use crate::discover::{SKILL_FILE, real_path};
use crate::print::yaml_after_key;

/// Where files go. The config takes the first of its two names that is free.
pub(super) const PLACES: [&str; 4] = [CONFIGS[0], CONFIGS[1], AGENTS, SKILLS];
const CONFIGS: [&str; 2] = [".zuno/zuno.jsonc", ".zuno/zuno.json"];
const AGENTS: &str = ".zuno/agent";
const SKILLS: &str = ".zuno/skill";

/// The file beside a skill that keeps it out of the list that models see.
const UNLISTED: (&str, &str) = ("agents/zuno.yaml", "policy:\n  exposure: explicit\n");

/// A file to create.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewFile {
    /// From the working folder.
    pub path: PathBuf,
    /// What it holds.
    pub content: Content,
}

/// What a new file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Content {
    /// This text.
    Text(String),
    /// The bytes and the permissions of this file.
    CopyOf(PathBuf),
}

pub(super) fn files(draft: Draft, ours: &Ours, reader: &mut Reader<'_>) -> Vec<NewFile> {
    let Draft { source, mut config, rules, agents, skills } = draft;
    let mut output = Output { reader, ours, files: Vec::new(), taken: BTreeSet::new() };
    let rules = limits::enforceable(output.reader, &source, rules);
    config.retain(|key, value| output.keep_new(&source, key, value));
    let place = CONFIGS.into_iter().find(|name| output.is_free(name));
    // If the project has rules of its own, the imported ones are not made global: in a higher layer
    // they would override those, and in a lower one they would be overridden.
    let are_rules_shared = place.is_some() && ours.rules.is_none();
    let own = ours.rules.as_deref().unwrap_or_default();
    let mut shared = rules.clone();
    if !are_rules_shared && !rules.is_empty() {
        let servers =
            config.get("mcp").and_then(Value::as_object).into_iter().flat_map(|all| all.keys());
        shared = limits::capped_by(
            own,
            servers.flat_map(|server| limits::about_server(server, &rules)).collect(),
        );
        let text = "the project has rules of its own, so these bind only the agents and servers that are imported now";
        output.reader.note(&source, text);
    }
    let map = as_map(&shared, &[]);
    if !map.is_empty() {
        config.insert("permission".to_owned(), json!({ "rules": map }));
    }
    output.config(&source, config, place);
    for mut agent in agents {
        agent.rules = limits::enforceable(output.reader, &agent.source, agent.rules);
        if !are_rules_shared {
            agent.rules = limits::capped_by(own, [&rules[..], &agent.rules].concat());
        }
        output.agent(agent, &shared);
    }
    for skill in skills {
        output.skill(skill);
    }
    output.files
}

struct Output<'a, 'r> {
    reader: &'a mut Reader<'r>,
    ours: &'a Ours,
    files: Vec<NewFile>,
    /// In lowercase, as some file systems compare names.
    taken: BTreeSet<String>,
}

impl Output<'_, '_> {
    /// A link on the way could lead to the other program's own folder.
    fn is_free(&self, name: &str) -> bool {
        let path = self.reader.path(name);
        path.symlink_metadata().is_err()
            && real_path(&path) == path
            && !self.taken.contains(&name.to_lowercase())
    }

    /// Returns whether the file or folder `name` is free, and then reserves it.
    fn reserve(&mut self, source: &str, name: &str) -> bool {
        if !self.is_free(name) {
            self.reader
                .note(source, format!("left out, since `{name}` is taken, or lies behind a link"));
            return false;
        }
        self.taken.insert(name.to_lowercase())
    }

    fn add(&mut self, path: &str, text: String) {
        self.files.push(NewFile { path: path.into(), content: Content::Text(text) });
    }

    fn config(&mut self, source: &str, config: Object, place: Option<&str>) {
        if config.is_empty() {
            return;
        }
        let Some(place) = place else {
            let keys = Vec::from_iter(config.keys().map(|key| format!("`{key}`"))).join(", ");
            let [first, second] = CONFIGS;
            return self.reader.note(
                source,
                format!("left out, since `{first}` and `{second}` are both taken: {keys}"),
            );
        };
        let mut config = Value::Object(config);
        start_files_at("..", &mut config);
        let config = credentials::replaced(self.reader, place, config);
        self.add(place, format!("{config:#}\n"));
    }

    /// Takes what our config sets already out of the top-level `value`. Returns whether any is left.
    fn keep_new(&mut self, source: &str, key: &str, value: &mut Value) -> bool {
        let Some(own) = self.ours.config.get(key) else { return true };
        let mut note = |key: &str| {
            self.reader.note(source, format!("left out, since zuno's config has it: `{key}`"))
        };
        match value {
            // These add up over the layers.
            Value::Array(paths) if key == "instructions" => {
                paths.retain(|path| own.as_array().is_none_or(|own| !own.contains(path)));
                !paths.is_empty()
            }
            Value::Object(entries) => {
                for name in
                    Vec::from_iter(entries.keys().filter(|name| own.get(name).is_some()).cloned())
                {
                    note(&format!("{key}.{name}"));
                    entries.shift_remove(&name);
                }
                !entries.is_empty()
            }
            _ => {
                note(key);
                false
            }
        }
    }

    fn agent(&mut self, agent: Agent, earlier: &[Rule]) {
        let Agent { source, name, mut keys, rules, prompt } = agent;
        let path = format!("{AGENTS}/{name}.md");
        if self.ours.agents.contains(&name) {
            return self
                .reader
                .note(&source, format!("left out, since zuno's config has an agent `{name}`"));
        }
        let rules = as_map(&rules, earlier);
        if !rules.is_empty() {
            keys.insert("permission".to_owned(), json!({ "rules": rules }));
        }
        // A global `allow_all` would skip the imported asks, so the agent gets mode `standard`.
        if self.ours.config["permission"]["mode"] == "allow_all" {
            keys.entry("permission").or_insert(json!({}))["mode"] = "standard".into();
        }
        let mut parts = json!([keys, prompt]);
        start_files_at("../..", &mut parts);
        if self.reserve(&source, &path) {
            self.add(&path, markdown(&parts[0], parts[1].as_str().unwrap_or_default()));
        }
    }

    fn skill(&mut self, skill: Skill) {
        let Skill { source, name, description, body, is_listed, resources } = skill;
        let folder = format!("{SKILLS}/{name}");
        if !self.reserve(&source, &folder) {
            return;
        }
        let mut keys = json!({ "name": name });
        if !description.is_empty() {
            keys["description"] = description.as_str().into();
            if !is_listed {
                self.add(&format!("{folder}/{}", UNLISTED.0), UNLISTED.1.to_owned());
            }
        }
        self.add(&format!("{folder}/{SKILL_FILE}"), markdown(&keys, &body));
        for (relative, original) in
            resources.into_iter().filter(|(relative, _)| is_listed || relative != UNLISTED.0)
        {
            self.files.push(NewFile {
                path: Path::new(&folder).join(relative),
                content: Content::CopyOf(original),
            });
        }
    }
}

fn markdown(keys: &Value, body: &str) -> String {
    let line = |(key, value): (&String, &Value)| format!("{key}:{}\n", yaml_after_key(value, 0));
    let front = String::from_iter(keys.as_object().into_iter().flatten().map(line));
    format!(
        "---\n{front}---\n{}",
        if body.is_empty() { String::new() } else { format!("\n{body}\n") }
    )
}

/// Puts `folder` before the path of each `{file:}` in `value` that is relative.
pub(super) fn start_files_at(folder: &str, value: &mut Value) {
    let moved = |piece: Piece<'_>| match piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Env(name) => format!("{{env:{name}}}"),
        Piece::File(path) if path.starts_with(['/', '~']) => format!("{{file:{path}}}"),
        Piece::File(path) => format!("{{file:{folder}/{}}}", path.trim_start_matches("./")),
    };
    for_each_string(value, &mut |text| *text = pieces(text).map(moved).collect());
}
