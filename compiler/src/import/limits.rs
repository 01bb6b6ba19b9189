//! Keeps imported rules within what zuno can enforce, and within the project's own rules.

use zuno_schema::permission::{Action, Rule};
use zuno_schema::tool::{Tool, mcp_prefix};

use super::reader::Reader;
use super::rules::{deny_all, rule};
use crate::names::has_shell_operator;
use crate::raised::too_large::MAX_RULES;
use crate::secrets;

/// `rules` without those that would never match here, or that spell out a credential.
pub(super) fn enforceable(reader: &mut Reader<'_>, source: &str, rules: Vec<Rule>) -> Vec<Rule> {
    if rules.len() > MAX_RULES {
        reader.note(
            source,
            format!("it makes more than {MAX_RULES} rules, so everything is denied instead"),
        );
        return vec![deny_all()];
    }
    let (mut kept, mut widened) = (Vec::new(), Vec::new());
    for written in rules {
        let is_shell = written.permission == Tool::Shell.permission();
        if is_shell
            && written.action == Action::Allow
            && !secrets::find_in_text(&written.pattern).is_empty()
        {
            let program = written.pattern.split([' ', '=']).next().unwrap_or_default();
            reader.note(source, format!("an allow that starts with `{program}` is left out, since it may hold a credential"));
        } else if !is_shell || !has_shell_operator(&written.pattern) {
            kept.push(written);
        } else if let Some(wider) = for_one_command(&written) {
            reader.note(source, format!("`{written}` is widened to `{wider}`, since each command of a line is judged by itself"));
            widened.push(wider);
        } else {
            reader.note(
                source,
                format!(
                    "`{written}` is left out, since each command of a line is judged by itself"
                ),
            );
        }
    }
    [kept, widened].concat()
}

/// A deny for the first command that a restriction names, or else for its redirection. It comes
/// last, where an ask could lift another deny.
fn for_one_command(written: &Rule) -> Option<Rule> {
    if written.action == Action::Allow {
        return None;
    }
    let (commands, target) = written.pattern.split_once('>').unwrap_or((&written.pattern, ""));
    let is_named = |command: &&str| command.contains(char::is_alphabetic);
    match commands.split(['|', '&', ';', '<']).find(is_named) {
        Some(command) => {
            let start = command.trim().trim_start_matches("* ").trim_end_matches([' ', '*']);
            let end = if start.starts_with('*') { "*" } else { " *" };
            Some(rule(Tool::Shell.permission(), &format!("{start}{end}"), Action::Deny))
        }
        None if written.pattern.contains('>') => {
            let path = target.trim_start_matches([' ', '>']).trim_start_matches("~/");
            let path =
                if path.starts_with(['/', '*']) { path.to_owned() } else { format!("*{path}") };
            Some(rule(Tool::Edit.permission(), &path, Action::Deny))
        }
        None => None,
    }
}

/// Tightens `rules` so that, placed after the project's `own`, they loosen none of them.
pub(super) fn capped_by(own: &[Rule], rules: Vec<Rule>) -> Vec<Rule> {
    let denies = own.iter().filter(|guard| guard.action == Action::Deny);
    let capped = |mut rule: Rule| {
        let deciding = &own[own.iter().rposition(|other| other.covers(&rule)).unwrap_or(0)..];
        if deciding.iter().any(|guard| guard.action == Action::Ask && guard.may_overlap(&rule)) {
            rule.action = rule.action.max(Action::Ask);
        }
        rule
    };
    let mut rules = Vec::from_iter(rules.into_iter().map(capped));
    let may_be_lifted = |deny: &&Rule| {
        rules.iter().any(|rule| rule.action != Action::Deny && rule.may_overlap(deny))
    };
    rules.extend(Vec::from_iter(denies.filter(may_be_lifted).cloned()));
    rules
}

/// What `rules` say about the tools of `server`, in rules that touch no other tool.
pub(super) fn about_server(server: &str, rules: &[Rule]) -> Vec<Rule> {
    let prefix = mcp_prefix(server);
    let every_call = rule(&format!("{prefix}*"), "*", Action::Deny);
    let narrowed = |written: &Rule| {
        if written.permission.starts_with(&prefix) {
            Some(written.clone())
        } else if written.covers(&every_call) {
            Some(Rule { action: written.action, ..every_call.clone() })
        } else {
            (written.action != Action::Allow).then(|| every_call.clone())
        }
    };
    rules.iter().filter(|written| written.may_overlap(&every_call)).filter_map(narrowed).collect()
}
