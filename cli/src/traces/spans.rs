//! Folds a run's records into spans, by the GenAI conventions:
//! <https://github.com/open-telemetry/semantic-conventions-genai>.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use zuno_executor::Measures;
use zuno_schema::event::*;
use zuno_schema::plan::{Sealed, path};
use zuno_schema::tool::Tool;
use zuno_schema::{SessionId, WorkflowName};

use super::chat;
use super::content::{Capture, set_messages};
use super::context::{SpanId, Trace};
use super::otlp::{self, Link, Span};

/// What a span is of. Only one of each is open at a time.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// One process's work on the run.
    Run,
    Node(Instance),
    Agent(SessionId),
    Chat(SessionId),
    Call(Caller),
}

struct Open {
    id: SpanId,
    span: Span,
    /// The usage of the span's own requests.
    usage: Usage,
    attempts: u64,
    /// The measures of the latest attempt.
    measures: Option<Measures>,
}

struct Session {
    started: SessionStarted,
    /// The cause of its latest work.
    cause: Cause,
    /// The latest turn that made calls, and the number of the first of them.
    calls: (Option<Arc<Record>>, CallNumber),
    /// The messages since its last request.
    unsent: Vec<Value>,
}

impl Session {
    fn turn(&self) -> &[ToolCall] {
        match self.calls.0.as_deref().map(|record| &record.event) {
            Some(Event::Response { turn, .. }) => &turn.calls,
            _ => &[],
        }
    }

    fn call(&self, number: CallNumber) -> Option<&ToolCall> {
        self.turn().get(number.checked_sub(self.calls.1)?)
    }

    /// Whether `tool` is a real tool's name. One that a model made up is content, and is not sent.
    fn knows(&self, tool: &str) -> bool {
        tool.parse::<Tool>().is_ok() || self.started.tools.iter().any(|held| held.name == tool)
    }
}

pub(super) struct Spans {
    plan: Sealed,
    started: RunStarted,
    trace: Trace,
    capture: Capture,
    /// The time of the latest record.
    now: Timestamp,
    /// How many spans have begun.
    count: u64,
    /// The span of the run's first process, which those of later ones are under.
    first: Option<SpanId>,
    open: HashMap<Key, Open>,
    sessions: HashMap<SessionId, Session>,
    /// The span of each call that starts other work, which may outlive it.
    callers: HashMap<Caller, SpanId>,
    workflows: HashMap<Caller, WorkflowName>,
    /// A denial does not name its call, whose result is the next record.
    follows_denial: bool,
    pub ended: Vec<Span>,
}

impl Spans {
    pub(super) fn new(plan: Sealed, started: RunStarted, trace: Trace, capture: Capture) -> Self {
        Self {
            plan,
            started,
            trace,
            capture,
            now: Timestamp::UNIX_EPOCH,
            count: 0,
            first: None,
            open: HashMap::new(),
            sessions: HashMap::new(),
            callers: HashMap::new(),
            workflows: HashMap::new(),
            follows_denial: false,
            ended: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, record: &Arc<Record>) {
        if let Event::RunResumed { .. } = record.event {
            self.end_all(Some(&FailureKind::Interrupted.because("its process died")));
        }
        // What is done to a run between its processes, such as an undo, is no part of its trace.
        let is_start = matches!(record.event, Event::RunStarted(_) | Event::RunResumed { .. });
        if !is_start && !self.open.contains_key(&Key::Run) {
            return;
        }
        self.now = record.time;
        match (&record.event, &record.session) {
            (Event::RunStarted(_) | Event::RunResumed { .. }, _) => self.begin_run(),
            (Event::RunFinished(finished), _) => self.end_run(finished),
            (Event::NodeFinished { caller, node, .. }, _) => {
                self.end_node(Instance::new(caller.clone(), node.id.clone()), node);
            }
            (Event::ItemsListed(Step { instance, .. }), _)
            | (Event::CommandStarted(Step { instance, .. }), _)
            | (Event::ApprovalRequested(Step { instance, .. }), _)
            | (Event::WorktreeOpened(Step { instance, .. }), _) => _ = self.node(instance),
            (_, Some(session)) => self.add_to_session(session, record),
            _ => {}
        }
        self.follows_denial = matches!(record.event, Event::PermissionDenied(_));
    }

    pub(super) fn measure(&mut self, measures: &Measures) {
        if let Some(chat) = self.open.get_mut(&Key::Chat(measures.session.clone())) {
            chat.measures = Some(measures.clone());
        }
    }

    /// Points from this process's span to another trace.
    pub(super) fn link(&mut self, link: Link) {
        if let Some(run) = self.open.get_mut(&Key::Run) {
            run.span.links.push(link);
        }
    }

    fn begin(&mut self, key: Key, mut span: Span, parent: Option<SpanId>) -> SpanId {
        self.count += 1;
        let id = self.trace.adopt(&mut span, self.count, parent);
        self.open
            .insert(key, Open { id, span, usage: Usage::default(), attempts: 0, measures: None });
        id
    }

    /// `finish` adds what only the caller knows.
    fn end(&mut self, key: &Key, failure: Option<&Failure>, finish: impl FnOnce(&mut Span)) {
        let Some(Open { mut span, usage, attempts, measures, .. }) = self.open.remove(key) else {
            return;
        };
        match key {
            Key::Chat(_) => {
                chat::set_tokens(&mut span, &usage);
                span.set_if_known("gen_ai.usage.cost", usage.cost);
                span.set("zuno.attempts", attempts);
                if let Some(measures) = &measures {
                    chat::set_measures(&mut span, measures);
                }
            }
            Key::Agent(_) => chat::set_tokens(&mut span, &usage),
            _ => {}
        }
        // To wait for a person is no error.
        if let Some(failure) = failure.filter(|failure| failure.kind != FailureKind::Waiting) {
            self.capture.fail(&mut span, failure);
        }
        finish(&mut span);
        span.end(self.now);
        self.ended.push(span);
    }

    fn end_all(&mut self, failure: Option<&Failure>) {
        for key in Vec::from_iter(self.open.keys().cloned()) {
            self.end(&key, failure, |_| {});
        }
    }

    fn id(&self, key: &Key) -> Option<SpanId> {
        self.open.get(key).map(|open| open.id)
    }

    fn begin_run(&mut self) {
        let RunStarted { run, digest, workspace, commit, agent, target, .. } = &self.started;
        let name = match target {
            Target::Workflow(name) => name.as_str(),
            Target::Council(name) => name.as_str(),
            Target::Agent => agent.as_str(),
        };
        let mut span = Span::new("invoke_workflow", name, self.now);
        span.set("gen_ai.workflow.name", name);
        span.set("gen_ai.agent.name", agent.as_str());
        span.set("zuno.run.id", run.as_str());
        span.set("zuno.run.resumed", self.first.is_some());
        span.set("zuno.plan.digest", digest.as_str());
        span.set("zuno.workspace", workspace.as_str());
        span.set_if_known("vcs.ref.head.revision", commit.as_deref());
        let id = self.begin(Key::Run, span, self.first);
        self.first.get_or_insert(id);
    }

    fn end_run(&mut self, RunFinished { outcome, usage, .. }: &RunFinished) {
        self.end(&Key::Run, outcome.error.as_ref(), |span| {
            span.set("zuno.status", outcome.status.to_string());
            span.set_if_known("zuno.run.cost", usage.cost);
        });
        self.end_all(outcome.error.as_ref());
    }

    /// The span of the work that `caller` asked for, or of the run's own.
    fn outer(&self, caller: Option<&Caller>) -> Option<SpanId> {
        caller.and_then(|caller| self.callers.get(caller).copied()).or(self.id(&Key::Run))
    }

    /// The span of `instance`. Any that are missing around it are begun too, since no record marks
    /// the start of a group.
    fn node(&mut self, instance: &Instance) -> Option<SpanId> {
        let Instance { caller, node, .. } = instance;
        let name = match (caller, &self.started.target) {
            (Some(caller), _) => self.workflows.get(caller),
            (None, Target::Workflow(name)) => Some(name),
            (None, _) => None,
        };
        let plan = &self.plan;
        let hops = name
            .and_then(|name| path::parse_path(plan, &plan.workflows.get(name)?.nodes, node).ok());
        let mut parent = self.outer(caller.as_ref());
        for path in hops.map_or_else(|| vec![node.clone()], |hops| path::along(&hops)) {
            let key = Key::Node(Instance::new(caller.clone(), path.clone()));
            parent = self.id(&key).or_else(|| {
                // A name is for grouping, so it has no index.
                let name = String::from_iter(path.split(['[', ']']).step_by(2));
                let mut span = Span::new("run_node", &name, self.now);
                span.set("zuno.node.path", path.as_str());
                Some(self.begin(key, span, parent))
            });
        }
        parent
    }

    fn end_node(&mut self, instance: Instance, result: &NodeResult) {
        self.node(&instance);
        self.end(&Key::Node(instance), result.outcome.error.as_ref(), |span| {
            span.set("zuno.status", result.outcome.status.to_string());
            span.set_if_known("zuno.node.reused_from", result.reused_from.as_deref());
            let code = result.exit_code.map(|code| otlp::Value::Int(code.into()));
            span.set_if_known("process.exit.code", code);
        });
    }

    /// A resumed session goes on without being given its work again, so any of its events begins it.
    fn agent(&mut self, id: &SessionId) -> Option<SpanId> {
        let key = Key::Agent(id.clone());
        if let Some(known) = self.id(&key) {
            return Some(known);
        }
        let session = self.sessions.get(id)?;
        let mut span = Span::new("invoke_agent", &session.started.agent, self.now);
        span.set("gen_ai.agent.name", session.started.agent.as_str());
        span.set("gen_ai.conversation.id", format!("{}/{id}", self.started.run));
        set_messages(&mut span, "gen_ai.input.messages", session.unsent.clone());
        let parent = match session.cause.clone() {
            Cause::Node { caller, node, .. } => self.node(&Instance::new(caller, node)),
            other => self.outer(other.caller()),
        };
        Some(self.begin(key, span, parent))
    }

    fn add_to_session(&mut self, id: &SessionId, record: &Arc<Record>) {
        let (capture, chat) = (self.capture, Key::Chat(id.clone()));
        if let Event::SessionStarted(started) = &record.event {
            let (started, cause) = (SessionStarted::clone(started), started.cause.clone());
            let session = Session { started, cause, calls: (None, 0), unsent: Vec::new() };
            self.sessions.insert(id.clone(), session);
        }
        if let Some(spent) = record.event.spent() {
            for key in [&chat, &Key::Agent(id.clone())] {
                if let Some(open) = self.open.get_mut(key) {
                    open.usage += spent.usage;
                }
            }
        }
        let Some(session) = self.sessions.get_mut(id) else { return };
        match &record.event {
            Event::Assigned { cause, input } => {
                session.cause = cause.clone();
                session.unsent.extend(capture.input(input));
                self.agent(id);
            }
            Event::Noted { input, .. } | Event::Compacted { input } => {
                session.unsent.extend(capture.input(input));
            }
            Event::RequestStarted(request) => self.attempt(id, request),
            Event::RequestFailed { error, retry_in_ms: None, .. } => {
                self.end(&chat, Some(error), |span| {
                    span.set("gen_ai.response.finish_reasons", [chat::finish_reason_of(error)]);
                });
            }
            Event::Summarized { .. } => {
                self.end(&chat, None, |span| span.set("zuno.summary", true))
            }
            Event::Response { turn, .. } => {
                if !turn.calls.is_empty() {
                    session.calls = (Some(record.clone()), session.calls.1 + session.turn().len());
                }
                self.end(&chat, None, |span| {
                    let reason = chat::finish_reason(turn);
                    span.set("gen_ai.response.finish_reasons", [reason]);
                    let answer = capture.answer(&turn.text, &turn.calls, reason);
                    set_messages(span, "gen_ai.output.messages", answer);
                });
            }
            Event::ToolStarted { call, .. } => self.begin_call(id, *call),
            Event::ToolFinished { call, result } => self.end_call(id, *call, result),
            Event::SessionFinished(outcome) => {
                self.end(&chat, outcome.error.as_ref(), |_| {});
                self.end(&Key::Agent(id.clone()), outcome.error.as_ref(), |span| {
                    span.set("zuno.status", outcome.status.to_string());
                    if outcome.is_completed() {
                        let answer = capture.answer(&outcome.text(), &[], "stop");
                        set_messages(span, "gen_ai.output.messages", answer);
                    }
                });
            }
            _ => {}
        }
    }

    /// One span covers all attempts on one route.
    fn attempt(&mut self, id: &SessionId, request: &RequestStarted) {
        let (key, parent) = (Key::Chat(id.clone()), self.agent(id));
        if !self.open.contains_key(&key)
            && let Some(session) = self.sessions.get_mut(id)
        {
            let mut span = chat::span(&self.plan, request, self.now);
            span.set("gen_ai.conversation.id", format!("{}/{id}", self.started.run));
            set_messages(&mut span, "gen_ai.input.messages", session.unsent.drain(..));
            self.begin(key.clone(), span, parent);
        }
        if let Some(chat) = self.open.get_mut(&key) {
            chat.attempts += 1;
        }
    }

    fn begin_call(&mut self, id: &SessionId, number: CallNumber) {
        let (caller, parent) = (Caller { session: id.clone(), call: number }, self.agent(id));
        let key = Key::Call(caller.clone());
        if self.open.contains_key(&key) {
            return;
        }
        let Some(session) = self.sessions.get(id) else { return };
        let Some(call) = session.call(number) else { return };
        let name = if session.knows(&call.name) { &call.name } else { "unknown" };
        let mut span = Span::new("execute_tool", name, self.now);
        span.set("gen_ai.tool.name", name);
        span.set("gen_ai.tool.type", "function");
        span.set("gen_ai.tool.call.id", call.id.as_str());
        self.capture.set(&mut span, "gen_ai.tool.call.arguments", &call.arguments);

        let tool = call.name.parse();
        if tool == Ok(Tool::Workflow)
            && let Ok(arguments) = serde_json::from_str::<Value>(&call.arguments)
            && let Some(name) = arguments["workflow"].as_str()
        {
            self.workflows.insert(caller.clone(), name.into());
            if self.plan.workflows.contains_key(name) {
                span.set("gen_ai.workflow.name", name);
            }
        }
        let span = self.begin(key, span, parent);
        if let Ok(Tool::Task | Tool::Workflow | Tool::CouncilRun) = tool {
            self.callers.insert(caller, span);
        }
    }

    fn end_call(&mut self, id: &SessionId, number: CallNumber, result: &ToolResult) {
        // A call that was refused has no start.
        self.begin_call(id, number);
        let (capture, is_denied) = (self.capture, self.follows_denial);
        if let Some(session) = self.sessions.get_mut(id) {
            let message = session.call(number).and_then(|call| capture.result(call, result));
            session.unsent.extend(message);
        }
        self.end(&Key::Call(Caller { session: id.clone(), call: number }), None, |span| {
            capture.set(span, "gen_ai.tool.call.result", &result.text);
            if result.is_error {
                let kind = if is_denied { "permission_denied" } else { "tool_error" };
                span.fail(kind, kind.to_owned());
            }
        });
    }
}
