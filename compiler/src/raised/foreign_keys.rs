//! Keys that other agent programs use, or that are written in the wrong place.

/// Keys that people write in one kind of object, and what to write instead. The keys are in
/// lowercase, without `_` and `-`.
pub(crate) type ForeignKeys = &'static [(&'static [&'static str], &'static str)];

pub(crate) const IN_CONFIG: ForeignKeys = &[
    (&["mcpservers"], "use `mcp`"),
    (&["apikey", "baseurl"], "it goes under `provider.<name>.options`"),
    (&["retry"], "it goes under `provider.<name>`"),
];

pub(crate) const IN_PROVIDER: ForeignKeys =
    &[(&["apikey", "baseurl", "timeout"], "it goes under `options`")];

pub(crate) const IN_MODEL: ForeignKeys = &[
    (&["context", "contextwindow", "contextlength"], "use `limit.context`"),
    (&["maxtokens", "maxoutputtokens"], "use `limit.output`"),
];

const ON_THE_PROVIDER: (&[&str], &str) = (
    &["baseurl", "apibase", "apiurl", "apikey"],
    "an address and a key go under `provider.<name>.options`",
);

pub(crate) const GUARDS_IN_MODEL: ForeignKeys = &[ON_THE_PROVIDER];

pub(crate) const GUARDS_IN_OPTIONS: ForeignKeys = &[
    ON_THE_PROVIDER,
    (
        &["permission", "permissions", "allowedtools", "disallowedtools"],
        "`options` are sent to the provider; restrict an agent with its own `permission.rules`",
    ),
];

pub(crate) const GUARDS_IN_PROVIDER_OPTIONS: ForeignKeys = &[(
    &["apibase", "apibaseurl", "apiendpoint", "apihost", "apiurl", "basepath", "host", "url"],
    "use `baseURL`; without it, requests go to the transport's default host",
)];

/// The keys that would take something away from an agent, if they were read.
pub(crate) const GUARDS_IN_AGENT: ForeignKeys = &[
    (&["allowedtools", "allowtools", "enabledtools"], "use `tools`"),
    (
        &[
            "blockedtools",
            "disallowedtools",
            "deniedtools",
            "excludedtools",
            "restrictedtools",
            "disabledtools",
            "excludetools",
            "forbiddentools",
            "deny",
        ],
        "deny them under `permission.rules`",
    ),
    ON_THE_PROVIDER,
    (&["readonly"], "deny `edit` and `shell` under `permission.rules`"),
    (&["permissionmode"], "use `permission.mode` and `permission.rules`"),
    (&["enabled", "disabled"], "use `disable`"),
    (&["subagents"], "use `delegates`"),
    (&["maxturns", "maxiterations"], "use `steps`"),
    (&["isolation"], "use `isolation` on a workflow's node, or `zuno run --worktree`"),
    (&["sandbox", "sandboxmode"], "use the top-level `sandbox`, which holds for every agent"),
];

pub(crate) const IN_AGENT: ForeignKeys = &[
    (&["systemprompt"], "use `prompt`"),
    (&["skills"], "use `requiredSkills`"),
    (&["mcpservers"], "declare them under the top-level `mcp`"),
    (&["hooks"], "zuno runs no hooks; use `permission.rules`, or a `run` node in a workflow"),
    (
        &["memory", "background", "initialprompt", "argumenthint", "subtask", "handoffs"],
        "zuno has no such setting, and does not send it to the provider; remove it",
    ),
];

pub(crate) const GUARDS_IN_MCP_SERVER: ForeignKeys = &[
    (&["disabled"], "use `enabled`"),
    (
        &["allowedtools", "includetools", "disabledtools", "excludetools"],
        "write rules for `<server>_<tool>` under `permission.rules`",
    ),
];

pub(crate) const IN_MCP_SERVER: ForeignKeys = &[
    (&["args"], "`command` is a list of the program and its arguments"),
    (&["env"], "use `environment`"),
];

pub(crate) const IN_NODE: ForeignKeys = &[
    (&["if", "condition"], "use `when`"),
    (&["needs", "after"], "use `dependsOn`"),
    (&["env", "environment", "inputs"], "use `with`"),
    (&["steps"], "use `nodes`"),
    (&["command", "script", "bash", "shell"], "use `run`"),
    (&["uses"], "use `workflow`"),
    (&["matrix", "strategy", "fanout", "withparam"], "use `forEach`"),
    (&["loop", "while", "retry", "retries"], "use `repeat`"),
    (&["until"], "it goes under `repeat`"),
    (&["network"], "it goes under `sandbox`"),
    (&["timeoutminutes"], "use `timeoutMs`"),
];

pub(crate) const IN_WORKFLOW: ForeignKeys =
    &[(&["steps", "jobs"], "use `nodes`"), (&["returns"], "use `output`")];

/// What to write instead of `key`, if it is one of `foreign`.
pub(crate) fn advice(foreign: ForeignKeys, key: &str) -> Option<&'static str> {
    let key = key.to_lowercase().replace(['_', '-'], "");
    foreign.iter().find(|(keys, _)| keys.contains(&key.as_str())).map(|(_, advice)| *advice)
}
