//! One tool call on its way past the gate, a person and the journal.

use std::cell::Cell;

use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use zuno_providers::request::check_media;
use zuno_schema::event::*;
use zuno_schema::json::Object;
use zuno_schema::mask::WITHHELD;
use zuno_schema::permission::Action;
use zuno_schema::tool::Tool;
use zuno_tools::output::abridge;
use zuno_tools::{Access, Effect, Grant, Intent, Objection, Reach, Stop, Supervisor, arguments};

use super::context::Session;
use crate::ask::{Answer, Ask, AskedCall};
use crate::recorder::DeltaStream;
use crate::state::Shared;
use crate::{checkpoints, consent, offload};

/// Runs the tools that start children or manage jobs.
pub(crate) trait Delegation {
    /// The future must not be dropped early: on cancellation it ends once the children have.
    fn run<'c>(
        &self,
        tool: Tool,
        call: &'c Call<'c, '_>,
    ) -> LocalBoxFuture<'c, Result<ToolResult, Stop>>;
}

pub(crate) struct Call<'c, 'a> {
    pub session: &'c Session<'a>,
    pub number: CallNumber,
    pub request: Shared<ToolCall>,
    /// For the children that the call starts.
    pub(super) delegation: &'static dyn Delegation,
    pub(super) stage: Cell<Stage>,
    pub(super) output: Option<DeltaStream<'c>>,
    /// Present once it may change files.
    pub(super) effect: Cell<Option<checkpoints::Effect>>,
    /// Whether its side effect goes on after its result.
    pub(super) is_background: Cell<bool>,
}

/// How far a call has come, which decides what becomes of it when it is cancelled.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// It has changed nothing, and the journal does not say that it may have.
    Harmless,
    /// The journal says that a side effect begins, but the tool is still held back.
    Announced,
    /// The side effect is under way.
    Acting,
}

impl<'c, 'a> Call<'c, 'a> {
    pub(super) fn new(
        session: &'c Session<'a>,
        number: CallNumber,
        request: Shared<ToolCall>,
        delegation: &'static dyn Delegation,
    ) -> Self {
        let output = session.run.recorder.deltas(&session.id);
        let (stage, effect) = (Cell::new(Stage::Harmless), Cell::new(None));
        Self {
            session,
            number,
            request,
            delegation,
            stage,
            output,
            effect,
            is_background: Cell::new(false),
        }
    }

    /// What identifies this call within its run.
    pub(crate) fn caller(&self) -> Caller {
        Caller { session: self.session.id.clone(), call: self.number }
    }

    /// Does `work` on the text of the arguments, which can be long.
    pub(crate) async fn with_arguments<T: Send + 'static>(
        &self,
        work: impl FnOnce(&str) -> T + Send + 'static,
    ) -> T {
        let request = self.request.clone();
        offload::sized(request.arguments.len(), move || work(&request.arguments)).await
    }

    /// The arguments as an object, read as `schema` says.
    pub(crate) async fn object(&self, schema: Object) -> Result<Object, Stop> {
        self.with_arguments(move |text| {
            let mut given = arguments::object(text)?;
            arguments::unquote_members(&mut given, &schema);
            Ok(given)
        })
        .await
    }

    /// The arguments as those of `tool`.
    pub(crate) async fn parse<T: DeserializeOwned + Send + 'static>(
        &self,
        tool: Tool,
    ) -> Result<T, Stop> {
        let plan = self.session.run.plan.clone();
        self.with_arguments(move |text| {
            arguments::parse(arguments::object(text)?, &plan.wording.tools[&tool])
        })
        .await
    }

    /// Begins a call that has no side effect of its own, if the gate allows `accesses`.
    pub(crate) async fn begin_with(&self, subject: &str, accesses: &[Access]) -> Result<(), Stop> {
        self.begin(Intent::reading(&self.session.gate, subject, accesses)).await
    }

    /// The result that takes the place of the tool's, in a test.
    fn stand_in(&self) -> Option<ToolResult> {
        let stand_ins = self.session.run.tools.stand_ins.as_ref()?;
        let caller = Caller { session: self.session.id.clone(), call: self.number };
        if stand_ins.carries_out(&caller) {
            return None;
        }
        let result = stand_ins.call(&caller);
        if self.request.name == Tool::Task.name() {
            result
        } else {
            Some(result.unwrap_or_default())
        }
    }

    async fn take_checkpoint(&self, reach: Reach) {
        let Session { run, authority, id, .. } = self.session;
        let (workspace, file) = match reach {
            Reach::File(path) => (&authority.workspace, Some(path)),
            Reach::Workspace => (&authority.workspace, None),
            Reach::ServersWorkspace => (&run.tools.workspace, None),
            _ => return,
        };
        let mut by = run.state().author_of(id);
        by.background = self.is_background.get().then_some(self.number);
        self.effect.set(Some(run.tools.checkpoints.begin(run.recorder, workspace, by, file).await));
    }

    /// Takes the checkpoint after the call, if one was taken before it.
    pub(super) async fn record_changes(&self) {
        let Session { run, cancel, .. } = self.session;
        if let Some(effect) = self.effect.take() {
            run.tools.checkpoints.end(run.recorder, &effect.workspace, &effect.by, cancel).await;
        }
    }

    /// Records a denial, and returns what the model is told.
    pub(super) fn refuse(&self, objection: Objection, advice: Option<Advice>) -> String {
        let agent = &self.session.authority.name;
        let denial = consent::denial(agent, &self.request.name, objection, advice);
        let message = format!("Permission denied for `{}`: {}.", denial.resource, denial.reason);
        self.session.record_small(Event::PermissionDenied(denial));
        message
    }

    /// `complete` adds what the person is to be shown.
    pub(super) async fn ask(
        &self,
        subject: String,
        objection: Objection,
        complete: impl FnOnce(&mut Ask),
    ) -> Result<Answer, Failure> {
        let Self { session, number, request, .. } = self;
        let run = session.run;
        let Some(asks) = &run.tools.asks else { return Ok(Answer::Unattended) };
        let mut ask = asks.draft(&session.authority.name, &request.name, subject, objection);
        let node = session.state().cause.node().cloned();
        ask.call = Some(AskedCall {
            session: session.id.clone(),
            node,
            number: *number,
            id: request.id.clone(),
        });
        complete(&mut ask);
        let (mask, request) = (run.recorder.mask(), request.clone());
        let bytes =
            ask.foreign_texts().map(|text| text.len()).sum::<usize>() + request.arguments.len();
        let ask = offload::sized(bytes, move || {
            ask.foreign_texts().for_each(|text| mask.text(text));
            ask.arguments.clone_from(&request.arguments);
            ask
        })
        .await;
        session.stopwatch.pause_for(consent::get(run, asks, ask, &session.cancel)).await
    }
}

impl Supervisor for Call<'_, '_> {
    fn begin(&self, intent: Intent) -> LocalBoxFuture<'_, Result<(), Stop>> {
        Box::pin(async move {
            let session = self.session;
            let (subject, side_effect) =
                (abridge(&intent.subject), intent.effect == Effect::Changes);
            // Writing back what was read would replace the credential, and lose it.
            if side_effect && self.with_arguments(|text| text.contains(WITHHELD)).await {
                return Err(Stop::Rejected(format!(
                    "`{WITHHELD}` stands for text that you cannot see. Leave that text as it is."
                )));
            }
            let reach = intent.reach.clone();
            self.permit(intent).await?;
            let (call, tool) = (self.number, self.request.name.clone());
            if let Some(result) = self.stand_in() {
                session.record_small(Event::ToolStarted {
                    call,
                    tool,
                    subject,
                    side_effect: false,
                });
                return Err(Stop::Replaced(Box::new(result)));
            }
            self.take_checkpoint(reach).await;
            session.run.may_go_on(&session.cancel)?;
            let seq = session.record_small(Event::ToolStarted { call, tool, subject, side_effect });
            if side_effect {
                // After a crash, the journal must know of every side effect that may have happened.
                self.stage.set(Stage::Announced);
                session.run.recorder.writer.synced(seq).await?;
                session.cancel.check()?;
                self.stage.set(Stage::Acting);
            }
            Ok(())
        })
    }

    fn permit(&self, mut intent: Intent) -> LocalBoxFuture<'_, Result<(), Stop>> {
        Box::pin(async move {
            let Some(objection) = intent.objection.take() else { return Ok(()) };
            if objection.action == Action::Deny {
                return Err(Stop::Denied(Box::new(objection)));
            }
            let grant = Grant::new(&self.request.name, &intent, &objection);
            if self.session.run.state().has_lifted(&grant.keys) {
                return Ok(());
            }
            let complete = |ask: &mut Ask| {
                (ask.diff, ask.edits, ask.always) = (intent.diff, intent.edits, Some(grant));
            };
            let answer = self.ask(intent.subject, objection.clone(), complete).await?;
            match consent::refusal(objection, answer, self.session.cap()) {
                Some((objection, advice)) => Err(Stop::Rejected(self.refuse(objection, advice))),
                None => Ok(()),
            }
        })
    }

    fn note_denial(&self, objection: Objection) {
        self.refuse(objection, None);
    }

    fn sight_of(&self, path: &str) -> Option<Sight> {
        self.session.state().sights.get(path).cloned()
    }

    fn note_sight(&self, sight: Sight) {
        if self.sight_of(&sight.path).as_ref() != Some(&sight) {
            self.session.record_small(Event::FileSeen(sight));
        }
    }

    fn holds(&self, name: &str) -> bool {
        self.session.authority.identities().iter().any(|tool| tool.name == name)
    }

    fn show_output(&self, text: &str) {
        if let Some(output) = &self.output {
            output.push(DeltaKind::Output, text);
        }
    }

    fn cannot_show(&self, media: &Media) -> Option<String> {
        check_media(self.session.model(), media).err().map(|reason| reason.to_string())
    }
}
