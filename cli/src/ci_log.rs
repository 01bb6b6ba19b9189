//! Keeps what zuno prints from being read as a command by a CI runner.
//!
//! Runners act on markers in a job's output: GitHub Actions on `::name` at the start of a line and
//! on `##[name]` anywhere, Azure Pipelines on `##vso[`, and TeamCity on `##teamcity[`. Any line may
//! quote a model, a provider or a repository, so this is applied where the text leaves.

use std::sync::LazyLock;

/// Each of those runners sets its variable.
const RUNNER_VARIABLES: [&str; 3] = ["GITHUB_ACTIONS", "TF_BUILD", "TEAMCITY_VERSION"];
/// What comes before the bracket in a marker.
const MARKERS: [&str; 3] = ["##", "##vso", "##teamcity"];

pub(crate) fn is_under_a_runner() -> bool {
    static IS_SET: LazyLock<bool> =
        LazyLock::new(|| RUNNER_VARIABLES.iter().any(|name| std::env::var_os(name).is_some()));
    *IS_SET
}

/// Makes whole lines harmless. JSON keeps its value, since none of its lines starts with a colon.
pub(crate) fn defuse(lines: &str) -> String {
    let mut safe = String::with_capacity(lines.len());
    for line in lines.split_inclusive(['\n', '\r']) {
        if line.trim_start().starts_with("::") {
            safe += &line.replacen("::", "\\::", 1);
        } else {
            safe += line;
        }
    }
    break_markers(safe)
}

/// Writes the bracket of each marker as JSON would escape it.
pub(crate) fn break_markers(text: String) -> String {
    if !text.contains("##") {
        return text;
    }
    MARKERS
        .iter()
        .fold(text, |text, start| text.replace(&format!("{start}["), &format!("{start}\\u005b")))
}
