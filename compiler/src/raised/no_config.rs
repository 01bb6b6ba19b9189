use zuno_diagnostics::{Diagnostic, Rule, Severity};

pub(crate) static RULE: Rule = Rule {
    id: "no-config",
    severity: Severity::Error,
    summary: "There is no config.",
    explanation: "\
        zuno looks for `zuno.json` or `zuno.jsonc` from the top of the Git worktree down to the \
        working folder, in `.zuno/` over the same walk, and in the user's own config folders. It \
        has no built-in model, so without config there is nothing to run. `zuno init` writes a \
        starter.",
};

pub(crate) fn report() -> Diagnostic {
    RULE.report("no `zuno.json` or `zuno.jsonc` was found here or in the user's config")
        .help("run `zuno init` to write one, or name a file with `--config`")
}
