//! Plays a test's stand-ins when the run asks for them, and notes what it asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::future::ready;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use zuno_compiler::testing::{Answer, Call, Part, Pattern, Script, StandIn, Test};
use zuno_executor::backend::{Backend, DeltaSink, Fault, Reply, Request};
use zuno_executor::stand_ins::{CommandEnd, CommandTask, StandIns};
use zuno_schema::event::{
    CallNumber, Caller, Cause, Failure, FailureKind, Instance, Ruling, ToolCall, ToolResult,
};
use zuno_schema::plan::path::{self, Hop};
use zuno_schema::plan::{Node, Route, Sealed};
use zuno_schema::test::PRIMARY_PATH;
use zuno_schema::tool::{Tool, mcp_prefix};
use zuno_schema::{AgentName, NodeId, ServerName, SessionId};

use crate::args::RealCommands;

/// The tools that a run in a copy of the workspace carries out. An edit may need an earlier `read`.
const FILE_TOOLS: [Tool; 4] = [Tool::Read, Tool::Write, Tool::Edit, Tool::ApplyPatch];

pub(super) struct Player {
    pub plan: Sealed,
    pub test: Arc<Test>,
    pub real_commands: Option<RealCommands>,
    /// The position of each stand-in, by its pattern and whether it is for a merge.
    positions: BTreeMap<(Pattern, bool), usize>,
    notes: Mutex<Notes>,
}

/// Where some work was done.
#[derive(Clone)]
pub(super) struct Place {
    /// A child's is its parent's, a slash and its agent.
    pub path: String,
    /// The path of its node, without indexes.
    pub node: String,
    /// Work that runs side by side begins in any order, so lists of it are sorted by this.
    pub order: (Pattern, Vec<CallNumber>),
}

/// The way to a script: the position of a stand-in, and then that of each call that has a child.
type ScriptId = (usize, Vec<CallId>);

/// A turn, and a position among its calls.
type CallId = (usize, usize);

/// An agent's work on one cause.
pub(super) struct ScriptedWork {
    pub place: Place,
    script: ScriptId,
    /// The number of its session's first call for this work.
    first_call: CallNumber,
    turns_taken: usize,
}

pub(super) struct Sent {
    pub session: SessionId,
    pub cause: Cause,
    pub agent: AgentName,
    pub route: Route,
    pub tools: Vec<String>,
}

pub(super) struct Launched {
    pub place: Place,
    pub variables: Vec<(String, String)>,
    pub input: Option<Arc<str>>,
}

#[derive(Default)]
pub(super) struct Notes {
    /// The positions of the stand-ins that were played.
    pub used: BTreeSet<usize>,
    /// The instances that had none.
    pub missing: Vec<NodeId>,
    pub work: HashMap<Cause, ScriptedWork>,
    pub requests: Vec<Sent>,
    pub commands: Vec<Launched>,
    /// For each session, the cause and the scripted call of each call that it has made.
    calls: HashMap<SessionId, Vec<(Cause, CallId)>>,
}

impl Player {
    pub(super) fn new(plan: Sealed, test: Arc<Test>, real_commands: Option<RealCommands>) -> Self {
        let mut positions = BTreeMap::new();
        for (position, StandIn { pattern, part, .. }) in test.stand_ins.iter().enumerate() {
            positions.insert((pattern.clone(), matches!(part, Part::Conflict)), position);
        }
        Self { plan, test, real_commands, positions, notes: Mutex::default() }
    }

    pub(super) fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Those of the test's workflow.
    pub(super) fn nodes(&self) -> &[Node] {
        let workflow =
            self.test.run.workflow.as_ref().and_then(|name| self.plan.workflows.get(name));
        workflow.map_or(&[], |workflow| &workflow.nodes)
    }

    /// The primary agent's path has none.
    pub(super) fn hops(&self, path: &str) -> Vec<Hop<'_>> {
        path::parse_path(&self.plan, self.nodes(), path).unwrap_or_default()
    }

    pub(super) fn place(&self, path: &str) -> Place {
        let hops = self.hops(path);
        let node = if hops.is_empty() { path.to_owned() } else { path::without_indexes(&hops) };
        Place { path: path.to_owned(), node, order: (Pattern::new(&hops), Vec::new()) }
    }

    /// The most precise stand-in for the merge, or else for the work, of the instance at `path`.
    fn find(&self, path: &str, is_merge: bool, notes: &mut Notes) -> Option<(usize, &Part)> {
        let instance = Pattern::new(&self.hops(path));
        // A test that was written from a run has thousands, and each names one instance.
        let exact = self.positions.get(&(instance.clone(), is_merge));
        let position = *exact.or_else(|| {
            let all = self.positions.iter();
            let fitting = all.filter(|((own, kind), _)| *kind == is_merge && own.covers(&instance));
            Some(fitting.max_by_key(|((pattern, _), _)| pattern.precision())?.1)
        })?;
        notes.used.insert(position);
        Some((position, &self.test.stand_ins[position].part))
    }

    fn script(&self, (position, way): &ScriptId) -> Option<&Script> {
        let Part::Agent(top) = &self.test.stand_ins[*position].part else { return None };
        way.iter().try_fold(top, |script, (turn, call)| script.turns[*turn][*call].child.as_ref())
    }

    /// Each call in the script of `work`, with the number that it has if it is made.
    pub(super) fn calls_of(
        &self,
        work: &ScriptedWork,
    ) -> impl Iterator<Item = (CallNumber, &Call)> {
        let turns = self.script(&work.script).into_iter().flat_map(|script| &script.turns);
        (work.first_call..).zip(turns.flatten())
    }

    /// The work that made the call, and the call's place in its script.
    fn origin<'n>(notes: &'n Notes, caller: &Caller) -> Option<(&'n ScriptedWork, CallId)> {
        let (cause, id) = notes.calls.get(&caller.session)?.get(caller.call)?;
        Some((notes.work.get(cause)?, *id))
    }

    /// Whether `call` is really made, if the gate allows it.
    pub(super) fn executes(&self, call: &Call) -> bool {
        let is_file_tool = call.tool.parse().is_ok_and(|tool| FILE_TOOLS.contains(&tool));
        self.real_commands.is_some() && is_file_tool && call.result.is_empty()
    }

    fn scripted_call(&self, caller: &Caller) -> Option<&Call> {
        let notes = self.notes();
        let (work, (turn, position)) = Self::origin(&notes, caller)?;
        Some(&self.script(&work.script)?.turns[turn][position])
    }

    fn begin(&self, request: &Request, notes: &mut Notes) -> Option<ScriptedWork> {
        let (place, script) = if let Cause::Task { caller } = &request.cause {
            let (parent, id) = Self::origin(notes, caller)?;
            let (mut place, mut script) = (parent.place.clone(), parent.script.clone());
            place.path += &format!("/{}", request.agent);
            place.order.1.push(caller.call);
            script.1.push(id);
            (place, script)
        } else {
            let path = request.cause.node().map_or(PRIMARY_PATH, NodeId::as_str);
            let Some((position, _)) = self.find(path, false, notes) else {
                notes.missing.push(path.into());
                return None;
            };
            (self.place(path), (position, Vec::new()))
        };
        let first_call = notes.calls.get(&request.session).map_or(0, Vec::len);
        Some(ScriptedWork { place, script, first_call, turns_taken: 0 })
    }

    /// Returns `None` if the work has no stand-in.
    fn reply(&self, request: &Request) -> Option<Result<Reply, Fault>> {
        let Request { session, cause, agent, route, tools, .. } = request.clone();
        let notes = &mut *self.notes();
        if !notes.work.contains_key(&cause) {
            let work = self.begin(request, notes)?;
            notes.work.insert(cause.clone(), work);
        }
        let work = notes.work.get_mut(&cause)?;
        let (script, turn) = (self.script(&work.script)?, work.turns_taken);
        work.turns_taken += 1;
        notes.requests.push(Sent {
            session: session.clone(),
            cause: cause.clone(),
            agent,
            route,
            tools,
        });
        let Some(scripted) = script.turns.get(turn) else {
            return Some(match &script.answer {
                Answer::Text(text) => Ok(Reply::text(text)),
                Answer::Fault(message) => Err(Fault::permanent(FailureKind::Provider, message)),
                _ => return None,
            });
        };
        let (made, mut calls) = (notes.calls.entry(session).or_default(), Vec::new());
        for (position, call) in scripted.iter().enumerate() {
            let arguments = Value::from(call.arguments.clone()).to_string();
            calls.push(ToolCall {
                id: format!("call_{}", made.len()),
                name: call.tool.clone(),
                arguments,
            });
            made.push((cause.clone(), (turn, position)));
        }
        Some(Ok(Reply::calls(calls)))
    }

    /// The decision on the approval at `path`, if there is to be one.
    pub(super) fn ruling(&self, path: &NodeId) -> Option<Ruling> {
        let notes = &mut *self.notes();
        let Some((_, Part::Approval(ruling))) = self.find(path, false, notes) else {
            notes.missing.push(path.clone());
            return None;
        };
        ruling.clone()
    }
}

impl Backend for Player {
    fn send<'a>(
        &'a self,
        request: &'a Request,
        _: Option<DeltaSink<'a>>,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        let reply = if request.is_summary {
            Some(Ok(Reply::text("A summary.")))
        } else {
            self.reply(request)
        };
        let missing = || Err(Fault::permanent(FailureKind::Provider, "it has no stand-in"));
        Box::pin(ready(reply.unwrap_or_else(missing).map(Reply::free)))
    }
}

impl StandIns for Player {
    fn call(&self, caller: &Caller) -> Option<ToolResult> {
        let call = self.scripted_call(caller)?;
        call.child.is_none().then(|| ToolResult::ok(&call.result))
    }

    fn carries_out(&self, caller: &Caller) -> bool {
        self.scripted_call(caller).is_some_and(|call| self.executes(call))
    }

    fn command(&self, instance: &Instance, task: &CommandTask<'_>) -> Option<CommandEnd> {
        let (notes, path) = (&mut *self.notes(), &instance.node);
        let (variables, input) = (task.variables.clone(), task.input.clone());
        notes.commands.push(Launched { place: self.place(path), variables, input });
        let Some((_, Part::Command(printed))) = self.find(path, false, notes) else {
            if !self.runs_commands() {
                notes.missing.push(path.clone());
            }
            return None;
        };
        if self.real_commands == Some(RealCommands::All) {
            return None;
        }
        let (mut end, code) = (CommandEnd::default(), printed.exit_code);
        let exited =
            (code != 0).then(|| format!("`{}` exited with code {code}", task.command.line));
        // A command that exits with 0 can fail only by what it printed.
        let kind = if code == 0 { FailureKind::InvalidOutput } else { FailureKind::Command };
        end.failure = printed.failure.clone().or(exited).map(|message| kind.because(message));
        (end.exit_code, end.denials) = (Some(code), printed.denials);
        (end.text, end.output) = (printed.text.clone(), printed.text.clone());
        Some(end)
    }

    fn runs_commands(&self) -> bool {
        self.real_commands.is_some()
    }

    fn conflict(&self, instance: &Instance) -> Option<Failure> {
        self.find(&instance.node, true, &mut self.notes())?;
        Some(
            FailureKind::Conflict
                .because("its changes collide with others, so none of them was merged"),
        )
    }

    fn denials(&self, instance: &Instance) -> usize {
        match self.find(&instance.node, false, &mut Notes::default()) {
            Some((_, Part::Agent(script))) => script.denials,
            _ => 0,
        }
    }

    fn tools(&self, server: &ServerName) -> Vec<String> {
        let prefix = mcp_prefix(server);
        self.test
            .mcp_tools
            .iter()
            .filter_map(|id| id.strip_prefix(&prefix))
            .map(str::to_owned)
            .collect()
    }
}
