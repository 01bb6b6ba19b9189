//! Which agents exist: the built-in ones as config amends them, then the configured ones.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use zuno_diagnostics::Span;
use zuno_schema::AgentName;
use zuno_schema::config::{self, AgentMode};

use super::Agent;
use super::authority::Policy;
use super::routes::{Ladder, Router};
use crate::builtin::{ORCHESTRATOR, RESERVED, ROSTER};
use crate::catalog::Catalog;
use crate::written::Written;

pub(super) struct Roster {
    pub agents: IndexMap<AgentName, Agent>,
    pub disabled: BTreeMap<AgentName, Span>,
    pub selected: AgentName,
}

pub(super) fn resolve(written: &Written, catalog: &Catalog) -> Roster {
    let configured = |key: &str| written.config.agents.as_ref().and_then(|agents| agents.get(key));
    let orchestrator = configured(ORCHESTRATOR).and_then(|agent| agent.name.clone());
    let selected = written.config.default_agent.clone().or(orchestrator);
    let selected = selected.unwrap_or_else(|| ORCHESTRATOR.into());

    let is_custom = |key: &&str| !RESERVED.contains(key) && ROSTER.iter().all(|it| it.name != *key);
    let custom: BTreeSet<&str> = written.at("agents").keys().filter(is_custom).collect();
    let built_in = ROSTER.iter().map(|role| (role.name, Some(role)));

    let router = Router { written, catalog };
    let policy = Policy::new(written);
    let mut roster = Roster { agents: IndexMap::new(), disabled: BTreeMap::new(), selected };
    for (key, role) in built_in.chain(custom.into_iter().map(|key| (key, None))) {
        let config: config::Agent = configured(key).cloned().unwrap_or_default();
        let name = config.name.clone().unwrap_or_else(|| key.into());
        if config.disable == Some(true) {
            roster.disabled.insert(name, written.at("agents").key(key).key("disable").span());
            continue;
        }
        let mode = config.mode.or(role.map(|role| role.mode)).unwrap_or(AgentMode::All);
        let as_child = router.own(key, &name);
        let as_primary = match mode.can_lead() {
            true => router.primary(as_child.clone(), name == roster.selected),
            false => Ladder::default(),
        };
        let agent = Agent {
            authority: policy.authority(key, role, &config),
            name: name.clone(),
            key: key.into(),
            role,
            config,
            mode,
            as_primary,
            as_child: if mode.can_be_child() { as_child } else { Ladder::default() },
            delegates: BTreeSet::new(),
        };
        roster.agents.entry(name).or_insert(agent);
    }
    roster
}
