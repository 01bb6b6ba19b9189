//! A first test of a workflow, with values that are made up from its schemas.

use serde_json::{Value, json};
use zuno_schema::WorkflowName;
use zuno_schema::json::Object;
use zuno_schema::plan::{Action, Node, Plan, Workflow, path};
use zuno_schema::test::{StandIn, TestFile};

/// References can make a small schema stand for a huge or an endless value.
const MAX_VALUES: usize = 2000;
const MAX_DEPTH: usize = 16;
/// How many nodes a new test names. Workflows that run each other can multiply theirs.
pub const MAX_NODES: usize = 10_000;

/// A test that has each required input, and a stand-in for each node. It expects nothing yet.
pub fn scaffold(plan: &Plan, name: &WorkflowName, workflow: &Workflow) -> TestFile {
    let mut test = TestFile::default();
    test.workflow = Some(name.clone());
    for (name, schema) in &workflow.inputs {
        test.inputs.insert(name.clone(), sample(schema));
    }
    for (path, node) in path::walk(plan, &workflow.nodes).take(MAX_NODES) {
        test.given.extend(stand_in(node).map(|stand_in| (path.to_string(), stand_in)));
    }
    test
}

fn stand_in(node: &Node) -> Option<StandIn> {
    let mut stand_in = StandIn::default();
    match (&node.action, &node.output) {
        (Some(Action::Nodes(_) | Action::Workflow(_)), _) => return None,
        (Some(Action::Approval(_)), _) => stand_in.approve = Some(true),
        (_, Some(schema)) => stand_in.output = Some(sample(schema)),
        (Some(Action::Run(command)), None) if command.lines => {
            stand_in.output = Some(json!(["example"]))
        }
        (Some(Action::Run(_)), None) => stand_in.exit_code = Some(0),
        (None, None) => stand_in.output = Some(format!("The answer of {}.", node.id).into()),
    }
    Some(stand_in)
}

/// A value that matches `schema`, unless that has a `pattern` or is unusual in some other way.
fn sample(schema: &Object) -> Value {
    let root = Value::from(schema.clone());
    Sampler { root: &root, left: MAX_VALUES }.sample(&root, 0)
}

struct Sampler<'a> {
    root: &'a Value,
    left: usize,
}

impl Sampler<'_> {
    fn sample(&mut self, schema: &Value, depth: usize) -> Value {
        if self.left == 0 || depth > MAX_DEPTH {
            return Value::Null;
        }
        self.left -= 1;
        let stated = ["/const", "/default", "/examples/0", "/enum/0"];
        if let Some(value) = stated.iter().find_map(|pointer| schema.pointer(pointer)) {
            return value.clone();
        }
        let referred =
            schema["$ref"].as_str().and_then(|name| self.root.pointer(name.strip_prefix('#')?));
        let branch =
            ["/anyOf/0", "/oneOf/0", "/allOf/0"].iter().find_map(|pointer| schema.pointer(pointer));
        match (schema["type"].as_str().or(schema["type"][0].as_str()), referred.or(branch)) {
            (None, Some(inner)) => self.sample(inner, depth + 1),
            (Some("object"), _) => self.object(schema, depth),
            (None, None) if schema["properties"].is_object() => self.object(schema, depth),
            (Some("array"), _) => {
                // One item lets a `forEach` run. Deeper down, an empty list ends a recursive schema.
                let usual = u64::from(depth < 4 && schema["maxItems"] != 0);
                let count =
                    schema["minItems"].as_u64().unwrap_or(0).max(usual).min(self.left as u64);
                (0..count).map(|_| self.sample(&schema["items"], depth + 1)).collect()
            }
            (Some("integer" | "number"), _) => number(schema),
            (Some("boolean"), _) => true.into(),
            (Some("null"), _) => Value::Null,
            _ => text(schema).into(),
        }
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        required.map(|name| (name, self.sample(&schema["properties"][name], depth + 1))).collect()
    }
}

/// 1, or the nearest number that is in range.
fn number(schema: &Value) -> Value {
    let bound = |keyword: &str| schema[keyword].as_f64();
    let low = bound("minimum").or(bound("exclusiveMinimum"));
    let high = bound("maximum").or(bound("exclusiveMaximum"));
    let fits = |number: &f64| {
        low.is_none_or(|low| *number >= low)
            && high.is_none_or(|high| *number <= high)
            && ![bound("exclusiveMinimum"), bound("exclusiveMaximum")].contains(&Some(*number))
    };
    let choices = [
        Some(bound("multipleOf").unwrap_or(1.0)),
        low.map(f64::ceil),
        low.map(|low| low.floor() + 1.0),
        high.map(f64::floor),
        high.map(|high| high.ceil() - 1.0),
        low.zip(high).map(|(low, high)| low.midpoint(high)),
    ];
    let number = choices.into_iter().flatten().find(fits).unwrap_or(1.0);
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}

fn text(schema: &Value) -> String {
    let text = match schema["format"].as_str() {
        Some("date") => "2030-01-01",
        Some("date-time") => "2030-01-01T00:00:00Z",
        Some("time") => "00:00:00Z",
        Some("email") => "someone@example.com",
        Some("uri" | "iri") => "https://example.com/",
        Some("uuid") => "00000000-0000-4000-8000-000000000000",
        Some("ipv4") => "192.0.2.1",
        _ => "example",
    };
    let length = |keyword: &str| schema[keyword].as_u64().map(|length| length.min(1000) as usize);
    let width = length("minLength").unwrap_or(0);
    format!("{text:x<width$}").chars().take(length("maxLength").unwrap_or(usize::MAX)).collect()
}
