//! Serves a client's requests until its input ends.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;
use zuno_executor::{Presence, Store};
use zuno_schema::RunId;
use zuno_schema::event::Target;

use super::content::{self, Block, McpServer};
use super::rpc::{self, Error, Incoming};
use super::session::{Opened, Session};
use crate::conversation::{Host, Notice, Selector, Source};
use crate::exit::{CommandError, Exit};
use crate::ledger::Ledger;
use crate::live::{MAX_WIND_DOWN, watch_signals};
use crate::terminal;

const PROTOCOL_VERSION: u64 = 1;

enum Input {
    /// `None` is the end of the client's messages.
    Client(Option<Incoming>),
    /// With the number of its session.
    Notice(u64, Notice),
}

/// The parameters of every method that zuno has. Each uses some of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    session_id: Option<RunId>,
    cwd: Option<PathBuf>,
    mcp_servers: Option<Vec<McpServer>>,
    prompt: Vec<Block>,
    config_id: String,
    #[serde(alias = "modeId")]
    value: String,
    client_capabilities: Value,
}

/// What is done once a session has closed.
enum Afterwards {
    /// The request with this id is answered.
    Respond(Value),
    /// The request with this id, method and parameters is served.
    Repeat(Value, String, Value),
}

struct Server {
    host: Host,
    source: Source,
    /// By a number of their own, since a run can be opened again while its old session closes.
    sessions: HashMap<u64, Session>,
    numbers: HashMap<RunId, u64>,
    closing: HashMap<u64, Afterwards>,
    opened: u64,
    inputs: UnboundedSender<Input>,
}

pub(crate) async fn serve(host: Host, source: Source) -> Result<Exit, CommandError> {
    let (sender, mut inputs) = unbounded_channel();
    let interrupt = CancellationToken::new();
    let second_signal = watch_signals(interrupt.clone())?;
    let from_client = sender.clone();
    rpc::listen(move |message| _ = from_client.send(Input::Client(message)))
        .map_err(CommandError::no_thread)?;
    let mut server = Server {
        host,
        source,
        sessions: HashMap::new(),
        numbers: HashMap::new(),
        closing: HashMap::new(),
        opened: 0,
        inputs: sender,
    };

    let work = async {
        while let Some(Some(input)) = interrupt.run_until_cancelled(inputs.recv()).await {
            match input {
                Input::Client(Some(message)) => server.take(message),
                Input::Client(None) => break,
                Input::Notice(number, notice) => server.take_notice(number, notice),
            }
        }
        server.sessions.values_mut().for_each(Session::close);
        let wind_down = async {
            while !server.sessions.is_empty()
                && let Some(input) = inputs.recv().await
            {
                if let Input::Notice(number, notice) = input {
                    server.take_notice(number, notice);
                }
            }
        };
        let _ = tokio::time::timeout(MAX_WIND_DOWN, wind_down).await;
    };
    tokio::select! {
        () = work => {}
        () = second_signal => {}
    }
    Ok(if interrupt.is_cancelled() { Exit::Interrupted } else { Exit::Success })
}

impl Server {
    fn take(&mut self, message: Incoming) {
        match message {
            Incoming::Invalid(error) => rpc::respond(&Value::Null, Err(error)),
            Incoming::Response { id, result } => {
                for session in self.sessions.values_mut() {
                    session.take_response(id.as_str().unwrap_or_default(), &result);
                }
            }
            Incoming::Call { id: None, method, params } => {
                if method == "session/cancel"
                    && let Ok(params) = Params::deserialize(params)
                    && let Ok(session) = self.session(&params)
                {
                    session.cancel();
                }
            }
            Incoming::Call { id: Some(id), method, params } => {
                if let Some(result) = self.call(&id, &method, params).transpose() {
                    rpc::respond(&id, result);
                }
            }
        }
    }

    fn take_notice(&mut self, number: u64, notice: Notice) {
        let is_last = matches!(notice, Notice::Closed);
        let Some(session) = self.sessions.get_mut(&number) else { return };
        session.take_notice(notice);
        if !is_last {
            return;
        }
        self.sessions.remove(&number);
        match self.closing.remove(&number) {
            Some(Afterwards::Respond(id)) => rpc::respond(&id, Ok(json!({}))),
            Some(Afterwards::Repeat(id, method, params)) => {
                self.take(Incoming::Call { id: Some(id), method, params })
            }
            None => {}
        }
    }

    /// Stops passing requests to the session, and does `then` once it has closed.
    fn afterwards(&mut self, params: &Params, then: Afterwards) {
        if let Some(number) = params.session_id.as_ref().and_then(|run| self.numbers.remove(run)) {
            self.closing.insert(number, then);
        }
    }

    /// Returns `None` if a session will respond later.
    fn call(&mut self, id: &Value, method: &str, given: Value) -> Result<Option<Value>, Error> {
        let parsed = Params::deserialize(&given).map_err(Error::invalid_params);
        match method {
            "initialize" => return Ok(Some(self.initialize(&parsed?))),
            "session/list" => return self.list(parsed?.cwd.as_deref()).map(Some),
            "session/new" => self.open(id, Params { session_id: None, ..parsed? }, false)?,
            "session/load" | "session/resume" => {
                let params = parsed?;
                if params.session_id.is_none() {
                    return Err(Error::invalid_params("`sessionId` is missing"));
                }
                if let Ok(open) = self.session(&params) {
                    // Only one conversation can own the run, so close the open one and then repeat this call.
                    open.close();
                    self.afterwards(
                        &params,
                        Afterwards::Repeat(id.clone(), method.to_owned(), given),
                    );
                } else {
                    self.open(id, params, method == "session/load")?;
                }
            }
            "session/prompt" => {
                let params = parsed?;
                self.session(&params)?.prompt(id, params.prompt)?;
            }
            "session/set_mode" => {
                let params = parsed?;
                self.session(&params)?.select(id, Selector::Agent, params.value);
            }
            "session/set_config_option" => {
                let params = parsed?;
                let unknown =
                    |_| Error::invalid_params(format!("there is no option `{}`", params.config_id));
                let selector = params.config_id.parse().map_err(unknown)?;
                self.session(&params)?.select(id, selector, params.value);
            }
            "session/close" => {
                let params = parsed?;
                self.session(&params)?.close();
                self.afterwards(&params, Afterwards::Respond(id.clone()));
            }
            _ => return Err(Error::unknown_method(method)),
        }
        Ok(None)
    }

    fn initialize(&mut self, params: &Params) -> Value {
        let takes_forms = params.client_capabilities["elicitation"]["form"].is_object();
        self.host.presence = if takes_forms { Presence::Conversing } else { Presence::Watching };
        json!({
            "protocolVersion": PROTOCOL_VERSION,
            "agentInfo": { "name": "zuno", "version": env!("CARGO_PKG_VERSION") },
            "authMethods": [],
            "agentCapabilities": {
                "loadSession": true,
                "promptCapabilities": { "image": true, "embeddedContext": true },
                "mcpCapabilities": { "http": true },
                "sessionCapabilities": { "list": {}, "resume": {}, "close": {} },
            },
        })
    }

    fn session(&mut self, params: &Params) -> Result<&mut Session, Error> {
        let number = params.session_id.as_ref().and_then(|run| self.numbers.get(run));
        let session = number.and_then(|number| self.sessions.get_mut(number));
        session.ok_or_else(|| Error::not_found("no such session is open; load it first"))
    }

    fn open(&mut self, id: &Value, params: Params, replays: bool) -> Result<(), Error> {
        let workspace = folder(params.cwd.as_deref())?;
        let mut source = self.source.clone();
        match (&mut source, content::layer(params.mcp_servers.unwrap_or_default())) {
            (Source::Config(options), layer) => options.client_layer = layer,
            (Source::Plan(..), Some(_)) => {
                terminal::warn("the plan is frozen, so the client's MCP servers are left out")
            }
            (Source::Plan(..), None) => {}
        }
        let opening = match params.session_id {
            None => self.host.begin(source, &workspace, |_| Ok(()))?,
            Some(run) => {
                let store = Store::new(&self.host.state_folder);
                let found = store.find(&run, &workspace).and_then(|found| store.load(&found));
                let saved = found.map_err(Error::not_found)?;
                if saved.state.started.run != run
                    || Path::new(&saved.state.started.workspace) != workspace
                {
                    return Err(Error::not_found(format!(
                        "there is no session `{run}` in that folder"
                    )));
                }
                self.host.go_on(saved, source, |_| Ok(()))?
            }
        };
        self.opened += 1;
        let (number, inputs, run) = (self.opened, self.inputs.clone(), opening.setup.run.clone());
        let notify = move |notice| _ = inputs.send(Input::Notice(number, notice));
        self.sessions
            .insert(number, Session::open(opening, Opened { id: id.clone(), replays }, notify)?);
        self.numbers.insert(run, number);
        Ok(())
    }

    fn list(&self, cwd: Option<&Path>) -> Result<Value, Error> {
        let wanted = cwd.map(|cwd| folder(Some(cwd))).transpose()?;
        let listing = Ledger::new(&self.host.state_folder).list().map_err(Error::failed)?;
        let briefs = listing.runs.into_iter().map(|entry| entry.brief).filter(|brief| {
            brief.target == Target::Agent
                && wanted.as_ref().is_none_or(|wanted| wanted == Path::new(&brief.workspace))
        });
        let sessions = briefs.map(|brief| json!({ "sessionId": brief.run, "cwd": brief.workspace, "title": brief.title, "updatedAt": brief.last_time }));
        Ok(json!({ "sessions": Vec::from_iter(sessions) }))
    }
}

fn folder(cwd: Option<&Path>) -> Result<PathBuf, Error> {
    let cwd = cwd.filter(|cwd| cwd.is_absolute() && cwd.is_dir());
    let cwd =
        cwd.ok_or_else(|| Error::invalid_params("`cwd` must be the absolute path of a folder"))?;
    cwd.canonicalize().map_err(Error::invalid_params)
}
