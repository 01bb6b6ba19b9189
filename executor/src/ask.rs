//! Questions to a person: may this call, or this workflow, go ahead?

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use zuno_schema::event::{CallNumber, Event, Question, Step};
use zuno_schema::permission::Rule;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Inquiry;
use zuno_schema::{AgentName, NodeId, SessionId};
use zuno_tools::{FileEdit, Grant, Objection};

/// Whether a person is at a run, which decides the tools that its agents get beside their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Presence {
    /// Nobody is.
    #[default]
    Nobody,
    /// One can be asked questions.
    Answering,
    /// One follows the work as it goes, and takes no questions.
    Watching,
    /// One does both.
    Conversing,
}

impl Presence {
    /// Whether an agent gets `tool`, of those that it has only with a person.
    pub(crate) fn offers(self, tool: Tool) -> bool {
        match self {
            Self::Nobody => false,
            Self::Answering => tool == Tool::Question,
            Self::Watching => tool != Tool::Question,
            Self::Conversing => true,
        }
    }
}

/// Tells one ask of a handle from its others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AskId(u64);

/// A call that needs a person's approval. `Display` puts it as a question.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ask {
    /// What to pass to [`Handle::answer`](crate::Handle::answer).
    pub id: AskId,
    /// The agent that wants to act.
    pub agent: AgentName,
    /// Its call. Absent where the run's own workflow or council is asked about.
    pub call: Option<AskedCall>,
    /// The tool.
    pub tool: String,
    /// The whole command, path, address or name that the call acts on.
    pub subject: String,
    /// The part of the call that needs approval, such as one command of a pipeline.
    pub resource: String,
    /// The rule that asks. Absent where the permission mode does.
    pub rule: Option<Rule>,
    /// What asks, in words.
    pub reason: String,
    /// For a tool that changes files, a unified diff of them. Absent if the edit will fail, or if
    /// the file is not text.
    pub diff: Option<String>,
    /// The texts that `diff` was made of.
    pub edits: Vec<FileEdit>,
    /// The call's arguments, as the model wrote them.
    pub arguments: String,
    /// What [`Answer::AllowAlways`] covers. Without it, that answer allows only this once.
    pub always: Option<Grant>,
    /// Present if the ask is a workflow's approval. Its `tool` is then `approval`.
    pub approval: Option<Step<Question>>,
    /// Not empty if the ask is a model's `question` call, which takes [`Answer::Replies`].
    pub questions: Vec<Inquiry>,
}

/// The tool call that an ask is about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AskedCall {
    /// The session that makes it.
    pub session: SessionId,
    /// The node that the session works on, if any.
    pub node: Option<NodeId>,
    /// Its number, as in the session's `tool_started` and `tool_finished` events.
    pub number: CallNumber,
    /// The provider's id for it, as in the `response` event.
    pub id: String,
}

/// What a person says to an ask.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// The call may go ahead, this once.
    Allow,
    /// The same, with a comment for an approval's output.
    AllowWithComment(String),
    /// It may, and so may the calls that [`Ask::always`] covers, for the rest of the run.
    AllowAlways,
    /// It may not. The model is told the reason, if there is one.
    Deny(Option<String>),
    /// There is nobody to ask, so it may not. An approval goes on waiting.
    Unattended,
    /// For each of a model's questions, what was chosen or written. To any other ask it is a no.
    Replies(Vec<Vec<String>>),
}

impl Ask {
    /// Every text that may come from the disk, where a credential may be.
    pub(crate) fn foreign_texts(&mut self) -> impl Iterator<Item = &mut String> {
        let edits = self.edits.iter_mut().flat_map(|edit| edit.old.iter_mut().chain(&mut edit.new));
        [&mut self.subject, &mut self.resource].into_iter().chain(&mut self.diff).chain(edits)
    }
}

impl fmt::Display for Ask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agent, tool, subject, reason, .. } = self;
        if let Some(Step { instance, detail, .. }) = &self.approval {
            return write!(f, "Approve `{instance}`? {}", detail.text);
        }
        match &self.call {
            Some(call) => {
                let who = call.node.as_deref().unwrap_or(&call.session);
                write!(f, "Allow `{agent}` ({who}) to call `{tool} {subject}`?")?;
            }
            None => write!(f, "Run {subject}?")?,
        }
        write!(f, " This is asked by {reason}.")
    }
}

/// An answer on its way to the work that waits for it.
pub(crate) struct Answered {
    pub answer: Answer,
    /// Signalled once the answer is in the journal, which lets `Handle::answer` return.
    pub receipt: oneshot::Sender<()>,
}

impl Answered {
    /// The event that records the answer. `Unattended` has none, since nobody answered.
    pub(crate) fn event(
        &self,
        call: Option<CallNumber>,
        tool: &str,
        resource: &str,
    ) -> Option<Event> {
        let granted = match self.answer {
            Answer::Allow | Answer::AllowWithComment(_) | Answer::AllowAlways => true,
            Answer::Replies(_) => tool == Tool::Question.name(),
            Answer::Deny(_) => false,
            Answer::Unattended => return None,
        };
        Some(Event::AskAnswered {
            call,
            tool: tool.to_owned(),
            resource: resource.to_owned(),
            granted,
        })
    }

    /// Tells the front end that its answer has been taken.
    pub(crate) fn acknowledge(self) -> Answer {
        let _ = self.receipt.send(());
        self.answer
    }
}

/// The asks that wait for an answer. The run opens them, and the handle answers them.
#[derive(Default)]
pub(crate) struct Asks {
    opened: AtomicU64,
    waiting: Mutex<HashMap<AskId, oneshot::Sender<Answered>>>,
    abandoned: CancellationToken,
}

impl Asks {
    fn waiting(&self) -> MutexGuard<'_, HashMap<AskId, oneshot::Sender<Answered>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A new ask, without a call or a diff.
    pub(crate) fn draft(
        &self,
        agent: &AgentName,
        tool: &str,
        subject: String,
        objection: Objection,
    ) -> Ask {
        let id = AskId(self.opened.fetch_add(1, Ordering::Relaxed));
        let Objection { resource, reason, rule, .. } = objection;
        let (agent, tool) = (agent.clone(), tool.to_owned());
        Ask {
            id,
            agent,
            call: None,
            tool,
            subject,
            resource,
            rule,
            reason,
            diff: None,
            edits: Vec::new(),
            arguments: String::new(),
            always: None,
            approval: None,
            questions: Vec::new(),
        }
    }

    /// Shows `ask`, and waits for its answer. Dropping the future calls `withdraw`, unless the ask
    /// has been answered.
    pub(crate) async fn put(
        &self,
        ask: Ask,
        show: impl FnOnce(Ask),
        withdraw: impl Fn(AskId),
    ) -> Option<Answered> {
        struct Open<'a, F: Fn(AskId)>(&'a Asks, AskId, F);
        impl<F: Fn(AskId)> Drop for Open<'_, F> {
            fn drop(&mut self) {
                let Self(asks, id, withdraw) = self;
                if asks.close(*id).is_some() {
                    withdraw(*id);
                }
            }
        }
        let (sender, receiver) = oneshot::channel();
        self.waiting().insert(ask.id, sender);
        let _open = Open(self, ask.id, withdraw);
        show(ask);
        self.abandoned.run_until_cancelled(receiver).await?.ok()
    }

    /// Ends every open ask, and every later one, without an answer.
    pub(crate) fn abandon(&self) {
        self.abandoned.cancel();
    }

    /// Takes an ask off the list, and returns where its answer was to go if it was still open.
    pub(crate) fn close(&self, id: AskId) -> Option<oneshot::Sender<Answered>> {
        self.waiting().remove(&id)
    }
}
