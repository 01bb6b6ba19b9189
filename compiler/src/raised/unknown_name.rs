use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Span, suggest};
use zuno_schema::expression::Variable;
use zuno_schema::plan::path::BadPath;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-name",
    severity: Severity::Error,
    summary: "An expression or a test names a variable, a node, a field or a function that does not exist.",
    explanation: "\
        An input or an output has only the fields that its schema declares. A node can refer to \
        the other nodes of its own group, and to the nodes of the groups and the workflow that \
        contain that group. If a name contains `-`, write it as `nodes['my-node']`.",
};

/// `known` are the variables in sight and `nodes` the nodes. `is_alone` says whether the name is
/// the whole expression.
pub(crate) fn variable(
    variable: &Variable,
    is_alone: bool,
    known: &[String],
    nodes: &[&str],
    span: Span,
) -> Diagnostic {
    let name = variable.to_string();
    let finding = RULE.report(format!("there is no `{name}` here")).at(span, "unknown name");
    let help = match variable {
        Variable::Item => "`item` exists under `forEach`, but not in its `in` or the node's `when`",
        Variable::Index => "`index` exists under `forEach` and `repeat`",
        Variable::Previous => "`previous` exists under `repeat`",
        Variable::Output | Variable::Denials => &format!(
            "a node's own is there in `assert` and `until`; another's is `nodes.ID.{name}`"
        ),
        Variable::ExitCode => {
            "a command's own is there in `assert` and `until`; another's is `nodes.ID.exitCode`"
        }
        _ if nodes.contains(&name.as_str()) => &format!("did you mean `nodes.{name}`?"),
        _ => {
            let mut help = format!("the names here are {}", quoted(known));
            if is_alone {
                help += &format!("; for the text itself, write `\"'{name}'\"`");
            }
            let meant = suggest(&name, known.iter().map(String::as_str));
            return finding.help(help).did_you_mean(&name, meant);
        }
    };
    finding.help(help)
}

/// For the path `written` in a test.
pub(crate) fn path(written: &str, bad: &BadPath, span: Span) -> Diagnostic {
    let bare =
        bad.known.iter().map(|known| known.split_once("[0 to ").map_or(&**known, |(bare, _)| bare));
    let mut help = format!("the paths here are {}", quoted(&bad.known));
    if written.contains('/') {
        help += "; a dot leads to a node inside one, as in `group.member`";
    }
    RULE.report(format!("there is no node at `{written}`"))
        .at(span, "no such path")
        .help(help)
        .did_you_mean(written, suggest(written, bare))
}
