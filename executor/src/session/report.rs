//! How delegated work reads to the model that asked for it.

use zuno_schema::event::Outcome;
use zuno_tools::output::Cap;

use crate::offload;
use crate::run::Run;

/// The output, after the failure if there is one, and cut to `cap` like any tool's output.
pub(crate) async fn report(run: &Run<'_>, outcome: Outcome, cap: Cap) -> String {
    let plan = run.plan.clone();
    offload::sized(offload::json_bytes(outcome.value()), move || {
        cap.keep_ends(&outcome.report(&plan.wording.sentences, &outcome.text()))
    })
    .await
}
