use zuno_diagnostics::{Diagnostic, Rule, Severity};

pub(crate) static RULE: Rule = Rule {
    id: "no-config",
    severity: Severity::Error,
    summary: "There is no config.",
    explanation: "\
        zuno looks for `zuno.json` or `zuno.jsonc` in each folder from the top of the Git worktree \
        down to the working folder, and in the `.zuno/` of each of those folders. It also looks in \
        your own config folders. zuno has no built-in model, so it cannot run anything without a \
        config. `zuno init` writes a starter config.",
};

pub(crate) fn report() -> Diagnostic {
    RULE.report("no `zuno.json` or `zuno.jsonc` was found here or in the user's config")
        .help("run `zuno init` to write one, or name a file with `--config`")
}
