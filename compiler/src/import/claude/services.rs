//! The MCP servers and the models that Claude Code is set up with.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};
use zuno_schema::json::{Object, for_each_string};

use crate::import::draft::as_plain_text;
use crate::import::reader::{
    Reader, carry, names, rename, take, take_flag, take_object, take_text,
};
use crate::places::Trust;

const FILE: &str = ".mcp.json";
const PROVIDER: &str = "anthropic";

/// `${NAME}`, or `${NAME:-default}`.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{([0-9A-Za-z_]+)(?::-([^}]+)|:-)?\}").expect("the pattern is valid")
});

/// The entries of our `mcp`.
pub(super) fn servers(reader: &mut Reader<'_>) -> Object {
    let Some(mut file) = reader.json(&reader.path(FILE), Trust::Untrusted) else {
        return Object::new();
    };
    let mut servers = Object::new();
    for (name, mut entry) in take_object(&mut file.keys, "mcpServers") {
        for_each_string(&mut entry, &mut |text| *text = with_our_variables(reader, text));
        let Some(ours) = entry.as_object_mut().and_then(server) else {
            let text =
                format!("`{name}` is left out, since zuno speaks only stdio and streamable HTTP");
            reader.note(FILE, text);
            continue;
        };
        servers.insert(name.clone(), ours.into());
        reader.note_rest(
            FILE,
            &format!("mcpServers.{name}."),
            entry.as_object().unwrap_or(&Object::new()),
        );
    }
    reader.note_rest(FILE, "", &file.keys);
    servers
}

fn server(theirs: &mut Object) -> Option<Object> {
    let mut ours = Object::new();
    match take_text(theirs, &["type"]).as_deref() {
        None | Some("stdio") if theirs.contains_key("command") => {
            let arguments = take(theirs, &["args"]).and_then(|list| list.as_array().cloned());
            let command =
                take(theirs, &["command"]).into_iter().chain(arguments.unwrap_or_default());
            ours.extend([
                ("type".to_owned(), "local".into()),
                ("command".to_owned(), command.collect()),
            ]);
            theirs.retain(|_, value| value.as_object().is_none_or(|inner| !inner.is_empty()));
            rename(theirs, &[("env", "environment")]);
            carry(theirs, &mut ours, &["environment", "cwd"]);
        }
        None | Some("http" | "streamable-http") if theirs.contains_key("url") => {
            ours.insert("type".to_owned(), "remote".into());
            carry(theirs, &mut ours, &["url", "headers"]);
        }
        _ => return None,
    }
    if take_flag(theirs, "disabled") {
        ours.insert("enabled".to_owned(), false.into());
    }
    Some(ours)
}

fn with_our_variables(reader: &mut Reader<'_>, text: &str) -> String {
    let plain = as_plain_text(reader, FILE, text);
    let ours = |found: &Captures<'_>| match (&found[1], found.get(2)) {
        // A server starts in the workspace.
        ("CLAUDE_PROJECT_DIR", _) => ".".to_owned(),
        (name, Some(default)) => {
            reader.note(FILE, format!("`{name}` is replaced by its default; write `{{env:{name}}}` to use the variable"));
            default.as_str().to_owned()
        }
        (name, None) => format!("{{env:{name}}}"),
    };
    VARIABLE.replace_all(&plain, ours).into_owned()
}

pub(super) fn switch_off(servers: &mut Object, list: Option<Value>) {
    for name in list.as_ref().and_then(names).unwrap_or_default() {
        if let Some(server) = servers.get_mut(name) {
            server["enabled"] = false.into();
        }
    }
}

pub(super) fn is_about_models(variable: &str) -> bool {
    variable == "ANTHROPIC_BASE_URL"
        || (variable.starts_with("ANTHROPIC_") && variable.ends_with("_MODEL"))
}

/// Turns the names of models into routes, and declares those that are used.
pub(super) struct Models {
    /// The `env` of the settings.
    variables: Object,
    used: BTreeSet<String>,
}

impl Models {
    pub(super) fn new(variables: Object) -> Self {
        Self { variables, used: BTreeSet::new() }
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.as_str()
    }

    pub(super) fn default_name(&self) -> Option<String> {
        self.variable("ANTHROPIC_MODEL").map(str::to_owned)
    }

    /// An alias such as `sonnet` stands for another model every few months, so it is not guessed.
    pub(super) fn route(
        &mut self,
        reader: &mut Reader<'_>,
        source: &str,
        name: &str,
    ) -> Option<String> {
        if name == "inherit" {
            return None;
        }
        let pinned = self.variable(&format!("ANTHROPIC_DEFAULT_{}_MODEL", name.to_uppercase()));
        let id = pinned.unwrap_or(name).trim_end_matches("[1m]").to_owned();
        let is_in_a_cloud =
            self.variables.keys().any(|variable| variable.starts_with("CLAUDE_CODE_USE_"));
        if is_in_a_cloud || !id.contains('-') || id.contains(['{', ' ']) {
            reader.note(
                source,
                format!("the model `{name}` is left out; set `model` to a `provider/model`"),
            );
            return None;
        }
        self.used.insert(id.clone());
        Some(format!("{PROVIDER}/{id}"))
    }

    /// Our `provider`, if a route needs it.
    pub(super) fn provider(&self) -> Option<Value> {
        let mut entry = json!({ "transport": PROVIDER, "env": ["ANTHROPIC_API_KEY"] });
        if let Some(address) = self.variable("ANTHROPIC_BASE_URL") {
            entry["options"] =
                json!({ "baseURL": format!("{}/v1", address.trim_end_matches('/')) });
        }
        entry["models"] = self.used.iter().map(|id| (id.clone(), json!({}))).collect();
        // A configured gateway is kept even if no route uses it yet.
        if self.used.is_empty() && entry.get("options").is_none() {
            return None;
        }
        Some(json!({ PROVIDER: entry }))
    }
}
