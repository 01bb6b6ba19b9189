//! Claude Code's permissions, in which a deny always wins and an ask wins over an allow.

use regex::Regex;
use serde_json::Value;
use zuno_schema::permission::{self, Action, Rule};
use zuno_schema::tool::{Tool, mcp_prefix, wire_name};

use super::patterns;
use crate::foreign_tools::{known_names, our_name, our_permission};
use crate::import::draft::agent_name;
use crate::import::reader::{Document, Reader, names, take, take_object, take_text};
use crate::import::rules::rule;
use crate::names::has_wildcard;
use crate::raised::invalid_value;

/// Its tools that a hook's matcher is tried on.
const TOOLS: [&str; 9] =
    ["Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Task", "WebFetch", "Write"];

/// Whose settings a file holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Shared,
    /// One person's settings. Their allows are dropped, since the new config will be committed.
    Personal,
}

/// What happens to a side effect that no rule matches. Later ones are stricter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    AcceptEdits,
    Ask,
    DontAsk,
}

#[derive(Clone)]
pub(super) struct Permissions {
    pub servers: Vec<String>,
    mode: Mode,
    /// The translated rules, in any order. `rules` orders them by action.
    written: Vec<Rule>,
    /// The only calls that some tools may make.
    limits: Vec<Rule>,
}

impl Permissions {
    pub(super) fn new(servers: Vec<String>) -> Self {
        Self { servers, mode: Mode::Ask, written: Vec::new(), limits: Vec::new() }
    }

    /// A list in which the last match wins.
    pub(super) fn rules(&self) -> Vec<Rule> {
        let mut asked = Vec::from([Tool::Shell, Tool::Webfetch].map(|tool| tool.name().to_owned()));
        if self.mode != Mode::AcceptEdits {
            asked.push(Tool::Edit.name().to_owned());
        }
        asked.extend(self.servers.iter().map(|server| mcp_prefix(server) + "*"));
        let with = |action| self.written.iter().filter(move |rule| rule.action == action).cloned();

        let mut rules = Vec::from_iter(asked.iter().map(|tool| rule(tool, "*", Action::Ask)));
        rules.extend(with(Action::Allow).chain(with(Action::Ask)));
        rules.extend(self.limits.iter().map(|limit| rule(&limit.permission, "*", Action::Deny)));
        rules.extend(self.limits.iter().cloned().chain(with(Action::Deny)));
        for rule in &mut rules {
            if self.mode == Mode::DontAsk && rule.action == Action::Ask {
                rule.action = Action::Deny;
            }
        }
        rules
    }

    /// Takes the keys about permissions out of a file of settings.
    pub(super) fn add_settings(
        &mut self,
        reader: &mut Reader<'_>,
        settings: &mut Document,
        scope: Scope,
    ) {
        let Document { name: source, keys, .. } = settings;
        let mut own = take_object(keys, "permissions");
        let mut is_readable = take(keys, &["permissions"]).is_none();
        for action in [Action::Allow, Action::Ask, Action::Deny] {
            let list = take(&mut own, &[&action.to_string()]).unwrap_or(Value::Array(Vec::new()));
            match names(&list) {
                Some(_) if action == Action::Allow && scope == Scope::Personal => {}
                Some(entries) => self.add(reader, source, &entries, action),
                None => is_readable = false,
            }
        }
        if !is_readable {
            let fault = invalid_value::RULE
                .report(format!("the `permissions` of `{source}` cannot be read"));
            reader.faults.push(fault.help("make `allow`, `ask` and `deny` lists of strings"));
        }
        match take_text(&mut own, &["defaultMode"]).as_deref() {
            Some("acceptEdits") if scope == Scope::Shared && self.mode == Mode::Ask => {
                self.mode = Mode::AcceptEdits
            }
            Some(mode) => self.narrow_mode(reader, source, mode),
            None => {}
        }
        if scope == Scope::Shared {
            reader.note_rest(source, "permissions.", &own);
        }
        if let Some(hooks) = take(keys, &["hooks"]) {
            self.add_hooks(reader, source, &hooks);
        }
    }

    /// Takes on `mode` as far as it is stricter than the present one.
    pub(super) fn narrow_mode(&mut self, reader: &mut Reader<'_>, source: &str, mode: &str) {
        match mode {
            "plan" => self.add(reader, source, &["Edit", "Bash"], Action::Deny),
            "dontAsk" => self.mode = Mode::DontAsk,
            "acceptEdits" if self.mode == Mode::AcceptEdits => {}
            "default" | "manual" => self.mode = self.mode.max(Mode::Ask),
            other => {
                self.mode = self.mode.max(Mode::Ask);
                reader.note(
                    source,
                    format!("the mode `{other}` is left out, so side effects are asked about"),
                );
            }
        }
    }

    /// A hook before a call may block it, so the call is asked about instead.
    pub(super) fn add_hooks(&mut self, reader: &mut Reader<'_>, source: &str, hooks: &Value) {
        let guards = match hooks {
            Value::Object(events) => {
                events.get("PreToolUse").and_then(Value::as_array).cloned().unwrap_or_default()
            }
            _ => vec![Value::Null],
        };
        let servers = Vec::from_iter(self.servers.iter().map(|server| format!("mcp__{server}__*")));
        let mut guarded = Vec::new();
        for matcher in guards.iter().map(|guard| guard["matcher"].as_str().unwrap_or_default()) {
            let pattern = Regex::new(matcher).ok();
            let is_matched = |tool: &&str| {
                pattern.as_ref().is_none_or(|pattern| pattern.is_match(tool))
                    || (tool.starts_with("mcp__") && matcher.contains("mcp"))
            };
            guarded.extend(
                TOOLS.into_iter().chain(servers.iter().map(String::as_str)).filter(is_matched),
            );
        }
        guarded.sort_unstable();
        guarded.dedup();
        let mut text = "zuno runs no hooks".to_owned();
        if !guarded.is_empty() {
            text += &format!(
                ", so each call that one could block is asked about: {}",
                guarded.join(", ")
            );
        }
        reader.note(source, text);
        self.add(reader, source, &guarded, Action::Ask);
    }

    pub(super) fn add(
        &mut self,
        reader: &mut Reader<'_>,
        source: &str,
        entries: &[&str],
        action: Action,
    ) {
        for entry in entries {
            // A file of the project is matched by its path from there.
            let in_project = entry
                .split_once("(~/")
                .and_then(|(tool, path)| Some(format!("{tool}(/{}", reader.within_project(path)?)));
            match self.translate(in_project.as_deref().unwrap_or(entry), action) {
                Some(rules) => self.written.extend(rules),
                None => reader.note(
                    source,
                    format!("left out, since zuno cannot say the same: {action} `{entry}`"),
                ),
            }
        }
    }

    /// Lets the tool of `entry`, such as `Bash(git diff:*)`, make only such calls. Returns whether
    /// that can be said.
    pub(super) fn limit_to(&mut self, entry: &str) -> bool {
        let rules = self.translate(entry, Action::Allow).unwrap_or_default();
        self.limits
            .extend(rules.iter().map(|allowed| Rule { action: Action::Ask, ..allowed.clone() }));
        !rules.is_empty()
    }

    /// The rules for `Tool` or `Tool(pattern)`.
    fn translate(&self, entry: &str, action: Action) -> Option<Vec<Rule>> {
        let (tool, written) = split_entry(entry);
        let is_allow = action == Action::Allow;
        if let Some(name) = tool.strip_prefix("mcp__") {
            let ids = self.mcp_ids(name);
            let has_condition = written.is_some();
            // `git_*` would allow the tools of a server `git_hub` too, and `job_*` one of ours.
            let reaches_further = |id: &String| {
                let prefixes = self.servers.iter().map(|server| mcp_prefix(server));
                prefixes.filter(|prefix| prefix.starts_with(id.trim_end_matches('*'))).count() > 1
                    || known_names().any(|name| permission::matches(id, name))
            };
            if ids.is_empty() || (is_allow && (has_condition || ids.iter().any(reaches_further))) {
                return None;
            }
            return Some(ids.iter().map(|id| rule(id, "*", action)).collect());
        }
        if has_wildcard(tool) {
            if is_allow {
                return None;
            }
            return Some(vec![rule(&tool.to_lowercase(), "*", action)]);
        }
        let ours = our_name(tool)?;
        let permissions = match (ours.parse(), written) {
            // Only `Edit` allows every kind of edit.
            (Ok(Tool::Write), _) if is_allow => return None,
            (Ok(Tool::Edit), _) if is_allow && tool != "Edit" => return None,
            (Ok(Tool::Read), None) if !is_allow => vec![ours, Tool::Grep.name(), Tool::Glob.name()],
            (Ok(Tool::Read), Some(_)) if action == Action::Deny => vec![ours, Tool::Edit.name()],
            _ => vec![our_permission(ours)],
        };
        let patterns = match (ours.parse(), written) {
            (_, None) => vec!["*".to_owned()],
            (Ok(Tool::Shell), Some(command)) => patterns::command(command, action),
            (Ok(Tool::Webfetch), Some(address)) => patterns::address(address, action),
            (Ok(Tool::Task), Some(agent)) => vec![delegate(agent)],
            (Ok(Tool::Skill), Some(skill)) => {
                let more = if skill.ends_with('*') && !is_allow { "*" } else { "" };
                vec![format!("{}{more}", skill.trim_end_matches([' ', ':', '*']))]
            }
            (Ok(_), Some(path)) => patterns::path(path, action),
            (Err(_), Some(_)) if is_allow => Vec::new(),
            (Err(_), Some(_)) => vec!["*".to_owned()],
        };
        let rules = permissions
            .iter()
            .flat_map(|tool| patterns.iter().map(move |pattern| rule(tool, pattern, action)));
        (!patterns.is_empty()).then(|| rules.collect())
    }

    /// Our ids for `server`, `server__tool` or a pattern of either.
    fn mcp_ids(&self, name: &str) -> Vec<String> {
        let (server, tool) = name.split_once("__").unwrap_or((name, "*"));
        let is_meant =
            |known: &&String| permission::matches(&wire_pattern(server), &wire_name(known));
        let servers = self.servers.iter().filter(is_meant);
        servers.map(|known| mcp_prefix(known) + &wire_pattern(tool)).collect()
    }
}

/// `Tool(pattern)` as its two parts. The pattern `*` is as good as none.
pub(super) fn split_entry(entry: &str) -> (&str, Option<&str>) {
    match entry.trim().split_once('(') {
        Some((tool, rest)) => {
            let pattern = rest.strip_suffix(')').unwrap_or(rest).trim();
            (tool.trim(), Some(pattern).filter(|pattern| !["", "*"].contains(pattern)))
        }
        None => (entry.trim(), None),
    }
}

fn wire_pattern(name: &str) -> String {
    Vec::from_iter(name.split('*').map(wire_name)).join("*")
}

fn delegate(name: &str) -> String {
    match name {
        "Explore" => "explorer".to_owned(),
        "general-purpose" => "general".to_owned(),
        _ if has_wildcard(name) => name.to_owned(),
        _ => agent_name("claude", name),
    }
}
