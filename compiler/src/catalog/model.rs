//! One model of the catalog, with its defaults applied.

use std::collections::BTreeSet;
use std::rc::Rc;

use zuno_schema::config::{self, Modality, Surface, Transport};
use zuno_schema::plan::{Api, Price, Rates};
use zuno_schema::{Bounded, ModelId, ProviderId};

/// See "Per-model catalog fields" in the Zuno model routing guide.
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

/// Why a model cannot be called.
#[derive(Clone, Copy)]
pub(crate) enum Unusable {
    /// The catalog names a package that zuno has no transport for.
    UnknownProtocol,
    /// There is no address, and the transport has no default.
    UnknownAddress,
    /// The transport needs a cloud account's signature.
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

    /// The id that the provider knows the model by.
    pub(crate) fn wire_id(&self) -> &str {
        self.entry.id.as_deref().unwrap_or(&self.key)
    }

    /// Its provider's options.
    pub(crate) fn options(&self) -> Option<&config::ProviderOptions> {
        self.provider.options.as_ref()
    }

    pub(crate) fn connection(&self) -> Result<Connection<'_>, Unusable> {
        let own = self.entry.provider.as_ref();
        let transport = own.and_then(|own| own.transport).or(self.provider.transport);
        let transport = transport.ok_or(Unusable::UnknownProtocol)?;
        let surface = own.and_then(|own| own.surface).or(self.provider.surface);
        let custom_url = self
            .options()
            .and_then(|options| options.endpoint.as_deref().or(options.base_url.as_deref()));
        let (api, vendor_url) = match transport {
            Transport::Openai => {
                let usual = if custom_url.is_some() { Surface::Chat } else { Surface::Responses };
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
        let listed_url = own.and_then(|own| own.api.as_deref()).or(self.provider.api.as_deref());
        let base_url = custom_url.or(listed_url).or(vendor_url).ok_or(Unusable::UnknownAddress)?;
        Ok(Connection { transport, api, base_url })
    }

    /// The most prompt tokens. A zero limit is no limit.
    pub(crate) fn context(&self) -> Option<u64> {
        let limit = self.entry.limit.as_ref()?;
        [limit.input, limit.context]
            .into_iter()
            .flatten()
            .map(Bounded::get)
            .filter(|tokens| *tokens > 0)
            .min()
    }

    /// The most output tokens, unless an option sets `maxTokens`.
    pub(crate) fn output_limit(&self) -> u64 {
        let declared = self.entry.limit.as_ref().and_then(|limit| limit.output);
        // Some servers refuse a cap that the context could not hold.
        let usual = match self.context() {
            Some(context) if context <= 32_768 => context.div_ceil(4),
            _ => 32_000,
        };
        declared.map(Bounded::get).filter(|tokens| *tokens > 0).unwrap_or(usual)
    }

    /// What a prompt may hold. `attachment: false` rules out images and PDFs, whatever
    /// `modalities.input` lists.
    pub(crate) fn inputs(&self) -> BTreeSet<Modality> {
        let mut inputs: BTreeSet<Modality> = match self.listed_inputs() {
            Some(listed) => listed.iter().copied().collect(),
            None if self.entry.attachment == Some(true) => {
                [Modality::Text, Modality::Image, Modality::Pdf].into()
            }
            None => [Modality::Text].into(),
        };
        if self.entry.attachment == Some(false) {
            inputs.remove(&Modality::Image);
            inputs.remove(&Modality::Pdf);
        }
        inputs
    }

    /// Its `modalities.input`, as it is written.
    pub(crate) fn listed_inputs(&self) -> Option<&[Modality]> {
        self.entry.modalities.as_ref()?.input.as_deref()
    }

    pub(crate) fn calls_tools(&self) -> bool {
        self.entry.tool_call != Some(false)
    }

    pub(crate) fn takes_temperature(&self) -> bool {
        self.entry.temperature == Some(true)
    }

    /// The variants that are not disabled.
    pub(crate) fn variants(&self) -> impl Iterator<Item = (&str, &config::Variant)> + Clone {
        let all = self.entry.variants.iter().flatten();
        all.filter(|(_, variant)| is_enabled(variant))
            .map(|(name, variant)| (name.as_str(), variant))
    }

    /// The variant of this name, unless it is disabled.
    pub(crate) fn variant(&self, name: &str) -> Option<&config::Variant> {
        self.entry.variants.as_ref()?.get(name).filter(|variant| is_enabled(variant))
    }

    /// Known only if both the input and the output price are.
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

fn is_enabled(variant: &config::Variant) -> bool {
    variant.disabled != Some(true)
}
