//! Puts a language server's answer into lines for a model.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use serde_json::Value;
use url::Url;
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;

use crate::folder::{open_file, read_whole};
use crate::gate::{Gate, Located};
use crate::output::{Cap, Lines, mask_and_cut};
use crate::text_file::{MAX_BYTES, TextFile};

const MAX_LINE_BYTES: usize = 300;

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    Ok(TextFile::decode(&read_whole(open_file(path)?, MAX_BYTES)?)?.text)
}

/// `uri` is the file that was asked about. This reads files, so it blocks.
pub(super) fn show(gate: &Gate, uri: &str, found: &Value, cap: Cap) -> String {
    if let Some(contents) = found.get("contents") {
        let texts = each(contents).filter_map(|part| part.get("value").unwrap_or(part).as_str());
        let mut text = Vec::from_iter(texts).join("\n\n");
        gate.workspace.mask.text(&mut text);
        return cap.keep_ends(text.trim());
    }
    let mut listing = Listing { gate, uri, files: HashMap::new(), lines: Lines::new(cap) };
    for item in each(found) {
        listing.add(item, 0);
    }
    match listing.lines {
        Lines { text, is_full: true, .. } => text + "[there are more]",
        Lines { text, .. } if text.is_empty() => "Nothing was found.".to_owned(),
        Lines { text, .. } => text,
    }
}

/// The protocol often allows one value, a list of them, or `null`.
fn each(value: &Value) -> impl Iterator<Item = &Value> {
    let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    all.iter().filter(|item| !item.is_null())
}

struct Listing<'a> {
    gate: &'a Gate,
    uri: &'a str,
    /// By their URIs. `None` is a file that the agent may not know of.
    files: HashMap<String, Option<File>>,
    lines: Lines,
}

struct File {
    name: String,
    /// Empty where reading would need an ask.
    text: String,
}

impl Listing<'_> {
    /// Adds a location, a link to one, a symbol, or a call from or to one.
    fn add(&mut self, item: &Value, depth: usize) {
        if self.lines.is_full {
            return;
        }
        let item = item.get("from").or(item.get("to")).unwrap_or(item);
        let place = item.get("location").unwrap_or(item);
        let first_of = |keys: &[&str]| keys.iter().find_map(|key| place.get(key));
        let uri = first_of(&["uri", "targetUri"]).and_then(Value::as_str).unwrap_or(self.uri);
        let range = first_of(&["selectionRange", "targetSelectionRange", "range"]);
        let [line, units] = ["line", "character"].map(|key| {
            range.and_then(|range| range["start"][key].as_u64()).unwrap_or(0) as u32 as usize
        });
        let gate = self.gate;
        let Some(file) = self.files.entry(uri.to_owned()).or_insert_with(|| open(gate, uri)) else {
            return;
        };
        let source = file.text.lines().nth(line);
        let text = source.or(item["name"].as_str()).unwrap_or_default().trim();
        let text = mask_and_cut(&gate.workspace.mask, text, MAX_LINE_BYTES);
        let column = source.map_or(units, |source| characters_in(source, units));
        let indent = "  ".repeat(depth);
        self.lines.push(&format!("{indent}{}:{}:{}: {text}", file.name, line + 1, column + 1));
        for child in each(&item["children"]) {
            self.add(child, depth + 1);
        }
    }
}

fn open(gate: &Gate, uri: &str) -> Option<File> {
    let written = Url::parse(uri).ok()?.to_file_path().ok()?;
    let Located { path, accesses } = gate.locate(Tool::Read, &written).ok()?;
    let text = match gate.judge(&accesses) {
        Some(objection) if objection.action == Action::Deny => return None,
        Some(_) => String::new(),
        None => read_text(&path).unwrap_or_default(),
    };
    Some(File { name: gate.workspace.name_of(&path), text })
}

/// How many characters the first `units` UTF-16 units of `line` are.
fn characters_in(line: &str, units: usize) -> usize {
    char::decode_utf16(line.encode_utf16().take(units)).count()
}
