//! One file of `.claude/agents`.

use serde_json::Value;
use zuno_schema::json::Object;
use zuno_schema::permission::Action;
use zuno_schema::tool::{Tool, mcp_prefix, wire_name};

use super::permissions::{Permissions, split_entry};
use super::services::Models;
use crate::foreign_tools::our_name;
use crate::import::draft::{Agent, Skill, agent_name, as_plain_text, file_name};
use crate::import::reader::{Document, Reader, carry, names, rename, take, take_text};
use crate::import::rules::{deny_all, rules_to_append};

/// The project's permissions and skills, which an agent is read against.
pub(super) struct Known<'a> {
    pub permissions: &'a Permissions,
    pub skills: &'a [Skill],
}

pub(super) fn agent(
    reader: &mut Reader<'_>,
    own_name: &str,
    document: Document,
    known: &Known<'_>,
    models: &mut Models,
) -> Agent {
    let Document { name: source, keys: mut theirs, body } = document;
    let name = agent_name("claude", own_name);
    if name != own_name {
        reader.note(&source, format!("`{own_name}` is called `{name}` here"));
    }
    let mut keys = Object::new();
    if let Some(description) = take_text(&mut theirs, &["description"]) {
        keys.insert("description".to_owned(), as_plain_text(reader, &source, &description).into());
    }
    keys.insert("mode".to_owned(), "subagent".into());
    if let Some(route) =
        take_text(&mut theirs, &["model"]).and_then(|name| models.route(reader, &source, &name))
    {
        keys.insert("model".to_owned(), route.into());
    }
    rename(&mut theirs, &[("maxTurns", "steps")]);
    carry(&mut theirs, &mut keys, &["steps", "color"]);
    if let Some(list) = take(&mut theirs, &["skills"]) {
        let wanted = names(&list).into_iter().flatten().map(file_name);
        let (found, missing): (Vec<_>, Vec<_>) =
            wanted.partition(|name| known.skills.iter().any(|skill| skill.name == *name));
        for name in missing {
            reader.note(
                &source,
                format!("the skill `{name}` is left out, since the project does not have it"),
            );
        }
        if !found.is_empty() {
            keys.insert("requiredSkills".to_owned(), found.into());
        }
    }

    let mut limits = Limits {
        reader,
        source: &source,
        permissions: known.permissions.clone(),
        has_nothing: false,
    };
    let tools = limits.read(&mut theirs);
    let Limits { permissions, has_nothing, .. } = limits;
    keys.extend(tools.map(|tools| ("tools".to_owned(), tools.into())));
    reader.note_rest(&source, "", &theirs);

    let rules = if has_nothing {
        vec![deny_all()]
    } else {
        rules_to_append(&known.permissions.rules(), permissions.rules())
    };
    Agent { prompt: as_plain_text(reader, &source, &body), source, name, keys, rules }
}

/// Collects the restrictions in an agent's front matter.
struct Limits<'a, 'r> {
    reader: &'a mut Reader<'r>,
    source: &'a str,
    permissions: Permissions,
    has_nothing: bool,
}

impl Limits<'_, '_> {
    /// Takes those keys, and returns the agent's exact list of tools if it has one.
    fn read(&mut self, keys: &mut Object) -> Option<Vec<String>> {
        if let Some(mode) = take_text(keys, &["permissionMode"]) {
            self.permissions.narrow_mode(self.reader, self.source, &mode);
        }
        if let Some(hooks) = take(keys, &["hooks"]) {
            self.permissions.add_hooks(self.reader, self.source, &hooks);
        }
        if take(keys, &["isolation"]).is_some() {
            self.reader.note(self.source, "it had a worktree of its own, so its edits and commands are asked about; see `isolation` on a workflow's node");
            self.permissions.add(self.reader, self.source, &["Edit", "Bash"], Action::Ask);
        }
        // Claude Code reads only the first spelling of each, but the others are meant the same.
        let mut tools = take(keys, &["tools", "allowed-tools", "allowedTools"])
            .and_then(|list| self.tools(&list));
        while let Some(list) =
            take(keys, &["disallowedTools", "disallowed-tools", "disallowed_tools"])
        {
            let mut denied = self.names(&list);
            if let Some(tools) = &mut tools {
                // A list can keep `edit` without `write`, and a rule cannot.
                denied.retain(|entry| {
                    let listed =
                        our_name(entry).filter(|name| name.parse().is_ok_and(Tool::changes_files));
                    tools.retain(|tool| Some(tool.as_str()) != listed);
                    listed.is_none()
                });
            }
            self.permissions.add(self.reader, self.source, &denied, Action::Deny);
        }
        self.has_nothing |= tools.as_ref().is_some_and(Vec::is_empty);
        tools.filter(|tools| !tools.is_empty())
    }

    /// The entries of a list. One that cannot be read leaves the agent nothing.
    fn names<'v>(&mut self, list: &'v Value) -> Vec<&'v str> {
        let is_entry = |entry: &&str| !split_entry(entry).0.contains([' ', '\n', '[', '"', '\'']);
        let entries = names(list).filter(|entries| entries.iter().all(is_entry));
        if entries.is_none() {
            self.reader.note(
                self.source,
                "a list of its tools cannot be read, so it gets none; put commas between the names",
            );
            self.has_nothing = true;
        }
        entries.unwrap_or_default()
    }

    fn tools(&mut self, list: &Value) -> Option<Vec<String>> {
        let entries = self.names(list);
        if entries == ["*"] {
            return None;
        }
        let (mut tools, mut left_out) = (Vec::new(), Vec::new());
        for entry in &entries {
            let (tool, pattern) = split_entry(entry);
            let is_limited = pattern.is_some() && !entries.contains(&tool);
            match self.tool(tool) {
                Some(ours) if !is_limited || self.permissions.limit_to(entry) => {
                    if !tools.contains(&ours) {
                        tools.push(ours);
                    }
                }
                _ => left_out.push(format!("`{entry}`")),
            }
        }
        if !left_out.is_empty() {
            self.reader.note(
                self.source,
                format!(
                    "left out of its tools, since zuno cannot list them: {}",
                    left_out.join(", ")
                ),
            );
        }
        Some(tools)
    }

    fn tool(&self, name: &str) -> Option<String> {
        if let Some((server, tool)) =
            name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"))
        {
            let is_known = self.permissions.servers.iter().any(|known| wire_name(known) == server);
            return (is_known && !tool.contains('*')).then(|| mcp_prefix(server) + tool);
        }
        // In Claude Code, a subagent cannot start other agents.
        let tool: Tool = our_name(name)?.parse().ok()?;
        (!tool.starts_children()).then(|| tool.name().to_owned())
    }
}
