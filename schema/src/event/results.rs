//! How nodes, councils and runs end.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Advice, ChangeList, Outcome, Status, Usage};
use crate::{AgentName, NodeId, RunId, SessionId, SkillName};

/// How one node of a workflow ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeResult {
    /// The node, or the path of one of its instances, such as `each[3]` or `attempt[1].test`.
    pub id: NodeId,
    /// Its output or failure.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// What it and its children used.
    pub usage: Usage,
    /// The run whose result was adopted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<RunId>,
    /// The skills that it and its children loaded with the `skill` tool.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub skills: BTreeSet<SkillName>,
    /// Of a command that ran. It is -1 if the command was killed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// How many calls of it and its children were denied.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub denials: usize,
    /// Why it was omitted, or counts as completed although it was cut off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether the workflow went on in spite of its failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tolerated: bool,
    /// Whether `output` is not the output that the node declares, but nothing, or the text of a
    /// command that failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output_absent: bool,
    /// Whether the output holds a command's text whose middle is cut out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output_cut: bool,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl NodeResult {
    /// The result of a node that used nothing.
    pub fn new(id: NodeId, outcome: Outcome) -> Self {
        Self {
            id,
            outcome,
            usage: Usage::default(),
            reused_from: None,
            skills: BTreeSet::new(),
            exit_code: None,
            denials: 0,
            reason: None,
            tolerated: false,
            output_absent: false,
            output_cut: false,
        }
    }

    /// Whether the nodes that wait for it can go on. Such a result is final: no resume changes it.
    pub fn is_settled(&self) -> bool {
        self.tolerated || matches!(self.outcome.status, Status::Completed | Status::Omitted)
    }

    /// Whether it has the output that its node declares, as one whose `assert` failed does too.
    pub fn has_output(&self) -> bool {
        !self.output_absent && (self.outcome.is_completed() || !self.outcome.value().is_null())
    }
}

/// What a council's seats reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CouncilResult {
    /// The time for the seats and the synthesis together.
    pub deadline_ms: u64,
    /// The part of it that the seats have.
    pub seat_phase_ms: u64,
    /// The part that is kept for the synthesis.
    pub synthesis_timeout_ms: u64,
    /// How many valid reports the synthesis needs.
    pub quorum: usize,
    /// How many seats gave a valid report.
    pub accepted: usize,
    /// Every seat, in the council's order.
    pub seats: Vec<SeatResult>,
}

/// How one seat of a council ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeatResult {
    /// The agent in the seat.
    pub agent: AgentName,
    /// The output is the seat's report.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Absent if the seat never began.
    pub session_id: Option<SessionId>,
    /// What it and its children used.
    pub usage: Usage,
    /// What it got done.
    pub progress: Progress,
    /// The same progress, where the Zuno orchestration guide puts it (section "Council").
    #[serde(default)]
    pub execution: Execution,
}

/// How a seat's session went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Execution {
    /// What it got done.
    pub progress: Progress,
}

impl From<Progress> for Execution {
    fn from(progress: Progress) -> Self {
        Self { progress }
    }
}

/// What a session got done, whatever its outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Model answers received.
    pub turns: usize,
    /// Tool calls that have a result.
    pub tool_calls: usize,
}

/// A tool call that the permission gate refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Denial {
    /// The agent that made the call.
    pub agent: AgentName,
    /// The tool that it called.
    pub tool: String,
    /// The path, command, address or agent that was refused.
    pub resource: String,
    /// The rule or limit that refused it.
    pub reason: String,
    /// Whether it was an ask, which could have been granted.
    pub asked: bool,
    /// How to let such a call through, where there was nobody to ask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<Advice>,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunFinished {
    /// Its output or failure.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The whole run, earlier processes included.
    pub usage: Usage,
    /// The same, for each agent.
    pub agents: BTreeMap<AgentName, Usage>,
    /// For a workflow, its own nodes in template order. Those inside them have `node_finished` only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<NodeResult>>,
    /// For a council, its seats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub council: Option<CouncilResult>,
    /// Every call that was refused.
    pub denials: Vec<Denial>,
    /// The warnings since the run was last started or resumed.
    pub warnings: Vec<String>,
    /// The files that each node or session changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangeList>,
    /// For a run that works in a worktree, the branch that has those changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}
