//! What "always" covers, when a person says it to an ask.

use std::path::Path;

use serde_json::json;
use zuno_schema::Digest;
use zuno_schema::tool::Tool;

use crate::call::Intent;
use crate::gate::{Ground, Objection};

/// Permission for a call and those like it. It lifts asks, and never a deny.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grant {
    /// The calls that it covers, in words.
    pub scope: String,
    /// One for each reason to ask. A later call is covered if all of its own keys were granted.
    pub keys: Vec<Digest>,
}

impl Grant {
    /// For the ask `objection` to a call of the native or MCP tool `name`.
    pub fn new(name: &str, intent: &Intent, objection: &Objection) -> Self {
        let tool: Option<Tool> = name.parse().ok();
        let permission = tool.map_or(name, |tool| tool.permission());
        let folder = intent.folder.as_deref().map(Path::to_string_lossy);
        let key = |Ground { rule, resource }: &Ground| {
            let is_own = rule.as_ref().is_none_or(|(asked, _)| asked == permission);
            let particular = match tool {
                // One command can change what another means, so only the whole line is covered.
                Some(Tool::Shell) => json!([intent.subject, folder, resource]),
                Some(tool) if !tool.changes_files() || !is_own => json!(resource),
                _ => json!(null),
            };
            let rule = rule.as_ref().map(|(asked, rule)| (asked, rule.to_string()));
            Digest::of_json(&json!([permission, rule, particular]))
        };
        let is_for_the_path = objection.rule.as_ref().is_some_and(|rule| !rule.governs(permission));
        let scope = match tool {
            None => format!("every call of `{name}`"),
            Some(Tool::Shell) => "this exact command".to_owned(),
            Some(tool) if tool.changes_files() && !is_for_the_path => match &objection.rule {
                Some(rule) if rule.pattern != "*" => format!("edits of `{}`", rule.pattern),
                _ => "edits".to_owned(),
            },
            Some(_) => format!("`{permission} {}`", objection.resource),
        };
        Self { scope, keys: objection.grounds.iter().map(key).collect() }
    }
}
