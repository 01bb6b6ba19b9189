//! What Claude Code writes between the brackets of a rule, as our patterns.
//!
//! Its paths are those of `.gitignore`, where `*` stops at a slash. Ours does not, so most have no
//! exact counterpart: a restriction gets patterns that match more, and an allow may get none.

use zuno_schema::permission::Action;

pub(super) fn command(written: &str, action: Action) -> Vec<String> {
    match written.strip_suffix(":*") {
        _ if action == Action::Allow && written.contains('?') => Vec::new(),
        Some(start) if action == Action::Allow => vec![format!("{start} *")],
        Some(start) => vec![format!("{start}*")],
        None => vec![written.to_owned()],
    }
}

pub(super) fn address(written: &str, action: Action) -> Vec<String> {
    let host =
        written.strip_prefix("domain:").unwrap_or(written).trim_end_matches('.').to_lowercase();
    if host == "*" {
        vec![host]
    } else if action != Action::Allow {
        vec![format!("*{}*", host.trim_matches('*'))]
    } else if host.contains(['*', '?', '/']) {
        Vec::new()
    } else {
        vec![format!("https://{host}/*")]
    }
}

pub(super) fn path(written: &str, action: Action) -> Vec<String> {
    if action == Action::Allow { Vec::from_iter(exact_path(written)) } else { wider_paths(written) }
}

fn exact_path(written: &str) -> Option<String> {
    let path = without_anchor(written);
    let (folder, below) = path.split_once("**").unwrap_or((path, ""));
    let is_plain =
        |text: &str| !text.contains(['*', '?', '[', '{', '\\', '!', '~']) && !text.contains("..");
    let ending = if below.is_empty() { "" } else { below.strip_prefix("/*")? };
    if !is_plain(folder) || !is_plain(ending) || ending.contains('/') {
        return None;
    }
    match (folder.ends_with('/'), path.contains("**")) {
        (true, _) => Some(format!("{folder}*{ending}")),
        (false, false) => Some(folder.to_owned()),
        (false, true) => folder.is_empty().then(|| format!("*{ending}")),
    }
}

fn wider_paths(written: &str) -> Vec<String> {
    let anywhere = written.strip_prefix("**/").or(written.strip_prefix("./**/"));
    let in_home = written.strip_prefix("~/");
    let path = anywhere.or(in_home).unwrap_or(without_anchor(written));
    let mut pattern = path.replace("**/", "*").replace("**", "*");
    if let (Some(start), Some(end)) =
        (pattern.find(['[', '{', '\\']), pattern.rfind([']', '}', '\\']))
        && start <= end
    {
        pattern.replace_range(start..=end, "*");
    }
    if pattern.ends_with('/') || pattern.is_empty() {
        pattern.push('*');
    }
    let is_anchored = written.starts_with('/')
        || (written.starts_with("./") && path.contains('/') && anywhere.is_none());
    // `*/` matches the top of the project too.
    if !is_anchored && !pattern.starts_with('*') {
        pattern.insert_str(0, "*/");
    }
    if pattern.ends_with('*') {
        return vec![pattern];
    }
    // Any name may be a folder's.
    let below = format!("{pattern}/*");
    vec![pattern, below]
}

/// `//` starts at the top of the file system, and `/` and `./` at the project.
fn without_anchor(path: &str) -> &str {
    path.strip_prefix('/').or(path.strip_prefix("./")).unwrap_or(path)
}
