//! Which model each agent runs on: every candidate in order of precedence, and the winner.
//!
//! See "Direct child model precedence" and "Top-level Agent model routing" in the Zuno
//! orchestration guide, and "Which route wins" in the Zuno model routing guide.

use std::rc::Rc;

use indexmap::IndexMap;
use zuno_diagnostics::Span;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Level, ModelChoice};
use zuno_schema::{CategoryName, ModelId};

use super::reasoning::ReasoningRequest;
use crate::catalog::{Catalog, LookupError, Model};
use crate::cursor::At;
use crate::options::ReasoningFlag;
use crate::written::Written;

/// A route as it is written. Its model may not exist.
#[derive(Clone)]
pub(crate) struct Choice {
    pub id: ModelId,
    pub span: Span,
    /// The values of lower layers that `id` replaced.
    pub shadowed: Vec<Span>,
    pub model: Result<Rc<Model>, LookupError>,
    pub reasoning: Option<(ReasoningRequest, Span)>,
    /// Its fallbacks and theirs, in the order in which they are tried. These have none themselves.
    pub fallback: Vec<Choice>,
}

/// A choice whose model exists.
#[derive(Clone, Copy)]
pub(crate) struct Resolved<'a> {
    pub choice: &'a Choice,
    pub model: &'a Model,
}

/// Where a candidate for an agent's route is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RouteSource {
    /// `--model`.
    Flag,
    /// The agent's own `model`.
    Agent,
    /// The active preset's route for the agent.
    Preset,
    /// The top-level `model`.
    TopLevel,
}

/// The routes that an agent could take, from highest precedence to lowest.
#[derive(Clone, Default)]
pub(crate) struct Candidates {
    /// The top-level choice is shared by every agent that can lead.
    choices: Vec<(RouteSource, Rc<Choice>)>,
    /// Whether a reported fault may hide a candidate.
    pub incomplete: bool,
}

impl Choice {
    pub(crate) fn resolved(&self) -> Option<Resolved<'_>> {
        Some(Resolved { choice: self, model: self.model.as_ref().ok()? })
    }

    /// The fallbacks, and then this choice itself.
    pub(crate) fn fallbacks_and_self(&self) -> impl Iterator<Item = &Choice> {
        self.fallback.iter().chain([self])
    }
}

impl<'a> Resolved<'a> {
    /// The reasoning that the route asks for.
    pub(crate) fn request(self) -> Option<&'a ReasoningRequest> {
        self.choice.reasoning.as_ref().map(|(request, _)| request)
    }

    /// Those of its fallbacks that exist.
    pub(crate) fn fallbacks(self) -> impl Iterator<Item = Resolved<'a>> {
        self.choice.fallback.iter().filter_map(Choice::resolved)
    }

    /// This route, then its fallbacks.
    pub(crate) fn with_fallbacks(self) -> impl Iterator<Item = Resolved<'a>> {
        std::iter::once(self).chain(self.fallbacks())
    }
}

impl Candidates {
    /// The first candidate whose model exists.
    pub(crate) fn winner(&self) -> Option<Resolved<'_>> {
        self.choices().find_map(Choice::resolved)
    }

    pub(crate) fn choices(&self) -> impl Iterator<Item = &Choice> {
        self.choices.iter().map(|(_, choice)| choice.as_ref())
    }

    /// The candidate that `source` gives, if it gives one.
    pub(crate) fn of_source(&self, source: RouteSource) -> Option<&Choice> {
        let (_, choice) = self.choices.iter().find(|(own, _)| *own == source)?;
        Some(choice)
    }

    pub(super) fn followed_by(&self, lower: &Self) -> Self {
        Self {
            choices: [&self.choices[..], &lower.choices].concat(),
            incomplete: self.incomplete || lower.incomplete,
        }
    }

    /// Adds `choice`, which was read from around `model`, at the lowest precedence.
    fn push(&mut self, source: RouteSource, choice: Option<Choice>, model: At<'_, ModelId>) {
        match choice {
            Some(choice) => self.choices.push((source, Rc::new(choice))),
            None => self.incomplete |= model.is_faulty(),
        }
    }
}

/// Reads routes from the config, and looks their models up in the catalog.
#[derive(Clone, Copy)]
pub(crate) struct Router<'a> {
    pub written: &'a Written,
    pub catalog: &'a Catalog,
}

impl Router<'_> {
    /// Reads a preset's route or a fallback, in either of its forms.
    pub(crate) fn choice(self, route: At<'_, ModelChoice>) -> Option<Choice> {
        let detailed = route.detailed();
        self.bare(route.bare()).or_else(|| {
            self.detailed(detailed.model(), level(detailed.reasoning()), detailed.fallback())
        })
    }

    fn bare(self, model: At<'_, ModelId>) -> Option<Choice> {
        let (id, span) = model.spanned_text()?;
        Some(Choice { shadowed: model.node()?.shadowed.clone(), ..self.look_up(id.into(), span) })
    }

    fn detailed(
        self,
        model: At<'_, ModelId>,
        reasoning: Option<(ReasoningRequest, Span)>,
        fallbacks: At<'_, Vec<ModelChoice>>,
    ) -> Option<Choice> {
        let mut choice = Choice { reasoning, ..self.bare(model)? };
        for mut next in fallbacks.items().filter_map(|fallback| self.choice(fallback)) {
            let further = std::mem::take(&mut next.fallback);
            choice.fallback.push(next);
            choice.fallback.extend(further);
        }
        Some(choice)
    }

    fn look_up(self, id: ModelId, span: Span) -> Choice {
        let model = self.catalog.find(&id).cloned();
        Choice { id, span, shadowed: Vec::new(), model, reasoning: None, fallback: Vec::new() }
    }

    /// The agent's own `model`, then the active preset's route for `name`.
    pub(super) fn own(self, agent: At<'_, config::Agent>, name: &str) -> Candidates {
        let reasoning = level(agent.reasoning()).or_else(|| {
            let (variant, span) = agent.variant().spanned_text()?;
            Some((ReasoningRequest::named(variant), span))
        });
        let own = self.detailed(agent.model(), reasoning, agent.fallback());
        let preset = self.written.active_preset().agents().entry(name);
        let mut candidates = Candidates::default();
        candidates.push(RouteSource::Agent, own, agent.model());
        candidates.push(RouteSource::Preset, self.choice(preset), preset.detailed().model());
        candidates
    }

    /// The top-level `model`: the last candidate of every agent that can lead.
    pub(super) fn top_level(self) -> Candidates {
        let model = self.written.root().model();
        let mut candidates = Candidates::default();
        candidates.push(RouteSource::TopLevel, self.bare(model), model);
        candidates
    }

    /// Puts `--model` first, and applies `--variant` or `--thinking` to the winner.
    pub(super) fn with_flags(self, mut candidates: Candidates) -> Candidates {
        let (flags, choices) = (&self.written.flags, &mut candidates.choices);
        if let Some((id, span)) = &flags.model {
            choices.insert(0, (RouteSource::Flag, Rc::new(self.look_up(id.clone(), *span))));
        }
        if let Some((flag, span)) = &flags.reasoning
            && let Some((_, winner)) = choices.iter_mut().find(|(_, choice)| choice.model.is_ok())
        {
            let request = match flag {
                ReasoningFlag::Variant(name) => ReasoningRequest::named(name),
                ReasoningFlag::Thinking => ReasoningRequest::Thinking,
            };
            Rc::make_mut(winner).reasoning = Some((request, *span));
        }
        candidates
    }

    pub(super) fn categories(self) -> IndexMap<CategoryName, Choice> {
        let routes = self.written.active_preset().categories().entries();
        routes.filter_map(|(name, route)| Some((name.into(), self.choice(route)?))).collect()
    }

    pub(super) fn small_model(self) -> Option<Choice> {
        self.bare(self.written.root().small_model())
    }

    /// See "The child model and effort allowlist" in the Zuno model routing guide.
    pub(super) fn allowed_models(self) -> Option<Vec<Choice>> {
        let selection = self.written.root().subagent_model_selection();
        if selection.enabled().get() != Some(true) {
            return None;
        }
        Some(selection.allowed_models().items().filter_map(|model| self.bare(model)).collect())
    }
}

fn level(at: At<'_, Level>) -> Option<(ReasoningRequest, Span)> {
    Some((ReasoningRequest::Level(at.get()?), at.span()))
}
