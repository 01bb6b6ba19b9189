use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::permission;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::authority::Policy;

pub(crate) static RULE: Rule = Rule {
    id: "unmatchable-pattern",
    severity: Severity::Warning,
    summary: "A permission pattern does not match what it seems to.",
    explanation: "\
        A pattern is matched against the whole path, command or agent name, and only `*` and `?` \
        are special. So `secrets/`, `*.{pem,key}`, `git push:*` and a misspelt agent under \
        `task` protect nothing.",
};

const NO_COLONS: [&str; 5] = ["cargo", "gh", "git", "kubectl", "terraform"];

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let policy = Policy::new(&team.written);
    for placed in policy.by_agent.values().flatten().chain(&policy.global) {
        if out.has_room()
            && let Some(help) = correction(team, &placed.rule)
        {
            let finding = RULE.report(format!("rule `{}` never matches", placed.rule));
            out.push(finding.at(placed.span, "matches nothing").help(help));
        }
    }
}

fn correction(team: &Team, rule: &permission::Rule) -> Option<String> {
    let pattern = rule.pattern.as_str();
    let has_choices = || {
        pattern.split_once('{').is_some_and(|(_, rest)| rest.contains(',') && rest.contains('}'))
    };
    match rule.permission.as_str() {
        "read" | "edit" | "glob" | "grep" | "external_directory" if pattern.ends_with('/') => {
            Some(format!("for everything in the folder, write `{pattern}*`"))
        }
        "read" | "edit" | "glob" | "grep" | "external_directory" if has_choices() => {
            Some("write one rule for each choice".to_owned())
        }
        // To a task runner, as in `rake db:*`, a colon is part of a name.
        "shell"
            if pattern.split_once(' ').is_none_or(|(program, _)| NO_COLONS.contains(&program)) =>
        {
            Some(format!("for any arguments, write `{} *`", pattern.strip_suffix(":*")?))
        }
        "task" if !pattern.contains(['*', '?', ':']) && team.is_unknown_agent(pattern) => {
            Some(format!("did you mean `{}`?", suggest(pattern, team.agent_names())?.name))
        }
        _ => None,
    }
}
