//! `zuno explain`, `zuno schema`, `zuno completions` and `zuno man`.

use std::fs;

use clap::CommandFactory;
use zuno_compiler::rules;
use zuno_diagnostics::Rule;

use crate::args::{Cli, CompletionsArgs, ExplainArgs, ManArgs, Published, SchemaArgs};
use crate::exit::{CommandError, Exit};
use crate::terminal;

pub(super) const CONFIG_SCHEMA: &str = include_str!("../../../schema/json/config.schema.json");

const DESCRIPTION: &str = "\
zuno lints the config of a team of LLM agents, compiles it into a plan that can be reviewed, and runs \
that plan against real providers.

It reads zuno.json, zuno.jsonc and .zuno/ in the project, and ~/.config/zuno/. The manual is the docs/ \
folder of its repository and of each release archive. Begin with tutorial.md.";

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

/// A test keeps these files equal to the types. The code that derives them is four times their size.
pub(crate) fn schema(args: SchemaArgs) -> Result<Exit, CommandError> {
    terminal::out(match args.format {
        Published::Config => CONFIG_SCHEMA,
        Published::Plan => include_str!("../../../schema/json/plan.schema.json"),
        Published::Event => include_str!("../../../schema/json/event.schema.json"),
        Published::Test => include_str!("../../../schema/json/test.schema.json"),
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
        .and_then(|()| clap_mangen::generate_to(Cli::command().long_about(DESCRIPTION), &output))
        .map_err(|error| {
            CommandError::new(format!("cannot write to `{}`: {error}", output.display()))
        })?;
    Ok(Exit::Success)
}
