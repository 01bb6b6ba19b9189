//! The plan that a conversation runs on, and the others that a person can switch to.
//!
//! See "TUI and CLI controls" in the Zuno orchestration guide, and "Switching teams at run time" in
//! the Zuno model routing guide.

use std::collections::BTreeMap;

use zuno_compiler::{Compilation, Frozen, Options, ReasoningFlag};
use zuno_diagnostics::{Severity, render};
use zuno_executor::SavedRun;
use zuno_schema::config::SlashCommand;
use zuno_schema::plan::{Agent, Model, Route, Sealed};
use zuno_schema::{AgentName, ModelId};

use crate::exit::{CommandError, Exit};

/// The value of a selector that a person has not set.
const DEFAULT: &str = "default";

/// What a person can switch.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Selector {
    Agent,
    Model,
    Reasoning,
    Preset,
}

#[derive(Clone)]
pub(crate) struct Choice {
    pub name: String,
    pub about: String,
}

#[derive(Clone)]
pub(crate) struct Team {
    pub plan: Sealed,
    /// It can lead, and has a route.
    pub agent: AgentName,
    /// The literal credentials of the config.
    pub(super) secrets: BTreeMap<String, String>,
    /// Absent if only the plan is to be used.
    config: Option<Config>,
}

/// What the config offers beyond one plan.
#[derive(Clone)]
struct Config {
    /// With a person's switches in place of the flags.
    options: Options,
    hidden: Vec<AgentName>,
    /// Each with its reasoning levels.
    models: Vec<(Choice, Vec<String>)>,
    presets: Vec<String>,
    commands: Vec<(String, SlashCommand)>,
}

impl Choice {
    pub(crate) fn new(name: impl ToString, about: impl ToString) -> Self {
        Self { name: name.to_string(), about: about.to_string() }
    }
}

impl Team {
    /// `compilation` was made with `options`.
    pub(crate) fn of_config(
        options: Options,
        compilation: &Compilation,
    ) -> Result<Self, CommandError> {
        let Some((Frozen { plan, secrets }, inspector)) =
            compilation.freeze().zip(compilation.inspect())
        else {
            let mut errors = compilation.diagnostics.clone();
            errors.retain(|finding| finding.severity == Severity::Error);
            let errors = render::short(&errors, &compilation.sources);
            let first = errors.lines().next().unwrap_or_default();
            let error = CommandError::new(format!("the config has an error: {first}"));
            return Err(error.help("`zuno check` shows each").exit(Exit::Refused));
        };
        let models = inspector.models().into_iter().filter(|model| model.api.is_some());
        let hidden = inspector.agents().into_iter().filter(|agent| agent.hidden);
        let config = Config {
            options,
            hidden: hidden.map(|agent| agent.name).collect(),
            models: models
                .map(|model| {
                    (Choice::new(model.id, model.name.unwrap_or_default()), model.reasoning)
                })
                .collect(),
            presets: inspector.presets().iter().map(ToString::to_string).collect(),
            commands: inspector.commands(),
        };
        Ok(Self { secrets, config: Some(config), ..Self::of_plan(plan, None)? })
    }

    pub(crate) fn compile(options: Options) -> Result<Self, CommandError> {
        Self::of_config(options.clone(), &zuno_compiler::compile(&options))
    }

    /// It offers nothing but what `plan` holds.
    pub(crate) fn of_plan(plan: Sealed, agent: Option<AgentName>) -> Result<Self, CommandError> {
        let agent = agent.unwrap_or_else(|| plan.default_agent.clone());
        let leaders =
            plan.agents.iter().filter(|(_, agent)| can_lead(agent)).map(|(name, _)| name.as_str());
        if !leaders.clone().any(|name| name == agent.as_str()) {
            return Err(CommandError::unknown("primary agent", &agent, leaders).exit(Exit::Refused));
        }
        Ok(Self { plan, agent, secrets: BTreeMap::new(), config: None })
    }

    /// The team that `run` last had, with its switches. It goes on under its own plan, and the
    /// second value says why if the config no longer gives that.
    pub(crate) fn of_run(
        run: &SavedRun,
        mut options: Options,
    ) -> Result<(Self, Option<String>), CommandError> {
        let own = Self::of_plan(run.plan.clone(), Some(run.state.agent().clone()))?;
        options.agent = Some(own.agent.clone());
        options.preset.clone_from(&own.plan.preset);
        (options.model, options.reasoning) = (None, None);
        options.kept_models = run.state.models_of_children();
        let now = Self::compile(options.clone()).and_then(|plain| {
            let (was, is) = (own.route(), plain.route());
            if (&was.model, &was.reasoning) == (&is.model, &is.reasoning) {
                return Ok(plain);
            }
            options.model = Some(was.model.clone()).filter(|model| *model != is.model);
            options.reasoning = was.reasoning.clone().map(ReasoningFlag::Variant);
            Self::compile(options).or(Ok(plain))
        });
        Ok(match now {
            Ok(now) => {
                let note = "the run keeps its plan, and the config now gives another; `/reload` moves to that";
                let note = (now.plan.digest() != own.plan.digest()).then(|| note.to_owned());
                let secrets =
                    secrets_for(&own.plan, Frozen { plan: now.plan, secrets: now.secrets });
                (Self { secrets, config: now.config, ..own }, note)
            }
            Err(error) => (
                own,
                Some(format!("only the run's own plan is offered, since {}", error.message())),
            ),
        })
    }

    /// The team of a run that goes on with the compile `flags`, if they ask for anything.
    pub(super) fn with_flags(&self, flags: &Options) -> Result<Option<Self>, CommandError> {
        let routes = flags.preset.is_some() || flags.model.is_some() || flags.reasoning.is_some();
        let layers =
            !flags.configs.is_empty() || flags.client_layer.is_some() || flags.sandbox.is_some();
        if !routes && !layers && flags.agent.is_none() {
            return Ok(None);
        }
        let mut options = flags.clone();
        if let Some(Config { options: own, .. }) = &self.config {
            options.kept_models.clone_from(&own.kept_models);
            options.agent = options.agent.or_else(|| own.agent.clone());
            if options.preset.is_none() {
                options.preset.clone_from(&own.preset);
                if options.model.is_none() {
                    options.model.clone_from(&own.model);
                    options.reasoning = options.reasoning.or_else(|| own.reasoning.clone());
                }
            }
        }
        Self::compile(options).map(Some)
    }

    pub(crate) fn primary(&self) -> &Agent {
        &self.plan.agents[&self.agent]
    }

    pub(crate) fn route(&self) -> &Route {
        &self.primary().routes.primary.as_ref().expect("a team's agent has a route").route
    }

    pub(super) fn commands(&self) -> &[(String, SlashCommand)] {
        self.config.as_ref().map_or(&[], |config| &config.commands)
    }

    /// The command that the config defines under `name`, if any.
    pub(super) fn command(&self, name: &str) -> Option<&SlashCommand> {
        self.commands().iter().find(|(own, _)| own == name).map(|(_, command)| command)
    }

    pub(super) fn has_config(&self) -> bool {
        self.config.is_some()
    }

    /// Whether both have the same plan and the same primary agent.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.plan.digest() == other.plan.digest() && self.agent == other.agent
    }

    pub(crate) fn current(&self, selector: Selector) -> &str {
        match selector {
            Selector::Agent => &self.agent,
            Selector::Model => &self.route().model,
            Selector::Reasoning => self.route().reasoning.as_deref().unwrap_or(DEFAULT),
            Selector::Preset => self.plan.preset.as_deref().unwrap_or(DEFAULT),
        }
    }

    /// What `selector` can be set to. The reasoning levels are those that the model declares.
    pub(crate) fn choices(&self, selector: Selector) -> Vec<Choice> {
        let plain = |name| Choice::new(name, "");
        match (selector, &self.config) {
            (Selector::Agent, config) => {
                let is_hidden =
                    |name| config.as_ref().is_some_and(|config| config.hidden.contains(name));
                let agents = self.plan.agents.iter();
                let offered = agents.filter(|(name, agent)| can_lead(agent) && !is_hidden(name));
                offered.map(|(name, agent)| Choice::new(name, &agent.description)).collect()
            }
            (Selector::Model, Some(config)) => {
                config.models.iter().map(|(model, _)| model.clone()).collect()
            }
            (Selector::Reasoning, Some(config)) => {
                let own = config
                    .models
                    .iter()
                    .filter(|(model, _)| model.name == self.route().model.as_str());
                own.flat_map(|(_, levels)| levels).map(plain).collect()
            }
            (Selector::Preset, Some(config)) => config.presets.iter().map(plain).collect(),
            (_, None) => {
                let current = self.current(selector);
                if current == DEFAULT { Vec::new() } else { vec![Choice::new(current, "")] }
            }
        }
    }

    /// The team with `selector` set to `value`. Its plan also has the models `kept`.
    pub(super) fn select(
        &self,
        selector: Selector,
        value: &str,
        kept: &[ModelId],
    ) -> Result<Self, CommandError> {
        let choices = self.choices(selector);
        let is_reset = selector == Selector::Reasoning && value == DEFAULT;
        let is_known = match selector {
            // A hidden agent is only left out of the list.
            Selector::Agent => self.plan.agents.get(value).is_some_and(can_lead),
            _ => is_reset || choices.iter().any(|choice| choice.name == value),
        };
        let Some(Config { options, .. }) = &self.config else {
            return match selector {
                Selector::Agent => Ok(Self {
                    secrets: self.secrets.clone(),
                    ..Self::of_plan(self.plan.clone(), Some(value.into()))?
                }),
                _ if value == self.current(selector) => Ok(self.clone()),
                _ => Err(CommandError::new(format!(
                    "the plan is frozen, and has no other {selector}"
                ))
                .help("compile another plan, or leave out `--plan`")),
            };
        };
        if !is_known && choices.is_empty() {
            return Err(CommandError::new(format!("there is no {selector} to choose")));
        }
        if !is_known {
            let names = choices.iter().map(|choice| choice.name.as_str());
            return Err(CommandError::unknown(&selector.to_string(), value, names));
        }
        let mut options = Options { kept_models: kept.to_vec(), ..options.clone() };
        match selector {
            Selector::Agent => options.agent = Some(value.into()),
            Selector::Model => options.model = Some(value.into()),
            Selector::Reasoning if is_reset => options.reasoning = None,
            Selector::Reasoning => {
                options.reasoning = Some(ReasoningFlag::Variant(value.to_owned()))
            }
            Selector::Preset => {
                options =
                    Options { preset: Some(value.into()), model: None, reasoning: None, ..options };
            }
        }
        match Self::compile(options.clone()) {
            // The level was chosen for another model, and this one lacks it.
            Err(_) if selector != Selector::Reasoning && options.reasoning.is_some() => {
                Self::compile(Options { reasoning: None, ..options })
            }
            compiled => compiled,
        }
    }

    /// The choice that is `by` places after the present one.
    pub(super) fn neighbour(&self, selector: Selector, by: isize) -> Result<String, CommandError> {
        let mut choices = self.choices(selector);
        if choices.is_empty() {
            return Err(CommandError::new(format!(
                "`{}` has no {selector} to choose",
                self.route().model
            )));
        }
        let own = choices.iter().position(|choice| choice.name == self.current(selector));
        let next =
            own.map_or(0, |own| (own + choices.len()).wrapping_add_signed(by) % choices.len());
        Ok(choices.swap_remove(next).name)
    }

    /// The same switches on the config as it is now, and a plan that also has the models `kept`.
    pub(super) fn reload(&self, kept: &[ModelId]) -> Result<Self, CommandError> {
        match &self.config {
            Some(config) => {
                Self::compile(Options { kept_models: kept.to_vec(), ..config.options.clone() })
            }
            None => Ok(self.clone()),
        }
    }
}

fn can_lead(agent: &Agent) -> bool {
    agent.mode.can_lead() && agent.routes.primary.is_some()
}

/// A plan has a variable in place of each credential that its config wrote out. This gives what the
/// config says `now`, provided that it sends them to the same places.
pub(crate) fn secrets_for(plan: &Sealed, now: Frozen) -> BTreeMap<String, String> {
    let has_address = |model: &Model| {
        let mut others = now.plan.models.values();
        others.any(|other| other.provider == model.provider && other.base_url == model.base_url)
    };
    if !plan.models.values().all(has_address)
        || plan.mcp != now.plan.mcp
        || plan.lsp != now.plan.lsp
    {
        return BTreeMap::new();
    }
    now.secrets.into_iter().filter(|(name, _)| plan.needs.variables.contains(name)).collect()
}
