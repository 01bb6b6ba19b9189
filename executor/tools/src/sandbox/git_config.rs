//! Reads the little of a Git config file that decides which programs Git starts.
//!
//! See <https://git-scm.com/docs/git-config#_syntax>. Values that span lines are not understood.

/// The keys that `git init`, `git clone` and a first commit write. None of them names a program.
const PLAIN_KEYS: &[&str] = &[
    "branch.merge",
    "branch.rebase",
    "branch.remote",
    "commit.gpgsign",
    "core.autocrlf",
    "core.bare",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.repositoryformatversion",
    "core.symlinks",
    "extensions.objectformat",
    "extensions.refstorage",
    "pull.rebase",
    "push.default",
    "remote.fetch",
    "remote.tagopt",
    "remote.url",
    "submodule.active",
    "submodule.url",
    "user.email",
    "user.name",
];

/// Each setting as `section.key` in lowercase, without its subsection, and its value.
pub(super) fn settings(text: &str) -> Vec<(String, &str)> {
    let (mut section, mut found) = ("", Vec::new());
    for mut line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = header.split([' ', '\t', '.']).next().unwrap_or_default();
            line = rest.trim();
        }
        if !line.is_empty() && !line.starts_with(['#', ';']) {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            let name = format!("{section}.{}", key.trim()).to_lowercase();
            found.push((name, without_comment(value).trim().trim_matches('"')));
        }
    }
    found
}

fn without_comment(value: &str) -> &str {
    let mut is_quoted = false;
    for (at, letter) in value.char_indices() {
        match letter {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => return &value[..at],
            _ => {}
        }
    }
    value
}

/// Whether the file surely sets nothing but plain keys.
pub(super) fn is_plain(text: &str) -> bool {
    // These could make Git see other lines or sections than are seen here.
    let is_unusual = |line: &str| {
        let line = line.trim();
        line.contains(['\\', '\r'])
            || (line.starts_with('[') && line.find(']') != Some(line.len() - 1))
    };
    !text.lines().any(is_unusual)
        && settings(text).iter().all(|(key, _)| PLAIN_KEYS.contains(&key.as_str()))
}

#[cfg(test)]
mod tests {
    use super::is_plain;

    #[test]
    fn only_a_config_that_starts_no_program_is_plain() {
        assert!(is_plain(
            "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://a.example\n"
        ));
        for text in [
            "[core]\nfsmonitor = x",
            "[Core] FSMonitor = x",
            "[user] [core] pager = x",
            "[include]\npath = x",
            "[remote \"a]#\"] uploadpack = x",
            "[alias]\nx = a\\\n[user]\nname = !x",
        ] {
            assert!(!is_plain(text), "{text}");
        }
    }
}
