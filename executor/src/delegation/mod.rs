//! Work that agents hand to other agents: tasks, workflows, councils and background jobs.

mod approvals;
mod commands;
pub(crate) mod council;
mod groups;
mod jobs;
mod node_agents;
mod seat_report;
mod task;
mod timing;
pub(crate) mod workflow;
mod worktrees;

use futures_util::future::LocalBoxFuture;
use zuno_schema::event::ToolResult;
use zuno_schema::tool::Tool;
use zuno_tools::Stop;

use crate::session::{Call, Delegation};

/// The delegating tools.
pub(crate) struct Children;

impl Delegation for Children {
    fn run<'c>(
        &self,
        tool: Tool,
        call: &'c Call<'c, '_>,
    ) -> LocalBoxFuture<'c, Result<ToolResult, Stop>> {
        Box::pin(async move {
            match tool {
                Tool::Task => task::run(call).await,
                Tool::Workflow => groups::run_workflow(call, call.parse(tool).await?).await,
                Tool::CouncilRun => groups::run_council(call, call.parse(tool).await?).await,
                Tool::Job => jobs::check(call, call.parse(tool).await?).await,
                Tool::JobCancel => jobs::cancel(call, call.parse(tool).await?).await,
                _ => Err(Stop::Rejected(format!("`{tool}` does not delegate."))),
            }
        })
    }
}
