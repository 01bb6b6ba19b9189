//! What each string of a config is used for, which decides when its references are filled in.

use std::sync::LazyLock;

use zuno_schema::config::fields::*;
use zuno_schema::config::{Cursor, LspSetting, WebSearch};
use zuno_schema::secret::is_secret_name;

use crate::key_path::KeyPath;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A key or a token. Both `{env:}` and `{file:}` stay in the plan, for the run to fill in.
    Credential,
    /// An address. `{env:}` stays in the plan.
    Address,
    /// Another header or MCP variable. `{env:}` stays in the plan.
    Connection,
    /// An argument of a program. An `{env:}` that is named like a credential stays in the plan.
    Argument,
    /// Anything else. Every reference is inlined.
    Plain,
}

/// How a place gets its purpose.
#[derive(Clone, Copy)]
enum Decided {
    Always(Purpose),
    /// A header or a variable: a credential if it is named like one, else a connection value.
    ByName,
}

/// Every place whose strings are not plain. The first match decides.
static PLACES: LazyLock<Vec<(KeyPath, Decided)>> = LazyLock::new(|| {
    use Decided::{Always, ByName};
    let provider = KeyPath::ROOT.provider().any();
    let (options, model) = (provider.options(), provider.models().any());
    let server = KeyPath::ROOT.mcp().any();
    let language_server = KeyPath::ROOT.lsp().cast::<LspSetting>().servers().any();
    vec![
        (options.api_key().untyped(), Always(Purpose::Credential)),
        (server.oauth().member("clientSecret"), Always(Purpose::Credential)),
        (server.oauth().any_member(), Always(Purpose::Connection)),
        (provider.api().untyped(), Always(Purpose::Address)),
        (options.base_url().untyped(), Always(Purpose::Address)),
        (options.endpoint().untyped(), Always(Purpose::Address)),
        (options.project().untyped(), Always(Purpose::Address)),
        (options.location().untyped(), Always(Purpose::Address)),
        (options.resource_name().untyped(), Always(Purpose::Address)),
        (options.api_key_command().untyped(), Always(Purpose::Argument)),
        (model.provider().api().untyped(), Always(Purpose::Address)),
        (server.url().untyped(), Always(Purpose::Address)),
        (server.command().untyped(), Always(Purpose::Argument)),
        (provider.headers().any().untyped(), ByName),
        (options.headers().any().untyped(), ByName),
        (model.headers().any().untyped(), ByName),
        (server.headers().any().untyped(), ByName),
        (server.environment().any().untyped(), ByName),
        (language_server.command().untyped(), Always(Purpose::Argument)),
        (language_server.env().any().untyped(), ByName),
        (KeyPath::ROOT.web_search().cast::<WebSearch>().url().untyped(), Always(Purpose::Address)),
    ]
});

/// The top-level keys below which [`PLACES`] lie. Most strings of a large config are elsewhere.
pub(super) static SECTIONS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut sections = Vec::new();
    for section in PLACES.iter().filter_map(|(place, _)| place.steps().first()) {
        if !sections.contains(section) {
            sections.push(*section);
        }
    }
    sections
});

impl Purpose {
    /// The purpose of the string that the keys in `path` lead to.
    pub(crate) fn of(path: &[&str]) -> Self {
        if !path.first().is_some_and(|section| SECTIONS.contains(section)) {
            return Self::Plain;
        }
        match PLACES.iter().find(|(place, _)| place.matches(path)) {
            Some((_, Decided::Always(purpose))) => *purpose,
            Some(_) if path.last().is_some_and(|name| is_secret_name(name)) => Self::Credential,
            Some(_) => Self::Connection,
            None => Self::Plain,
        }
    }

    /// Whether a reference to `variable` stays in the plan, for the run to fill in.
    pub(crate) fn defers(self, variable: &str) -> bool {
        match self {
            Self::Credential | Self::Address | Self::Connection => true,
            Self::Argument => is_secret_name(variable),
            Self::Plain => false,
        }
    }
}
