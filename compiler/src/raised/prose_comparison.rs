use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "prose-comparison",
    severity: Severity::Error,
    summary: "A model's free text is compared with a literal.",
    explanation: "\
        Free text is unreliable to compare. A model that is told to say `yes` may say `Yes.`, and \
        a model that is told to end with `DONE` may also write `not DONE yet`. Give the node an \
        `output` schema with a boolean or an `enum`, or decide by a command's exit code. The \
        finding is only a warning for a search with `contains`, `startsWith`, `endsWith` or \
        `matches`.",
};

const HELP: &str = "give the node an `output` schema with a boolean or an `enum`, and test that";

pub(crate) fn equality(text: &str, span: Span) -> Diagnostic {
    let finding = RULE.report(format!("`{text}` is a model's free text"));
    finding.at(span, "it will seldom be exactly this").help(HELP)
}

pub(crate) fn search(text: &str, span: Span) -> Diagnostic {
    let finding = RULE.report(format!("`{text}` is a model's free text"));
    finding
        .at(span, "it can hold this and mean the opposite")
        .help(HELP)
        .severity(Severity::Warning)
}
