//! The JSON output of the inspection commands.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use zuno_diagnostics::Location;
use zuno_schema::config::{AgentMode, Modality, ModelStatus, SandboxMode};
use zuno_schema::json::Object;
use zuno_schema::permission::{PermissionMode, Rule};
use zuno_schema::plan::{Api, McpGrants, Price, SkillBudget};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, ModelId, SkillName};

#[derive(Serialize)]
pub struct AgentView {
    pub name: AgentName,
    pub description: String,
    pub mode: AgentMode,
    pub selected: bool,
    pub hidden: bool,
    /// Absent for an agent that is never at the top of a run.
    pub as_primary: Option<Decision>,
    /// Absent for an agent that is never a child.
    pub as_child: Option<Decision>,
    pub tools: Vec<ToolView>,
    pub not_provided: BTreeSet<String>,
    pub mcp: McpGrants,
    pub delegates: BTreeSet<AgentName>,
    pub required_skills: Vec<SkillName>,
    pub skill_budget: Option<SkillBudget>,
    pub sandbox: SandboxMode,
    pub permissions: Permissions,
}

#[derive(Serialize)]
pub struct Decision {
    /// Absent when no candidate won: a child then inherits its parent's model.
    pub route: Option<RouteView>,
    /// From highest precedence to lowest.
    pub candidates: Vec<Candidate>,
}

#[derive(PartialEq, Serialize)]
pub struct RouteView {
    pub model: ModelId,
    pub reasoning: Option<String>,
    pub parameters: Object,
    pub origin: Location,
    pub fallback: Vec<RouteView>,
}

#[derive(Serialize)]
pub struct Candidate {
    /// The flag or config key.
    pub source: String,
    pub model: Option<ModelId>,
    pub origin: Option<Location>,
    /// Values of lower layers that this one replaced.
    pub shadowed: Vec<Location>,
    pub verdict: Verdict,
    pub reason: String,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Won,
    Lost,
    Skipped,
    Unset,
}

#[derive(Serialize)]
pub struct ToolView {
    pub name: Tool,
    pub held: bool,
    /// Held, but no possible parent holds it, so the agent lacks it as a child.
    pub above_ceiling: bool,
    pub reason: String,
    pub origin: Option<Location>,
}

#[derive(Serialize)]
pub struct Permissions {
    pub mode: PermissionMode,
    /// The last match wins.
    pub rules: Vec<RuleView>,
}

#[derive(Serialize)]
pub struct RuleView {
    #[serde(flatten)]
    pub rule: Rule,
    pub location: Option<Location>,
}

#[derive(Serialize)]
pub struct ModelView {
    pub id: ModelId,
    pub name: Option<String>,
    /// Absent when the model cannot be called.
    pub api: Option<Api>,
    pub status: Option<ModelStatus>,
    pub context: Option<u64>,
    pub output: u64,
    pub inputs: BTreeSet<Modality>,
    pub tool_call: bool,
    pub temperature: bool,
    /// The levels and variants that it accepts.
    pub reasoning: Vec<String>,
    pub price: Option<Price>,
}

#[derive(Serialize)]
pub struct ConfigView {
    /// Lowest first.
    pub layers: Vec<String>,
    pub values: Vec<Setting>,
}

#[derive(Serialize)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    pub origin: Location,
    pub shadowed: Vec<Location>,
}
