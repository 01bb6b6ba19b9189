//! Runs what the scheduler names.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use zuno_schema::event::{Failure, FailureKind, NodeResult, Status};

use crate::ending::can_be_tolerated;
use crate::host::Host;
use crate::scheduler::Scheduler;
use crate::scope::Scope;

/// The one loop, for nodes and for items: it starts what the scheduler names, until nothing runs.
/// Returns for each its result, or why it never started.
pub(crate) async fn drive<H: Host>(
    scope: &Scope<'_, H>,
    dependencies: Vec<Vec<usize>>,
    start: impl AsyncFn(usize) -> NodeResult,
) -> Vec<Result<NodeResult, Failure>> {
    let (host, start) = (&scope.host, &start);
    let mut ended = Vec::from_iter(dependencies.iter().map(|_| None));
    let mut scheduler =
        Scheduler::new(dependencies, scope.max_parallel).expect("a verified workflow has no cycle");
    let mut running = FuturesUnordered::new();
    loop {
        while let Some(position) = scheduler.start_next() {
            running.push(async move { (position, start(position).await) });
        }
        let Some((position, result)) = running.next().await else {
            return ended.into_iter().flatten().collect();
        };
        let mut pass_over = |positions: Vec<usize>, reason: Failure| {
            for position in positions {
                ended[position] = Some(Err(reason.clone()));
            }
        };
        let path = &result.id;
        if result.is_settled() {
            scheduler.succeed(position);
        } else if result.outcome.status == Status::Waiting {
            let reason = FailureKind::Waiting.because(format!("it waits for `{path}`"));
            pass_over(scheduler.fail(position), reason);
        } else if host.may_go_on().is_ok() {
            let reason = format!("it depends on `{path}`, which did not complete");
            pass_over(scheduler.fail(position), FailureKind::Dependency.because(reason));
            let is_tolerated = scope.continues_on_error
                && result.outcome.error.as_ref().is_some_and(can_be_tolerated);
            if scope.common.fail_fast && !is_tolerated {
                let reason = format!("`{path}` failed, and the run stops at its first failure");
                host.cancel(FailureKind::Cancelled.because(reason));
            }
        }
        if let Err(reason) = host.may_go_on() {
            let reason = FailureKind::Cancelled.because(format!("it never started: {reason}"));
            pass_over(scheduler.abandon(), reason);
        }
        ended[position] = Some(Ok(result));
    }
}
