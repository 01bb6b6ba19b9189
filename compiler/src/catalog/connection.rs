//! How a model is called: its API, its address and its dialect.

use zuno_schema::config::{self, DialectName, Surface, Transport};
use zuno_schema::plan::Api;

use crate::dialect::{self, ADDRESS_OPTIONS, Chosen, Clues, Family, default_address};

pub(crate) struct Connection {
    pub transport: Transport,
    pub api: Api,
    pub base_url: String,
    pub dialect: Chosen,
}

/// Why a model cannot be called.
#[derive(Clone, Copy)]
pub(crate) enum Unusable {
    /// The catalog names a package that zuno has no transport for.
    UnknownProtocol,
    /// There is no address, and the transport has no default.
    UnknownAddress,
    /// The transport needs requests to be signed for a cloud account, which zuno does not do.
    Unsupported(Transport),
    /// The `dialect` is not one of the model's API.
    WrongDialect(DialectName, Api),
}

impl Connection {
    pub(super) fn new(
        provider_id: &str,
        provider: &config::Provider,
        model: &config::Model,
        family: &Family,
    ) -> Result<Self, Unusable> {
        let own = model.provider.as_ref();
        let transport = own.and_then(|own| own.transport).or(provider.transport);
        let transport = transport.ok_or(Unusable::UnknownProtocol)?;
        let surface = own.and_then(|own| own.surface).or(provider.surface);
        let options = provider.options.as_ref();
        let custom_url =
            options.and_then(|options| options.endpoint.as_deref().or(options.base_url.as_deref()));
        let api = match transport {
            Transport::Openai => {
                let usual = if custom_url.is_some() { Surface::Chat } else { Surface::Responses };
                match surface.unwrap_or(usual) {
                    Surface::Chat => Api::Chat,
                    Surface::Responses => Api::Responses,
                    Surface::Messages => Api::Messages,
                }
            }
            Transport::OpenaiCompatible | Transport::Openrouter => Api::Chat,
            Transport::Anthropic | Transport::GoogleVertexAnthropic => Api::Messages,
            Transport::Google | Transport::GoogleVertex => Api::Gemini,
            other => return Err(Unusable::Unsupported(other)),
        };

        let listed_address = own.and_then(|own| own.api.as_deref()).or(provider.api.as_deref());
        let address = custom_url.or(listed_address).or(default_address(transport));
        let mut base_url = address.ok_or(Unusable::UnknownAddress)?.trim().to_owned();
        for (reference, option) in ADDRESS_OPTIONS {
            if let Some(value) = options.and_then(option) {
                base_url = base_url.replace(reference, value);
            }
        }
        let clues = Clues {
            api,
            transport,
            written: model.dialect.or(provider.dialect),
            address: &base_url,
            listed_address,
            provider_id,
            has_surface: surface.is_some(),
            family,
        };
        let dialect = dialect::choose(&clues).map_err(|name| Unusable::WrongDialect(name, api))?;
        Ok(Self { transport, api, base_url, dialect })
    }
}
