//! How to reach one server.

use std::collections::BTreeMap;
use std::time::Duration;

use zuno_schema::ServerName;
use zuno_schema::plan::{McpConnection, McpServer};
use zuno_schema::template::Template;

/// A server of the plan, with its references filled in. It may hold credentials.
pub struct ServerSettings {
    pub(super) name: ServerName,
    pub(super) transport: Transport,
    pub(super) start_timeout: Duration,
    pub(super) call_timeout: Duration,
}

pub(super) enum Transport {
    Local {
        program: String,
        arguments: Vec<String>,
        folder: String,
        variables: Vec<(String, String)>,
    },
    Remote {
        url: String,
        headers: Vec<(String, String)>,
    },
}

impl ServerSettings {
    /// Fills in each template of `server` with `fill`.
    pub fn new<E>(
        name: ServerName,
        server: &McpServer,
        fill: impl Fn(&Template) -> Result<String, E>,
    ) -> Result<Self, E> {
        let fill_all = |templates: &BTreeMap<String, Template>| -> Result<_, E> {
            templates.iter().map(|(name, value)| Ok((name.clone(), fill(value)?))).collect()
        };
        let transport = match &server.connection {
            McpConnection::Local { program, arguments, cwd, environment } => Transport::Local {
                program: program.clone(),
                arguments: arguments.iter().map(&fill).collect::<Result<_, E>>()?,
                folder: cwd.clone().unwrap_or_else(|| ".".to_owned()),
                variables: fill_all(environment)?,
            },
            McpConnection::Remote { url, headers } => {
                Transport::Remote { url: fill(url)?, headers: fill_all(headers)? }
            }
        };
        Ok(Self {
            name,
            transport,
            start_timeout: Duration::from_millis(server.start_timeout_ms.get()),
            call_timeout: Duration::from_millis(server.call_timeout_ms.get()),
        })
    }
}
