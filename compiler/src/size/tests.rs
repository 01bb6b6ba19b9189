//! Holds the bounds on a plan's size to the plan that is really written.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use zuno_diagnostics::Severity;
use zuno_schema::Environment;
use zuno_schema::json::{merge, object, parse};

use super::estimate::Estimate;
use super::measure::Size;
use super::sizes_of_copies;
use crate::freeze::RouteSets;
use crate::{Compilation, Options, compile};

fn compiled(layer: &Value) -> Compilation {
    let provider =
        json!({ "api": "https://llm.example", "models": { "m": { "reasoning": true } } });
    let mut config = object(json!({ "model": "p/m", "provider": { "p": provider } }));
    merge(&mut config, &object(layer.clone()));
    let variables = BTreeMap::from([("ZUNO_CONFIG_CONTENT".to_owned(), json!(config).to_string())]);
    let environment = Environment::default().with(variables);
    let compilation =
        compile(&Options { folder: "/absent".into(), environment, ..Options::default() });
    assert_eq!(compilation.count(Severity::Error), 0, "{:#?}", compilation.diagnostics);
    compilation
}

fn numbered(count: usize, value: impl Fn(usize) -> Value) -> Value {
    (0..count).map(|number| (format!("n{number}"), value(number))).collect()
}

/// One config for each way in which a plan grows, with that way dwarfing the rest. `bulk` stands
/// wherever any JSON may, and `text` wherever only a string may.
fn growing_configs(bulk: &Value, text: &str) -> Vec<Value> {
    let agents = numbered(20, |_| json!({}));
    let ids = Vec::from_iter((0..20).map(|number| format!("p/n{number}")));
    let models = numbered(20, |_| json!({}));
    let selection = json!({ "enabled": true, "allowed_models": ids });
    let options = json!({ "extraBody": { "bulk": bulk } });
    let provider = |entry: Value| json!({ "agents": agents, "provider": { "p": entry } });
    let selecting = |mut entry: Value, agents: Value| {
        entry["models"] = models.clone();
        json!({ "provider": { "p": entry }, "agents": agents, "subagent_model_selection": selection })
    };
    let rules = |rules: Value| json!({ "permission": { "rules": rules } });
    let server = json!({ "type": "remote", "url": "https://mcp.example" });
    let nodes = Vec::from_iter(
        (0..12).map(|n| json!({ "id": format!("n{n}"), "category": format!("n{n}") })),
    );
    let header = text.replace(char::is_control, "\"");
    vec![
        provider(json!({ "options": options })),
        provider(json!({ "models": { "m": { "options": options } } })),
        json!({ "agents": agents, "permission": { "rules": { "shell": { text: "deny" } } } }),
        json!({ "agents": agents, "permission": { "rules": { "shell": numbered(300, |_| json!("deny")) } } }),
        json!({ "agents": { text: rules(json!({ "shell": numbered(30, |_| json!("deny")) })) } }),
        json!({ "agents": { "a": { "description": text }, "b": { "prompt": text } } }),
        json!({ "agents": numbered(300, |_| json!({})) }),
        json!({ "agents": agents, "mcp": { text: server } }),
        json!({ "agents": agents, "mcp": numbered(300, |_| server.clone()) }),
        json!({ "agents": agents, "model": format!("p/{text}"), "provider": { "p": { "models": { text: {} } } } }),
        json!({ "agents": { "a": { "model": "p/m", "options": options, "fallback": vec!["p/m"; 30] } } }),
        json!({
            "agents": agents,
            "provider": { "p": { "models": { "m": { "variants": { text: options } } } } },
            "subagent_model_selection": { "enabled": true, "allowed_models": ["p/m"] },
        }),
        selecting(json!({}), json!({ "a": { "loose": bulk } })),
        selecting(json!({}), agents.clone()),
        selecting(json!({ "headers": { "a": header } }), json!({})),
        selecting(json!({ "api": format!("{{env:HOST}}/{text}") }), json!({})),
        json!({
            "agents": { "general": { "options": options } },
            "preset": "x",
            "presets": { "x": { "categories": numbered(12, |_| json!("p/m")) } },
            "workflows": { "w": { "nodes": nodes } },
        }),
        json!({ "workflows": { "w": { "nodes": [{ "id": "a", "agent": "oracle", "output": { "const": bulk } }] } } }),
    ]
}

#[test]
fn the_bounds_enclose_the_size_of_the_file_however_a_plan_grows() {
    let text = "\u{1}".repeat(30_000);
    let deep = (0..50).fold(json!(vec![json!([]); 500]), |inner, _| json!([inner]));
    let mut configs = growing_configs(&deep, &text);
    configs.extend(growing_configs(&json!(text), "short"));
    for (index, config) in configs.iter().enumerate() {
        let compilation = compiled(config);
        let team = compilation.team.as_ref().unwrap();
        let sets = RouteSets::new(team);
        let lower: Size = sizes_of_copies(team, &sets).sum();
        let exact = Size::of_plan_file(&compilation.freeze().unwrap().plan);
        let estimate = Estimate::new(team, &sets);
        assert_eq!(lower.max(exact), exact, "the lower bound of config {index}");
        for upper in [estimate.copies + estimate.rest, estimate.with_measured(lower)] {
            assert_eq!(exact.max(upper), upper, "an upper bound of config {index}");
        }
    }
}

#[test]
fn a_plan_is_measured_as_its_reader_counts() {
    let bulk = json!([[], {}, { "a": [1.5, null, ",[{\"\\", "é\n"] }]);
    let config = json!({ "provider": { "p": { "options": { "extraBody": { "bulk": bulk } } } } });
    let plan = compiled(&config).freeze().unwrap().plan;
    let (size, text) = (Size::of_plan_file(&plan), plan.to_text());
    assert_eq!(size.bytes, text.len() as u64);
    assert!(parse::<Value>(&text, size.values as usize).is_ok());
    assert!(parse::<Value>(&text, size.values as usize - 1).is_err());
}
