use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "syntax-error",
    severity: Severity::Error,
    summary: "A file is not valid JSON, or its front matter is not valid YAML.",
    explanation: "\
        JSON files may hold comments and trailing commas. While a \
        JSON layer does not parse, only the structure of the other layers is checked, because \
        any other conclusion could be wrong.",
};

pub(crate) fn report(message: &str, span: Span) -> Diagnostic {
    let mut letters = message.chars();
    let first = letters.next().into_iter().flat_map(char::to_lowercase);
    RULE.report(String::from_iter(first.chain(letters))).at(span, "here")
}

pub(crate) fn in_json(message: &str, span: Span, text: &str) -> Diagnostic {
    let help = match text.get(span.range().start..).and_then(|rest| rest.chars().next()) {
        Some('“' | '”' | '‘' | '’' | '\'') => "JSON strings take straight double quotes",
        Some('#') => "comments start with `//`",
        Some('\0') => "save the file as UTF-8",
        _ => "look for a missing quote, comma, colon or bracket here or just before",
    };
    report(message, span).help(help)
}

pub(crate) fn in_yaml(message: &str, span: Span) -> Diagnostic {
    // The parser counts lines from the start of the front matter; the label has the true place.
    let message = message.split(" at line ").next().unwrap_or(message);
    report(message, span)
        .help("indent with spaces, and quote text that holds `: ` or starts with `*`")
}

pub(crate) fn unclosed_front_matter(opening: Span) -> Diagnostic {
    report("the front matter is never closed", opening).help("end it with a line `---`")
}

pub(crate) fn stray_front_matter(line: Span) -> Diagnostic {
    report("this looks like front matter, and is not where front matter goes", line).help(
        "start the file with a line `---`, then the keys, then `---`; end lines with LF or CRLF",
    )
}
