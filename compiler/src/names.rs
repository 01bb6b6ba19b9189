//! Checks on names that several stages share.

use std::collections::HashMap;

use zuno_diagnostics::Span;

/// Whether `name` can be the name of an environment variable.
pub(crate) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// Whether `name` is a pattern that can match other names than itself.
pub(crate) fn has_wildcard(name: &str) -> bool {
    name.contains(['*', '?'])
}

/// Whether a pattern for `shell` spans several commands, or has a redirection. An operator that
/// touches a word may be a part of an argument.
pub(crate) fn has_shell_operator(pattern: &str) -> bool {
    let is_operator = |word: &str| {
        ["|", "||", "&&", "&", ";", ">", ">>", "<", "2>", "&>"].contains(&word.trim_matches('*'))
    };
    !pattern.contains(['"', '\''])
        && !pattern.contains("-exec")
        && pattern.split(' ').any(is_operator)
}

/// Each name that was seen before, with its span and the span of its first appearance.
pub(crate) fn repeats<'a>(
    names: impl Iterator<Item = (&'a str, Span)>,
) -> impl Iterator<Item = (&'a str, Span, Span)> {
    let mut first_spans = HashMap::new();
    names.filter_map(move |(name, span)| {
        let first = *first_spans.entry(name).or_insert(span);
        (first != span).then_some((name, span, first))
    })
}

/// Whether a shell, the loader or a common interpreter takes the variable `name` for code, or for
/// the place of code.
pub(crate) fn decides_what_runs(name: &str) -> bool {
    const NAMES: [&str; 17] = [
        "PATH",
        "HOME",
        "TMPDIR",
        "ENV",
        "IFS",
        "PS4",
        "CDPATH",
        "SHELLOPTS",
        "BASHOPTS",
        "ZDOTDIR",
        "NODE_OPTIONS",
        "PYTHONPATH",
        "PERL5OPT",
        "RUBYOPT",
        "GIT_SSH_COMMAND",
        "GIT_EXTERNAL_DIFF",
        "GIT_EXEC_PATH",
    ];
    NAMES.contains(&name)
        || ["BASH_", "LD_", "GIT_CONFIG"].iter().any(|start| name.starts_with(start))
}
