//! The JSON output of the inspection commands.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use zuno_diagnostics::Location;
use zuno_schema::config::{AgentMode, Modality, ModelStatus, SandboxMode};
use zuno_schema::json::Object;
use zuno_schema::permission::{PermissionMode, Rule};
use zuno_schema::plan::{Api, Dialect, McpGrants, Price, SkillBudget, StructuredOutput};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, ModelId, SkillName};

/// One agent, with the reasons for its routes and tools.
#[derive(Serialize)]
pub struct AgentView {
    /// The name that config and `task` calls use.
    pub name: AgentName,
    /// What the agent is for.
    pub description: String,
    /// Where it may run.
    pub mode: AgentMode,
    /// Whether it is the primary agent of this compilation.
    pub selected: bool,
    /// Whether `zuno agent list` leaves it out.
    pub hidden: bool,
    /// Absent for an agent that is never at the top of a run.
    pub as_primary: Option<Decision>,
    /// Absent for an agent that is never a child.
    pub as_child: Option<Decision>,
    /// Every native tool, held or not.
    pub tools: Vec<ToolView>,
    /// Tools that its config names and that zuno does not have.
    pub not_provided: BTreeSet<String>,
    /// Tools that its config names, and that have no service behind them.
    pub not_configured: BTreeSet<Tool>,
    /// The MCP tools that it may receive.
    pub mcp: McpGrants,
    /// The agents that it may start.
    pub delegates: BTreeSet<AgentName>,
    /// The skills that are always part of its prompt.
    pub required_skills: Vec<SkillName>,
    /// On its own model, or else on the primary agent's. Absent if neither has one.
    pub skill_budget: Option<SkillBudget>,
    /// The sandbox mode of its commands.
    pub sandbox: SandboxMode,
    /// Its rules, those that every agent has included.
    pub permissions: Permissions,
}

/// How an agent's route was chosen.
#[derive(Serialize)]
pub struct Decision {
    /// Absent when no candidate won: a child then inherits its parent's model.
    pub route: Option<RouteView>,
    /// From highest precedence to lowest.
    pub candidates: Vec<Candidate>,
}

/// A route whose model exists.
#[derive(PartialEq, Serialize)]
pub struct RouteView {
    /// The model.
    pub model: ModelId,
    /// The level or variant that `parameters` implement.
    pub reasoning: Option<String>,
    /// The fields that each request carries.
    pub parameters: Object,
    /// Absent if the model cannot be called.
    pub dialect: Option<DialectView>,
    /// Where the model is named.
    pub origin: Location,
    /// The routes to try next, in order.
    pub fallback: Vec<RouteView>,
}

/// How a model's server is spoken to, and why.
#[derive(PartialEq, Serialize)]
#[non_exhaustive]
pub struct DialectView {
    /// The protocol.
    pub api: Api,
    /// What chose the dialect, such as "its host".
    pub chosen_by: String,
    /// When a request may carry an output schema.
    pub structured_output: StructuredOutput,
    /// What the plan holds.
    #[serde(flatten)]
    pub ways: Dialect,
}

/// One place that could give an agent its route.
#[derive(Serialize)]
pub struct Candidate {
    /// The flag or config key.
    pub source: String,
    /// The model that it names. Absent if it is not set.
    pub model: Option<ModelId>,
    /// Where the model is named.
    pub origin: Option<Location>,
    /// Values of lower layers that this one replaced.
    pub shadowed: Vec<Location>,
    /// What became of it.
    pub verdict: Verdict,
    /// Why, in a few words.
    pub reason: String,
}

/// What became of a candidate.
#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// It is the route.
    Won,
    /// It is usable, but one of higher precedence is too.
    Lost,
    /// Its model cannot be used.
    Skipped,
    /// It names no model.
    Unset,
}

/// Whether an agent has a native tool, and why.
#[derive(Serialize)]
pub struct ToolView {
    /// The tool.
    pub name: Tool,
    /// Whether the agent has it.
    pub held: bool,
    /// Whether the agent, which does not hold it otherwise, does while a person is there.
    pub needs_a_person: bool,
    /// Held, but no possible parent holds it, so the agent lacks it as a child.
    pub above_ceiling: bool,
    /// The rule or setting that grants or withholds it.
    pub reason: String,
    /// Where that is written, unless it is built in.
    pub origin: Option<Location>,
}

/// A permission mode and a list of rules.
#[derive(Serialize)]
pub struct Permissions {
    /// How asks are treated.
    pub mode: PermissionMode,
    /// The last match wins.
    pub rules: Vec<RuleView>,
    /// The same without the rules of untrusted layers, if one of those could be the laxer. A call
    /// then gets the stricter verdict of the two lists.
    pub trusted_rules: Vec<RuleView>,
}

/// A permission rule, with where it is written.
#[derive(Serialize)]
pub struct RuleView {
    /// The rule.
    #[serde(flatten)]
    pub rule: Rule,
    /// Absent for a base or role rule.
    pub location: Option<Location>,
}

/// One model of the catalog, with its defaults applied.
#[derive(Serialize)]
pub struct ModelView {
    /// What a route names it by.
    pub id: ModelId,
    /// A name for people.
    pub name: Option<String>,
    /// Absent when the model cannot be called.
    pub api: Option<Api>,
    /// Its lifecycle stage, if it is declared.
    pub status: Option<ModelStatus>,
    /// The most prompt tokens, if known.
    pub context: Option<u64>,
    /// The output token cap, unless an option sets `maxTokens`.
    pub output: u64,
    /// The kinds of content that a prompt may hold.
    pub inputs: BTreeSet<Modality>,
    /// Whether it can call tools.
    pub tool_call: bool,
    /// Whether it accepts a temperature.
    pub temperature: bool,
    /// The levels and variants that it accepts.
    pub reasoning: Vec<String>,
    /// Absent when the price is unknown.
    pub price: Option<Price>,
}

/// The merged config.
#[derive(Serialize)]
pub struct ConfigView {
    /// The names of the layers, lowest first.
    pub layers: Vec<String>,
    /// Every scalar, list and empty object, in written order.
    pub values: Vec<Setting>,
}

/// One value of the merged config.
#[derive(Serialize)]
pub struct Setting {
    /// The keys that lead to it, joined by dots.
    pub key: String,
    /// The value, with any credential masked.
    pub value: Value,
    /// Where it is written.
    pub origin: Location,
    /// The values of lower layers that it replaced.
    pub shadowed: Vec<Location>,
}
