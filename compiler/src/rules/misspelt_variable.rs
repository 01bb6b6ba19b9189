use std::collections::BTreeSet;

use zuno_diagnostics::{Rule, Severity, is_typo_of};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "misspelt-variable",
    severity: Severity::Warning,
    summary: "A command reads a variable that is one slip away from a name in its `with`.",
    explanation: "\
        The shell treats a variable that is not set as empty. If `with` sets `FOLDER` and the \
        command is `rm -r \"$FOLDR/\"`, the command still runs, with an empty string in place of \
        the folder.",
};

/// How many variables each name is compared with. It keeps the search linear.
const MAX_COMPARED: usize = 64;

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for node in team.written.nodes().filter(|node| node.with().is_set()) {
        let Some((line, span)) = node.run().line().spanned_text() else { continue };
        let read = variables_in(line);
        for (given, value) in node.with().entries().filter(|(name, _)| !read.contains(name)) {
            let is_meant =
                |name: &&&str| is_typo_of(name, given) && !node.with().entry(name).is_set();
            if out.has_room()
                && let Some(name) = read.iter().take(MAX_COMPARED).find(is_meant)
            {
                out.push(
                    RULE.report(format!(
                        "node `{}` is given `{given}`, and reads `${name}`",
                        node.name()
                    ))
                    .at(value.key_span(), "never read")
                    .at(span, format!("`${name}` is empty here"))
                    .help("spell both alike"),
                );
            }
        }
    }
}

/// The names in `$NAME` and `${NAME}`.
fn variables_in(line: &str) -> BTreeSet<&str> {
    let ends_name = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let after_dollars = line.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
    // Names of one or two letters are all a slip away from each other.
    after_dollars
        .filter_map(|rest| rest.split(ends_name).next())
        .filter(|name| name.len() > 2)
        .collect()
}
