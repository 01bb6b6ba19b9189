//! The zuno config that a project has before an import, which the import must not override.

use std::collections::BTreeSet;

use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Sources};
use zuno_schema::config::fields::*;
use zuno_schema::permission::Rule;

use crate::discover::Disk;
use crate::layer_tree::Reading;
use crate::layers;
use crate::options::Options;
use crate::places::Origin;
use crate::raised::no_config;
use crate::requests::Unanswered;
use crate::resolve::policy::Policy;

#[derive(Default)]
pub(super) struct Ours {
    /// All layers, merged.
    pub config: Value,
    pub agents: BTreeSet<String>,
    /// The rules that the project has for every agent, if it says anything about them.
    pub rules: Option<Vec<Rule>>,
}

impl Ours {
    pub(super) fn read(options: &Options) -> Result<Self, (Sources, Vec<Diagnostic>)> {
        let (mut disk, mut faults) = (Disk::new(options, Unanswered::Allowed), Vec::new());
        let Some(written) = layers::read(&mut disk, Reading::Strict, &mut faults) else {
            faults.retain(|fault| fault.rule.id != no_config::RULE.id);
            return if faults.is_empty() {
                Ok(Self::default())
            } else {
                Err((disk.sources, faults))
            };
        };
        let is_own = |origin: &Origin| origin.folder.starts_with(&written.places.root);
        let mut own = written.layers.iter().filter(|layer| is_own(&layer.origin));
        let has_rules =
            own.any(|layer| layer.root().permission().is_set() || layer.root().tools().is_set());
        let mut rules = Policy::new(&written).global;
        rules.retain(|placed| {
            placed.span.and_then(|span| written.origin_of(span)).is_some_and(is_own)
        });
        let agents = written.root().agents().entries();
        Ok(Self {
            config: written.tree.to_json().unwrap_or_default(),
            agents: agents
                .flat_map(|(key, agent)| [key, agent.name().text().unwrap_or(key)])
                .map(str::to_owned)
                .collect(),
            rules: has_rules.then(|| rules.iter().map(|placed| placed.rule.clone()).collect()),
        })
    }
}
