//! Finds the keys that the schema lets through although they may be mistakes.
//!
//! This runs on every layer, so it reads only the config types' own lists of keys.

use indexmap::IndexMap;
use serde_json::Value;
use zuno_schema::config::fields::*;
use zuno_schema::config::{
    self, Actions, Config, DetailedChoice, Keys, Permission, Preset, Provider,
};
use zuno_schema::permission::Action;
use zuno_schema::tool::{EXTERNAL_DIRECTORY, Tool};

use super::keywords::{self, KEYWORDS, SchemaOwner};
use super::violations::Path;
use crate::cursor::At;
use crate::raised::near_miss_key::Open;
use crate::tree::{Node, joined};

/// A key that the schema accepts, but that may be misspelt or misplaced.
pub(super) struct Stray {
    pub path: Path,
    pub holder: Holder,
}

/// The kind of object that a stray is in.
#[derive(Clone, Copy)]
pub(super) enum Holder {
    /// It takes any key, and this one has no meaning there.
    Open(Open),
    /// It takes any name, and this one is a key of the object around it or of its entries.
    Map,
    /// It accepts this key, but the key is clearly meant for an object nearby.
    Misplaced,
    /// A node's `with`, where such a name may well be meant.
    Values,
    /// A JSON Schema, and this is no keyword.
    Schema(SchemaOwner),
}

/// The keys of a node that are unlikely names for a value.
const NODE_SETTINGS: [&str; 6] =
    ["when", "assert", "continueOnError", "idempotent", "timeoutMs", "stdin"];

pub(super) fn find(layer: &Node) -> Vec<Stray> {
    let mut search = Search { path: Vec::new(), found: Vec::new() };
    search.config(At::root(layer));
    search.found
}

struct Search {
    path: Path,
    found: Vec<Stray>,
}

impl Search {
    fn config(&mut self, config: At<'_, Config>) {
        // A map of agents was once called `mode`. A word there is that of the sandbox or the rules.
        if config.untyped().member::<String>("mode").text().is_some() {
            self.add("mode", Holder::Map);
        }
        self.map(config.agents(), Config::KEYS, config::Agent::KEYS, Self::agent);
        self.map(config.provider(), Config::KEYS, Provider::KEYS, Self::provider);
        self.map(config.workflows(), Config::KEYS, config::Workflow::KEYS, Self::workflow);
        self.map(config.presets(), Config::KEYS, Preset::KEYS, |search, preset| {
            search.map(preset.agents(), Preset::KEYS, DetailedChoice::KEYS, |_, _| {});
            search.map(preset.categories(), Preset::KEYS, &[], |_, _| {});
        });
        self.map(config.mcp(), Config::KEYS, config::McpServer::KEYS, |search, server| {
            search.open(server, Open::McpServer);
        });
        self.within(config.permission(), Self::permission);
    }

    fn agent(&mut self, agent: At<'_, config::Agent>) {
        self.open(agent, Open::Agent);
        self.within(agent.options(), |search, options| search.open(options, Open::Options));
        self.within(agent.permission(), Self::permission);
    }

    fn permission(&mut self, permission: At<'_, Permission>) {
        self.map(permission.rules(), Permission::KEYS, &[], Self::patterns);
    }

    /// A rule that is indented too far becomes a pattern of the rule above it.
    fn patterns(&mut self, actions: At<'_, Actions>) {
        // `grep`, `read` and `task` are also commands.
        let tools = [Tool::Edit, Tool::Shell, Tool::Webfetch, Tool::Glob].map(Tool::name);
        // These take names, and an agent or a skill may be called `edit`.
        let take_names = [Tool::Task, Tool::Workflow, Tool::Skill].map(Tool::name);
        for (pattern, action) in actions.by_pattern().entries() {
            let is_tool = tools.contains(&pattern) || pattern == EXTERNAL_DIRECTORY;
            if is_tool
                && !take_names.contains(&actions.key())
                && action.get() != Some(Action::Allow)
            {
                self.add(pattern, Holder::Map);
            }
        }
    }

    fn provider(&mut self, provider: At<'_, Provider>) {
        let options = provider.options();
        self.within(options, |search, options| {
            search.open(options, Open::ProviderOptions);
            search.within(options.extra_body(), |search, body| {
                if body.untyped().member::<Value>(options.base_url().key()).is_set() {
                    search.add(options.base_url().key(), Holder::Misplaced);
                }
            });
            search.map(options.headers(), &[options.base_url().key()], &[], |_, _| {});
        });
        self.map(provider.headers(), &[options.base_url().key()], &[], |_, _| {});
        self.map(provider.models(), Provider::KEYS, config::Model::KEYS, Self::model);
    }

    fn model(&mut self, model: At<'_, config::Model>) {
        self.open(model, Open::Model);
        self.within(model.limit(), |search, limit| search.open(limit, Open::Limit));
        self.within(model.cost(), |search, cost| search.open(cost, Open::Cost));
        self.within(model.modalities(), |search, kinds| search.open(kinds, Open::Modalities));
        self.within(model.options(), |search, options| search.open(options, Open::Options));
        let settings = [model.limit().key(), model.cost().key(), model.options().key()];
        self.map(model.variants(), &settings, &[], |search, variant| {
            search.open(variant, Open::Variant);
        });
    }

    fn workflow(&mut self, workflow: At<'_, config::Workflow>) {
        self.map(workflow.inputs(), config::Workflow::KEYS, &KEYWORDS, |search, input| {
            search.schema(input.untyped(), SchemaOwner::Input);
        });
        self.within(workflow.nodes(), Self::nodes);
    }

    fn nodes(&mut self, nodes: At<'_, Vec<config::Node>>) {
        for (position, node) in nodes.items().enumerate() {
            self.path.push(position.to_string());
            for (key, _) in node.members() {
                if node.nodes().items().any(|member| member.lacks_target(key))
                    && key != node.nodes().key()
                {
                    self.add(key, Holder::Misplaced);
                }
            }
            self.within(node.nodes(), Self::nodes);
            self.within(node.output(), |search, output| {
                search.schema(output.untyped(), SchemaOwner::Output);
            });
            self.within(node.with(), |search, with| {
                for (name, value) in with.entries() {
                    let is_lines =
                        name == node.output().key() && value.untyped().as_str() == Some("lines");
                    if is_lines || name == node.depends_on().key() || node.lacks_target(name) {
                        search.add(name, Holder::Misplaced);
                    // The names that another workflow is given are checked against its inputs.
                    } else if NODE_SETTINGS.contains(&name) && !node.workflow().is_set() {
                        search.add(name, Holder::Values);
                    }
                }
            });
            self.path.pop();
        }
    }

    fn schema(&mut self, schema: At<'_, Value>, owner: SchemaOwner) {
        let Some(schema) = schema.node() else { return };
        for below in keywords::strays(schema) {
            let path = joined(&self.path, &Vec::from_iter(below.iter().map(String::as_str)));
            self.found.push(Stray { path, holder: Holder::Schema(owner) });
        }
    }

    fn open<T>(&mut self, object: At<'_, T>, kind: Open) {
        for (key, value) in object.members() {
            if !kind.knows(key) && !value.is_wholly_faulty() {
                self.add(key, Holder::Open(kind));
            }
        }
    }

    /// `outer` are the keys of the object that holds the map, and `inner` those of its entries.
    fn map<'a, K, V>(
        &mut self,
        map: At<'a, IndexMap<K, V>>,
        outer: &[&str],
        inner: &[&str],
        visit: impl Fn(&mut Self, At<'a, V>),
    ) {
        self.within(map, |search, map| {
            for (name, entry) in map.entries() {
                if outer.contains(&name) || inner.contains(&name) {
                    search.add(name, Holder::Map);
                }
                search.within(entry, &visit);
            }
        });
    }

    fn within<'a, T>(&mut self, at: At<'a, T>, visit: impl FnOnce(&mut Self, At<'a, T>)) {
        if at.is_set() {
            self.path.push(at.key().to_owned());
            visit(self, at);
            self.path.pop();
        }
    }

    fn add(&mut self, key: &str, holder: Holder) {
        self.found.push(Stray { path: joined(&self.path, &[key]), holder });
    }
}
