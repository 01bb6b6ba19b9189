//! An upper bound on the size of a plan, at a cost in proportion to the config.
//!
//! It may be many times too high, which costs only an exact measurement. It must never be too low:
//! a change that copies something new into each agent, route or model must add it here.

use zuno_schema::config::fields::*;

use super::measure::Size;
use crate::builtin::GROUND_RULES;
use crate::catalog::Model;
use crate::cursor::At;
use crate::freeze::{self, RouteSet, RouteSets};
use crate::resolve::authority::plain;
use crate::resolve::{Agent, Team};
use crate::tree::Extent;

/// What every plan holds: zuno's own wording, the built-in prompts, the limits and the council.
const FIXED: Size = Size { bytes: 128 << 10, values: 2000 };

/// The values that zuno itself writes for each agent, rule, route, model and skill.
const VALUES_OF_AGENT: usize = 40;
const VALUES_OF_RULE: usize = 5;
const VALUES_OF_ROUTE: usize = 20;
const VALUES_OF_MODEL: usize = 110;
const VALUES_OF_SKILL: usize = 8;

/// The brackets and commas that hold a model or a route in its place.
const VALUES_AROUND_COPY: usize = 3;

/// A list or an object takes two lines, and each level indents both by two spaces.
const INDENT_PER_LEVEL: usize = 4;

/// A byte of text takes at most this many in JSON, as `\u0000` does.
const MAX_ESCAPE_BYTES: u64 = 6;

/// How many levels deeper than in the config a value can lie in the plan.
const MAX_EXTRA_DEPTH: usize = 8;

/// A key that zuno writes, with a number and the punctuation, is no longer than this.
const MAX_LINE_BYTES: usize = 56;

/// The shortest reference, `{env:A}`. Each one adds a value to the plan's `needs`.
const MIN_REFERENCE_BYTES: u64 = 7;

/// Upper bounds on the two parts of a plan.
pub(super) struct Estimate {
    /// Its agents, models and routes, which can repeat what is written once.
    pub copies: Size,
    /// All else, which is in proportion to the config.
    pub rest: Size,
}

impl Estimate {
    pub(super) fn new(team: &Team, sets: &RouteSets<'_>) -> Self {
        let config = team.written.tree.extent();
        let scale = Scale::new(config.depth);
        Self { copies: copies(team, sets, scale), rest: rest(team, sets, config, scale) }
    }

    /// A tighter bound on the whole plan, given the size of the copies as documents of their own.
    pub(super) fn with_measured(&self, copies: Size) -> Size {
        let indentation = copies.values.saturating_mul((INDENT_PER_LEVEL * MAX_EXTRA_DEPTH) as u64);
        self.rest + copies + Size { bytes: indentation, values: 0 }
    }
}

fn copies(team: &Team, sets: &RouteSets<'_>, scale: Scale) -> Size {
    let (options, connection) = largest_model(team, sets.models(), scale);
    let mut size = (scale.size(VALUES_OF_MODEL, 0) + connection).times(sets.models().len());
    let servers = team.policy.servers.iter().map(|server| scale.size(1, server.name.len())).sum();
    for member in team.agents.values() {
        size += agent(member, servers, scale);
    }
    for set in sets.all() {
        let own = set.agent.map_or(Size::default(), |agent| own_options(team, agent, scale));
        size += (scale.size(VALUES_OF_ROUTE, 0) + options + own).times(set.max_routes());
    }
    size
}

fn rest(team: &Team, sets: &RouteSets<'_>, config: Extent, scale: Scale) -> Size {
    // A written value becomes at most three: an MCP server gets its defaults. A text appears at
    // most twice: a description is also a prompt, and an address is also one of the `needs`.
    let mut size =
        FIXED + scale.size(3 * config.values, 2 * config.text_bytes) + files(team, scale);

    for rule in &team.command_rules.rules {
        size += scale
            .size(VALUES_OF_RULE, rule.permission.len() + rule.pattern.len() + rule.origin.len());
    }

    // These may come from the catalog, and are in the `needs` too.
    let providers = Size::of(&freeze::providers(team, sets.models()));
    let addresses: usize = sets.models().iter().map(|model| address_bytes(model)).sum();
    let ids: usize = sets.models().iter().map(|model| model.id.len()).sum();
    size += scale.size(providers.values as usize, 2 * providers.bytes as usize + addresses + ids);
    let references = (config.text_bytes + addresses) as u64 + providers.bytes;
    size.values += references / MIN_REFERENCE_BYTES;

    let routes: usize = sets.all().map(RouteSet::max_routes).sum();
    size + scale.size(VALUES_AROUND_COPY * (sets.models().len() + routes), 0)
}

/// Turns counts of values and of text into the most that they can take in a plan.
#[derive(Clone, Copy)]
struct Scale {
    bytes_per_value: u64,
}

impl Scale {
    fn new(config_depth: usize) -> Self {
        let indentation = INDENT_PER_LEVEL * (config_depth + MAX_EXTRA_DEPTH);
        Self { bytes_per_value: (indentation + MAX_LINE_BYTES) as u64 }
    }

    fn size(self, values: usize, text_bytes: usize) -> Size {
        let bytes = values as u64 * self.bytes_per_value + text_bytes as u64 * MAX_ESCAPE_BYTES;
        Size { bytes, values: values as u64 }
    }

    /// For one copy of what is written at `at`.
    fn written<T>(self, at: At<'_, T>) -> Size {
        let Extent { values, text_bytes, .. } =
            at.node().map(|node| node.extent()).unwrap_or_default();
        // An empty list or object counts twice: as an item, and for its bracket.
        self.size(2 * values, text_bytes + at.key().len())
    }
}

/// Instructions, skills, and the way from the workspace to each path of the sandbox.
fn files(team: &Team, scale: Scale) -> Size {
    let instructions =
        team.instructions.iter().map(|part| scale.size(3, part.origin.len() + part.text.len()));
    let skills = team.skills.iter().map(|skill| {
        let skill = &skill.frozen;
        let paths = skill.source.len() + skill.resources.as_ref().map_or(0, String::len);
        let text = skill.name.len() + skill.description.len() + skill.body.len();
        scale.size(VALUES_OF_SKILL, paths + text)
    });
    let sandbox = team.root().sandbox();
    let lists = [
        sandbox.writable_roots(),
        sandbox.protected_paths(),
        sandbox.hidden_paths(),
        sandbox.readable_paths(),
    ];
    let of_nodes = team.written.nodes().map(|node| node.sandbox().writable_roots());
    let paths = lists.into_iter().chain(of_nodes).flat_map(At::items);
    let way_up = scale.size(0, team.written.places.workspace.as_os_str().len());
    instructions.chain(skills).sum::<Size>() + way_up.times(paths.count())
}

/// The most that one model adds to a route to it, and to its own entry in the plan.
fn largest_model(team: &Team, routed: &[&Model], scale: Scale) -> (Size, Size) {
    let (mut options, mut connection) = (Size::default(), Size::default());
    for provider in team.root().provider().values() {
        let shared_options = scale.written(provider.options());
        let shared_headers = shared_options + scale.written(provider.headers());
        options = options.max(shared_options);
        connection = connection.max(shared_headers);
        for model in provider.models().values() {
            let own_options = scale.written(model.options()) + scale.written(model.variants());
            options = options.max(shared_options + own_options);
            // A tier is written with two prices at least, and frozen with four.
            let own_parts = scale.written(model.headers())
                + scale.written(model.interleaved())
                + scale.written(model.cost()).times(2);
            connection = connection.max(shared_headers + own_parts);
        }
    }
    // These may come from the catalog.
    let longest = |length: fn(&Model) -> usize| {
        scale.size(0, routed.iter().map(|model| length(model)).max().unwrap_or(0))
    };
    let id = longest(|model| model.id.len());
    let wire = longest(|model| model.wire_id().len() + address_bytes(model));
    (options + id, connection + id + wire)
}

fn address_bytes(model: &Model) -> usize {
    model.connection().map_or(0, |connection| connection.base_url.len())
}

/// What is copied into one agent, apart from its routes. `servers` is the list of all servers.
/// Its own description, prompt and lists are not copies, and [`rest`] covers them.
fn agent(agent: &Agent, servers: Size, scale: Scale) -> Size {
    let authority = &agent.authority;
    // Its name is in its prompt and among the orchestrator's delegates, and its key in an origin.
    let text = 2 * agent.name.len() + agent.key.len() + GROUND_RULES.len();
    let mut size = scale.size(VALUES_OF_AGENT, text);
    for rule in plain(&authority.rules).chain(plain(&authority.trusted_rules)) {
        let text = rule.permission.len() + rule.pattern.len() + rule.origin.len();
        size += scale.size(VALUES_OF_RULE, text);
    }
    for id in authority.mcp_tools.iter().chain(&authority.not_provided) {
        size += scale.size(1, id.len());
    }
    if authority.inherited_servers.is_some() {
        size += servers;
    }
    size
}

/// What an agent's own options add to each of its routes.
fn own_options(team: &Team, agent: &Agent, scale: Scale) -> Size {
    let entry = team.entry(agent);
    let others = entry.other_members().map(|(_, option)| scale.written(option));
    scale.written(entry.options()) + others.sum()
}
