//! The `job` and `job_cancel` tools.

use zuno_schema::JobId;
use zuno_schema::event::{Event, ToolResult};
use zuno_schema::tool::arguments::{Job, JobAction, JobCancel};
use zuno_tools::{Access, Stop};

use crate::session::{Call, report};

pub(super) async fn check(call: &Call<'_, '_>, arguments: Job) -> Result<ToolResult, Stop> {
    let id = begin(call, arguments.job_id).await?;
    answer(call, id, arguments.action.unwrap_or(JobAction::Result)).await
}

pub(super) async fn cancel(call: &Call<'_, '_>, arguments: JobCancel) -> Result<ToolResult, Stop> {
    let id = begin(call, arguments.job_id).await?;
    call.session.jobs.cancel(&id);
    answer(call, id, JobAction::Wait).await
}

async fn begin(call: &Call<'_, '_>, id: String) -> Result<JobId, Stop> {
    let session = call.session;
    let is_own = session
        .run
        .state()
        .jobs
        .get(id.as_str())
        .is_some_and(|job| job.caller.session == session.id);
    if !is_own {
        return Err(Stop::Rejected(format!("You have no job `{id}`.")));
    }
    call.begin_with(&id, &[Access::text(&call.request.name, &id)]).await?;
    Ok(id.into())
}

async fn answer(call: &Call<'_, '_>, id: JobId, action: JobAction) -> Result<ToolResult, Stop> {
    let (session, run) = (call.session, call.session.run);
    if action == JobAction::Wait {
        let has_ended = || run.state().jobs[&id].outcome.is_some();
        session.cancel.guard(run.activity.wait_until(has_ended)).await?;
    }
    let say = |status: &str| run.sentences().job_status.fill(&[("job", &id), ("status", &status)]);
    let Some(outcome) = run.state().jobs[&id].outcome.clone() else {
        let has_begun = run.state().has_begun(&run.state().jobs[&id].caller);
        return Ok(ToolResult::ok(say(if has_begun { "running" } else { "queued" })));
    };
    let status = say(&outcome.status.to_string());
    if action == JobAction::Status {
        return Ok(ToolResult::ok(status));
    }
    let report = report(run, outcome, session.cap()).await;
    session.record_small(Event::JobDelivered { job: id.clone() });
    Ok(ToolResult::ok(format!("{status}\n{report}")))
}
