use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::permission;
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

use crate::findings::Findings;
use crate::names::has_wildcard;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unmatchable-pattern",
    severity: Severity::Warning,
    summary: "A permission pattern does not match what it seems to.",
    explanation: "\
        A pattern is matched against the whole path, command or agent name, and only `*` and `?` \
        are special. So `secrets/`, `*.{pem,key}`, `git push:*` and a misspelt agent under \
        `task` protect nothing.",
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
            out.push(finding.at(placed.span, "matches nothing").help(help));
        }
    }
}

/// What to write instead, if the rule's pattern is in a syntax that rules do not have.
fn correction(team: &Team, rule: &permission::Rule) -> Option<String> {
    match rule.permission.parse() {
        Ok(Tool::Read | Tool::Edit | Tool::Glob | Tool::Grep) => correct_path(&rule.pattern),
        Ok(Tool::Shell) => correct_command(&rule.pattern),
        Ok(Tool::Task) => correct_agent(team, &rule.pattern),
        _ if rule.permission == EXTERNAL_DIRECTORY => correct_path(&rule.pattern),
        _ => None,
    }
}

fn correct_path(pattern: &str) -> Option<String> {
    if pattern.ends_with('/') {
        return Some(format!("for everything in the folder, write `{pattern}*`"));
    }
    let (_, after_brace) = pattern.split_once('{')?;
    let has_choices = after_brace.contains(',') && after_brace.contains('}');
    has_choices.then(|| "write one rule for each choice".to_owned())
}

/// Other agent programs write `git push:*` for any arguments.
fn correct_command(pattern: &str) -> Option<String> {
    let command = pattern.strip_suffix(":*")?;
    if let Some((program, _)) = command.split_once(' ')
        && !PROGRAMS_WITHOUT_COLONS.contains(&program)
    {
        return None;
    }
    Some(format!("for any arguments, write `{command} *`"))
}

/// A pattern with a colon, such as `workflow:review`, names no agent.
fn correct_agent(team: &Team, pattern: &str) -> Option<String> {
    if has_wildcard(pattern) || pattern.contains(':') || !team.is_unknown_agent(pattern) {
        return None;
    }
    Some(format!("did you mean `{}`?", suggest(pattern, team.agent_names())?.name))
}
