//! Where a request goes.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use zuno_schema::plan::{Api, Model};

/// What would end the path of a URL.
const ENDS_PATH: &AsciiSet = &CONTROLS.add(b'?').add(b'#');

/// The address of `model`'s streaming call. A query on the base address is kept.
pub fn url(base: &str, model: &Model) -> String {
    let base = model.dialect.unaliased(base);
    let (base, base_query) = match base.split_once('?') {
        Some((base, query)) => (base, Some(query)),
        None => (base.as_str(), None),
    };
    let base = base.trim_end_matches('/');
    let own_query = if model.api == Api::Gemini { Some("alt=sse") } else { None };
    let id = utf8_percent_encode(model.wire_id.trim_start_matches("models/"), ENDS_PATH);
    let path = model.dialect.path.replace("{model}", &id.to_string());
    let is_bare_host = base.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'));
    let base_path = if is_bare_host { &model.dialect.base_path } else { "" };
    let url = format!("{}{base_path}{path}", without_overlap(base, &path));
    let query = Vec::from_iter(own_query.into_iter().chain(base_query)).join("&");
    if query.is_empty() { url } else { format!("{url}?{query}") }
}

/// Removes the call's path, or its start, from the end of `base`, where users often leave it.
fn without_overlap<'a>(base: &'a str, path: &str) -> &'a str {
    let start = if path.starts_with("/models/") { "/models" } else { path };
    base.strip_suffix(path).or(base.strip_suffix(start)).unwrap_or(base)
}
