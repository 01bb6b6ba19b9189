use zuno_diagnostics::{Change, Diagnostic, FileId, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "syntax-error",
    severity: Severity::Error,
    summary: "A file is not valid JSON, or its front matter is not valid YAML.",
    explanation: "\
        JSON files may contain comments and trailing commas. While one JSON file does not parse, \
        zuno checks only the structure of the other config layers, because any other finding could \
        be wrong. For a missing quote or bracket, zuno uses the lines and their indentation to \
        report where it probably belongs. `--fix` adds quotes around a description that needs \
        them.",
};

/// A quote or a bracket that a text lacks.
pub(crate) struct Missing {
    pub letter: char,
    /// Where it belongs.
    pub offset: usize,
    /// Where the one is that it would close.
    opened: Option<usize>,
}

impl Missing {
    pub(crate) fn opener(letter: char, offset: usize) -> Self {
        Self { letter, offset, opened: None }
    }

    pub(crate) fn closer(letter: char, offset: usize, opened: usize) -> Self {
        Self { letter, offset, opened: Some(opened) }
    }

    /// The same, in a text that has `bytes` more before it.
    pub(crate) fn shifted(self, bytes: usize) -> Self {
        let opened = self.opened.map(|opened| opened + bytes);
        Self { offset: self.offset + bytes, opened, ..self }
    }

    pub(crate) fn added_to(&self, text: &str) -> String {
        let (before, after) = text.split_at(self.offset);
        format!("{before}{}{after}", self.letter)
    }
}

pub(crate) fn missing(&Missing { letter, offset, opened }: &Missing, file: FileId) -> Diagnostic {
    let which = if opened.is_some() { "a closing" } else { "an opening" };
    RULE.report(format!("{which} `{letter}` is missing"))
        .at(Span::new(file, offset..offset), "it seems to belong here")
        .at(opened.map(|opened| Span::new(file, opened..opened + 1)), "to close this one")
        .help(format!("add the `{letter}`"))
}

/// The prose at `span` would be read as it is meant if it were written as `quoted`.
pub(crate) fn unquoted_text(span: Span, quoted: String) -> Diagnostic {
    RULE.report("this text needs quotes")
        .at(span, "YAML does not read this as one text")
        .help("put it in quotes, since `: ` and some first characters have a meaning in YAML")
        .change(Change::Text { span, text: quoted })
}

/// A value starts with `!`. `line` is the text at `span`, and `is_whole` whether that is all of the value.
pub(crate) fn tag(span: Span, line: &str, is_whole: bool) -> Diagnostic {
    let finding = RULE.report("a value that starts with `!` needs quotes");
    let finding = finding
        .at(span, "YAML takes the first word for a tag, and drops it")
        .help("put it in quotes");
    let text = serde_json::Value::from(line).to_string();
    if is_whole { finding.change(Change::Text { span, text }) } else { finding }
}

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
        .help("indent with spaces, and quote text that holds `: ` or starts with `*` or `!`")
}

pub(crate) fn second_document(start: Span) -> Diagnostic {
    report("a second YAML document begins here", start)
        .help("remove the line `---` before it, or give it a file of its own")
}

pub(crate) fn unclosed_front_matter(opening: Span) -> Diagnostic {
    report("the front matter is never closed", opening).help("end it with a line `---`")
}

pub(crate) fn stray_front_matter(line: Span) -> Diagnostic {
    report("this looks like front matter, and is not where front matter goes", line).help(
        "start the file with a line `---`, then the keys, then `---`; end lines with LF or CRLF",
    )
}
