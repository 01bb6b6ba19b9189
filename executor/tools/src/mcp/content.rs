//! Turns a server's result into what a model is told.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::CallToolResult;
use serde_json::{Value, json};
use zuno_schema::event::{Media, ToolResult};
use zuno_schema::mask::Mask;

use crate::files;
use crate::output::Cap;

pub(super) fn to_result(result: CallToolResult, cap: Cap, mask: &Mask) -> ToolResult {
    let (mut texts, mut media) = (Vec::new(), Vec::new());
    for block in &result.content {
        let block = json!(block);
        if let Some(file) = attachment(&block) {
            let kind = if file.mime.starts_with("image/") { "An image" } else { "A file" };
            texts.push(format!("{kind} is attached."));
            media.push(file);
        } else {
            let places = [&block["text"], &block["resource"]["text"], &block["uri"]];
            texts.push(match places.into_iter().find_map(Value::as_str) {
                Some(text) => text.to_owned(),
                None => format!("[{} content is not shown]", block["type"]),
            });
        }
    }
    // A server only SHOULD repeat its structured content as text, and many send a summary instead:
    // https://modelcontextprotocol.io/specification/2025-06-18/server/tools#structured-content
    if let Some(structured) = result.structured_content {
        let repeats = |text: &String| {
            serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == structured)
        };
        if !texts.iter().any(repeats) {
            texts.push(structured.to_string());
        }
    }
    let mut text = texts.join("\n");
    mask.text(&mut text);
    ToolResult { text: cap.keep_ends(&text), is_error: result.is_error == Some(true), media }
}

/// An image block or an embedded resource, if its bytes really are a kind that every API takes.
fn attachment(block: &Value) -> Option<Media> {
    let base64 = match block["type"].as_str()? {
        "image" => &block["data"],
        "resource" => &block["resource"]["blob"],
        _ => return None,
    };
    files::media(Path::new("attachment"), &BASE64_STANDARD.decode(base64.as_str()?).ok()?)
}
