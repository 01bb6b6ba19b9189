//! The tools: what a model is offered, and how the calls of one turn are run.

mod arguments;
mod call;
mod delegate;
mod edit;
mod jobs;
mod output;
mod read;
mod search;
mod shell;
mod skill;
mod task;
mod webfetch;

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use zuno_schema::event::{Event, Failure, ToolResult};
use zuno_schema::permission::hiding;
use zuno_schema::tool::Tool;

use self::arguments::spec;
use self::call::{Call, Effect, Stop};
pub(crate) use self::delegate::{accesses_of_council, accesses_of_workflow, report};
use crate::authority::Authority;
use crate::gate::Access;
use crate::provider::unfit;
use crate::run::Setup;
use crate::session::Session;
use crate::state::PendingCall;
use zuno_providers::ToolSpec;

pub(crate) fn offered(setup: &Setup, authority: &Authority<'_>) -> Vec<ToolSpec> {
    let native = authority.tools.iter().map(|&tool| match tool {
        Tool::Read => spec::<read::Read>(tool),
        Tool::Glob => spec::<search::Glob>(tool),
        Tool::Grep => spec::<search::Grep>(tool),
        Tool::Write => spec::<edit::Write>(tool),
        Tool::Edit => spec::<edit::Edit>(tool),
        Tool::Shell => spec::<shell::Shell>(tool),
        Tool::Webfetch => spec::<webfetch::Webfetch>(tool),
        Tool::Skill => spec::<skill::Skill>(tool),
        Tool::Task => task::spec(setup, authority),
        Tool::Workflow => delegate::workflow_spec(setup, authority),
        Tool::CouncilRun => delegate::council_spec(setup),
        Tool::Job => spec::<jobs::Job>(tool),
        Tool::JobCancel => spec::<jobs::JobCancel>(tool),
    });
    native.chain(authority.mcp.iter().map(|tool| tool.spec.clone())).collect()
}

/// How a call shares a turn with its neighbours.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    /// It only reads.
    Concurrent,
    /// It waits for children, and does so without a delegation slot.
    Waiting,
    /// It may change something. An MCP tool is assumed to.
    Exclusive,
}

fn sharing(pending: &PendingCall) -> Sharing {
    match pending.call.name.parse() {
        Ok(Tool::Read | Tool::Glob | Tool::Grep | Tool::Webfetch | Tool::Skill) => {
            Sharing::Concurrent
        }
        Ok(Tool::Task | Tool::Workflow | Tool::CouncilRun | Tool::Job | Tool::JobCancel) => {
            Sharing::Waiting
        }
        Ok(Tool::Write | Tool::Edit | Tool::Shell) | Err(_) => Sharing::Exclusive,
    }
}

/// Runs the calls of the latest turn that have no result yet. Their results keep call order.
pub(crate) async fn run_pending(session: &Session<'_>) -> Result<(), Failure> {
    let pending: Vec<_> =
        session.state().pending.iter().filter(|call| call.result.is_none()).cloned().collect();
    let readers = Semaphore::new(session.run.plan.limits.tool_calls.count());
    for batch in pending.chunk_by(|a, b| ![sharing(a), sharing(b)].contains(&Sharing::Exclusive)) {
        let calls = join_all(batch.iter().map(async |pending| {
            let _reading = match sharing(pending) {
                Sharing::Concurrent => readers.acquire().await.ok(),
                Sharing::Waiting | Sharing::Exclusive => None,
            };
            run_one(Call {
                session,
                number: pending.number,
                name: &pending.call.name,
                arguments: &pending.call.arguments,
            })
            .await
        }));
        let ended = match batch.iter().any(|pending| sharing(pending) == Sharing::Waiting) {
            true => session.slot.lend(&session.cancel, calls).await,
            false => calls.await,
        };
        ended.into_iter().collect::<Result<(), _>>()?;
    }
    Ok(())
}

/// A call that is cut short gets no result, so that a resume finds it still open.
async fn run_one(call: Call<'_, '_>) -> Result<(), Failure> {
    let result = match dispatch(&call).await {
        Ok(result) if result.text.is_empty() => {
            ToolResult { text: "(no output)".to_owned(), ..result }
        }
        Ok(result) => result,
        Err(Stop::Rejected(message)) => ToolResult::error(message),
        Err(Stop::CutShort(failure)) => return Err(failure),
    };
    call.session.emit(Event::ToolFinished { call: call.number, result });
    Ok(())
}

async fn dispatch(call: &Call<'_, '_>) -> Result<ToolResult, Stop> {
    let Call { session, name, .. } = *call;
    let authority = &session.authority;
    if let Some(tool) = authority.mcp.iter().find(|tool| tool.spec.name == name) {
        let arguments = arguments::object(call.arguments)?;
        call.begin(&output::abridge(call.arguments), &[Access::text(name, "*")], Effect::Changes)
            .await?;
        let result = session.cancel.guard(session.run.servers.call(tool, arguments)).await??;
        let ToolResult { text, mut media, is_error } = result;
        let mut text = call.cap().keep_ends(&text);
        if let Some(reason) = media.iter().find_map(|media| unfit(session.model(), media)) {
            media.clear();
            text += &format!("\nNo image can be shown: {reason}.");
        }
        return Ok(ToolResult { text, is_error, media });
    }
    match name.parse().ok().filter(|tool| authority.tools.contains(tool)) {
        Some(Tool::Read) => read::run(call, call.parse()?).await,
        Some(Tool::Glob) => search::glob(call, call.parse()?).await,
        Some(Tool::Grep) => search::grep(call, call.parse()?).await,
        Some(Tool::Write) => edit::write(call, call.parse()?).await,
        Some(Tool::Edit) => edit::edit(call, call.parse()?).await,
        Some(Tool::Shell) => shell::run(call, call.parse()?).await,
        Some(Tool::Webfetch) => webfetch::run(call, call.parse()?).await,
        Some(Tool::Skill) => skill::run(call, call.parse()?).await,
        Some(Tool::Task) => task::run(call).await,
        Some(Tool::Workflow) => delegate::workflow(call, call.parse()?).await,
        Some(Tool::CouncilRun) => delegate::council(call, call.parse()?).await,
        Some(Tool::Job) => jobs::job(call, call.parse()?).await,
        Some(Tool::JobCancel) => jobs::cancel(call, call.parse()?).await,
        None => Err(not_held(call)),
    }
}

/// Calling a real tool that was not offered is a denial; a made-up name is only a mistake.
fn not_held(call: &Call<'_, '_>) -> Stop {
    let Call { session, name, .. } = *call;
    let (authority, native) = (&session.authority, name.parse::<Tool>().ok());
    if native.is_none()
        && session
            .run
            .plan
            .mcp
            .keys()
            .all(|it| !name.starts_with(&zuno_schema::tool::mcp_prefix(it)))
    {
        let held: Vec<_> = authority.identities().into_iter().map(|tool| tool.name).collect();
        return Stop::Rejected(format!(
            "There is no tool `{name}`. Your tools are: {}.",
            held.join(", ")
        ));
    }
    let at_depth_limit =
        authority.ancestors.len() >= session.run.plan.limits.subagent_depth.count();
    let reason = match (
        hiding(&authority.agent.rules, native.map_or(name, |tool| tool.permission())),
        native,
    ) {
        (Some(rule), _) => format!("the rule `{rule}` of `{}` ({})", authority.name, rule.origin),
        (None, Some(tool)) if tool.starts_children() && at_depth_limit => {
            "`subagent_depth` is used up".to_owned()
        }
        (None, Some(tool)) if authority.agent.tools.contains(&tool) => {
            "its parent lacks the tool, or it is withheld".to_owned()
        }
        (None, _) => format!("`{}` does not have this tool", authority.name),
    };
    call.deny(output::abridge(call.arguments), reason)
}
