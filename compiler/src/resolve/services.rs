//! The services behind the `lsp` and `web_search` tools. Each is off unless it is configured.

use std::collections::BTreeMap;

use serde::Deserialize;
use zuno_schema::config::{self, Config, LspSetting};
use zuno_schema::plan;
use zuno_schema::template::Template;

use crate::builtin::LANGUAGE_SERVERS;

pub(crate) struct Services {
    /// Those that have a command and file endings.
    pub language_servers: BTreeMap<String, plan::LanguageServer>,
    /// The ids of those that do not.
    pub incomplete: Vec<String>,
    pub web_search: Option<plan::WebSearch>,
}

impl Services {
    /// A setting that cannot be read has been reported, and counts as absent.
    pub(super) fn new(config: &Config) -> Self {
        let written = match config.lsp.as_ref().map(LspSetting::deserialize) {
            Some(Ok(LspSetting::Servers(servers))) => servers,
            Some(Ok(LspSetting::Known(true))) => LANGUAGE_SERVERS
                .iter()
                .map(|(id, ..)| ((*id).to_owned(), Default::default()))
                .collect(),
            _ => Default::default(),
        };
        let search = config
            .web_search
            .as_ref()
            .and_then(|written| config::WebSearch::deserialize(written).ok());
        let mut services = Self {
            language_servers: BTreeMap::new(),
            incomplete: Vec::new(),
            web_search: search.and_then(web_search),
        };
        for (id, server) in written.into_iter().filter(|(_, server)| server.disabled != Some(true))
        {
            let server = language_server(&id, server);
            if server.command.is_empty() || server.extensions.is_empty() {
                services.incomplete.push(id);
            } else {
                services.language_servers.insert(id, server);
            }
        }
        services
    }
}

fn language_server(id: &str, written: config::LanguageServer) -> plan::LanguageServer {
    let known = LANGUAGE_SERVERS.iter().find(|(known, ..)| *known == id);
    let (_, command, extensions) = known.copied().unwrap_or_default();
    let owned = |words: &[&str]| Vec::from_iter(words.iter().map(|word| (*word).to_owned()));
    let extensions = written.extensions.unwrap_or_else(|| owned(extensions));
    let mut server = plan::LanguageServer::default();
    server.command =
        written.command.unwrap_or_else(|| owned(command)).into_iter().map(Template).collect();
    server.extensions =
        extensions.iter().map(|ending| ending.trim_start_matches(['*', '.']).to_owned()).collect();
    server.environment =
        written.env.into_iter().flatten().map(|(name, value)| (name, Template(value))).collect();
    server.initialization = written.initialization;
    server
}

fn web_search(written: config::WebSearch) -> Option<plan::WebSearch> {
    if !written.enabled.unwrap_or(written.provider.is_some()) {
        return None;
    }
    let mut search = plan::WebSearch::of(written.provider.unwrap_or_default());
    search.url = written.url.map_or(search.url, Template);
    search.max_queries = written.max_queries.unwrap_or(search.max_queries);
    search.max_results = written.max_results.unwrap_or(search.max_results);
    search.timeout_ms = written.timeout_ms.unwrap_or(search.timeout_ms);
    Some(search)
}
