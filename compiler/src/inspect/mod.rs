//! Views of a resolved config for people and scripts: what was decided, where, and why.

mod views;

use std::collections::BTreeSet;

use serde_json::Value;
use zuno_diagnostics::{Location, Sources, Span};
use zuno_schema::config::SandboxMode;
use zuno_schema::permission::{Action, PermissionMode};
use zuno_schema::secret::is_secret_name;
use zuno_schema::template::has_reference;
use zuno_schema::tool::Tool;

pub use self::views::*;
use crate::catalog::Miss;
use crate::names::is_variable_name;
use crate::resolve::authority::{Lack, PlacedRule, Policy};
use crate::resolve::routes::{Choice, Ladder, Resolved, Source};
use crate::resolve::{Agent, Team, parameters, reasoning};
use crate::tree::Kind;
use crate::untyped::At;

const MASK: &str = "***";

pub struct Inspector<'a> {
    pub(crate) team: &'a Team,
    pub(crate) sources: &'a Sources,
}

impl Inspector<'_> {
    fn locate(&self, span: Span) -> Location {
        self.sources.start(span)
    }

    pub fn agents(&self) -> Vec<AgentView> {
        let parents = self.team.parents();
        let parents_of =
            |agent: &Agent| parents.get(agent.name.as_str()).map_or(&[][..], Vec::as_slice);
        self.team.agents.values().map(|agent| self.agent(agent, parents_of(agent))).collect()
    }

    fn agent(&self, agent: &Agent, parents: &[&Agent]) -> AgentView {
        use Source::{Flag, Preset, TopLevel};
        let authority = &agent.authority;
        let selected = agent.name == self.team.selected;
        let as_primary = &[Flag, Source::Agent, Preset, TopLevel][usize::from(!selected)..];
        let route = agent.winners().next().or_else(|| self.team.primary()?.as_primary.winner());
        let sandbox =
            self.team.config().sandbox.as_ref().and_then(|it| it.mode).unwrap_or_default();
        AgentView {
            name: agent.name.clone(),
            description: agent.description().to_owned(),
            mode: agent.mode,
            selected,
            hidden: agent.config.hidden == Some(true),
            as_primary: agent
                .mode
                .can_lead()
                .then(|| self.decision(agent, &agent.as_primary, as_primary)),
            as_child: (agent.mode.can_be_child())
                .then(|| self.decision(agent, &agent.as_child, &[Source::Agent, Preset])),
            tools: Tool::ALL.iter().map(|tool| self.tool(agent, *tool, parents)).collect(),
            not_provided: authority.not_provided.clone(),
            mcp: authority.mcp.clone(),
            delegates: agent.delegates.clone(),
            required_skills: agent.config.required_skills.clone().unwrap_or_default(),
            skill_budget: route.map(|route| self.team.skill_budget(route.model)),
            sandbox: if authority.can_edit() { sandbox } else { SandboxMode::ReadOnly },
            permissions: self.permissions(authority.mode, &authority.rules),
        }
    }

    fn decision(&self, agent: &Agent, ladder: &Ladder, precedence: &[Source]) -> Decision {
        let winner = ladder.winner();
        let candidate = |source: &Source| {
            let choice = ladder.candidates.iter().find(|(it, _)| it == source).map(|(_, it)| it);
            let (verdict, reason) = match choice.map(|choice| (choice, &choice.model)) {
                None => (Verdict::Unset, "not set".to_owned()),
                Some((_, Err(Miss::Unqualified))) => {
                    (Verdict::Skipped, "names no provider".to_owned())
                }
                Some((_, Err(Miss::FilteredBy(list)))) => {
                    (Verdict::Skipped, format!("excluded by `{list}`"))
                }
                Some((_, Err(_))) => (Verdict::Skipped, "not in the catalog".to_owned()),
                Some((choice, Ok(_)))
                    if winner.is_some_and(|it| std::ptr::eq(it.choice, choice)) =>
                {
                    (Verdict::Won, "the first usable candidate".to_owned())
                }
                Some(_) => (Verdict::Lost, "a candidate above it won".to_owned()),
            };
            let preset = self.team.active_preset().map_or("<active>", |name| name);
            Candidate {
                source: match source {
                    Source::Flag => "--model".to_owned(),
                    Source::Agent => format!("agents.{}.model", agent.key),
                    Source::Preset => format!("presets.{preset}.agents.{}", agent.name),
                    Source::TopLevel => "model".to_owned(),
                },
                model: choice.map(|choice| choice.id.clone()),
                origin: choice.map(|choice| self.locate(choice.span)),
                shadowed: choice
                    .iter()
                    .flat_map(|it| &it.shadowed)
                    .map(|it| self.locate(*it))
                    .collect(),
                verdict,
                reason,
            }
        };
        Decision {
            route: winner.map(|winner| self.route(winner, Some(agent))),
            candidates: precedence.iter().map(candidate).collect(),
        }
    }

    fn route(&self, resolved: Resolved<'_>, agent: Option<&Agent>) -> RouteView {
        let route = parameters::route(resolved.model, agent, resolved.request());
        let mut parameters = Value::from(route.parameters);
        self.mask("", &mut parameters);
        RouteView {
            model: route.model,
            reasoning: route.reasoning,
            parameters: zuno_schema::json::object(parameters),
            origin: self.locate(resolved.choice.span),
            fallback: resolved.with_fallbacks().skip(1).map(|it| self.route(it, agent)).collect(),
        }
    }

    fn tool(&self, agent: &Agent, tool: Tool, parents: &[&Agent]) -> ToolView {
        let by_rule =
            |it: &PlacedRule| (format!("rule `{}` ({})", it.rule, it.rule.origin), it.span);
        let lack = agent.authority.lacks.get(&tool);
        let (reason, span) = match lack {
            Some(Lack::Denied(rule)) => by_rule(rule),
            Some(Lack::NotListed(list)) => ("not in the agent's `tools`".to_owned(), Some(*list)),
            Some(Lack::Idle(reason)) => ((*reason).to_owned(), None),
            None => {
                let granting = agent.authority.rules.iter().rfind(|it| {
                    it.rule.governs(tool.permission())
                        && it.rule.action != Action::Deny
                        && (it.span.is_some() || it.rule.pattern == "*")
                });
                granting.map_or_else(Default::default, by_rule)
            }
        };
        let no_parent_has_it =
            !parents.is_empty() && !parents.iter().any(|it| it.authority.has(tool));
        ToolView {
            name: tool,
            held: lack.is_none(),
            above_ceiling: lack.is_none() && no_parent_has_it && agent.name != self.team.selected,
            reason,
            origin: span.map(|span| self.locate(span)),
        }
    }

    /// The routes that belong to no agent: the preset's categories, and `small_model`.
    pub fn other_routes(&self) -> Vec<(String, RouteView)> {
        let view =
            |choice: Option<Choice>, agent| Some(self.route(choice.as_ref()?.resolved()?, agent));
        let general = self.team.agents.get(crate::builtin::GENERAL);
        let names: BTreeSet<_> = self.team.router().preset().key("categories").keys().collect();
        let categories = names.into_iter().filter_map(|name| {
            Some((format!("category {name}"), view(self.team.category(name), general)?))
        });
        let small = view(self.team.small_model(), None).map(|it| ("small_model".to_owned(), it));
        categories.chain(small).collect()
    }

    fn permissions(&self, mode: PermissionMode, rules: &[PlacedRule]) -> Permissions {
        let view = |it: &PlacedRule| RuleView {
            rule: it.rule.clone(),
            location: it.span.map(|it| self.locate(it)),
        };
        Permissions { mode, rules: rules.iter().map(view).collect() }
    }

    /// The rules that every agent starts from.
    pub fn global_permissions(&self) -> Permissions {
        let policy = Policy::new(&self.team.written);
        let plain = policy.authority("", None, &Default::default());
        self.permissions(plain.mode, &plain.rules)
    }

    pub fn providers(&self) -> Vec<&str> {
        self.team.catalog.provider_ids().collect()
    }

    pub fn models(&self) -> Vec<ModelView> {
        let views = self.team.catalog.models().map(|model| ModelView {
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
        });
        views.collect()
    }

    pub fn config(&self) -> ConfigView {
        let written = &self.team.written;
        let files = written.layers.iter().map(|layer| layer.origin.file);
        let used = files
            .filter(|file| *file != written.flags_file || !self.sources.text(*file).is_empty());
        let mut values = Vec::new();
        self.settings(&mut Vec::new(), written.tree.at(), &mut values);
        ConfigView { layers: used.map(|file| self.sources.name(file).to_owned()).collect(), values }
    }

    fn settings<'a>(&self, path: &mut Vec<&'a str>, at: At<'a>, values: &mut Vec<Setting>) {
        let Some(node) = at.node() else { return };
        if matches!(&node.kind, Kind::Object(members) if !members.is_empty()) {
            for (key, member) in at.members() {
                path.push(key);
                self.settings(path, member, values);
                path.pop();
            }
        } else if let (Some(key), Some(mut value)) = (path.last(), node.to_json()) {
            self.mask(key, &mut value);
            let shadowed = node.shadowed.iter().map(|span| self.locate(*span)).collect();
            let setting =
                Setting { key: path.join("."), value, origin: self.locate(node.span), shadowed };
            values.push(setting);
        }
    }

    fn mask(&self, key: &str, value: &mut Value) {
        match value {
            Value::String(text) if text.contains("{env:ZUNO_SECRET_") => *text = MASK.to_owned(),
            Value::String(text) if is_secret_name(key) && !has_reference(text) => {
                *text = MASK.to_owned()
            }
            Value::String(text) if key == "env" && !is_variable_name(text) => {
                *text = MASK.to_owned()
            }
            Value::String(text) => {
                *text = self.team.written.inlined.mask(std::mem::take(text));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(key, item)),
            Value::Object(members) => members.iter_mut().for_each(|(key, it)| self.mask(key, it)),
            _ => {}
        }
    }
}
