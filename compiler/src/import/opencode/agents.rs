//! opencode's agents.

use indexmap::IndexMap;
use serde_json::Value;
use zuno_schema::json::Object;
use zuno_schema::permission::{self, Action, Rule};
use zuno_schema::tool::Tool;

use super::permissions::{our_agent, take_rules};
use crate::builtin::{RESERVED, ROSTER};
use crate::import::draft::Agent;
use crate::import::reader::{
    Document, Reader, carry, insert_unless_empty, rename, take_flag, take_object, take_text,
};
use crate::import::rules::{follow_renames, rule};
use crate::request_options::{REQUEST_OPTIONS, WIRE_NAMES};

/// `shared` are the rules for every agent.
pub(super) fn all(
    reader: &mut Reader<'_>,
    theirs: IndexMap<String, Document>,
    shared: &[Rule],
    renames: &[(String, String)],
) -> Vec<Agent> {
    let mut agents = Vec::new();
    for (name, document) in theirs {
        if RESERVED.contains(&name.as_str()) {
            reader.note(
                &document.name,
                format!("`{name}` is left out, since zuno has no agent for that work"),
            );
        } else {
            agents.push(agent(reader, &name, document, shared));
        }
    }
    // In opencode, a primary agent may start every subagent that its rules allow.
    let has = |agent: &Agent, key: &str, value: Value| agent.keys.get(key) == Some(&value);
    let is_custom = |agent: &&Agent| ROSTER.iter().all(|role| role.name != agent.name);
    let children = agents.iter().filter(is_custom).filter(|agent| {
        !has(agent, "mode", "primary".into()) && !has(agent, "disable", true.into())
    });
    let children = Vec::from_iter(children.map(|agent| agent.name.clone()));
    for agent in &mut agents {
        follow_renames(&mut agent.rules, renames);
        let rules = [shared, &agent.rules].concat();
        let may_start = |child: &&String| {
            let deciding = permission::deciding(&rules, Tool::Task.permission(), child);
            **child != agent.name && deciding.is_none_or(|rule| rule.action != Action::Deny)
        };
        let delegates = Vec::from_iter(children.iter().filter(may_start).cloned());
        if delegates.is_empty() {
            continue;
        }
        if is_custom(&&*agent) && has(agent, "mode", "primary".into()) {
            agent.keys.insert("delegates".to_owned(), delegates.into());
        } else if agent.name == "build" {
            reader.note(&agent.source, "zuno's `build` works alone; to delegate, use `--agent orchestrator`, which the limits of `build` do not bind");
        }
    }
    agents
}

fn agent(reader: &mut Reader<'_>, own_name: &str, document: Document, shared: &[Rule]) -> Agent {
    let Document { name: source, keys: mut theirs, .. } = document;
    let name = our_agent(own_name);
    if name != own_name {
        reader.note(&source, format!("`{own_name}` is called `{name}` here"));
    }
    let mut earlier = shared.to_vec();
    if ["plan", "explore"].contains(&own_name) {
        earlier.push(rule(Tool::Edit.permission(), "*", Action::Deny));
    }
    let rules = take_rules(reader, &source, &mut theirs, &earlier);
    let prompt = take_text(&mut theirs, &["prompt", "system"]).unwrap_or_default();

    rename(&mut theirs, &[("maxSteps", "steps"), ("disabled", "disable")]);
    let mut keys = Object::new();
    carry(&mut theirs, &mut keys, &["description", "mode"]);
    if let Some(model) = take_text(&mut theirs, &["model"]) {
        let (id, variant) = model
            .split_once('#')
            .map_or((model.as_str(), None), |(id, variant)| (id, Some(variant)));
        if id.contains('/') {
            keys.insert("model".to_owned(), id.into());
            keys.extend(variant.map(|variant| ("variant".to_owned(), variant.into())));
            carry(&mut theirs, &mut keys, &["variant"]);
        } else {
            reader.note(
                &source,
                format!("the model `{id}` is left out; set `model` to a `provider/model`"),
            );
        }
    }
    carry(&mut theirs, &mut keys, &["temperature", "top_p", "steps", "hidden", "color"]);
    if take_flag(&mut theirs, "disable") {
        keys.insert("disable".to_owned(), true.into());
    }
    let mut options = take_object(&mut theirs, "options");
    carry(&mut theirs, &mut options, &[&REQUEST_OPTIONS[..], &WIRE_NAMES].concat());
    insert_unless_empty(&mut keys, "options", options);
    reader.note_rest(&source, &format!("{own_name}."), &theirs);
    Agent { source, name, keys, rules, prompt }
}
