//! Slash commands: which there are, and what a message that starts with one means.
//!
//! See "First-party Skills and slash entry points" in the Zuno orchestration guide.

use zuno_diagnostics::suggest;
use zuno_schema::config::SlashCommand;
use zuno_schema::estimate_tokens;
use zuno_schema::plan::{PromptPart, Skill};
use zuno_schema::tool::Tool;

use super::message::Message;
use super::team::{Choice, Selector, Team};
use crate::exit::CommandError;

/// Each with what follows its name, and what it does.
const BUILT_IN: [(&str, &str, &str); 12] = [
    ("agent", "NAME", "Choose the primary agent"),
    ("model", "PROVIDER/MODEL", "Choose its model"),
    ("reasoning", "LEVEL", "Choose its reasoning level"),
    ("preset", "NAME", "Route the whole team by a preset"),
    ("council", "QUESTION", "Put a question to the council, in the background"),
    ("workflow", "NAME TEXT", "Have a workflow run"),
    ("skill", "NAME TEXT", "Load a skill"),
    ("compact", "", "Replace the history with a summary"),
    ("diff", "", "Show what this run has changed"),
    ("undo", "", "Take back the changes of the last turn"),
    ("redo", "", "Bring back what was undone last"),
    ("reload", "", "Compile the config again"),
];

/// The agent of a subtask that names none.
const GENERAL: &str = "general";

pub(crate) struct Command {
    pub name: String,
    /// What to type after the name. It is empty if the command takes nothing.
    pub hint: String,
    pub about: String,
}

pub(super) enum Meaning {
    /// A message, with the switches that hold for its turn alone.
    Send(Message, Vec<(Selector, String)>),
    Select(Selector, String),
    /// A command that needs a name was given none, so the names are listed.
    List(Vec<Choice>),
    Compact,
    Diff,
    Undo,
    Redo,
    Reload,
}

/// The name after a message's first slash, and the rest. A path such as `/etc/hosts` is no command.
fn split_command<'t>(team: &Team, text: &'t str) -> Option<(&'t str, &'t str)> {
    let (name, rest) = first_word(text.strip_prefix('/')?);
    let is_name = !name.is_empty() && (!name.contains('/') || team.command(name).is_some());
    is_name.then_some((name, rest))
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

/// What the team offers. A configured command outranks a built-in one, and a skill takes only a free name.
pub(crate) fn commands(team: &Team) -> Vec<Command> {
    let mut all = Vec::new();
    let mut add = |name: &str, hint: &str, about: &str| {
        if !all.iter().any(|known: &Command| known.name == name) {
            all.push(Command {
                name: name.to_owned(),
                hint: hint.to_owned(),
                about: about.to_owned(),
            });
        }
    };
    for (name, hint, about) in BUILT_IN {
        if team.command(name).is_none() && unavailable(team, name).is_none() {
            add(name, hint, about);
        }
    }
    for (name, command) in team.commands() {
        let hint = command.argument_hint.as_ref().and_then(|hint| hint.as_str());
        add(name, hint.unwrap_or("TEXT"), command.description.as_deref().unwrap_or_default());
    }
    for (name, skill) in skills(team) {
        if name == skill.name.as_str() && BUILT_IN.iter().all(|(own, ..)| *own != name) {
            add(&name, "TEXT", &skill.description);
        }
    }
    all
}

/// Why the built-in command `name` cannot be used, if it cannot.
fn unavailable(team: &Team, name: &str) -> Option<String> {
    let lacks = |tool: Tool| {
        let is_held = team.primary().tools.contains(&tool);
        (!is_held).then(|| format!("`{}` does not have the `{tool}` tool", team.agent))
    };
    match name {
        "council" => lacks(Tool::CouncilRun),
        "workflow" => lacks(Tool::Workflow),
        "reload" if !team.has_config() => Some("the plan is frozen".to_owned()),
        _ => None,
    }
}

/// The skills whose tools the agent has. Those that share a name are `name#1`, `name#2` and so on.
fn skills(team: &Team) -> Vec<(String, &Skill)> {
    let mut named = Vec::new();
    for namesakes in team.plan.skills.chunk_by(|first, second| first.name == second.name) {
        for (index, skill) in namesakes.iter().enumerate() {
            let number =
                if namesakes.len() > 1 { format!("#{}", index + 1) } else { String::new() };
            named.push((format!("{}{number}", skill.name), skill));
        }
    }
    named.retain(|(_, skill)| skill.missing_tool(|tool| team.primary().may_have(tool)).is_none());
    named
}

impl Team {
    /// The names that can follow the built-in command `name`, if it takes one from a list.
    pub(crate) fn names_for(&self, name: &str) -> Option<Vec<Choice>> {
        if self.command(name).is_some() || unavailable(self, name).is_some() {
            return None;
        }
        let of_skill = |(name, skill): (String, &Skill)| {
            Choice::new(name, format!("({}) {}", skill.source, skill.description))
        };
        match name {
            "skill" => Some(skills(self).into_iter().map(of_skill).collect()),
            "workflow" => {
                Some(self.plan.workflows.keys().map(|name| Choice::new(name, "")).collect())
            }
            _ => Some(self.choices(name.parse().ok()?)),
        }
    }
}

pub(super) fn read(team: &Team, mut message: Message) -> Result<Meaning, CommandError> {
    let typed = message.text.clone();
    let Some((name, rest)) = split_command(team, &typed) else {
        return Ok(Meaning::Send(message, Vec::new()));
    };
    if let Some(command) = team.command(name) {
        return configured(team, name, command, rest, message);
    }
    if let Some(reason) = unavailable(team, name) {
        return Err(CommandError::new(format!("`/{name}` is not offered, since {reason}")));
    }
    if rest.is_empty()
        && let Some(names) = team.names_for(name)
    {
        return Ok(Meaning::List(names));
    }
    if !rest.is_empty() && BUILT_IN.iter().any(|(own, hint, _)| *own == name && hint.is_empty()) {
        return Err(CommandError::new(format!("`/{name}` takes nothing after its name")));
    }
    let sentences = &team.plan.wording.sentences;
    let (addition, text) = match name {
        "compact" => return Ok(Meaning::Compact),
        "diff" => return Ok(Meaning::Diff),
        "undo" => return Ok(Meaning::Undo),
        "redo" => return Ok(Meaning::Redo),
        "reload" => return Ok(Meaning::Reload),
        _ if let Ok(selector) = name.parse() => {
            return Ok(Meaning::Select(selector, rest.to_owned()));
        }
        "council" if rest.is_empty() => {
            return Err(CommandError::new("`/council` needs a question"));
        }
        "council" => (PromptPart::new("/council", sentences.council_request.as_str()), rest),
        "workflow" => {
            let (workflow, text) = first_word(rest);
            if !team.plan.workflows.contains_key(workflow) {
                let known = team.plan.workflows.keys().map(|name| name.as_str());
                return Err(CommandError::unknown("workflow", workflow, known));
            }
            let request = sentences.workflow_request.fill(&[("workflow", &workflow)]);
            (PromptPart::new(format!("/workflow {workflow}"), request), text)
        }
        "skill" => (skill(team, first_word(rest).0)?, first_word(rest).1),
        _ => (skill(team, name)?, rest),
    };
    if !text.is_empty() {
        message.text = text.to_owned();
    }
    message.additions.push(addition);
    Ok(Meaning::Send(message, Vec::new()))
}

fn skill(team: &Team, name: &str) -> Result<PromptPart, CommandError> {
    let Some((_, skill)) = skills(team).into_iter().find(|(own, _)| own == name) else {
        return Err(no_such_command(team, name));
    };
    let model = &team.route().model;
    let budget = team.plan.models.get(model).map_or(0, |model| model.skill_budget.loaded_tokens);
    let tokens = estimate_tokens(skill.body.len());
    if tokens > budget {
        let message =
            format!("skill `{name}` takes about {tokens} tokens, and `{model}` allows {budget}");
        return Err(CommandError::new(message).help("raise `skills.maxSelectedContextTokens`"));
    }
    let text =
        team.plan.wording.sentences.skill.fill(&[("name", &skill.name), ("body", &skill.body)]);
    Ok(PromptPart::new(format!("skill {} ({})", skill.name, skill.source), text))
}

fn no_such_command(team: &Team, name: &str) -> CommandError {
    if let Some(skill) = team.plan.skills.iter().find(|skill| skill.name.as_str() == name) {
        return match skill.missing_tool(|tool| team.primary().may_have(tool)) {
            Some(tool) => CommandError::new(format!(
                "skill `{name}` needs `{tool}`, which `{}` lacks",
                team.agent
            )),
            None => CommandError::new(format!("several skills are called `{name}`"))
                .help("choose one with `/skill`"),
        };
    }
    let known = commands(team);
    let help = match suggest(name, known.iter().map(|command| command.name.as_str())) {
        Some(meant) => format!("did you mean `/{}`?", meant.name),
        None => "to send it as text, put a space before the slash".to_owned(),
    };
    CommandError::new(format!("there is no command `/{name}`")).help(help)
}

fn configured(
    team: &Team,
    name: &str,
    command: &SlashCommand,
    arguments: &str,
    mut message: Message,
) -> Result<Meaning, CommandError> {
    let Some(template) = command.template.as_deref().filter(|text| !text.trim().is_empty()) else {
        return Err(CommandError::new(format!("command `{name}` has no template")));
    };
    message.text = expand(template, arguments);
    let agent = command.agent.as_deref();
    let is_only_a_child = agent
        .and_then(|name| team.plan.agents.get(name))
        .is_some_and(|agent| !agent.mode.can_lead());
    if !command.subtask.unwrap_or(is_only_a_child) {
        let switches = [
            (Selector::Agent, agent),
            (Selector::Model, command.model.as_deref()),
            (Selector::Reasoning, command.variant.as_deref()),
        ];
        let set = switches
            .into_iter()
            .filter_map(|(selector, value)| Some((selector, value?.to_owned())));
        return Ok(Meaning::Send(message, set.collect()));
    }
    let (child, primary) = (agent.unwrap_or(GENERAL), team.primary());
    if !primary.tools.contains(&Tool::Task) || !primary.delegates.contains(child) {
        let message =
            format!("`/{name}` is a task for `{child}`, which `{}` cannot start", team.agent);
        return Err(CommandError::new(message).help("choose another primary agent with `/agent`"));
    }
    if command.model.is_some() || command.variant.is_some() {
        let message = format!("`/{name}` is a task, so it cannot choose the model of `{child}`");
        return Err(
            CommandError::new(message).help("route that agent by a preset, or by its own `model`")
        );
    }
    let request = team.plan.wording.sentences.subtask_request.fill(&[("agent", &child)]);
    message.additions.push(PromptPart::new(format!("/{name}"), request));
    Ok(Meaning::Send(message, Vec::new()))
}

/// `$1` and the like take a word each, and the highest takes the rest. What is typed is never expanded.
fn expand(template: &str, arguments: &str) -> String {
    let number = |piece: &str| {
        let digits = piece.split(|letter: char| !letter.is_ascii_digit()).next()?;
        digits.parse::<u32>().ok().filter(|number| digits.len() == 1 && *number > 0)
    };
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let highest = pieces.clone().filter_map(number).max();
    let mut has_blank = highest.is_some();
    for piece in pieces {
        if let Some(after) = piece.strip_prefix("ARGUMENTS") {
            has_blank = true;
            text += &format!("{arguments}{after}");
        } else if let Some(wanted) = number(piece) {
            let rest = (1..wanted).fold(arguments, |rest, _| first_word(rest).1);
            text += if Some(wanted) == highest { rest } else { first_word(rest).0 };
            text += &piece[1..];
        } else {
            text += &format!("${piece}");
        }
    }
    if !has_blank && !arguments.is_empty() {
        text += &format!("\n\n{arguments}");
    }
    text
}
