//! The tools that a session's model is told about.

use serde_json::{Value, json};
use zuno_providers::ToolSpec;
use zuno_schema::delegation::Group;
use zuno_schema::plan::Sentence;
use zuno_schema::tool::{Definition, Tool};
use zuno_tools::{Access, Gate};

use crate::authority::Authority;

/// The plan's definitions, with the choices that are open to this agent filled in.
pub(super) fn offered(authority: &Authority<'_>, gate: &Gate) -> Vec<ToolSpec> {
    let plan = authority.plan;
    let mut specs = Vec::new();
    for tool in &authority.tools {
        let mut definition = plan.wording.tools[tool].clone();
        match tool {
            Tool::Task => list_delegates(&mut definition, authority, gate),
            Tool::Workflow => list_workflows(&mut definition, authority, gate),
            Tool::Shell if authority.tools.contains(&Tool::Bg) => {
                let description = &plan.wording.sentences.shell_background;
                add_argument(&mut definition, "background", "boolean", description);
            }
            Tool::CouncilRun => {
                set_choices(&mut definition, "preset", json!(Vec::from_iter(plan.councils.keys())));
            }
            _ => {}
        }
        specs.push(ToolSpec::new(tool.name(), definition));
    }
    specs.extend(authority.mcp.iter().map(|tool| ToolSpec::new(&tool.id, tool.definition.clone())));
    specs
}

fn list_delegates(definition: &mut Definition, authority: &Authority<'_>, gate: &Gate) {
    let plan = authority.plan;
    let sentences = &plan.wording.sentences;
    let mut delegates = Vec::from_iter(&authority.agent.delegates);
    delegates.retain(|name| !gate.denies(&[Access::text(Tool::Task.permission(), name.as_str())]));

    let example = delegates.iter().find(|name| name.as_str() == "explorer").or(delegates.first());
    add_line(definition, &sentences.task_example.fill(&[("agent", &json!(example))]));
    for name in &delegates {
        let description = &plan.agents[*name].description;
        add_line(
            definition,
            &sentences.list_entry.fill(&[("name", name), ("description", description)]),
        );
    }
    if !delegates.is_empty() {
        set_choices(definition, "agent", json!(delegates));
    }
    // A model may choose a child's model only under the plan's `model_selection`.
    if let Some(policy) = &plan.model_selection {
        set_choices(definition, "model", json!(policy.allowed_models));
    } else if let Some(Value::Object(properties)) = definition.parameters.get_mut("properties") {
        properties.retain(|name, _| name != "model" && name != "effort");
    }
}

fn list_workflows(definition: &mut Definition, authority: &Authority<'_>, gate: &Gate) {
    let sentences = &authority.plan.wording.sentences;
    let (entry, mut names, mut has_inputs) = (&sentences.list_entry, Vec::new(), false);
    for (name, workflow) in &authority.plan.workflows {
        let needed = authority.accesses_to_start(Group::Workflow(name));
        if needed.is_ok_and(|needed| !gate.denies(&needed)) {
            let nodes =
                workflow.nodes.iter().map(|node| node.description.as_deref().unwrap_or(&node.id));
            let description = Vec::from_iter(nodes).join("; ");
            add_line(definition, &entry.fill(&[("name", name), ("description", &description)]));
            if !workflow.inputs.is_empty() {
                add_line(
                    definition,
                    &sentences.input_schemas.fill(&[("schemas", &json!(workflow.inputs))]),
                );
                has_inputs = true;
            }
            names.push(name);
        }
    }
    if has_inputs {
        add_argument(definition, "inputs", "object", &sentences.workflow_inputs);
    }
    set_choices(definition, "workflow", json!(names));
}

fn add_argument(definition: &mut Definition, name: &str, kind: &str, description: &Sentence) {
    if let Some(Value::Object(properties)) = definition.parameters.get_mut("properties") {
        properties.insert(name.to_owned(), json!({ "type": kind, "description": description }));
    }
}

fn add_line(definition: &mut Definition, line: &str) {
    definition.description.push('\n');
    definition.description.push_str(line);
}

fn set_choices(definition: &mut Definition, argument: &str, choices: Value) {
    let properties = definition.parameters.get_mut("properties");
    if let Some(Value::Object(schema)) = properties.and_then(|all| all.get_mut(argument)) {
        schema.insert("enum".to_owned(), choices);
    }
}
