//! Checks the inputs that a workflow is given.

use zuno_schema::abridge;
use zuno_schema::json::Object;
use zuno_schema::plan::Workflow;

use crate::{results, shape};

/// All that is wrong with some inputs.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct BadInputs(Vec<String>);

/// `given`, with the defaults of the other inputs, if each matches its schema.
pub fn complete_inputs(workflow: &Workflow, mut given: Object) -> Result<Object, BadInputs> {
    let (mut inputs, mut problems) = (Object::new(), Vec::new());
    for (name, schema) in &workflow.inputs {
        let Some(value) = given.remove(name).or_else(|| schema.get("default").cloned()) else {
            problems.push(format!("input `{name}` is missing"));
            continue;
        };
        if let Err(limit) = results::check_size(&value) {
            problems.push(format!("input `{name}` {limit}"));
        } else if let Err(mismatch) = shape::check(schema.clone(), &value, "its value", false) {
            problems.push(format!("input `{name}` does not match its schema: {mismatch}"));
        }
        inputs.insert(name.clone(), value);
    }
    if let Some(name) = given.keys().next() {
        let known = Vec::from_iter(workflow.inputs.keys().map(|name| format!("`{name}`")));
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        problems.insert(0, format!("there is no input `{}` (it has {known})", abridge(name)));
    }
    if problems.is_empty() { Ok(inputs) } else { Err(BadInputs(problems)) }
}
