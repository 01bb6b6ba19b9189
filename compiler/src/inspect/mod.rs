//! Views of a resolved config for people and scripts: what was decided, where, and why.

mod agents;
mod routes;
mod settings;
mod views;

use serde::Deserialize;
use zuno_diagnostics::Sources;
use zuno_schema::PresetName;
use zuno_schema::config::SlashCommand;
use zuno_schema::config::fields::*;

pub use self::views::*;
use crate::builtin::GENERAL;
use crate::catalog::Model;
use crate::resolve::routes::Choice;
use crate::resolve::{Team, reasoning};

/// Makes the views of one compilation. No view holds a credential.
pub struct Inspector<'a> {
    pub(crate) team: &'a Team,
    pub(crate) sources: &'a Sources,
}

impl Inspector<'_> {
    /// Every agent that is not disabled, the built-in ones first.
    pub fn agents(&self) -> Vec<AgentView> {
        let parents = self.team.parents();
        let agents = self.team.agents.values();
        agents.map(|agent| agents::view(self.team, self.sources, agent, &parents)).collect()
    }

    /// The agent of this name, without the cost of viewing all the others.
    pub fn agent(&self, name: &str) -> Option<AgentView> {
        let agent = self.team.agents.get(name)?;
        Some(agents::view(self.team, self.sources, agent, &self.team.parents()))
    }

    /// The routes that belong to no agent: the preset's categories, and `small_model`.
    pub fn other_routes(&self) -> Vec<(String, RouteView)> {
        let Self { team, sources } = *self;
        let general = team.agents.get(GENERAL);
        let mut views = Vec::new();
        for (name, choice) in &team.categories {
            if let Some(route) = choice.resolved() {
                views.push((
                    format!("category {name}"),
                    routes::view(team, sources, route, general),
                ));
            }
        }
        views.sort_by(|(a, _), (b, _)| a.cmp(b));
        if let Some(route) = team.small_model.as_ref().and_then(Choice::resolved) {
            views.push(("small_model".to_owned(), routes::view(team, sources, route, None)));
        }
        views
    }

    /// The rules that every agent starts from.
    pub fn global_permissions(&self) -> Permissions {
        let policy = &self.team.policy;
        agents::permissions(
            self.sources,
            policy.mode(None),
            policy.common_rules(),
            &policy.common_trusted_rules(),
        )
    }

    /// The ids of the declared providers and those of the catalog, sorted.
    pub fn providers(&self) -> Vec<&str> {
        self.team.catalog.provider_ids().collect()
    }

    /// The models that routes can name, sorted by id. Of the catalog's providers, only those that
    /// the config names are there, unless `Options::whole_catalog` was set.
    pub fn models(&self) -> Vec<ModelView> {
        self.team.catalog.models().map(model_view).collect()
    }

    /// The names of the presets, in written order.
    pub fn presets(&self) -> Vec<PresetName> {
        self.team.root().presets().names().map(Into::into).collect()
    }

    /// The configured commands, with their names.
    pub fn commands(&self) -> Vec<(String, SlashCommand)> {
        let written = self.team.config().command.iter().flatten();
        let read = |(name, command): (&String, _)| {
            Some((name.clone(), SlashCommand::deserialize(command).ok()?))
        };
        written.filter_map(read).collect()
    }

    /// The merged config, value by value.
    pub fn config(&self) -> ConfigView {
        settings::view(&self.team.written, self.sources)
    }
}

fn model_view(model: &Model) -> ModelView {
    ModelView {
        id: model.id.clone(),
        name: model.entry.name.clone(),
        api: model.connection().ok().map(|connection| connection.api),
        status: model.entry.status,
        context: model.context(),
        output: model.output_limit(),
        inputs: model.inputs(),
        tool_call: model.calls_tools(),
        temperature: model.takes_temperature(),
        reasoning: reasoning::available(model).into_iter().map(str::to_owned).collect(),
        price: model.price(),
    }
}
