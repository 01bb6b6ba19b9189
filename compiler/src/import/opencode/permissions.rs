//! opencode's permissions. The last match wins there too, and patterns are like ours.

use serde::Deserialize;
use serde_json::{Value, json};
use zuno_schema::json::Object;
use zuno_schema::permission::{Action, Rule};
use zuno_schema::tool::{EXTERNAL_DIRECTORY, OTHER_PERMISSIONS, Tool};

use crate::foreign_tools::{our_name, our_permission};
use crate::import::draft::agent_name;
use crate::import::reader::{Reader, names, take};
use crate::import::rules::{deny_all, loosens, rule};
use crate::names::has_wildcard;
use crate::raised::too_large::MAX_RULES;

pub(super) const KEYS: [&str; 3] = ["tools", "permission", "permissions"];

/// Takes the rules out of a config or an agent. They come after `earlier`.
pub(super) fn take_rules(
    reader: &mut Reader<'_>,
    source: &str,
    keys: &mut Object,
    earlier: &[Rule],
) -> Vec<Rule> {
    let mut list = List { reader, source, earlier, rules: Vec::new(), last: Vec::new() };
    if let Some(tools) = take(keys, &["tools"]) {
        list.add_switches(&tools);
    }
    if let Some(map) = take(keys, &["permission"]) {
        list.add_map(&map, Force::Rule);
    }
    match take(keys, &["permissions"]) {
        Some(Value::Array(rules)) => {
            for entry in rules {
                let text = |key| entry.get(key).and_then(Value::as_str).unwrap_or("*");
                list.add(text("action"), text("resource"), &entry["effect"], Force::Rule);
            }
        }
        Some(map) => list.add_map(&map, Force::Ignored),
        None => {}
    }
    if let Some(denied) = take(keys, &["disallowedTools"]) {
        for tool in names(&denied).unwrap_or(vec!["*"]) {
            list.add(tool, "*", &"deny".into(), Force::Ignored);
        }
    }
    [list.rules, list.last].concat()
}

/// opencode's built-in agents, which are imported as amendments of our built-in ones.
pub(super) const BUILT_IN: [&str; 4] = ["build", "explore", "general", "plan"];

/// Our name for one of its agents.
pub(super) fn our_agent(name: &str) -> String {
    match name {
        "explore" => "explorer".to_owned(),
        same if BUILT_IN.contains(&same) => same.to_owned(),
        other => agent_name("opencode", other),
    }
}

/// What opencode makes of a rule. It is displayed as the key that holds such rules, which is their
/// `origin`.
#[derive(Clone, Copy, PartialEq, strum::Display)]
enum Force {
    /// opencode enforces it as a rule.
    #[strum(to_string = "permission")]
    Rule,
    /// It is a switch of `tools`. Some versions let a `true` lift a rule, and some do not.
    #[strum(to_string = "tools")]
    Switch,
    /// opencode ignores it, though it was meant as a rule. So it is imported only if it narrows.
    #[strum(to_string = "permissions")]
    Ignored,
}

struct List<'a, 'r> {
    reader: &'a mut Reader<'r>,
    source: &'a str,
    earlier: &'a [Rule],
    rules: Vec<Rule>,
    /// The denies that no rule of the same owner may lift.
    last: Vec<Rule>,
}

impl List<'_, '_> {
    fn add_switches(&mut self, tools: &Value) {
        let switches = match tools {
            Value::Object(switches) => switches.clone(),
            list => {
                let listed = names(list)
                    .into_iter()
                    .flatten()
                    .map(|name| (name.to_lowercase(), true.into()));
                [("*".to_owned(), false.into())].into_iter().chain(listed).collect()
            }
        };
        for (name, is_on) in &switches {
            let action = if is_on == true { Action::Allow } else { Action::Deny };
            self.add(name, "*", &json!(action), Force::Switch);
        }
    }

    fn add_map(&mut self, map: &Value, force: Force) {
        let Value::Object(tools) = map else { return self.add("*", "*", map, force) };
        for (tool, actions) in tools {
            match actions {
                Value::Object(patterns) => {
                    for (pattern, action) in patterns {
                        self.add(tool, pattern, action, force);
                    }
                }
                action => self.add(tool, "*", action, force),
            }
        }
    }

    fn add(&mut self, tool: &str, pattern: &str, action: &Value, force: Force) {
        if self.rules.len() > MAX_RULES {
            self.last = vec![deny_all()];
            return;
        }
        let action = Action::deserialize(action).unwrap_or_else(|_| {
            self.reader.note(
                self.source,
                format!("a rule for `{tool}` cannot be read, and is taken to deny"),
            );
            Action::Deny
        });
        let tool = if tool == "subagent" { Tool::Task.name() } else { tool };
        let permission = our_permission(tool);
        let is_known = our_name(tool).is_some() || OTHER_PERMISSIONS.contains(&tool);
        if !is_known && !has_wildcard(tool) && !tool.contains('_') {
            return self.reader.note(
                self.source,
                format!("the rules for `{tool}` are left out, since zuno has no such tool"),
            );
        }
        let Some(mut ours) = self.translate(permission, pattern, action) else { return };
        // In opencode, `write` and `patch` follow the rules for `edit`, and a name in capitals such
        // as `Bash` matches no tool.
        let is_other_name = (permission == Tool::Edit.name() && tool != permission)
            || (is_known && tool != tool.to_lowercase());
        if is_other_name && ours.action == Action::Deny {
            return self.last.push(ours);
        }
        ours.origin = force.to_string();
        // A switch may lift another switch, and an ignored rule another of its own list.
        let is_firm = |rule: &&Rule| is_other_name || rule.origin != ours.origin;
        let firm = Vec::from_iter(
            self.earlier
                .iter()
                .filter(|rule| force != Force::Switch || is_firm(rule))
                .chain(self.rules.iter().filter(is_firm))
                .cloned(),
        );
        if (force == Force::Rule && !is_other_name) || !loosens(&ours, &firm) {
            self.rules.push(ours);
        } else if force == Force::Switch && !is_other_name && !has_wildcard(tool) {
            // A `true` switch undoes an earlier `false`. Repeat the tool's rules after it, so that
            // they still apply.
            let again = firm.into_iter().filter(|rule| rule.governs(permission));
            self.rules.push(ours);
            self.rules.extend(again.map(|rule| Rule { permission: permission.to_owned(), ..rule }));
        } else {
            let written = rule(tool, pattern, action);
            self.reader.note(
                self.source,
                format!("left out, since it may lift a restriction: `{written}`"),
            );
        }
    }

    fn translate(&mut self, permission: &str, pattern: &str, action: Action) -> Option<Rule> {
        let is_path =
            [Tool::Read.name(), Tool::Edit.name(), EXTERNAL_DIRECTORY].contains(&permission);
        let in_home = pattern.strip_prefix("~/").or(pattern.strip_prefix("$HOME/"));
        // opencode matches these rules against the search pattern, and zuno against the folder.
        let is_search =
            [Tool::Grep.name(), Tool::Glob.name()].contains(&permission) && pattern != "*";
        let wider = match in_home {
            Some(rest) if is_path => match self.reader.within_project(rest) {
                Some(inside) => inside.to_owned(),
                None => format!("*/{rest}"),
            },
            // opencode never matches a `./` pattern, and zuno would, so this allow is dropped
            // below.
            _ if is_path && pattern.starts_with("./") && action == Action::Allow => {
                pattern.to_owned()
            }
            _ if is_search => "*".to_owned(),
            _ if permission == Tool::Task.name() && !has_wildcard(pattern) => {
                return Some(rule(permission, &our_agent(pattern), action));
            }
            _ => return Some(rule(permission, pattern, action)),
        };
        let exact = rule(permission, pattern, action);
        if action == Action::Allow {
            self.reader
                .note(self.source, format!("left out, since zuno cannot say the same: `{exact}`"));
            return None;
        }
        let mut wider = rule(permission, &wider, action);
        if loosens(&wider, self.earlier.iter().chain(&self.rules)) {
            wider.action = Action::Deny;
        }
        self.reader.note(self.source, format!("`{exact}` is widened to `{wider}`"));
        Some(wider)
    }
}
