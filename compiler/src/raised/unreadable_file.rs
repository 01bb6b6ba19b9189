use std::io;

use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "unreadable-file",
    severity: Severity::Error,
    summary: "A file that takes part in the config cannot be read.",
    explanation: "\
        If zuno skipped the file, agents would run without the routes or rules in it. The file \
        must exist, be a regular file of at most 32 MiB, and be UTF-8. A byte-order mark and CRLF \
        line endings are fine. The path in `{file:PATH}` is relative to the file that contains the \
        reference.",
};

pub(crate) fn report(name: &str, error: &io::Error, named_at: Option<Span>) -> Diagnostic {
    let (cause, help) = match error.kind() {
        io::ErrorKind::NotFound => ("it does not exist".into(), "create it, or correct the path"),
        io::ErrorKind::InvalidData => ("it is not UTF-8 text".into(), "save it as UTF-8"),
        io::ErrorKind::FileTooLarge => (error.to_string(), "make it smaller, or leave it out"),
        _ => (error.to_string(), "put a readable text file there, or move this one away"),
    };
    RULE.report(format!("cannot read `{name}`: {cause}")).at(named_at, "named here").help(help)
}
