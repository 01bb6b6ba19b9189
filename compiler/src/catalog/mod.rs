//! The models that routes can name: the declared providers laid over a models.dev file.

mod connection;
mod model;
mod models_dev;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use serde::Deserialize;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Config, Transport};
use zuno_schema::{ModelId, ProviderId, json};

pub(crate) use self::connection::{Connection, Unusable};
pub(crate) use self::model::Model;
pub(crate) use self::models_dev::ModelsDev;
pub use self::models_dev::count_catalog_models;
use crate::cursor::At;
use crate::dialect::{Family, VERTEX_TOKEN};
use crate::tree::Node;
use crate::written::Written;

pub(crate) struct Catalog {
    /// Only providers that the config names are loaded, unless all were asked for.
    models: BTreeMap<ModelId, Rc<Model>>,
    /// Models that are there but may not be used.
    excluded: BTreeMap<ModelId, Exclusion>,
    /// Every provider, loaded or not.
    providers: BTreeSet<ProviderId>,
    /// The providers whose address a project's file chose, so that no stored key may go there.
    pub denied_stored_keys: BTreeSet<ProviderId>,
}

/// Why a route names no model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LookupError {
    /// The id has no `provider/`.
    Unqualified,
    UnknownProvider,
    UnknownModel,
    Excluded(Exclusion),
}

/// The list that keeps a model from being used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exclusion {
    DisabledProviders,
    EnabledProviders,
    Blacklist,
    Whitelist,
}

impl Exclusion {
    /// Where the list that excludes the model `id` is written.
    pub(crate) fn list<'a>(
        self,
        config: At<'a, Config>,
        id: &ModelId,
    ) -> At<'a, serde_json::Value> {
        let provider = config.provider().entry(id.split().map_or("", |(provider, _)| provider));
        match self {
            Self::DisabledProviders => config.disabled_providers().untyped(),
            Self::EnabledProviders => config.enabled_providers().untyped(),
            Self::Blacklist => provider.blacklist().untyped(),
            Self::Whitelist => provider.whitelist().untyped(),
        }
    }
}

/// A list of names to refuse, and one of the only names to accept.
struct Filter<'a> {
    refused: HashSet<&'a str>,
    accepted: Option<HashSet<&'a str>>,
    /// The exclusion to report for a refused name, and the one for a name that is not accepted.
    exclusions: [Exclusion; 2],
}

impl<'a> Filter<'a> {
    fn new<T: AsRef<str>>(
        refused: &'a Option<Vec<T>>,
        accepted: &'a Option<Vec<T>>,
        exclusions: [Exclusion; 2],
    ) -> Self {
        Self {
            refused: refused.iter().flatten().map(AsRef::as_ref).collect(),
            accepted: accepted.as_ref().map(|names| names.iter().map(AsRef::as_ref).collect()),
            exclusions,
        }
    }

    fn exclusion(&self, name: &str) -> Option<Exclusion> {
        let [is_refused, is_not_accepted] = self.exclusions;
        if self.refused.contains(name) {
            Some(is_refused)
        } else if self.accepted.as_ref().is_some_and(|accepted| !accepted.contains(name)) {
            Some(is_not_accepted)
        } else {
            None
        }
    }
}

impl Catalog {
    /// Loads the providers that `written` names, or with `load_all` every one.
    pub(crate) fn new(
        written: &Written,
        published: &ModelsDev<'_>,
        load_all: bool,
    ) -> serde_json::Result<Self> {
        let declared = written.root().provider();
        let ids: BTreeSet<&str> = published.provider_ids().chain(declared.names()).collect();
        let mut named: BTreeSet<&str> = declared.names().collect();
        if !published.is_empty() {
            add_named_providers(&written.tree, &mut named);
            let flags = &written.flags;
            let models = flags.model.iter().map(|(id, _)| id).chain(&flags.kept_models);
            named.extend(models.filter_map(|id| id.split()).map(|(provider, _)| provider));
        }
        let filter = Filter::new(
            &written.config.disabled_providers,
            &written.config.enabled_providers,
            [Exclusion::DisabledProviders, Exclusion::EnabledProviders],
        );
        let mut catalog = Self {
            models: BTreeMap::new(),
            excluded: BTreeMap::new(),
            providers: ids.iter().copied().map(Into::into).collect(),
            denied_stored_keys: BTreeSet::new(),
        };
        for id in ids.into_iter().filter(|id| load_all || named.contains(id)) {
            let provider = overlay(published.provider(id)?, declared.entry(id))?;
            catalog.add(id.into(), provider, filter.exclusion(id));
        }
        Ok(catalog)
    }

    /// Adds the models of a provider. `exclusion` is the list that excludes them all, if one does.
    fn add(
        &mut self,
        id: ProviderId,
        mut provider: config::Provider,
        exclusion: Option<Exclusion>,
    ) {
        let entries = provider.models.take().unwrap_or_default();
        let provider = Rc::new(provider);
        let filter = Filter::new(
            &provider.blacklist,
            &provider.whitelist,
            [Exclusion::Blacklist, Exclusion::Whitelist],
        );
        for (key, entry) in entries {
            if let Some(exclusion) = exclusion.or_else(|| filter.exclusion(&key)) {
                self.excluded.insert(ModelId::new(&id, &key), exclusion);
            } else {
                let model = Model::new(id.clone(), Rc::clone(&provider), key, entry);
                self.models.insert(model.id.clone(), Rc::new(model));
            }
        }
    }

    pub(crate) fn find(&self, id: &ModelId) -> Result<&Rc<Model>, LookupError> {
        let (provider, _) = id.split().ok_or(LookupError::Unqualified)?;
        self.models.get(id).ok_or_else(|| match self.excluded.get(id) {
            Some(exclusion) => LookupError::Excluded(*exclusion),
            None if self.providers.contains(provider) => LookupError::UnknownModel,
            None => LookupError::UnknownProvider,
        })
    }

    /// The models that may be used, sorted by id.
    pub(crate) fn models(&self) -> impl Iterator<Item = &Model> + Clone {
        self.models.values().map(Rc::as_ref)
    }

    /// The keys of a provider's models, excluded ones too.
    pub(crate) fn model_keys(&self, provider: &str) -> Vec<&str> {
        let prefix = ModelId::new(&provider.into(), "");
        let usable = self.models.range(prefix.clone()..).map(|(id, _)| id);
        let excluded = self.excluded.range(prefix.clone()..).map(|(id, _)| id);
        let mut keys: Vec<&str> = usable.map_while(|id| id.strip_prefix(prefix.as_str())).collect();
        keys.extend(excluded.map_while(|id| id.strip_prefix(prefix.as_str())));
        keys
    }

    pub(crate) fn provider_ids(&self) -> impl Iterator<Item = &str> + Clone {
        self.providers.iter().map(ProviderId::as_str)
    }
}

/// The models of each provider that `tree` names, whatever its lists exclude. A provider without
/// models gets one without a name, so that its address and credential are still known.
pub(crate) fn models_named_by(
    tree: &Node,
    published: &ModelsDev<'_>,
) -> serde_json::Result<Vec<Model>> {
    let declared = At::<Config>::root(tree).provider();
    let mut named = BTreeSet::from_iter(declared.names());
    add_named_providers(tree, &mut named);
    let mut models = Vec::new();
    for id in named {
        let mut provider = overlay(published.provider(id)?, declared.entry(id))?;
        let mut entries = provider.models.take().unwrap_or_default();
        if entries.is_empty() {
            entries.insert(String::new(), config::Model::default());
        }
        let provider = Rc::new(provider);
        for (key, entry) in entries {
            models.push(Model::new(id.into(), Rc::clone(&provider), key, entry));
        }
    }
    Ok(models)
}

/// The addresses that the catalog itself gives the models of the provider `id`.
pub(crate) fn published_addresses(
    id: &str,
    published: &ModelsDev<'_>,
) -> serde_json::Result<BTreeSet<String>> {
    let Some(entry) = published.provider(id)? else { return Ok(BTreeSet::new()) };
    let provider = config::Provider::deserialize(entry)?;
    let connections = provider
        .models
        .iter()
        .flatten()
        .filter_map(|(key, model)| Connection::new(id, &provider, model, Family::of(key)).ok());
    Ok(connections.map(|connection| connection.base_url).collect())
}

/// A provider as the catalog has it, amended by what the config declares.
fn overlay(
    published: Option<json::Object>,
    declared: At<'_, config::Provider>,
) -> serde_json::Result<config::Provider> {
    let is_published = published.is_some();
    let mut entry = published.unwrap_or_default();
    if let Some(amendments) = declared.node().and_then(Node::to_json) {
        json::merge(&mut entry, &json::object(amendments));
    }
    let mut provider = config::Provider::deserialize(entry)?;
    // A published provider without a transport speaks a protocol that zuno does not know.
    if !is_published {
        provider.transport.get_or_insert(Transport::OpenaiCompatible);
    }
    let is_vertex = matches!(
        provider.transport,
        Some(Transport::GoogleVertex | Transport::GoogleVertexAnthropic)
    );
    if is_vertex && !declared.env().is_set() {
        provider.env = Some(vec![VERTEX_TOKEN.to_owned()]);
    }
    // The inputs that the config lists win over the catalog's `attachment: false`.
    for (key, model) in provider.models.iter_mut().flatten() {
        let own = declared.models().entry(key);
        if own.modalities().input().is_set() && !own.attachment().is_set() {
            model.attachment = None;
        }
        // Likewise, a configured `context_over_200k` wins over the catalog's `tiers`.
        if let Some(cost) = &mut model.cost
            && own.cost().context_over_200k().is_set()
            && !own.cost().tiers().is_set()
        {
            cost.tiers = None;
        }
    }
    Ok(provider)
}

/// Collects the text before the first slash of every string, since any may be a `provider/model`. A
/// false match only loads a provider that is not needed.
fn add_named_providers<'a>(node: &'a Node, named: &mut BTreeSet<&'a str>) {
    if let Some((provider, _)) = node.as_str().and_then(|text| text.split_once('/')) {
        named.insert(provider);
    }
    for child in node.children() {
        add_named_providers(child, named);
    }
}
