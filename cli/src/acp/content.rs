//! What a client sends: the blocks of a prompt, and its MCP servers.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use zuno_schema::json::Object;

use super::rpc::Error;
use crate::conversation::{Attachment, Message};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block {
    Text { text: String },
    Image { data: String },
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
pub(super) struct Resource {
    uri: String,
    text: Option<String>,
    blob: Option<String>,
}

/// A link is only named, so that the agent reads it under its own rules. What is embedded is attached.
pub(super) fn message(blocks: Vec<Block>, workspace: &Path) -> Result<Message, Error> {
    let decode = |data: &str| {
        STANDARD.decode(data).map_err(|error| Error::invalid_params(format!("bad Base64: {error}")))
    };
    let name_of = |uri: &str| match Url::parse(uri).ok().and_then(|url| url.to_file_path().ok()) {
        Some(path) => path.strip_prefix(workspace).unwrap_or(&path).to_owned(),
        None => PathBuf::from(uri),
    };
    let mut message = Message::default();
    for block in blocks {
        let (mut path, content) = match block {
            Block::Text { text } => {
                append(&mut message.text, &text);
                continue;
            }
            Block::ResourceLink { uri } => {
                append(&mut message.text, &format!("`{}`", name_of(&uri).display()));
                continue;
            }
            Block::Image { data } => (PathBuf::from("image"), decode(&data)?),
            Block::Resource { resource: Resource { uri, text: Some(text), .. } } => {
                (name_of(&uri), text.into())
            }
            Block::Resource { resource: Resource { uri, blob, .. } } => {
                (name_of(&uri), decode(&blob.unwrap_or_default())?)
            }
        };
        // Two selections from one file come under one name.
        if message.attachments.iter().any(|other| other.path == path) {
            path.as_mut_os_string().push(format!(" ({})", message.attachments.len() + 1));
        }
        message.attachments.push(Attachment { path, content: Some(content) });
    }
    if message.text.trim().is_empty() && message.attachments.is_empty() {
        return Err(Error::invalid_params("the prompt is empty"));
    }
    Ok(message)
}

fn append(text: &mut String, piece: &str) {
    let is_apart = text.is_empty()
        || text.ends_with(char::is_whitespace)
        || piece.starts_with(char::is_whitespace);
    if !is_apart {
        text.push(' ');
    }
    text.push_str(piece);
}

#[derive(Deserialize)]
pub(super) struct McpServer {
    name: String,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<Pair>,
    url: Option<String>,
    #[serde(default)]
    headers: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

/// The servers as a layer of config, which the compiler checks like any other.
pub(super) fn layer(servers: Vec<McpServer>) -> Option<String> {
    let object = |pairs: Vec<Pair>| {
        Object::from_iter(pairs.into_iter().map(|pair| (pair.name, Value::from(pair.value))))
    };
    let entry = |McpServer { name, command, args, env, url, headers }| match command {
        Some(program) => {
            let command = [vec![program], args].concat();
            (name, json!({ "type": "local", "command": command, "environment": object(env) }))
        }
        None => (name, json!({ "type": "remote", "url": url, "headers": object(headers) })),
    };
    let servers = Object::from_iter(servers.into_iter().map(entry));
    (!servers.is_empty()).then(|| json!({ "mcp": servers }).to_string())
}
