//! What a run is started or resumed with.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use zuno_schema::config::OnUnavailable;
use zuno_schema::event::{Input, Settings, Target};
use zuno_schema::json::Object;
use zuno_schema::plan::{Budget, Sealed};
use zuno_schema::{AgentName, RunId, SessionId, SkillName};

/// The choices that both a new and a resumed run take. A new run can only lower its plan's limits,
/// and a resumed run can also raise them.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// The most to spend, in US dollars.
    pub max_cost: Option<f64>,
    /// The most input and output tokens to use.
    pub max_tokens: Option<u64>,
    /// The most sessions to start.
    pub max_sessions: Option<u64>,
    /// The longest to run.
    pub timeout: Option<Duration>,
    /// Whether a node's failure cancels the other nodes.
    pub fail_fast: bool,
    /// Whether every ask is granted.
    pub yes: bool,
    /// What becomes of `shell` where the sandbox cannot be enforced. Default: as the plan says.
    pub sandbox_on_unavailable: Option<OnUnavailable>,
    /// Whether a run in which a call was denied fails.
    pub fail_on_denial: bool,
}

/// What a new run may take beside its [`Start`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StartOptions {
    /// The inputs of its workflow. Those that have a default may be left out.
    pub inputs: Object,
    /// The path of the one node that is to run, with what it needs.
    pub only: Option<String>,
    /// Its id, which must be new. Default: one made of the time.
    pub id: Option<RunId>,
    /// The contents of some of its `files`, which are then not read.
    pub contents: BTreeMap<PathBuf, Arc<[u8]>>,
    /// Its first message, in place of one made of its `prompt` and `files`.
    pub input: Option<Input>,
}

/// A new run.
pub struct Start {
    /// The plan. It is verified before anything else is done.
    pub plan: Sealed,
    /// The folder to work in, as a canonical path.
    pub workspace: PathBuf,
    /// The primary agent. Default: the plan's.
    pub agent: Option<AgentName>,
    /// What the run is for.
    pub target: Target,
    /// The prompt.
    pub prompt: Option<String>,
    /// Attached to the prompt.
    pub files: Vec<PathBuf>,
    /// Loaded into the primary agent.
    pub skills: Vec<SkillName>,
    /// An earlier run whose finished nodes may be adopted.
    pub reuse: Option<RunId>,
    /// Shows each request instead of sending it, and keeps no journal.
    pub dry_run: bool,
    /// Limits and choices.
    pub flags: Flags,
}

/// More work on an earlier run.
pub struct Resume {
    /// That run.
    pub run: RunId,
    /// More work for `session`. Without it, the run goes on where it stopped.
    pub text: Option<String>,
    /// Attached to `text`.
    pub files: Vec<PathBuf>,
    /// Default: the primary agent's.
    pub session: Option<SessionId>,
    /// Nodes or sessions whose uncertain call or command may be made again.
    pub retry: Vec<String>,
    /// Nodes or sessions that go on without their uncertain call.
    pub skip: Vec<String>,
    /// Limits and choices, in place of the run's.
    pub flags: Flags,
}

impl Flags {
    pub(super) fn timeout_ms(&self) -> Option<u64> {
        self.timeout.map(|timeout| timeout.as_millis().try_into().unwrap_or(u64::MAX))
    }

    /// `base`, with each limit and choice that is given here in place of its own.
    pub(super) fn applied_to(&self, base: &Settings) -> Settings {
        let budget = Budget {
            max_cost: self.max_cost.or(base.budget.max_cost),
            max_tokens: self.max_tokens.or(base.budget.max_tokens),
            max_sessions: self.max_sessions.unwrap_or(base.budget.max_sessions),
            timeout_ms: self.timeout_ms().or(base.budget.timeout_ms),
        };
        Settings {
            budget,
            fail_fast: self.fail_fast || base.fail_fast,
            yes: self.yes || base.yes,
            sandbox_on_unavailable: self
                .sandbox_on_unavailable
                .unwrap_or(base.sandbox_on_unavailable),
            fail_on_denial: self.fail_on_denial || base.fail_on_denial,
        }
    }
}

/// The lower of each pair of limits.
pub(super) fn lower(first: &Budget, second: &Budget) -> Budget {
    Budget {
        max_cost: first.max_cost.into_iter().chain(second.max_cost).reduce(f64::min),
        max_tokens: first.max_tokens.into_iter().chain(second.max_tokens).min(),
        max_sessions: first.max_sessions.min(second.max_sessions),
        timeout_ms: first.timeout_ms.into_iter().chain(second.timeout_ms).min(),
    }
}
