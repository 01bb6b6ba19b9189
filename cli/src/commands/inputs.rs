//! `--input` and `--inputs`.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;
use zuno_compiler::read_inputs;
use zuno_schema::expression::Type;
use zuno_schema::json::Object;
use zuno_schema::plan::Workflow;

use crate::exit::{CommandError, Exit};
use crate::terminal;

/// The inputs in `file`, and over them those of `flags`. The run checks them against their schemas.
pub(super) fn gather(
    workflow: &Workflow,
    file: Option<&Path>,
    flags: Vec<(String, String)>,
) -> Result<Object, CommandError> {
    let mut inputs = file.map(read_file).transpose()?.unwrap_or_default();
    let mut seen = HashSet::new();
    for (name, text) in flags {
        if !seen.insert(name.clone()) {
            let error =
                CommandError::new(format!("input `{name}` is given twice")).exit(Exit::Refused);
            return Err(
                error.help("give it once; a list is written as JSON, such as `[\"a\", \"b\"]`")
            );
        }
        let value = read_value(text, workflow.inputs.get(&name));
        inputs.insert(name, value);
    }
    let known = workflow.inputs.keys().map(String::as_str);
    match inputs.keys().find(|name| !workflow.inputs.contains_key(*name)) {
        Some(name) if !workflow.inputs.is_empty() => {
            Err(CommandError::unknown("input", name, known).exit(Exit::Refused))
        }
        _ => Ok(inputs),
    }
}

fn read_file(path: &Path) -> Result<Object, CommandError> {
    read_inputs(&super::default_options()?, path).map_err(|bad| {
        terminal::err_findings(&bad.diagnostics, &bad.sources);
        CommandError::new(format!("cannot take the inputs from `{}`", path.display()))
            .exit(Exit::Refused)
    })
}

/// A string is taken as it is typed, so `1.10` stays that. Any other type is JSON.
fn read_value(text: String, schema: Option<&Object>) -> Value {
    if schema.is_some_and(|schema| *Type::of_schema(schema).without_null().base() == Type::String) {
        return text.into();
    }
    serde_json::from_str(&text).unwrap_or_else(|_| text.into())
}
