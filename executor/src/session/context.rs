//! What a session works with while it does one piece of work.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use zuno_providers::ToolSpec;
use zuno_schema::event::{Event, InputMode, SessionStarted};
use zuno_schema::json::Object;
use zuno_schema::plan::{Model, PromptPart};
use zuno_schema::{SessionId, estimate_tokens};
use zuno_tools::Gate;
use zuno_tools::native::Background;
use zuno_tools::output::Cap;

use super::jobs::Jobs;
use super::{offer, prompt, size};
use crate::authority::Authority;
use crate::cancel::Cancel;
use crate::run::{Run, Slot};
use crate::state::SessionState;
use crate::stopwatch::Stopwatch;

pub(crate) struct Session<'a> {
    pub run: &'a Run<'a>,
    pub id: SessionId,
    pub authority: Authority<'a>,
    pub gate: Arc<Gate>,
    pub cancel: Cancel,
    pub stopwatch: Rc<Stopwatch>,
    pub jobs: Jobs<'a>,
    pub(super) background: Background,
    pub(super) prefix: Arc<Prefix>,
    /// Its delegation slot. Empty for work that a person's prompt started, and while the session
    /// waits for its children.
    pub(super) slot: RefCell<Option<Slot>>,
}

/// What is the same in every request of the work.
pub(super) struct Prefix {
    pub system: Vec<PromptPart>,
    pub tools: Vec<ToolSpec>,
    /// The JSON Schema that the answer must match.
    pub output: Option<Object>,
    pub system_tokens: u64,
    pub tools_tokens: u64,
}

impl Prefix {
    pub(super) fn new(
        authority: &Authority<'_>,
        gate: &Gate,
        started: &SessionStarted,
        output: Option<Object>,
    ) -> Self {
        let system = prompt::system_prompt(authority.plan, started);
        let tools = offer::offered(authority, gate);
        let system_tokens = system.iter().map(|part| estimate_tokens(part.text.len())).sum();
        Self { system_tokens, tools_tokens: size::of_tools(&tools), system, tools, output }
    }

    pub(super) fn tokens(&self) -> u64 {
        self.system_tokens + self.tools_tokens
    }
}

impl<'a> Session<'a> {
    /// The future drives what runs beside the session, and ends after the session is dropped.
    pub(super) fn new(
        run: &'a Run<'a>,
        id: SessionId,
        authority: Authority<'a>,
        output: Option<Object>,
        cancel: Cancel,
        above: Option<Rc<Stopwatch>>,
    ) -> (Self, impl Future<Output = ()> + use<'a>) {
        let gate = Arc::new(authority.gate(run.settings.yes));
        let prefix =
            Arc::new(Prefix::new(&authority, &gate, &run.state().sessions[&id].started, output));
        let stopwatch = Stopwatch::start(run.clock.clone(), above);
        let (jobs, beside) = Jobs::new(run, id.clone());
        let (background, slot) = (Background::default(), RefCell::default());
        (
            Self { run, id, authority, gate, cancel, stopwatch, jobs, background, prefix, slot },
            beside,
        )
    }

    /// Never hold this across an `await`, or while recording.
    pub(crate) fn state(&self) -> Ref<'a, SessionState> {
        Ref::map(self.run.state(), |state| &state.sessions[&self.id])
    }

    pub(crate) async fn record(&self, event: Event) {
        self.run.recorder.record(Some(&self.id), event).await;
    }

    /// Returns the record's `seq`.
    pub(crate) fn record_small(&self, event: Event) -> u64 {
        self.run.recorder.record_small(Some(&self.id), event)
    }

    pub(crate) fn model(&self) -> &'a Model {
        self.run.model(self.state().route())
    }

    /// The size of its next prompt: our estimate, or the provider's last count plus what came
    /// since, whichever is more.
    pub(super) fn prompt_tokens(&self) -> u64 {
        let state = self.state();
        let entries = &state.conversation.entries;
        let estimated = self.prefix.tokens() + size::of_entries(entries);
        let Some((covered, counted)) = state.counted else { return estimated };
        estimated.max(counted.saturating_add(size::of_entries(&entries[covered..])))
    }

    /// Whether a person's text waits in its inbox for its next request.
    pub(super) fn is_steered(&self) -> bool {
        self.state().next_input(InputMode::Steer).is_some()
    }

    /// How much of one tool's output its model is shown.
    pub(crate) fn cap(&self) -> Cap {
        Cap::new(&self.run.plan.limits, self.model())
    }

    /// A parent that waits for children holds no slot, and only their work counts as its time.
    pub(super) async fn wait_for_children<T>(&self, wait: impl Future<Output = T>) -> T {
        let lend_slot = async {
            let was_held = self.slot.take().is_some();
            let done = wait.await;
            if was_held {
                // A cancelled session has only its ending left to record, and needs no slot.
                self.slot.replace(self.run.slot(&self.cancel).await.ok());
            }
            done
        };
        self.stopwatch.pause_for(lend_slot).await
    }
}
