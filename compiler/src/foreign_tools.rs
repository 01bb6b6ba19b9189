//! The names that Claude Code and opencode give their tools.

use zuno_schema::tool::{NOT_PROVIDED, OTHER_PERMISSIONS, Tool};

/// Their names in lowercase, with ours for the same job.
const OTHER_NAMES: [(&str, &str); 10] = [
    ("agent", "task"),
    ("askuserquestion", "question"),
    ("bash", "shell"),
    ("fetch", "webfetch"),
    ("ls", "list"),
    ("multiedit", "edit"),
    ("patch", "edit"),
    ("todoread", "todo_get"),
    ("todowrite", "todo_update"),
    ("websearch", "web_search"),
];

/// Their tools for which the Zuno format has nothing, in lowercase.
const WITHOUT_COUNTERPART: [&str; 15] = [
    "bashoutput",
    "codesearch",
    "enterplanmode",
    "exitplanmode",
    "killbash",
    "killshell",
    "notebookedit",
    "notebookread",
    "sendmessage",
    "slashcommand",
    "taskcreate",
    "taskget",
    "tasklist",
    "taskoutput",
    "taskupdate",
];

/// Every name that the Zuno format lets a rule have, apart from those of MCP tools.
pub(crate) fn known_names() -> impl Iterator<Item = &'static str> {
    let native = Tool::ALL.iter().map(|tool| tool.name());
    native.chain(NOT_PROVIDED.iter().chain(OTHER_PERMISSIONS).copied())
}

/// Our name for the tool that is called `name`, here or in another program.
pub(crate) fn our_name(name: &str) -> Option<&'static str> {
    let own = Tool::ALL.iter().map(|tool| tool.name()).chain(NOT_PROVIDED.iter().copied());
    let mut names = own.map(|own| (own, own)).chain(OTHER_NAMES);
    names.find(|(theirs, _)| name.eq_ignore_ascii_case(theirs)).map(|(_, ours)| ours)
}

/// The key under which our rules govern that tool. An unknown name stays as it is.
pub(crate) fn our_permission(name: &str) -> &str {
    match our_name(name) {
        Some(ours) => ours.parse().map_or(ours, Tool::permission),
        None => name,
    }
}

/// Whether `name` is a tool that only another program has.
pub(crate) fn has_no_counterpart(name: &str) -> bool {
    WITHOUT_COUNTERPART.iter().any(|theirs| name.eq_ignore_ascii_case(theirs))
}

/// `names` as we spell them, each once.
pub(crate) fn our_list<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let ours = names.into_iter().map(|name| our_name(name).unwrap_or(name));
    indexmap::IndexSet::<&str>::from_iter(ours).into_iter().collect()
}

/// The items of a list like `Read, Bash(git add, git log)`. A comma in brackets does not end one.
pub(crate) fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let items = text.split(|letter| {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter == ',' && depth == 0
    });
    items.map(str::trim).filter(|item| !item.is_empty()).collect()
}
