//! Keys that other agent programs use, or that are written in the wrong place.

/// A kind of object, keys that people write in it, and what to write instead.
const ADVICE: &[(&str, &[&str], &str)] = &[
    ("Config", &["mcpservers"], "use `mcp`"),
    ("Config", &["apikey", "baseurl"], "it goes under `provider.<name>.options`"),
    ("Config", &["retry"], "it goes under `provider.<name>`"),
    ("Provider", &["apikey", "baseurl", "timeout"], "it goes under `options`"),
    ("Model", &["context", "contextwindow", "contextlength"], "use `limit.context`"),
    ("Model", &["maxtokens", "maxoutputtokens"], "use `limit.output`"),
    ("Agent", &["rules"], "it goes under `permission`"),
    ("Agent", &["allowedtools"], "use `tools`"),
    ("Agent", &["disallowedtools", "deniedtools"], "deny them under `permission.rules`"),
    ("Agent", &["permissionmode"], "use `permission.mode`"),
    ("Agent", &["enabled"], "use `disable`"),
    ("Agent", &["systemprompt"], "use `prompt`"),
    ("Agent", &["skills"], "use `requiredSkills`"),
    ("Agent", &["subagents"], "use `delegates`"),
    ("Agent", &["maxsteps", "maxturns", "maxiterations"], "use `steps`"),
    ("McpServer", &["args"], "`command` is a list of the program and its arguments"),
    ("McpServer", &["env"], "use `environment`"),
    ("McpServer", &["disabled"], "use `enabled`"),
];

/// `definition` is the object's name in the config schema.
pub(super) fn advice(definition: &str, key: &str) -> Option<&'static str> {
    let key = key.to_lowercase().replace(['_', '-'], "");
    let mut known = ADVICE.iter().filter(|(owner, ..)| *owner == definition);
    known.find(|(_, keys, _)| keys.contains(&key.as_str())).map(|(.., advice)| *advice)
}
