//! The models that routes can name: the declared providers laid over a models.dev file.

mod model;
mod models_dev;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Deserialize;
use zuno_schema::config::{self, Transport};
use zuno_schema::{ModelId, ProviderId, json};

pub(crate) use self::model::{Connection, Model, Unusable};
pub(crate) use self::models_dev::ModelsDev;
pub use self::models_dev::count_catalog_models;
use crate::untyped::At;
use crate::written::Written;

pub(crate) struct Catalog {
    /// Only providers that the config names are loaded, unless all were asked for.
    models: BTreeMap<ModelId, Rc<Model>>,
    /// Models that are there but may not be used, with the key that says so.
    filtered: BTreeMap<ModelId, &'static str>,
    providers: BTreeSet<ProviderId>,
}

/// Why a route names no model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Miss {
    Unqualified,
    UnknownProvider,
    UnknownModel,
    FilteredBy(&'static str),
}

impl Catalog {
    pub(crate) fn new(
        written: &Written,
        published: &ModelsDev<'_>,
        whole: bool,
    ) -> serde_json::Result<Self> {
        let declared = written.at("provider");
        let providers: BTreeSet<ProviderId> =
            published.provider_ids().chain(declared.keys()).map(Into::into).collect();
        let mut named: BTreeSet<&str> = declared.keys().collect();
        if !published.is_empty() {
            named_providers(written.tree.at(), &mut named);
            named.extend(written.flags.model.as_ref().and_then(|(id, _)| Some(id.split()?.0)));
        }

        let mut catalog = Self { models: BTreeMap::new(), filtered: BTreeMap::new(), providers };
        for id in catalog.providers.clone().iter().filter(|id| whole || named.contains(id.as_str()))
        {
            let base = published.provider(id)?;
            let default_transport = base.is_none().then_some(Transport::OpenaiCompatible);
            let mut entry = base.unwrap_or_default();
            if let Some(overlay) = declared.key(id).node().and_then(|node| node.to_json()) {
                json::merge(&mut entry, &json::object(overlay));
            }
            let mut provider = config::Provider::deserialize(entry)?;
            provider.transport = provider.transport.or(default_transport);
            catalog.add(id, provider, &written.config);
        }
        Ok(catalog)
    }

    fn add(&mut self, id: &ProviderId, mut provider: config::Provider, config: &config::Config) {
        fn holds<T: PartialEq>(list: &Option<Vec<T>>, item: &T) -> Option<bool> {
            list.as_ref().map(|list| list.contains(item))
        }
        let entries = provider.models.take().unwrap_or_default();
        let provider = Rc::new(provider);
        for (key, entry) in entries {
            let filter = [
                ("disabled_providers", holds(&config.disabled_providers, id) == Some(true)),
                ("enabled_providers", holds(&config.enabled_providers, id) == Some(false)),
                ("blacklist", holds(&provider.blacklist, &key) == Some(true)),
                ("whitelist", holds(&provider.whitelist, &key) == Some(false)),
            ];
            let model = Model::new(id.clone(), Rc::clone(&provider), key, entry);
            match filter.into_iter().find(|(_, excludes)| *excludes) {
                Some((list, _)) => drop(self.filtered.insert(model.id, list)),
                None => drop(self.models.insert(model.id.clone(), Rc::new(model))),
            }
        }
    }

    pub(crate) fn find(&self, id: &ModelId) -> Result<&Rc<Model>, Miss> {
        let (provider, _) = id.split().ok_or(Miss::Unqualified)?;
        self.models.get(id).ok_or_else(|| match self.filtered.get(id) {
            Some(list) => Miss::FilteredBy(list),
            None if self.providers.contains(provider) => Miss::UnknownModel,
            None => Miss::UnknownProvider,
        })
    }

    pub(crate) fn models(&self) -> impl Iterator<Item = &Model> + Clone {
        self.models.values().map(Rc::as_ref)
    }

    /// The keys of a provider's models, excluded ones too.
    pub(crate) fn keys_of(&self, provider: &str) -> impl Iterator<Item = &str> {
        let ids = self.models.keys().chain(self.filtered.keys()).filter_map(ModelId::split);
        ids.filter(move |(owner, _)| *owner == provider).map(|(_, key)| key)
    }

    pub(crate) fn provider_ids(&self) -> impl Iterator<Item = &str> + Clone {
        self.providers.iter().map(ProviderId::as_str)
    }
}

/// What comes before a slash in any string. Naming too many costs only time.
fn named_providers<'a>(at: At<'a>, named: &mut BTreeSet<&'a str>) {
    named.extend(at.str().and_then(|text| Some(text.split_once('/')?.0)));
    for inner in at.items().chain(at.members().map(|(_, member)| member)) {
        named_providers(inner, named);
    }
}
