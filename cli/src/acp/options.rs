//! What a team offers, as the protocol lists it.

use serde_json::{Value, json};
use strum::VariantArray;

use crate::conversation::{Choice, Selector, Team, commands};

/// A selector that has nothing to choose from is left out.
pub(super) fn config_options(team: &Team) -> Value {
    let of_selector = |&selector: &Selector| {
        let (mut choices, current) = (team.choices(selector), team.current(selector));
        if choices.is_empty() {
            return None;
        }
        if choices.iter().all(|choice| choice.name != current) {
            choices.insert(0, Choice::new(current, ""));
        }
        let (name, category) = match selector {
            Selector::Agent => ("Agent", "mode"),
            Selector::Model => ("Model", "model"),
            Selector::Reasoning => ("Reasoning", "thought_level"),
            Selector::Preset => ("Preset", "_preset"),
        };
        let options = choices
            .iter()
            .map(|choice| json!({ "value": choice.name, "name": choice.name, "description": choice.about }));
        Some(json!({
            "id": selector.to_string(),
            "name": name,
            "category": category,
            "type": "select",
            "currentValue": current,
            "options": Vec::from_iter(options),
        }))
    };
    Selector::VARIANTS.iter().filter_map(of_selector).collect()
}

/// The answer to a request that opens a session. Older clients know the agents only as modes.
pub(super) fn of_session(team: &Team) -> Value {
    let agents = team.choices(Selector::Agent).into_iter();
    let modes = agents
        .map(|agent| json!({ "id": agent.name, "name": agent.name, "description": agent.about }));
    json!({
        "configOptions": config_options(team),
        "modes": { "currentModeId": team.agent, "availableModes": Vec::from_iter(modes) },
    })
}

pub(super) fn available_commands(team: &Team) -> Value {
    let listed = commands(team).into_iter().map(|command| {
        let input = (!command.hint.is_empty()).then(|| json!({ "hint": command.hint }));
        json!({ "name": command.name, "description": command.about, "input": input })
    });
    json!({ "sessionUpdate": "available_commands_update", "availableCommands": Vec::from_iter(listed) })
}
