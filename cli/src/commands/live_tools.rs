//! The MCP tools of `zuno debug agent --live`. It starts the agent as a run would, on a backend that
//! calls no model, so it lists just what a run would offer.

use std::future::ready;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use zuno_compiler::Options;
use zuno_executor::backend::{Backend, Request};
use zuno_executor::journal::Discard;
use zuno_executor::{Engine, Environment, Flags, Start, Update};
use zuno_providers::{DeltaSink, Fault, Reply};
use zuno_schema::ServerName;
use zuno_schema::event::{Event, Target};

use crate::exit::{CommandError, Exit};
use crate::view::heading;
use crate::view::table::Table;

#[derive(Serialize)]
pub(super) struct LiveTool {
    name: String,
    server: ServerName,
    held: bool,
    /// Whether the agent can be a child, and no agent that may start it has the tool.
    above_ceiling: bool,
}

struct NoModel;

impl Backend for NoModel {
    fn send<'a>(
        &'a self,
        _: &'a Request,
        _: Option<DeltaSink<'a>>,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        Box::pin(ready(Ok(Reply::text("done").free())))
    }
}

pub(super) fn list(options: Options, agent: &str) -> Result<Vec<LiveTool>, CommandError> {
    let workspace = options.folder.clone();
    let compilation = zuno_compiler::compile(&Options { agent: Some(agent.into()), ..options });
    let frozen = compilation
        .freeze()
        .ok_or_else(|| super::config_errors(&compilation).exit(Exit::Refused))?;
    let plan = frozen.plan;
    let engine = Engine::new(Environment::of_process().with(frozen.secrets), Discard::default())
        .backend(Arc::new(NoModel));
    let handle = engine.start(Start {
        plan: plan.clone(),
        workspace,
        agent: None,
        target: Target::Agent,
        prompt: Some("Which tools are there?".to_owned()),
        files: Vec::new(),
        skills: Vec::new(),
        reuse: None,
        dry_run: false,
        flags: Flags::default(),
    });
    let (listed, state) = super::block_on(async {
        let mut listed = Vec::new();
        while let Some(update) = handle.next().await {
            if let Update::Record(record) = update
                && let Event::McpConnected { server, tools } = &record.event
            {
                listed.extend(tools.iter().map(|tool| (server.clone(), tool.clone())));
            }
        }
        (listed, handle.finish().await)
    })?;
    let state = state?;
    let parents =
        Vec::from_iter(plan.agents.values().filter(|parent| parent.delegates.contains(agent)));
    let tools = listed.into_iter().map(|(server, tool)| {
        let held =
            state.primary().is_some_and(|(_, session)| session.started.tools.contains(&tool));
        let no_parent_has_it =
            !parents.is_empty() && !parents.iter().any(|parent| parent.may_have(&tool.name));
        LiveTool { name: tool.name, server, held, above_ceiling: held && no_parent_has_it }
    });
    Ok(tools.collect())
}

pub(super) fn show(tools: &[LiveTool]) -> String {
    let mut table = Table::headless().indented();
    for LiveTool { name, server, held, above_ceiling } in tools {
        let verdict = match (held, above_ceiling) {
            (true, true) => "has, but no parent does",
            (true, false) => "has",
            (false, _) => "lacks",
        };
        table.row([name, verdict, server.as_str()]);
    }
    let rows = if tools.is_empty() { "  none\n".to_owned() } else { table.to_string() };
    heading("live MCP tools") + &rows
}
