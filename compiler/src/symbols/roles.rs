//! Which keys and values of the config are names. A path holds no positions in lists.

use zuno_schema::config::fields::*;
use zuno_schema::tool::Tool;

use super::mention::Role::{Definition, Use};
use super::mention::{Kind, Role};
use crate::key_path::KeyPath;

/// What the last key of `path` names.
pub(crate) fn role_of_key(path: &[&str]) -> Option<(Kind, Role)> {
    let root = KeyPath::ROOT;
    let (agent, preset) = (root.agents().any(), root.presets().any());
    let (provider, workflow) = (root.provider().any(), root.workflows().any());
    let under_task = |rules: KeyPath| rules.member(Tool::Task.permission()).any_member();
    let places = [
        (agent.untyped(), Kind::Agent, Definition),
        (preset.agents().any().untyped(), Kind::Agent, Use),
        (under_task(root.permission().rules().untyped()), Kind::Agent, Use),
        (under_task(agent.permission().rules().untyped()), Kind::Agent, Use),
        (preset.untyped(), Kind::Preset, Definition),
        (preset.categories().any().untyped(), Kind::Category, Definition),
        (provider.untyped(), Kind::Provider, Definition),
        (provider.models().any().untyped(), Kind::Model, Definition),
        (workflow.untyped(), Kind::Workflow, Definition),
        (workflow.inputs().any().untyped(), Kind::Field, Definition),
    ];
    match within_schema(path) {
        Some([.., "properties", _]) => Some((Kind::Field, Definition)),
        _ => find(&places, path),
    }
}

/// What a string at `path` names. A model is named as `provider/model`.
pub(crate) fn role_of_value(path: &[&str]) -> Option<(Kind, Role)> {
    let root = KeyPath::ROOT;
    let (agent, node) = (root.agents().any(), root.workflows().any().nodes().item());
    let places = [
        (root.default_agent().untyped(), Kind::Agent, Use),
        (agent.name().untyped(), Kind::Agent, Definition),
        (agent.delegates().untyped(), Kind::Agent, Use),
        (root.preset().untyped(), Kind::Preset, Use),
        (root.model().untyped(), Kind::Model, Use),
        (root.small_model().untyped(), Kind::Model, Use),
        (root.subagent_model_selection().allowed_models().untyped(), Kind::Model, Use),
        (agent.model().untyped(), Kind::Model, Use),
        (node.id().untyped(), Kind::Node, Definition),
        (node.depends_on().untyped(), Kind::Node, Use),
        (node.agent().untyped(), Kind::Agent, Use),
        (node.category().untyped(), Kind::Category, Use),
        (node.workflow().untyped(), Kind::Workflow, Use),
    ];
    match within_schema(path) {
        Some([.., "required"]) => Some((Kind::Field, Use)),
        Some([.., "enum"]) => Some((Kind::Value, Definition)),
        _ if is_model_of_route(path) => Some((Kind::Model, Use)),
        _ => find(&places, &without_groups(path)),
    }
}

fn find(places: &[(KeyPath, Kind, Role)], path: &[&str]) -> Option<(Kind, Role)> {
    places.iter().find(|(place, ..)| place.matches(path)).map(|&(_, kind, role)| (kind, role))
}

fn is_model_of_route(path: &[&str]) -> bool {
    let (agent, preset) = (KeyPath::ROOT.agents().any(), KeyPath::ROOT.presets().any());
    let routes = [preset.agents().any(), preset.categories().any(), agent.fallback().item()];
    let inner_keys = [agent.model().key(), agent.fallback().key()];
    let rest = routes.iter().find_map(|route| route.strip_from(path));
    rest.is_some_and(|rest| rest.iter().all(|key| inner_keys.contains(key)))
}

/// `path` as if its node were directly in the workflow.
fn without_groups<'a>(path: &[&'a str]) -> Vec<&'a str> {
    let nodes = KeyPath::ROOT.workflows().any().nodes();
    let Some(rest) = nodes.strip_from(path) else { return path.to_vec() };
    let groups = rest.iter().take_while(|key| **key == nodes.key()).count();
    [&path[..nodes.steps().len()], &rest[groups..]].concat()
}

/// The keys from the top of the JSON Schema that `path` leads into, if it leads into one.
pub(crate) fn within_schema<'p, 'a>(path: &'p [&'a str]) -> Option<&'p [&'a str]> {
    let workflow = KeyPath::ROOT.workflows().any();
    let in_output = || {
        let depth = workflow.nodes().item().output().strip_from(&without_groups(path))?.len();
        Some(&path[path.len() - depth..])
    };
    workflow.inputs().any().strip_from(path).or_else(in_output)
}
