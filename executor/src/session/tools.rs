//! Runs the tool calls of one turn.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use zuno_schema::event::{Event, Failure, ToolResult};
use zuno_schema::tool::arguments::Shell;
use zuno_schema::tool::{Tool, mcp_prefix};
use zuno_tools::output::abridge;
use zuno_tools::{Context, Skills, Stop, native};

use super::call::{Call, Delegation, Stage};
use super::context::Session;
use super::{background, people};

/// How long a cancelled session waits for a file that is being written. Nothing can stop the
/// write, and its result saves a person from checking whether it took effect.
const WRITE_GRACE: Duration = Duration::from_secs(2);

/// How a call shares a turn with its neighbours.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    /// It only reads.
    Concurrent,
    /// It waits for children.
    Waiting,
    /// It runs alone, as whatever may change something does. An MCP tool is assumed to.
    Exclusive,
}

fn sharing(call: &Call<'_, '_>) -> Sharing {
    match call.request.name.parse() {
        Ok(
            Tool::Read
            | Tool::Glob
            | Tool::Grep
            | Tool::Webfetch
            | Tool::Skill
            | Tool::Lsp
            | Tool::WebSearch,
        ) => Sharing::Concurrent,
        // These depend on their order, or wait for a person.
        Ok(
            Tool::PlanGet | Tool::PlanUpdate | Tool::TodoGet | Tool::TodoUpdate | Tool::Question,
        ) => Sharing::Exclusive,
        Ok(Tool::Task | Tool::Workflow | Tool::CouncilRun | Tool::Job | Tool::JobCancel) => {
            Sharing::Waiting
        }
        Ok(Tool::Write | Tool::Edit | Tool::ApplyPatch | Tool::Shell | Tool::Bg) | Err(_) => {
            Sharing::Exclusive
        }
    }
}

/// Runs the calls of the latest turn that have no result yet.
pub(super) async fn run_open_calls(
    session: &Session<'_>,
    delegation: &'static dyn Delegation,
) -> Result<(), Failure> {
    let calls: Vec<Call<'_, '_>> = session
        .state()
        .open_calls()
        .map(|(number, request)| Call::new(session, number, request.clone(), delegation))
        .collect();
    let readers = Semaphore::new(session.run.plan.limits.tool_calls.count());
    let can_overlap = |call: &Call<'_, '_>| sharing(call) != Sharing::Exclusive;
    for batch in calls.chunk_by(|first, second| can_overlap(first) && can_overlap(second)) {
        let all = join_all(batch.iter().map(async |call| {
            let _reading = match sharing(call) {
                Sharing::Concurrent => readers.acquire().await.ok(),
                Sharing::Waiting | Sharing::Exclusive => None,
            };
            let ended = run_and_record(call).await;
            call.record_changes().await;
            ended
        }));
        let ended = if batch.iter().any(|call| sharing(call) == Sharing::Waiting) {
            session.wait_for_children(all).await
        } else {
            all.await
        };
        ended.into_iter().collect::<Result<(), Failure>>()?;
    }
    Ok(())
}

/// A call that is cut short gets no result, so that a resume finds it still open.
async fn run_and_record(call: &Call<'_, '_>) -> Result<(), Failure> {
    let sentences = call.session.run.sentences();
    let mut result = match run(call).await {
        Ok(result) => result,
        Err(Stop::Replaced(result)) => *result,
        Err(Stop::Rejected(mut message)) => {
            call.session.run.recorder.mask().text(&mut message);
            ToolResult::error(call.session.cap().keep_error(&message))
        }
        Err(Stop::Denied(objection)) => ToolResult::error(call.refuse(*objection, None)),
        // The journal says that the side effect began, but the tool never acted. Without a result,
        // a resume would take the call for uncertain.
        Err(Stop::CutShort(_)) if call.stage.get() == Stage::Announced => {
            ToolResult::error(sentences.call_not_made.as_str())
        }
        Err(Stop::CutShort(failure)) => return Err(failure),
    };
    if result.text.is_empty() {
        result.text = sentences.no_output.as_str().to_owned();
    }
    if let Some(output) = &call.output {
        output.finish();
    }
    if call.session.run.tools.checkpoints.precede_ends {
        call.record_changes().await;
    }
    call.session.record(Event::ToolFinished { call: call.number, result }).await;
    Ok(())
}

async fn run(call: &Call<'_, '_>) -> Result<ToolResult, Stop> {
    let Session { run, authority, gate, cancel, .. } = call.session;
    cancel.check()?;
    let preloaded = call.session.state().started.skills.clone();
    let skills =
        Skills::new(&run.plan.skills, &preloaded, call.session.model().skill_budget.loaded_tokens);
    let context = Context::new(gate, call, call.session.cap(), authority.can_edit(), skills);

    let name = &call.request.name;
    if let Some(tool) = authority.mcp.iter().find(|tool| tool.id == *name) {
        let subject = abridge(&call.request.arguments);
        let arguments = call.object(tool.definition.parameters.clone()).await?;
        let result = cancel.guard(run.tools.servers.call(context, tool, &subject, arguments)).await;
        run.report_servers();
        return result?;
    }
    let tool = match name.parse() {
        Ok(tool) if authority.tools.contains(&tool) => tool,
        _ => return Err(not_held(call)),
    };
    match tool {
        Tool::Read => cancel.guard(native::read(context, call.parse(tool).await?)).await?,
        Tool::Glob => cancel.guard(native::glob(context, call.parse(tool).await?)).await?,
        Tool::Grep => cancel.guard(native::grep(context, call.parse(tool).await?)).await?,
        Tool::Write => finish_write(call, native::write(context, call.parse(tool).await?)).await,
        Tool::Edit => finish_write(call, native::edit(context, call.parse(tool).await?)).await,
        Tool::ApplyPatch => {
            finish_write(call, native::apply_patch(context, call.parse(tool).await?)).await
        }
        Tool::Shell => {
            let shell: Shell = call.parse(tool).await?;
            if shell.background == Some(true) {
                return background::start(call, context, shell).await;
            }
            cancel.guard(native::shell(context, shell)).await?
        }
        Tool::Bg => {
            cancel.guard(call.session.background.bg(context, call.parse(tool).await?)).await?
        }
        Tool::Webfetch => cancel.guard(native::webfetch(context, call.parse(tool).await?)).await?,
        Tool::Lsp => {
            let servers = &run.tools.services.language_servers;
            cancel.guard(servers.call(context, call.parse(tool).await?)).await?
        }
        Tool::WebSearch => {
            let service = run.tools.services.web_search.as_ref();
            cancel.guard(native::web_search(context, service, call.parse(tool).await?)).await?
        }
        Tool::Skill => cancel.guard(native::skill(context, call.parse(tool).await?)).await?,
        Tool::PlanGet | Tool::PlanUpdate | Tool::TodoGet | Tool::TodoUpdate => {
            people::track(call, tool).await
        }
        Tool::Question => people::question(call).await,
        Tool::Task | Tool::Workflow | Tool::CouncilRun | Tool::Job | Tool::JobCancel => {
            call.delegation.run(tool, call).await
        }
    }
}

async fn finish_write(
    call: &Call<'_, '_>,
    write: impl Future<Output = Result<ToolResult, Stop>>,
) -> Result<ToolResult, Stop> {
    let mut write = pin!(write);
    match call.session.cancel.guard(&mut write).await {
        Err(reason) if call.stage.get() == Stage::Acting => tokio::select! {
            result = write => result,
            () = call.session.run.clock.sleep(WRITE_GRACE) => Err(reason.into()),
        },
        ended => ended?,
    }
}

/// Calling a real tool that was not offered is a denial. A made-up name is only a mistake.
fn not_held(call: &Call<'_, '_>) -> Stop {
    let (authority, name) = (&call.session.authority, call.request.name.as_str());
    let native: Option<Tool> = name.parse().ok();
    let is_of_a_server =
        authority.plan.mcp.keys().any(|server| name.starts_with(&mcp_prefix(server)));
    if native.is_none() && !is_of_a_server {
        let held =
            Vec::from_iter(authority.identities().into_iter().map(|tool| tool.name)).join(", ");
        return Stop::Rejected(format!(
            "There is no tool `{}`. Your tools are: {held}.",
            abridge(name)
        ));
    }
    let permission = native.map_or(name, |tool| tool.permission());
    let reason = if let Some(rule) = authority.agent.hiding(permission) {
        format!("the rule `{rule}` of `{}` ({})", authority.name, rule.origin)
    } else if native.is_some_and(Tool::starts_children) && authority.is_at_depth_limit() {
        "`subagent_depth` is used up".to_owned()
    } else if native.is_some_and(|tool| {
        authority.agent.with_a_person.contains(&tool) && !authority.presence.offers(tool)
    }) {
        "the tool is offered only while a person is there".to_owned()
    } else if native.is_some_and(|tool| authority.agent.tools.contains(&tool)) {
        "the tool is withheld from it, or from an agent above it".to_owned()
    } else {
        format!("`{}` does not have this tool", authority.name)
    };
    Stop::denied(abridge(&call.request.arguments), reason)
}
