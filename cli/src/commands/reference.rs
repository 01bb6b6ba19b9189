//! `zuno explain`, `zuno schema`, `zuno completions` and `zuno man`.

use std::fs;

use clap::CommandFactory;
use zuno_compiler::rules;
use zuno_diagnostics::Rule;
use zuno_schema::json_schema;

use crate::args::{Cli, CompletionsArgs, ExplainArgs, ManArgs, Published, SchemaArgs};
use crate::exit::{CommandError, Exit};
use crate::terminal;

pub(crate) fn explain(args: ExplainArgs) -> Result<Exit, CommandError> {
    let all = rules::all();
    let entry = |Rule { id, severity, summary, explanation }: &Rule| {
        format!("## {id}\n\n**{}:** {summary}\n\n{explanation}\n", severity.name())
    };
    terminal::out(&match &args.rule {
        None => Vec::from_iter(all.into_iter().map(entry)).join("\n"),
        Some(id) => match all.iter().find(|rule| rule.id == id) {
            Some(Rule { id, severity, summary, explanation }) => {
                format!("{}[{id}]: {summary}\n\n{explanation}\n", severity.name())
            }
            None => return Err(CommandError::unknown("rule", id, all.iter().map(|rule| rule.id))),
        },
    });
    Ok(Exit::Success)
}

pub(crate) fn schema(args: SchemaArgs) -> Result<Exit, CommandError> {
    terminal::json(&match args.format {
        Published::Config => json_schema::config(),
        Published::Plan => json_schema::plan(),
        Published::Event => json_schema::event(),
        Published::Test => json_schema::test(),
    });
    Ok(Exit::Success)
}

pub(crate) fn completions(args: CompletionsArgs) -> Result<Exit, CommandError> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "zuno", &mut script);
    terminal::out(&String::from_utf8_lossy(&script));
    Ok(Exit::Success)
}

pub(crate) fn man(ManArgs { output }: ManArgs) -> Result<Exit, CommandError> {
    fs::create_dir_all(&output)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &output))
        .map_err(|error| {
            CommandError::new(format!("cannot write to `{}`: {error}", output.display()))
        })?;
    Ok(Exit::Success)
}
