//! A seat's report, and how the seats are shown beside the answer.

use serde::Deserialize;
use serde_json::Value;
use zuno_schema::event::{CouncilResult, SeatResult};

const LARGEST_REPORT: usize = 16_384;

#[derive(Deserialize)]
struct Report {
    verdict: String,
    confidence: f64,
    evidence: Vec<String>,
    risks: Vec<String>,
    recommendation: String,
}

/// The report as JSON, or what is wrong with it.
pub(super) fn parse(text: &str) -> Result<Value, String> {
    if text.len() > LARGEST_REPORT {
        return Err(format!("it is longer than {LARGEST_REPORT} bytes"));
    }
    let json = Value::Object(
        serde_json::from_str(crate::session::unfenced(text))
            .map_err(|error| format!("it is not a JSON object ({error})"))?,
    );
    let report: Report =
        serde_path_to_error::deserialize(&json).map_err(|error| error.to_string())?;
    let mut texts = [&report.verdict, &report.recommendation]
        .into_iter()
        .chain(&report.evidence)
        .chain(&report.risks);
    if texts.any(|text| text.trim().is_empty()) {
        return Err("one of its strings is empty".to_owned());
    }
    if !(0.0..=1.0).contains(&report.confidence) {
        return Err("`confidence` is not between 0 and 1".to_owned());
    }
    Ok(json)
}

/// Every seat's verdict or absence, so that no synthesis can hide dissent.
pub(super) fn roll_call(result: &CouncilResult) -> String {
    let line = |SeatResult { agent, outcome, .. }: &SeatResult| match (
        &outcome.error,
        Report::deserialize(&outcome.output),
    ) {
        (Some(error), _) => format!("\n- {agent}: no report ({}: {error})", outcome.status),
        (None, Ok(report)) => {
            format!("\n- {agent}: {} (confidence {})", report.verdict, report.confidence)
        }
        (None, Err(_)) => format!("\n- {agent}: {}", outcome.text()),
    };
    let lines: String = result.seats.iter().map(line).collect();
    format!(
        "Seats ({} of {} reported, quorum {}):{lines}",
        result.accepted,
        result.seats.len(),
        result.quorum
    )
}
