//! MCP servers, over stdio and streamable HTTP.

mod launch;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, TryStreamExt, stream};
use rmcp::RoleClient;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;
use zuno_schema::event::{Media, ToolIdentity, ToolResult};
use zuno_schema::json::Object;
use zuno_schema::tool::{Tool, mcp_prefix, wire_name};
use zuno_schema::{Digest, ServerName};

pub(crate) use self::launch::Launcher;
use crate::files;
use crate::process::Group;
use zuno_providers::ToolSpec;

/// The longest tool name that every provider accepts.
const LONGEST_NAME: usize = 64;

pub(crate) struct McpTool {
    pub server: ServerName,
    /// Its name at the server.
    name: String,
    pub spec: ToolSpec,
    schema: Digest,
}

impl McpTool {
    fn new(server: &ServerName, tool: rmcp::model::Tool) -> Self {
        let mut id = mcp_prefix(server) + &wire_name(&tool.name);
        if id.len() > LONGEST_NAME {
            let hash = Digest::of_bytes(id.as_bytes());
            id.replace_range(LONGEST_NAME - 8.., &hash.as_str()[hash.as_str().len() - 8..]);
        }
        let mut parameters = (*tool.input_schema).clone();
        parameters.entry("type").or_insert("object".into());
        parameters.entry("properties").or_insert(json!({}));
        let mut description = tool.description.unwrap_or_default().into_owned();
        // Providers refuse these at the top of a schema, and with them the whole request.
        for keyword in ["allOf", "anyOf", "oneOf"] {
            let choices = parameters.shift_remove(keyword);
            description.extend(choices.map(|it| format!("\nThe arguments match {keyword} {it}")));
        }
        let spec = ToolSpec::new(id, zuno_schema::tool::Definition::new(description, parameters));
        Self {
            server: server.clone(),
            name: tool.name.into_owned(),
            schema: Digest::of_json(&json!(spec)),
            spec,
        }
    }

    pub(crate) fn identity(&self) -> ToolIdentity {
        ToolIdentity { name: self.spec.name.clone(), schema: Some(self.schema.clone()) }
    }
}

struct Server {
    client: RunningService<RoleClient, ()>,
    tools: Vec<Rc<McpTool>>,
    call_timeout: Duration,
    last_words: watch::Receiver<String>,
    _process: Option<Group>,
}

#[derive(Default)]
pub(crate) struct Servers(BTreeMap<ServerName, Server>);

impl Servers {
    /// Fails with the first server that does, and what is wrong with it.
    pub(crate) async fn start(
        launcher: Launcher<'_>,
        names: &[&ServerName],
    ) -> Result<Self, (ServerName, String)> {
        let start = async |name: &&ServerName| match launcher
            .start(name, &launcher.plan.mcp[*name])
            .await
        {
            Ok(server) => Ok(((*name).clone(), server)),
            Err(problem) => Err(((*name).clone(), problem)),
        };
        let started = stream::iter(names)
            .map(start)
            .buffer_unordered(launcher.plan.limits.mcp_connections.count());
        started.try_collect().await.map(Self)
    }

    pub(crate) fn listings(&self) -> impl Iterator<Item = (ServerName, Vec<ToolIdentity>)> {
        self.0.iter().map(|(name, server)| {
            (name.clone(), server.tools.iter().map(|it| it.identity()).collect())
        })
    }

    /// The tools as first listed. An id that is taken already stays with its first owner.
    pub(crate) fn tools(&self) -> Vec<Rc<McpTool>> {
        let mut taken: HashSet<&str> = Tool::ALL.iter().map(|tool| tool.name()).collect();
        self.0
            .values()
            .flat_map(|server| &server.tools)
            .filter(|it| taken.insert(&it.spec.name))
            .cloned()
            .collect()
    }

    pub(crate) fn name_clashes(&self) -> impl Iterator<Item = String> {
        let offered = self.tools();
        let all = self.0.values().flat_map(|server| &server.tools);
        all.filter(move |tool| !offered.iter().any(|it| Rc::ptr_eq(it, tool))).map(|tool| {
            let McpTool { server, name, spec, .. } = &**tool;
            format!(
                "tool `{name}` of MCP server `{server}` is left out, since `{}` is taken",
                spec.name
            )
        })
    }

    /// What the servers of `tools` list now. One that does not answer lists nothing.
    pub(crate) async fn current(&self, tools: &[Rc<McpTool>]) -> Vec<ToolIdentity> {
        let mut current = Vec::new();
        for (name, server) in
            self.0.iter().filter(|(name, _)| tools.iter().any(|tool| tool.server == **name))
        {
            if let Ok(Ok(listed)) =
                timeout(server.call_timeout, server.client.list_all_tools()).await
            {
                current.extend(listed.into_iter().map(|tool| McpTool::new(name, tool).identity()));
            }
        }
        current
    }

    pub(crate) async fn call(
        &self,
        tool: &McpTool,
        arguments: Object,
    ) -> Result<ToolResult, String> {
        let (name, server) = (&tool.server, &self.0[&tool.server]);
        let request = CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments);
        let limit = server.call_timeout;
        let result = timeout(limit, server.client.call_tool(request))
            .await
            .map_err(|_| format!("MCP server `{name}` timed out after {limit:?}; the call may still have taken effect"))?
            .map_err(|error| quoting(format!("MCP server `{name}` failed: {error}"), &server.last_words))?;
        let mut media = Vec::new();
        let blocks = result.content.iter().map(|block| {
            let block = json!(block);
            if let Some(image) = image(&block) {
                media.push(image);
                return "An image is attached.".to_owned();
            }
            let text = block["text"]
                .as_str()
                .or(block["resource"]["text"].as_str())
                .or(block["uri"].as_str());
            text.map_or_else(|| format!("[{} content is not shown]", block["type"]), str::to_owned)
        });
        let text = match (Vec::from_iter(blocks).join("\n"), result.structured_content) {
            (none, structured) if none.is_empty() => {
                structured.as_ref().map(Value::to_string).unwrap_or_default()
            }
            (text, _) => text,
        };
        Ok(ToolResult { text, is_error: result.is_error == Some(true), media })
    }
}

/// A block's image, if it really is one that every API takes.
fn image(block: &Value) -> Option<Media> {
    let data = block["data"].as_str().filter(|_| block["type"] == "image")?;
    files::media(Path::new("image"), &BASE64_STANDARD.decode(data).ok()?)
}

fn quoting(problem: String, last_words: &watch::Receiver<String>) -> String {
    match last_words.borrow().trim() {
        "" => problem,
        said => format!("{problem}; its last words were: {said}"),
    }
}
