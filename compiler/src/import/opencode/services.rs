//! opencode's providers and MCP servers, which are written much like ours.

use serde_json::{Value, json};
use zuno_schema::config::{self, Keys};
use zuno_schema::json::{Object, object};

use crate::dialect::Package;
use crate::import::reader::{
    Reader, carry, insert_unless_empty, rename, take, take_flag, take_object, take_text,
};

/// The providers that opencode knows without a package, and that have a transport of their name.
const VENDORS: [&str; 4] = ["anthropic", "google", "openai", "openrouter"];

/// Moves `provider` and `mcp` from their config to ours.
pub(super) fn carry_all(
    reader: &mut Reader<'_>,
    source: &str,
    theirs: &mut Object,
    ours: &mut Object,
) {
    let mut providers = Object::new();
    for (id, entry) in
        ["provider", "providers"].into_iter().flat_map(|key| take_object(theirs, key))
    {
        let entry = provider(reader, source, &id, object(entry));
        providers.insert(id, entry.into());
    }
    let route = ours.get("model").and_then(Value::as_str).and_then(|route| route.split_once('/'));
    if route.is_some_and(|(id, model)| {
        providers.get(id).is_none_or(|entry| entry["models"].get(model).is_none())
    }) {
        reader.note(
            source,
            "its model comes from the models.dev catalog; fetch that with `zuno models --refresh`",
        );
    }

    let mut entries = take_object(theirs, "mcp");
    if entries.get("servers").is_some_and(|servers| servers.get("type").is_none()) {
        let nested = take_object(&mut entries, "servers");
        entries.extend(nested);
    }
    let mut servers = Object::new();
    for (name, entry) in entries {
        let mut entry = object(entry);
        let mut server = Object::new();
        if take_flag(&mut entry, "disabled") {
            entry.insert("enabled".to_owned(), false.into());
        }
        if entry.contains_key("type") || entry.get("enabled") == Some(&false.into()) {
            carry(
                &mut entry,
                &mut server,
                &["type", "command", "cwd", "environment", "url", "headers", "enabled"],
            );
            if entry.get("timeout").is_some_and(Value::is_number) {
                carry(&mut entry, &mut server, &["timeout"]);
            }
            servers.insert(name.clone(), server.into());
        }
        reader.note_rest(source, &format!("mcp.{name}."), &entry);
    }
    insert_unless_empty(ours, "provider", providers);
    insert_unless_empty(ours, "mcp", servers);
}

fn provider(reader: &mut Reader<'_>, source: &str, id: &str, mut theirs: Object) -> Object {
    rename(&mut theirs, &[("settings", "options")]);
    let mut ours = Object::new();
    if VENDORS.contains(&id) {
        ours.insert("transport".to_owned(), id.into());
    }
    transport(reader, source, &mut theirs, &mut ours);
    let models = take_object(&mut theirs, "models");
    let body = take(&mut theirs, &["body"]);
    carry(&mut theirs, &mut ours, config::Provider::KEYS);
    if let Some(body) = body
        && let Value::Object(options) = ours.entry("options").or_insert(json!({}))
    {
        options.insert("extraBody".to_owned(), body);
    }
    reader.note_rest(source, &format!("provider.{id}."), &theirs);

    let model = |(key, entry): (String, Value)| {
        let (mut theirs, mut ours) = (object(entry), Object::new());
        rename(&mut theirs, &[("modelID", "id"), ("settings", "options"), ("tools", "tool_call")]);
        let (mut served_by, mut our_way) = (take_object(&mut theirs, "provider"), Object::new());
        transport(reader, source, &mut served_by, &mut our_way);
        carry(&mut served_by, &mut our_way, &["api"]);
        insert_unless_empty(&mut ours, "provider", our_way);
        let is_list = |key: &&str| {
            theirs.get(*key).is_some_and(Value::is_array) && *key != "reasoning_options"
        };
        let same = Vec::from_iter(config::Model::KEYS.iter().copied().filter(|key| !is_list(key)));
        carry(&mut theirs, &mut ours, &same);
        reader.note_rest(source, &format!("provider.{id}.models.{key}."), &theirs);
        (key, Value::Object(ours))
    };
    let models = Object::from_iter(models.into_iter().map(model));
    insert_unless_empty(&mut ours, "models", models);
    ours
}

/// Turns an npm package into a transport. An unknown one stays as `npm`, which `check` refuses,
/// since any guess could send the key to the wrong place.
fn transport(reader: &mut Reader<'_>, source: &str, theirs: &mut Object, ours: &mut Object) {
    let Some(name) = take_text(theirs, &["npm", "package"]) else { return };
    let Some(package) = Package::named(name.trim_start_matches("aisdk:")) else {
        reader.note(
            source,
            format!("zuno does not know the package `{name}`; replace `npm` with a `transport`"),
        );
        ours.insert("npm".to_owned(), name.into());
        return;
    };
    ours.insert("transport".to_owned(), package.transport.to_string().into());
    let has_address = theirs.get("options").is_some_and(|options| options.get("baseURL").is_some());
    if let Some(address) = package.address
        && !has_address
    {
        ours.insert(
            "api".to_owned(),
            address.replace("{resource}", "{env:AZURE_RESOURCE_NAME}").into(),
        );
    }
}
