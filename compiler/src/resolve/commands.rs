//! Applies the user's own rules for `shell` to the commands in an untrusted project's workflows.
//!
//! Rules govern what models choose, so they do not judge a command that their user wrote. But a
//! project must not get round them by writing the command into a node.

use std::collections::BTreeSet;

use serde_json::json;
use zuno_diagnostics::Diagnostic;
use zuno_diagnostics::text::shorten;
use zuno_schema::config::Config;
use zuno_schema::config::fields::*;
use zuno_schema::permission::{Action, PermissionMode, Rule, deciding};
use zuno_schema::tool::Tool;

use super::team::{CommandRules, Team};
use crate::cursor::At;
use crate::raised::untrusted_setting;
use crate::requests::{Request, Requests};

pub(crate) fn apply_trust(
    team: &Team,
    requests: &Requests,
    out: &mut Vec<Diagnostic>,
) -> CommandRules {
    let rules = trusted_rules(team);
    if rules.iter().all(|rule| rule.action == Action::Allow) {
        return CommandRules::default();
    }
    let mut judged = BTreeSet::new();
    for node in team.written.nodes() {
        let span = node.run().span();
        let Some(line) = node.command_line() else { continue };
        if !team.written.is_untrusted(span) {
            continue;
        }
        let (text, shown) = (line.to_string(), shorten(&line.to_string(), 200));
        let action = format!("run `{shown}` in a workflow, whatever your rules for `shell` say");
        if requests.allows(Request::new(action, span, &json!([line, rules]))) {
            continue;
        }
        judged.insert(span);
        // Only the run has a parser that finds each command of a longer line.
        let is_one_command = !text.contains(['&', '|', ';', '\n', '(', '`', '=']);
        if let Some(rule) = deciding(&rules, Tool::Shell.permission(), &text)
            && rule.action == Action::Deny
            && is_one_command
        {
            let action = format!("run `{shown}`, since your rule `{rule}` forbids it");
            out.push(untrusted_setting::report(&action, span));
        }
    }
    CommandRules { rules: if judged.is_empty() { Vec::new() } else { rules }, judged }
}

/// What the trusted layers say of the primary agent's `shell`, with their permission mode worked in.
fn trusted_rules(team: &Team) -> Vec<Rule> {
    let trusted = At::<Config>::root(&team.written.trusted);
    let primary = team.primary();
    let own_mode =
        primary.and_then(|agent| trusted.agents().entry(&agent.key).permission().mode().get());
    let global_mode = trusted.permission().mode().get();
    let is_strict = [own_mode, global_mode].contains(&Some(PermissionMode::Strict));
    let skips_asks = !is_strict && own_mode.or(global_mode) == Some(PermissionMode::AllowAll);

    let permission = Tool::Shell.permission();
    let (pattern, origin) = ("*".to_owned(), "base".to_owned());
    let mut rules =
        vec![Rule { permission: permission.to_owned(), pattern, action: Action::Allow, origin }];
    for placed in primary.map_or(&team.policy.global, |agent| &agent.authority.rules) {
        if placed.is_trusted && placed.span.is_some() && placed.rule.governs(permission) {
            rules.push(placed.rule.clone());
        }
    }
    for rule in &mut rules {
        match rule.action {
            Action::Ask if skips_asks => rule.action = Action::Allow,
            Action::Allow if is_strict => {
                (rule.action, rule.origin) = (Action::Ask, "permission.mode".to_owned());
            }
            _ => {}
        }
    }
    rules
}
