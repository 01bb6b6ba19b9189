//! The `job` and `job_cancel` tools.

use schemars::JsonSchema;
use serde::Deserialize;
use zuno_schema::JobId;
use zuno_schema::event::{Event, ToolResult};

use super::call::{Call, Effect, Stop};
use super::delegate::report;
use crate::gate::Access;

/// Checks on one of your background jobs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Job {
    /// The id that starting the job returned.
    #[serde(rename = "jobID")]
    job_id: String,
    /// `status` gives its state, `result` (default) also its report, `wait` waits for the report.
    action: Option<Action>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Status,
    Wait,
    Result,
}

/// Cancels one of your background jobs, and waits until it has stopped.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JobCancel {
    /// The id that starting the job returned.
    #[serde(rename = "jobID")]
    job_id: String,
}

pub(super) async fn job(
    call: &Call<'_, '_>,
    Job { job_id, action }: Job,
) -> Result<ToolResult, Stop> {
    let id = begin(call, job_id).await?;
    answer(call, id, action.unwrap_or(Action::Result)).await
}

pub(super) async fn cancel(
    call: &Call<'_, '_>,
    JobCancel { job_id }: JobCancel,
) -> Result<ToolResult, Stop> {
    let id = begin(call, job_id).await?;
    call.session.jobs.cancel(&id);
    answer(call, id, Action::Wait).await
}

async fn begin(call: &Call<'_, '_>, id: String) -> Result<JobId, Stop> {
    let session = call.session;
    if session.run.state().jobs.get(id.as_str()).is_none_or(|job| job.caller.session != session.id)
    {
        return Err(format!("You have no job `{id}`.").into());
    }
    call.begin(&id, &[Access::text(call.name, &id)], Effect::None).await?;
    Ok(id.into())
}

async fn answer(call: &Call<'_, '_>, id: JobId, action: Action) -> Result<ToolResult, Stop> {
    let run = call.session.run;
    let outcome = || run.state().jobs[&id].outcome.clone();
    if action == Action::Wait {
        call.session.await_jobs(|| run.state().jobs[&id].outcome.is_some()).await?;
    }
    Ok(ToolResult::ok(match outcome() {
        None if run.state().has_begun(&run.state().jobs[&id].caller) => {
            format!("Job {id} is running.")
        }
        None => format!("Job {id} is queued."),
        Some(outcome) if action == Action::Status => format!("Job {id} is {}.", outcome.status),
        Some(outcome) => {
            call.session.emit(Event::JobDelivered { job: id.clone() });
            format!("Job {id} is {}.\n{}", outcome.status, report(&outcome))
        }
    }))
}
