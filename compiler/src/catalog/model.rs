//! One model of the catalog, with its defaults applied.

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexMap;
use zuno_schema::config::{self, Modality, Surface, Transport};
use zuno_schema::plan::{Api, Price, Rates};
use zuno_schema::{Bounded, ModelId, ProviderId};

pub(crate) struct Model {
    pub id: ModelId,
    pub provider_id: ProviderId,
    pub provider: Rc<config::Provider>,
    /// The model's key in its provider's `models`.
    pub key: String,
    pub entry: config::Model,
}

/// How a model is called.
#[derive(Clone, Copy)]
pub(crate) struct Connection<'a> {
    pub transport: Transport,
    pub api: Api,
    pub base_url: &'a str,
}

#[derive(Clone, Copy)]
pub(crate) enum Unusable {
    UnknownProtocol,
    UnknownAddress,
    Unsupported(Transport),
}

impl Model {
    pub(super) fn new(
        provider_id: ProviderId,
        provider: Rc<config::Provider>,
        key: String,
        entry: config::Model,
    ) -> Self {
        Self { id: ModelId::new(&provider_id, &key), provider_id, provider, key, entry }
    }

    pub(crate) fn options(&self) -> Option<&config::ProviderOptions> {
        self.provider.options.as_ref()
    }

    pub(crate) fn connection(&self) -> Result<Connection<'_>, Unusable> {
        let own = self.entry.provider.as_ref();
        let transport = own.and_then(|own| own.transport).or(self.provider.transport);
        let transport = transport.ok_or(Unusable::UnknownProtocol)?;
        let surface = own.and_then(|own| own.surface).or(self.provider.surface);
        let chosen =
            self.options().and_then(|it| it.endpoint.as_deref().or(it.base_url.as_deref()));
        let (api, vendor_url) = match transport {
            Transport::Openai => {
                let usual = if chosen.is_some() { Surface::Chat } else { Surface::Responses };
                let api = match surface.unwrap_or(usual) {
                    Surface::Chat => Api::Chat,
                    Surface::Responses => Api::Responses,
                    Surface::Messages => Api::Messages,
                };
                (api, Some("https://api.openai.com/v1"))
            }
            Transport::OpenaiCompatible => (Api::Chat, None),
            Transport::Openrouter => (Api::Chat, Some("https://openrouter.ai/api/v1")),
            Transport::Anthropic => (Api::Messages, Some("https://api.anthropic.com/v1")),
            Transport::Google => {
                (Api::Gemini, Some("https://generativelanguage.googleapis.com/v1beta"))
            }
            other => return Err(Unusable::Unsupported(other)),
        };
        let listed = own.and_then(|own| own.api.as_deref()).or(self.provider.api.as_deref());
        let base_url = chosen.or(listed).or(vendor_url).ok_or(Unusable::UnknownAddress)?;
        Ok(Connection { transport, api, base_url })
    }

    /// The most prompt tokens. A zero limit is no limit.
    pub(crate) fn context(&self) -> Option<u64> {
        let limit = self.entry.limit.as_ref()?;
        [limit.input, limit.context]
            .into_iter()
            .flatten()
            .map(Bounded::get)
            .filter(|it| *it > 0)
            .min()
    }

    pub(crate) fn output_limit(&self) -> u64 {
        let declared = self.entry.limit.as_ref().and_then(|limit| limit.output);
        // Some servers refuse a cap that the context could not hold.
        let usual = self.context().filter(|it| *it <= 32_768).map_or(32_000, |it| it.div_ceil(4));
        declared.map(Bounded::get).filter(|tokens| *tokens > 0).unwrap_or(usual)
    }

    pub(crate) fn inputs(&self) -> BTreeSet<Modality> {
        match self.entry.modalities.as_ref().and_then(|it| it.input.as_ref()) {
            Some(declared) => declared.iter().copied().collect(),
            None if self.entry.attachment == Some(true) => {
                [Modality::Text, Modality::Image, Modality::Pdf].into()
            }
            None => [Modality::Text].into(),
        }
    }

    pub(crate) fn calls_tools(&self) -> bool {
        self.entry.tool_call != Some(false)
    }

    pub(crate) fn takes_temperature(&self) -> bool {
        self.entry.temperature == Some(true)
    }

    /// The variants that are not disabled.
    pub(crate) fn variants(&self) -> impl Iterator<Item = (&str, &config::Variant)> + Clone {
        let all = self.entry.variants.iter().flat_map(IndexMap::iter);
        all.filter(|(_, it)| it.disabled != Some(true)).map(|(name, it)| (name.as_str(), it))
    }

    pub(crate) fn price(&self) -> Option<Price> {
        let rates = |cost: &config::Cost| {
            let input = cost.input?;
            let (cache_read, cache_write) =
                (cost.cache_read.unwrap_or(input), cost.cache_write.unwrap_or(input));
            Some(Rates { input, output: cost.output?, cache_read, cache_write })
        };
        let cost = self.entry.cost.as_ref()?;
        Some(Price {
            rates: rates(cost)?,
            over_200k: cost.context_over_200k.as_deref().and_then(rates),
        })
    }
}
