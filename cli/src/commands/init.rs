//! `zuno init`.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde_json::Value;

use super::reference::CONFIG_SCHEMA;
use crate::args::InitArgs;
use crate::exit::{CommandError, Exit};
use crate::terminal;

const CONFIG: &str = "zuno.jsonc";
const SCHEMA: &str = "zuno.schema.json";
const COMPATIBLE: &str = "openai-compatible";

#[derive(Clone, Copy)]
struct Service {
    name: &'static str,
    transport: &'static str,
    variable: Option<&'static str>,
    /// A local server's usual address.
    address: Option<&'static str>,
}

const SERVICES: [Service; 6] = [
    Service {
        name: "openai",
        transport: "openai",
        variable: Some("OPENAI_API_KEY"),
        address: None,
    },
    Service {
        name: "anthropic",
        transport: "anthropic",
        variable: Some("ANTHROPIC_API_KEY"),
        address: None,
    },
    Service {
        name: "google",
        transport: "google",
        variable: Some("GEMINI_API_KEY"),
        address: None,
    },
    Service {
        name: "openrouter",
        transport: "openrouter",
        variable: Some("OPENROUTER_API_KEY"),
        address: None,
    },
    Service {
        name: "ollama",
        transport: COMPATIBLE,
        variable: None,
        address: Some("http://127.0.0.1:11434/v1"),
    },
    Service {
        name: "llama.cpp",
        transport: COMPATIBLE,
        variable: None,
        address: Some("http://127.0.0.1:8080/v1"),
    },
];

pub(crate) fn run(args: InitArgs) -> Result<Exit, CommandError> {
    let names = SERVICES.map(|service| service.name);
    let named = match (&args.provider, args.route.as_ref().or(args.model.as_ref())) {
        (Some(provider), Some(model)) => Some((provider.as_str(), model.as_str())),
        (None, Some(route)) => route.split_once('/'),
        (_, None) => None,
    };
    let (provider, model) = named
        .filter(|(provider, model)| {
            !provider.is_empty() && !provider.contains('/') && !model.is_empty()
        })
        .ok_or_else(|| {
            CommandError::usage("name a provider and a model, as in `zuno init ollama/qwen3`").help(
                format!("the providers are {}, or any name with `--base-url`", names.join(", ")),
            )
        })?;
    let service = SERVICES.into_iter().find(|service| service.name == provider);
    if service.is_none() && args.base_url.is_none() {
        let error = CommandError::usage(format!("the address of provider `{provider}` is unknown"));
        return Err(error.help(format!("pass `--base-url`, or use one of {}", names.join(", "))));
    }
    if let Some(url) = args
        .base_url
        .as_ref()
        .filter(|url| !url.starts_with("http://") && !url.starts_with("https://"))
    {
        return Err(CommandError::usage(format!("`{url}` is not an http or https address"))
            .help("write it like `http://127.0.0.1:8080/v1`"));
    }
    if let Some(existing) =
        ["zuno.json", CONFIG].into_iter().find(|name| Path::new(name).symlink_metadata().is_ok())
    {
        return Err(CommandError::new(format!(
            "`{existing}` exists already, and is left as it is"
        ))
        .help("edit it, then run `zuno check`"));
    }

    let variable = args.env.as_deref().or(service.and_then(|service| service.variable));
    let address = args.base_url.as_deref().or(service.and_then(|service| service.address));
    let transport = service.map_or(COMPATIBLE, |service| service.transport);
    create(CONFIG, &starter(provider, model, transport, variable, address))?;
    if Path::new(SCHEMA).symlink_metadata().is_err() {
        create(SCHEMA, CONFIG_SCHEMA)?;
    }
    let export = variable.map(|name| format!("  export {name}=...\n")).unwrap_or_default();
    terminal::err(&format!(
        "Wrote {CONFIG}, and {SCHEMA} for your editor. Next:\n  zuno check\n  zuno plan -o zuno.plan.json\n\
         {export}  zuno exec zuno.plan.json \"Describe this folder\"\n"
    ));
    terminal::err(&super::import::hints(Path::new(".")));
    Ok(Exit::Success)
}

fn create(name: &str, content: &str) -> Result<(), CommandError> {
    File::create_new(name)
        .and_then(|mut file| file.write_all(content.as_bytes()))
        .map_err(|error| CommandError::new(format!("cannot write `{name}`: {error}")))
}

fn starter(
    provider: &str,
    model: &str,
    transport: &str,
    variable: Option<&str>,
    address: Option<&str>,
) -> String {
    let quote = |text: &str| Value::from(text).to_string();
    let is_local = transport == COMPATIBLE && variable.is_none();
    let (context, output) = if is_local { (8192, 2048) } else { (128_000, 16_000) };
    let key = variable.map(|name| format!("      // The key is read from this variable when a run starts.\n      \"env\": [{}],\n", quote(name)));
    let options =
        address.map(|url| format!("      \"options\": {{ \"baseURL\": {} }},\n", quote(url)));
    let (key, options) = (key.unwrap_or_default(), options.unwrap_or_default());
    let (route, provider, model) =
        (quote(&format!("{provider}/{model}")), quote(provider), quote(model));
    format!(
        r#"{{
  "$schema": "./{SCHEMA}",

  // Every agent runs on this model unless a preset or its own "model" says otherwise.
  "model": {route},
  // "orchestrator" delegates and runs workflows, "build" works alone, "plan" changes nothing.
  "default_agent": "orchestrator",

  "provider": {{
    {provider}: {{
      "transport": "{transport}",
{key}{options}      "models": {{
        // Set the model's real limits. Add "cost" to see prices, and "reasoning": true if it thinks.
        {model}: {{ "limit": {{ "context": {context}, "output": {output} }} }}
      }}
    }}
  }},

  // A run stops here, and can be resumed.
  "budget": {{ "maxTokens": 2000000 }}
}}
"#
    )
}
