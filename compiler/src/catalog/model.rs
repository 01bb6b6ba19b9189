//! One model of the catalog, with its defaults applied.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use zuno_schema::config::{self, Modality};
use zuno_schema::plan::{Price, Rates, Tier};
use zuno_schema::{Bounded, ModelId, ProviderId};

use super::connection::{Connection, Unusable};
use crate::dialect::{Family, Sampling};

/// See "Per-model catalog fields" in the Zuno model routing guide.
pub(crate) struct Model {
    pub id: ModelId,
    pub provider_id: ProviderId,
    pub provider: Rc<config::Provider>,
    /// The model's key in its provider's `models`.
    pub key: String,
    pub entry: config::Model,
    /// These are worked out on demand, since most models of a catalog are never routed to.
    family: OnceCell<&'static Family>,
    connection: OnceCell<Result<Connection, Unusable>>,
}

impl Model {
    pub(super) fn new(
        provider_id: ProviderId,
        provider: Rc<config::Provider>,
        key: String,
        entry: config::Model,
    ) -> Self {
        let (family, connection) = (OnceCell::new(), OnceCell::new());
        let id = ModelId::new(&provider_id, &key);
        Self { id, provider_id, provider, key, entry, family, connection }
    }

    /// The id that the provider knows the model by.
    pub(crate) fn wire_id(&self) -> &str {
        self.entry.id.as_deref().unwrap_or(&self.key)
    }

    /// Its provider's options.
    pub(crate) fn options(&self) -> Option<&config::ProviderOptions> {
        self.provider.options.as_ref()
    }

    pub(crate) fn family(&self) -> &'static Family {
        self.family.get_or_init(|| Family::of(self.wire_id()))
    }

    pub(crate) fn connection(&self) -> Result<&Connection, Unusable> {
        let connect =
            || Connection::new(&self.provider_id, &self.provider, &self.entry, self.family());
        self.connection.get_or_init(connect).as_ref().map_err(|unusable| *unusable)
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
        self.entry.temperature == Some(true) && self.sampling() != Sampling::Fixed
    }

    /// A model that is declared to take no temperature takes no other sampling option either.
    pub(crate) fn sampling(&self) -> Sampling {
        if self.entry.temperature == Some(false) { Sampling::Fixed } else { self.family().sampling }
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
        let cost = self.entry.cost.as_ref()?;
        let mut tiers = Vec::from_iter(cost.tiers.iter().flatten().filter_map(tier));
        tiers.sort_by_key(|tier| tier.above);
        // The catalog repeats a tier as `context_over_200k` with a rounded threshold, so that key
        // is used only if there are no tiers.
        let over_200k = if tiers.is_empty() { cost.context_over_200k.as_deref() } else { None };
        Some(Price { rates: rates(cost)?, over_200k: over_200k.and_then(rates), tiers })
    }
}

fn rates(cost: &config::Cost) -> Option<Rates> {
    let (input, output) = (cost.input?, cost.output?);
    Some(Rates {
        input,
        output,
        // The catalog writes 0 for reasoning that has no price of its own.
        reasoning: cost.reasoning.filter(|price| *price > 0.0 && *price != output),
        cache_read: cost.cache_read.unwrap_or(input),
        cache_write: cost.cache_write.unwrap_or(input),
    })
}

fn tier(cost: &config::Cost) -> Option<Tier> {
    let tier = cost.tier.as_ref()?;
    if tier.kind.as_deref().is_some_and(|kind| kind != "context") {
        return None;
    }
    Some(Tier::new(tier.size?.get(), rates(cost)?))
}

fn is_enabled(variant: &config::Variant) -> bool {
    variant.disabled != Some(true)
}
