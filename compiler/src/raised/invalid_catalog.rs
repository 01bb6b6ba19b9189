use zuno_diagnostics::{Diagnostic, Rule, Severity};

pub(crate) static RULE: Rule = Rule {
    id: "invalid-catalog",
    severity: Severity::Error,
    summary: "The catalog file is not in the models.dev format.",
    explanation: "\
        `--catalog` takes the file that models.dev serves as `api.json`: an object of providers, \
        each with `models`. `zuno models --refresh` downloads it into the cache.",
};

pub(crate) fn report(name: &str, error: &serde_json::Error) -> Diagnostic {
    RULE.report(format!("`{name}` is not a models.dev catalog: {error}"))
        .help("fetch it again with `zuno models --refresh`, or name another with `--catalog`")
}
