use zuno_diagnostics::{Rule, Severity, is_typo_of, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::permission::{self, Action};
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

use crate::builtin::COUNCIL;
use crate::findings::Findings;
use crate::names::{has_shell_operator, has_wildcard};
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unmatchable-pattern",
    severity: Severity::Warning,
    summary: "A permission pattern does not match what it seems to.",
    explanation: "\
        A pattern must match the whole path, command or agent name, and only `*` and `?` are \
        wildcards. So `secrets/`, `~/notes/*`, `*.{pem,key}`, `git push:*` and `curl * | sh` \
        protect nothing. Neither does a misspelt agent or workflow under `task`. The finding is an \
        error in a rule that denies or asks.",
};

/// Programs whose subcommands have no colon. To a task runner, as in `rake db:*`, a colon is part
/// of a name.
const PROGRAMS_WITHOUT_COLONS: [&str; 5] = ["cargo", "gh", "git", "kubectl", "terraform"];

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for placed in team.policy.lists().flatten() {
        if out.has_room()
            && let Some(help) = correction(team, &placed.rule)
        {
            let finding = RULE.report(format!("rule `{}` never matches", placed.rule));
            let restricts = placed.rule.action != Action::Allow;
            let finding = if restricts { finding.severity(Severity::Error) } else { finding };
            out.push(finding.at(placed.span, "matches nothing").help(help));
        }
    }
}

/// What to write instead, if the rule's pattern is in a syntax that rules do not have.
fn correction(team: &Team, rule: &permission::Rule) -> Option<String> {
    if let Some(bare) = without_lone_quote(&rule.pattern) {
        return Some(format!("a quote is missing; write `\"{bare}\"`"));
    }
    match rule.permission.parse() {
        Ok(Tool::Read | Tool::Edit | Tool::Glob | Tool::Grep) => correct_path(&rule.pattern),
        Ok(Tool::Shell) => correct_command(&rule.pattern),
        Ok(Tool::Task) => correct_child(team, &rule.pattern),
        Ok(Tool::Skill) => {
            closest(&rule.pattern, team.skills.iter().map(|skill| skill.frozen.name.as_str()))
        }
        Ok(Tool::Webfetch) => correct_address(&rule.pattern),
        _ if rule.permission == EXTERNAL_DIRECTORY => correct_path(&rule.pattern),
        _ => None,
    }
}

fn correct_path(pattern: &str) -> Option<String> {
    if let Some(rest) = pattern.strip_prefix("~/").or(pattern.strip_prefix("$HOME/")) {
        return Some(format!(
            "the home folder is not filled in; write the whole path, or `*/{rest}`"
        ));
    }
    if pattern.ends_with('/') {
        return Some(format!("for everything in the folder, write `{pattern}*`"));
    }
    let (_, after_brace) = pattern.split_once('{')?;
    let has_choices = after_brace.contains(',') && after_brace.contains('}');
    has_choices.then(|| "write one rule for each choice".to_owned())
}

fn correct_address(pattern: &str) -> Option<String> {
    let start = pattern.split(['*', '?']).next().unwrap_or_default();
    let may_be_scheme = |scheme: &str| start.starts_with(scheme) || scheme.starts_with(start);
    if may_be_scheme("http://") || may_be_scheme("https://") {
        return None;
    }
    let host = pattern.trim_start_matches("domain:").trim_end_matches(['/', '*']);
    Some(format!("a pattern is matched against the whole address, so write `https://{host}/*`"))
}

fn correct_command(pattern: &str) -> Option<String> {
    if has_shell_operator(pattern) {
        return Some("each command of a line is judged by itself, and a redirection as an `edit`; name one command".to_owned());
    }
    if pattern.contains("  ") && !pattern.contains(['"', '\'']) {
        return Some("a command is matched with one space between its words".to_owned());
    }
    // Other agent programs write `git push:*` for any arguments.
    let command = pattern.strip_suffix(":*")?;
    if let Some((program, _)) = command.split_once(' ')
        && !PROGRAMS_WITHOUT_COLONS.contains(&program)
    {
        return None;
    }
    Some(format!("for any arguments, write `{command} *`"))
}

/// YAML takes a quote for a part of the text unless the text starts with it.
fn without_lone_quote(pattern: &str) -> Option<&str> {
    let bare = pattern.strip_suffix(['"', '\''])?;
    (!bare.contains(['"', '\'']) && bare.ends_with('*')).then_some(bare)
}

/// `task` is asked for an agent's name, for `workflow:NAME` and for `council:NAME`.
fn correct_child(team: &Team, pattern: &str) -> Option<String> {
    let workflows = team.root().workflows();
    if has_wildcard(pattern) || !team.is_unknown_agent(pattern) || workflows.is_faulty() {
        return None;
    }
    let mut groups = Vec::from_iter(workflows.names().map(|name| format!("workflow:{name}")));
    groups.push(format!("council:{COUNCIL}"));
    if workflows.entry(pattern).is_set() {
        return Some(format!("did you mean `workflow:{pattern}`?"));
    }
    // The word before the colon would make any two short names seem close.
    if let Some(name) = pattern.strip_prefix("workflow:") {
        if workflows.entry(name).is_set() {
            return None;
        }
        let meant = workflows.names().find(|known| is_typo_of(name, known));
        let meant = meant.or_else(|| Some(suggest(name, workflows.names())?.name))?;
        return Some(format!("did you mean `workflow:{meant}`?"));
    }
    closest(pattern, team.agent_names().chain(groups.iter().map(String::as_str)))
}

/// A name that is like none of `names` is left alone, since another project may define it.
fn closest<'a>(pattern: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = Vec::from_iter(names);
    if has_wildcard(pattern) || names.contains(&pattern) {
        return None;
    }
    Some(format!("did you mean `{}`?", suggest(pattern, names)?.name))
}
