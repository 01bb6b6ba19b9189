//! A server's tool, in a form that every provider accepts.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};
use zuno_schema::event::ToolIdentity;
use zuno_schema::json::{Object, object};
use zuno_schema::plan::Sentence;
use zuno_schema::tool::{Definition, mcp_prefix, wire_name};
use zuno_schema::{Digest, ServerName};

/// The longest tool name that every provider accepts.
const MAX_NAME_BYTES: usize = 64;
/// How much of a hash ends a name that had to be cut.
const HASH_BYTES: usize = 8;

/// A tool that an MCP server lists.
#[derive(Debug)]
#[non_exhaustive]
pub struct McpTool {
    /// The server.
    pub server: ServerName,
    /// The name that a model calls it by.
    pub id: String,
    /// What a model is told about it.
    pub definition: Definition,
    /// Its name at the server.
    pub(super) name: String,
    digest: Digest,
}

impl McpTool {
    /// `union` is the plan's sentence for a schema that is a union.
    pub(super) fn new(server: &ServerName, tool: rmcp::model::Tool, union: &Sentence) -> Self {
        let mut id = mcp_prefix(server) + &wire_name(&tool.name);
        if id.len() > MAX_NAME_BYTES {
            let hash = Digest::of_bytes(id.as_bytes()).to_string();
            id.replace_range(MAX_NAME_BYTES - HASH_BYTES.., &hash[hash.len() - HASH_BYTES..]);
        }
        let mut parameters = (*tool.input_schema).clone();
        parameters.entry("type").or_insert("object".into());
        parameters.entry("properties").or_insert(json!({}));
        let mut description = tool.description.unwrap_or_default().into_owned();
        // Providers refuse these at the top of a schema, and with them the whole request.
        for keyword in ["allOf", "anyOf", "oneOf"] {
            if let Some(schemas) = parameters.shift_remove(keyword) {
                description.push('\n');
                description += &union.fill(&[("keyword", &keyword), ("schemas", &schemas)]);
            }
        }
        // Journals hold this digest, so what it covers cannot change.
        let digest = Digest::of_json(
            &json!({ "name": id, "description": description, "parameters": parameters }),
        );
        let definition = Definition::new(description, give_arrays_items(parameters));
        Self { server: server.clone(), id, definition, name: tool.name.into_owned(), digest }
    }

    /// Tells this tool from one of the same name whose schema has changed.
    pub fn identity(&self) -> ToolIdentity {
        ToolIdentity { name: self.id.clone(), schema: Some(self.digest.clone()) }
    }
}

/// OpenAI refuses an array without `items`. An empty schema there allows what leaving it out does.
fn give_arrays_items(parameters: Object) -> Object {
    let mut schema = Schema::from(parameters);
    let mut give_items = RecursiveTransform(|part: &mut Schema| {
        let is_array = match part.get("type") {
            Some(Value::Array(kinds)) => kinds.iter().any(|kind| kind == "array"),
            kind => kind.is_some_and(|kind| kind == "array"),
        };
        if is_array {
            part.ensure_object().entry("items").or_insert(json!({}));
        }
    });
    give_items.transform(&mut schema);
    object(schema.to_value())
}
