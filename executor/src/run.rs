//! What the sessions of a run share, by job. It is built whole, before the first of them starts.

use std::any::Any;
use std::cell::Ref;
use std::sync::Arc;

use zuno_schema::AgentName;
use zuno_schema::event::{Failure, Settings};
use zuno_schema::plan::{Command, CommandSandbox, Model, Route, Sentences};
use zuno_tools::Workspace;
use zuno_tools::lsp::LanguageServers;
use zuno_tools::mcp::Servers;
use zuno_tools::native::SearchService;

use crate::activity::Activity;
use crate::admission::Admission;
use crate::ask::{Asks, Presence};
use crate::authority::Authority;
use crate::backend::Backend;
use crate::cancel::Cancel;
use crate::checkpoints::Checkpoints;
use crate::clock::Clock;
use crate::recorder::Recorder;
use crate::reuse::Reusable;
use crate::stand_ins::StandIns;
use crate::state::RunState;
use crate::verify::Verified;

/// A delegation slot. Dropping it frees it.
pub(crate) type Slot = Box<dyn Any>;

pub(crate) struct Run<'r> {
    pub plan: Verified,
    pub settings: Settings,
    /// Borrowed, because a change of plan builds a new `Run` around the same recorder.
    pub recorder: &'r Recorder,
    pub admission: Box<dyn Admission>,
    pub backend: Arc<dyn Backend>,
    pub tools: Tools,
    pub clock: Arc<dyn Clock>,
    pub activity: Activity,
    pub reusable: Option<Reusable>,
    pub presence: Presence,
}

/// What tool calls act on, and who is asked about them.
pub(crate) struct Tools {
    /// The user's, or the run's own checkout of it.
    pub workspace: Arc<Workspace>,
    pub checkpoints: Checkpoints,
    /// The user's workspace under each sandbox that a command has of its own.
    pub own_sandboxes: Vec<(CommandSandbox, Arc<Workspace>)>,
    pub servers: Servers,
    pub services: Services,
    /// Absent if there is nobody to ask.
    pub asks: Option<Arc<Asks>>,
    /// Present in a test.
    pub stand_ins: Option<Arc<dyn StandIns>>,
}

/// What answers `lsp` and `web_search`.
#[derive(Default)]
pub(crate) struct Services {
    pub language_servers: LanguageServers,
    pub web_search: Option<SearchService>,
}

impl Tools {
    /// The user's workspace under the sandbox of `command`, if that has one of its own.
    pub(crate) fn own_sandbox_of(&self, command: &Command) -> Option<&Arc<Workspace>> {
        let own = self.own_sandboxes.iter().find(|(own, _)| Some(own) == command.sandbox.as_ref());
        own.map(|(_, workspace)| workspace)
    }
}

impl Run<'_> {
    /// Never hold this across an `await`, or while recording.
    pub(crate) fn state(&self) -> Ref<'_, RunState> {
        self.recorder.state()
    }

    pub(crate) fn sentences(&self) -> &Sentences {
        &self.plan.wording.sentences
    }

    pub(crate) fn model(&self, route: &Route) -> &Model {
        &self.plan.models[&route.model]
    }

    /// What the primary agent holds.
    pub(crate) fn primary_authority(&self) -> Authority<'_> {
        self.authority_of(self.state().agent())
    }

    /// What `agent` would hold as the primary agent.
    pub(crate) fn authority_of(&self, agent: &AgentName) -> Authority<'_> {
        let mcp = self.tools.servers.listings().flat_map(|(_, tools)| tools).cloned().collect();
        Authority::primary(&self.plan, &self.tools.workspace, agent, mcp).with(self.presence)
    }

    /// Fails once no request and no side effect may begin.
    pub(crate) fn check_not_halted(&self) -> Result<(), Failure> {
        self.recorder.writer.check()?;
        self.activity.halted().map_or(Ok(()), Err)
    }

    /// Fails if the work under `cancel` was cancelled, or if the run has halted.
    pub(crate) fn may_go_on(&self, cancel: &Cancel) -> Result<(), Failure> {
        cancel.check()?;
        self.check_not_halted()
    }

    pub(crate) async fn slot(&self, cancel: &Cancel) -> Result<Slot, Failure> {
        cancel.guard(self.admission.slot()).await
    }

    /// Records what has happened to the MCP servers.
    pub(crate) fn report_servers(&self) {
        for warning in self.tools.servers.take_warnings() {
            self.recorder.warn(self.recorder.mask().error(&warning));
        }
    }
}
