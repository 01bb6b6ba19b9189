//! Which model each agent runs on: every candidate in order of precedence, and the winner.

use std::rc::Rc;

use zuno_diagnostics::Span;
use zuno_schema::ModelId;

use super::Team;
use super::reasoning::Request;
use crate::catalog::{Catalog, Miss, Model};
use crate::options::ReasoningFlag;
use crate::untyped::At;
use crate::written::Written;

/// A model as a route names it.
#[derive(Clone)]
pub(crate) struct Choice {
    pub id: ModelId,
    pub span: Span,
    /// The values of lower layers that `id` replaced.
    pub shadowed: Vec<Span>,
    pub model: Result<Rc<Model>, Miss>,
    pub reasoning: Option<(Request, Span)>,
    pub fallback: Vec<Choice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Flag,
    Agent,
    Preset,
    TopLevel,
}

/// Candidates from highest precedence to lowest.
#[derive(Clone, Default)]
pub(crate) struct Ladder {
    pub candidates: Vec<(Source, Choice)>,
    /// A reported fault may hide a candidate.
    pub incomplete: bool,
}

/// A choice whose model exists.
#[derive(Clone, Copy)]
pub(crate) struct Resolved<'a> {
    pub choice: &'a Choice,
    pub model: &'a Model,
}

impl Choice {
    pub(crate) fn resolved(&self) -> Option<Resolved<'_>> {
        Some(Resolved { choice: self, model: self.model.as_ref().ok()? })
    }
}

impl<'a> Resolved<'a> {
    pub(crate) fn request(self) -> Option<&'a Request> {
        self.choice.reasoning.as_ref().map(|(request, _)| request)
    }

    /// This route, then those of its fallbacks that exist.
    pub(crate) fn with_fallbacks(self) -> impl Iterator<Item = Resolved<'a>> {
        std::iter::once(self).chain(self.choice.fallback.iter().filter_map(Choice::resolved))
    }
}

impl Ladder {
    pub(crate) fn winner(&self) -> Option<Resolved<'_>> {
        self.candidates.iter().find_map(|(_, choice)| choice.resolved())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Router<'a> {
    pub written: &'a Written,
    pub catalog: &'a Catalog,
}

impl<'a> Router<'a> {
    /// Reads a bare model id, or an object with `model`: an agent's entry or a preset's route.
    pub(crate) fn choice(self, at: At<'_>) -> Option<Choice> {
        let model = if at.str().is_some() { at } else { at.key("model") };
        let id = ModelId::from(model.str()?);
        let request = |key| Some((Request::named(at.key(key).str()?), at.key(key).span()));
        let mut fallback = Vec::new();
        for mut next in at.key("fallback").items().filter_map(|item| self.choice(item)) {
            let further = std::mem::take(&mut next.fallback);
            fallback.extend([next].into_iter().chain(further));
        }
        Some(Choice {
            span: model.span(),
            shadowed: model.node()?.shadowed.clone(),
            model: self.catalog.find(&id).cloned(),
            id,
            reasoning: request("reasoning").or_else(|| request("variant")),
            fallback,
        })
    }

    /// The active preset. Where none is chosen, a place at which nothing is written.
    pub(crate) fn preset(self) -> At<'a> {
        let chosen = self.written.at("preset");
        chosen.str().map_or(chosen.key(""), |name| self.written.at("presets").key(name))
    }

    fn push(self, ladder: &mut Ladder, source: Source, at: At<'_>) {
        let choice = self.choice(at);
        ladder.incomplete |= choice.is_none() && (at.is_faulty() || at.key("model").is_faulty());
        ladder.candidates.extend(choice.map(|choice| (source, choice)));
    }

    /// The agent's own `model`, then the active preset's route for it.
    pub(super) fn own(self, key: &str, name: &str) -> Ladder {
        let mut ladder = Ladder::default();
        self.push(&mut ladder, Source::Agent, self.written.at("agents").key(key));
        self.push(&mut ladder, Source::Preset, self.preset().key("agents").key(name));
        ladder
    }

    /// `--model` for the selected agent, then the agent's own routes, then the top-level model.
    pub(super) fn primary(self, mut ladder: Ladder, selected: bool) -> Ladder {
        self.push(&mut ladder, Source::TopLevel, self.written.at("model"));
        if !selected {
            return ladder;
        }
        if let Some((id, span)) = self.written.flags.model.clone() {
            let model = self.catalog.find(&id).cloned();
            let choice = Choice {
                id,
                span,
                shadowed: Vec::new(),
                model,
                reasoning: None,
                fallback: Vec::new(),
            };
            ladder.candidates.insert(0, (Source::Flag, choice));
        }
        let winner = ladder.candidates.iter_mut().find(|(_, choice)| choice.model.is_ok());
        if let (Some((_, winner)), Some((flag, span))) = (winner, &self.written.flags.reasoning) {
            winner.reasoning = Some((
                match flag {
                    ReasoningFlag::Variant(name) => Request::named(name),
                    ReasoningFlag::Thinking => Request::Thinking,
                },
                *span,
            ));
        }
        ladder
    }
}

impl Team {
    pub(crate) fn router(&self) -> Router<'_> {
        Router { written: &self.written, catalog: &self.catalog }
    }

    pub(crate) fn category(&self, name: &str) -> Option<Choice> {
        self.router().choice(self.router().preset().key("categories").key(name))
    }

    pub(crate) fn small_model(&self) -> Option<Choice> {
        self.router().choice(self.at("small_model"))
    }

    /// The allowlist of `subagent_model_selection`, if that is enabled.
    pub(crate) fn allowed_models(&self) -> Option<Vec<Choice>> {
        let selection = self.config().subagent_model_selection.as_ref()?;
        let list = self.at("subagent_model_selection").key("allowed_models");
        let choices = || list.items().filter_map(|item| self.router().choice(item)).collect();
        (selection.enabled == Some(true)).then(choices)
    }

    /// The routes of a preset, each with the name that it is for.
    pub(crate) fn preset_routes<'a>(
        &'a self,
        preset: At<'a>,
    ) -> impl Iterator<Item = (&'a str, Choice)> {
        let routes =
            ["agents", "categories"].into_iter().flat_map(move |key| preset.key(key).members());
        routes.filter_map(|(name, at)| Some((name, self.router().choice(at)?)))
    }

    /// Every choice that is written outside inactive presets, fallbacks included, each once.
    pub(crate) fn active_choices(&self) -> Vec<Choice> {
        let ladders = self.agents.values().flat_map(|agent| [&agent.as_primary, &agent.as_child]);
        let preset = self.router().preset();
        let categories = preset.key("categories").keys().filter_map(|name| self.category(name));
        let mut choices: Vec<Choice> = ladders
            .flat_map(|ladder| ladder.candidates.iter().map(|(_, choice)| choice.clone()))
            .chain(categories)
            .chain(self.small_model())
            .flat_map(|mut choice| std::mem::take(&mut choice.fallback).into_iter().chain([choice]))
            .collect();
        let identity = |it: &Choice| (it.span, it.reasoning.as_ref().map(|(_, span)| *span));
        choices.sort_by_key(identity);
        choices.dedup_by_key(|choice| identity(choice));
        choices
    }

    /// The choices that end up in the plan, fallbacks included, one for each model.
    pub(crate) fn routed_choices(&self) -> Vec<Choice> {
        let nodes = self.workflows.iter().flat_map(|workflow| &workflow.nodes);
        let categories = nodes.filter_map(|node| node.category.as_deref());
        let categories = categories.chain([crate::builtin::COUNCIL_CATEGORY]);
        let others: Vec<Choice> = categories
            .filter_map(|name| self.category(name))
            .chain(self.small_model())
            .chain(self.allowed_models().into_iter().flatten())
            .collect();
        let winners = self.agents.values().flat_map(super::Agent::winners);
        let routes = winners.chain(others.iter().filter_map(Choice::resolved));
        let mut seen = std::collections::HashSet::new();
        let first_use =
            routes.flat_map(Resolved::with_fallbacks).filter(|it| seen.insert(&it.model.id));
        first_use.map(|it| it.choice.clone()).collect()
    }
}
