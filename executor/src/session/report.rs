//! How delegated work reads to the model that asked for it.

use zuno_schema::event::Outcome;
use zuno_schema::plan::Sentences;
use zuno_tools::output::Cap;

use crate::offload;
use crate::run::Run;

/// The whole output, after the failure if there is one.
pub(crate) fn report_text(sentences: &Sentences, outcome: &Outcome, text: &str) -> String {
    let Some(error) = &outcome.error else { return text.to_owned() };
    let values: [(_, &dyn std::fmt::Display); 3] =
        [("status", &outcome.status), ("error", error), ("text", &text)];
    sentences.failed_result.fill(&values).trim_end().to_owned()
}

/// The same, cut to `cap` like any tool's output.
pub(crate) async fn report(run: &Run<'_>, outcome: Outcome, cap: Cap) -> String {
    let plan = run.plan.clone();
    offload::sized(offload::json_bytes(outcome.value()), move || {
        cap.keep_ends(&report_text(&plan.wording.sentences, &outcome, &outcome.text()))
    })
    .await
}
