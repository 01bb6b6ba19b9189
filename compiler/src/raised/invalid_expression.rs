use strum::VariantNames;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Span, suggest};
use zuno_schema::expression::{Function, Problem, SyntaxError};

use super::unknown_name;

pub(crate) static RULE: Rule = Rule {
    id: "invalid-expression",
    severity: Severity::Error,
    summary: "An expression does not parse, or uses a part of CEL that zuno lacks.",
    explanation: "\
        `when`, `assert`, `until`, `in`, `stdin`, the values of `with` and a workflow's `output` \
        are expressions. They use a subset of CEL, the Common Expression Language. Write an \
        expression without `{{ }}` around it. A string inside an expression needs its own quotes.",
};

const MACROS: [&str; 6] = ["has", "all", "exists", "exists_one", "filter", "map"];

/// `text` is the expression under `key`.
pub(crate) fn report(key: &str, text: &str, error: &SyntaxError, span: Span) -> Diagnostic {
    if let Problem::UnknownFunction(name) = &error.problem {
        return unknown_function(name, span);
    }
    let finding =
        RULE.report(format!("`{key}` is not a valid expression: {error}")).at(span, "here");
    let rest = text.get(error.range.start..).unwrap_or_default();
    let word = rest.split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default();
    finding.help(match &error.problem {
        Problem::TooLong | Problem::TooDeep => "move some of the work into a `run` node",
        Problem::Grammar(_) if text.contains("{{") || text.trim_start().starts_with('$') => {
            "write the expression bare, as in `inputs.base`, with no `$` and no `{{ }}`"
        }
        Problem::Grammar(_) if rest.starts_with('=') => "compare with `==`",
        Problem::Grammar(_) if ["and", "or"].contains(&word) || text.starts_with("not ") => {
            "write `&&`, `||` and `!`"
        }
        Problem::Grammar(_) => {
            "this is CEL, in which text has quotes of its own, as in `\"'some text'\"`"
        }
        _ => "write it in the subset of CEL that the manual's page on workflows lists",
    })
}

fn unknown_function(name: &str, span: Span) -> Diagnostic {
    if MACROS.contains(&name) {
        let usage =
            if name == "has" { "has(a.b)".to_owned() } else { format!("list.{name}(x, …)") };
        return RULE.report(format!("`{name}` is called like `{usage}`")).at(span, "here");
    }
    let known = || Function::VARIANTS.iter().copied().chain(MACROS);
    let finding = unknown_name::RULE.report(format!("there is no function `{name}`"));
    let finding = finding.at(span, "no such function");
    if ["len", "length", "count"].contains(&name) {
        return finding.help("did you mean `size`?");
    }
    finding
        .help(format!("the functions are {}", quoted(known())))
        .did_you_mean(name, suggest(name, known()))
}
