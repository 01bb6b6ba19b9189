use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "invalid-skill",
    severity: Severity::Warning,
    summary: "A `SKILL.md` has faulty front matter.",
    explanation: "\
        A skill needs YAML front matter with a `name`. If it has a `description`, the description \
        must be text. Skills are often shared between tools, so zuno skips a faulty skill instead \
        of stopping every run.",
};

pub(crate) fn needs_text(key: &str, span: Span) -> Diagnostic {
    RULE.report(format!("this skill is left out: its `{key}` must be text"))
        .at(span, "in this front matter")
        .help("start the file with `name` and `description` between two `---` lines")
}

/// Turns a fault that would be an error in a config file into this rule's warning.
pub(crate) fn from_fault(fault: Diagnostic, is_left_out: bool) -> Diagnostic {
    let outcome = if is_left_out { "this skill is left out: " } else { "" };
    let message = format!("{outcome}{}", fault.message);
    Diagnostic { rule: &RULE, severity: RULE.severity, message, ..fault }
}
