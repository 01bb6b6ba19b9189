use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

use crate::tree::Extent;

pub(crate) static RULE: Rule = Rule {
    id: "too-large",
    severity: Severity::Error,
    summary: "The config is past a limit on its size.",
    explanation: "\
        All config layers together may contain 500,000 values and 5,000 agents. One list may \
        contain 1,000 permission rules. Each agent gets its own copy of the global rules, and of \
        each route that it can inherit or be given. There may be 250,000 copies of rules, and \
        250,000 copies of routes. Each route also gets a copy of the request options, and each \
        model gets a copy of the headers. With all these copies, the plan may have 256 MiB and \
        4,000,000 values, which is the most that `zuno exec` reads. The layers may contain 160 MiB \
        of text after their aliases and variables are expanded. The key paths of all values may \
        add up to 256 MiB. Values may be nested 64 levels deep. Front matter may have 256 KiB, and \
        250,000 values after its aliases are expanded.",
};

/// In all layers together.
pub(crate) const MAX_VALUES: usize = 500_000;
/// In all layers together. Files alone cannot pass it, but YAML aliases and variables repeat text.
pub(crate) const MAX_TEXT_BYTES: usize = 160 << 20;
/// A key is repeated for each value below it: in the origin of a rule, in the id of a model, in
/// `zuno debug config` and in findings.
const MAX_PATH_BYTES: u64 = 256 << 20;
pub(crate) const MAX_AGENTS: usize = 5000;
/// Global, or of one agent.
pub(crate) const MAX_RULES: usize = 1000;
/// Of global rules in agents, and of routes in agents.
pub(crate) const MAX_COPIES: usize = 250_000;

/// `what` is the unit of `limit` and the thing that it limits.
pub(crate) fn report(limit: usize, what: &str, span: Span) -> Diagnostic {
    RULE.report(format!("the config is past the limit of {limit} {what}"))
        .at(span, "too much")
        .help("make it smaller; several teams can each have a config, chosen with `--config`")
}

pub(crate) fn report_plan(limit: &str, copied_for: Option<Span>) -> Diagnostic {
    RULE.report(format!("the plan would be past the limit of {limit}, and could not be run"))
        .at(copied_for, "each of these gets its own copies")
        .help(
            "shorten the global rules, request options and headers, or use fewer agents and models",
        )
}

/// Checks the layers so far, of which the last is at `span`.
pub(crate) fn check_layers(
    total: Extent,
    inlined_bytes: usize,
    span: Span,
) -> Result<(), Box<Diagnostic>> {
    match passed_limit(total, inlined_bytes) {
        Some((limit, what)) => Err(report(limit, what, span).into()),
        None => Ok(()),
    }
}

/// Checks the tests so far, of which the last is at `span`.
pub(crate) fn check_tests(total: Extent, span: Span) -> Result<(), Box<Diagnostic>> {
    let Some((limit, what)) = passed_limit(total, 0) else { return Ok(()) };
    let finding =
        RULE.report(format!("this test takes the tests past their limit of {limit} {what}"));
    Err(finding.at(span, "too much").help("shorten the outputs of its stand-ins").into())
}

fn passed_limit(total: Extent, inlined_bytes: usize) -> Option<(usize, &'static str)> {
    Some(if total.values > MAX_VALUES {
        (MAX_VALUES, "values")
    } else if total.text_bytes + inlined_bytes > MAX_TEXT_BYTES {
        (MAX_TEXT_BYTES >> 20, "MiB of text, with its aliases and variables expanded")
    } else if total.path_bytes > MAX_PATH_BYTES {
        ((MAX_PATH_BYTES >> 20) as usize, "MiB of keys, each counted for every value below it")
    } else {
        return None;
    })
}
