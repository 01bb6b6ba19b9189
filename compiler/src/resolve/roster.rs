//! Which agents exist: the built-in ones as config amends them, then the configured ones.
//!
//! See "Built-in agent responsibilities" and "Agent definitions" in the Zuno orchestration guide.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use zuno_diagnostics::Span;
use zuno_schema::AgentName;
use zuno_schema::config::AgentMode;
use zuno_schema::config::fields::*;

use super::agent::Agent;
use super::policy::Policy;
use super::routes::{Candidates, Router};
use crate::builtin::{ORCHESTRATOR, REVIEW, ROSTER, is_built_in_agent};
use crate::written::Written;

pub(super) struct Roster {
    pub agents: IndexMap<AgentName, Agent>,
    pub disabled: BTreeMap<AgentName, Span>,
    pub selected: AgentName,
}

/// Of two agents with one name the first is kept, and `duplicate-agent` reports the other.
pub(super) fn resolve(written: &Written, router: Router<'_>, policy: &Policy) -> Roster {
    let entries = written.root().agents();
    let orchestrator = entries.entry(ORCHESTRATOR).name().text().unwrap_or(ORCHESTRATOR);
    let selected = AgentName::from(written.root().default_agent().text().unwrap_or(orchestrator));
    let is_selected_by_flag =
        written.root().default_agent().span_if_set().is_some_and(|span| written.is_flag(span));

    let review = if has_own_review(written) { None } else { Some(&REVIEW) };
    let mut custom: BTreeSet<&str> =
        entries.names().filter(|key| !is_built_in_agent(key)).collect();
    if review.is_some() {
        custom.remove(REVIEW.name);
    }
    let built_in = ROSTER.iter().chain(review).map(|role| (role.name, Some(role)));

    let top_level = router.top_level();
    let mut roster = Roster { agents: IndexMap::new(), disabled: BTreeMap::new(), selected };
    for (key, role) in built_in.chain(custom.into_iter().map(|key| (key, None))) {
        let entry = entries.entry(key);
        let name = AgentName::from(entry.name().text().unwrap_or(key));
        if entry.disable().get() == Some(true) {
            roster.disabled.insert(name, entry.disable().span());
            continue;
        }
        let mut mode = entry.mode().get().or(role.map(|role| role.mode)).unwrap_or(AgentMode::All);
        // `--agent` tries a subagent alone.
        if mode == AgentMode::Subagent && is_selected_by_flag && name == roster.selected {
            mode = AgentMode::All;
        }
        let own = router.own(entry, &name);
        let as_primary = if !mode.can_lead() {
            Candidates::default()
        } else if name == roster.selected {
            router.with_flags(own.followed_by(&top_level))
        } else {
            own.followed_by(&top_level)
        };
        let config = written.config.agents.as_ref().and_then(|agents| agents.get(key));
        let agent = Agent {
            name: name.clone(),
            key: key.into(),
            role,
            config: config.cloned().unwrap_or_default(),
            mode,
            as_primary,
            as_child: if mode.can_be_child() { own } else { Candidates::default() },
            authority: policy.authority(key, role, entry),
            delegates: BTreeSet::new(),
        };
        roster.agents.entry(name).or_insert(agent);
    }
    roster
}

/// Whether config defines an agent called `review`, and does not just route or disable the built-in one.
fn has_own_review(written: &Written) -> bool {
    let agents = written.root().agents();
    let entry = agents.entry(REVIEW.name);
    let is_named = |name: &str| name == REVIEW.name;
    let defining = [
        entry.prompt().untyped(),
        entry.description().untyped(),
        entry.mode().untyped(),
        entry.tools().untyped(),
        entry.permission().untyped(),
        entry.delegates().untyped(),
    ];
    let of_nodes = written.nodes().filter_map(|node| node.agent().text());
    let delegates =
        agents.values().flat_map(|agent| agent.delegates().texts().map(|(name, _)| name));
    defining.iter().any(|key| key.is_set())
        || agents.values().filter_map(|agent| agent.name().text()).any(is_named)
        || (entry.is_set() && of_nodes.chain(delegates).any(is_named))
}
