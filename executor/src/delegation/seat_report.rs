//! A seat's report, and how the seats are shown beside a council's answer.

use serde::Deserialize;
use serde_json::Value;
use zuno_schema::event::{CouncilResult, SeatResult};
use zuno_schema::plan::Sentences;
use zuno_workflow::shape::unfenced;

const MAX_REPORT_BYTES: usize = 16_384;

#[derive(Deserialize)]
struct Report {
    verdict: String,
    confidence: f64,
    evidence: Vec<String>,
    risks: Vec<String>,
    recommendation: String,
}

/// What is wrong with a report, in words for the seat.
#[derive(Debug, thiserror::Error)]
pub(super) enum InvalidReport {
    #[error("it is longer than {MAX_REPORT_BYTES} bytes")]
    TooLong,
    #[error("it is not a JSON object ({0})")]
    NotAnObject(#[from] serde_json::Error),
    #[error(transparent)]
    Fields(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("one of its strings is empty")]
    EmptyString,
    #[error("`confidence` is not between 0 and 1")]
    Confidence,
}

/// The report as JSON.
pub(super) fn parse(text: &str) -> Result<Value, InvalidReport> {
    if text.len() > MAX_REPORT_BYTES {
        return Err(InvalidReport::TooLong);
    }
    let json = Value::Object(serde_json::from_str(unfenced(text))?);
    let Report { verdict, confidence, evidence, risks, recommendation } =
        serde_path_to_error::deserialize(&json)?;
    let mut texts = [verdict, recommendation].into_iter().chain(evidence).chain(risks);
    if texts.any(|text| text.trim().is_empty()) {
        return Err(InvalidReport::EmptyString);
    }
    if !(0.0..=1.0).contains(&confidence) {
        return Err(InvalidReport::Confidence);
    }
    Ok(json)
}

/// Every seat's verdict or absence, so that no synthesis can hide dissent.
pub(super) fn list_seats(sentences: &Sentences, result: &CouncilResult) -> String {
    let CouncilResult { accepted, quorum, seats, .. } = result;
    let mut text = sentences.seats.fill(&[
        ("accepted", accepted),
        ("seats", &seats.len()),
        ("quorum", quorum),
    ]);
    for SeatResult { agent, outcome, .. } in seats {
        let description = if let Some(error) = &outcome.error {
            sentences.seat_absent.fill(&[("status", &outcome.status), ("error", error)])
        } else if let Ok(Report { verdict, confidence, .. }) = Report::deserialize(outcome.value())
        {
            sentences.seat_verdict.fill(&[("verdict", &verdict), ("confidence", &confidence)])
        } else {
            outcome.text().into_owned()
        };
        text.push('\n');
        text += &sentences.list_entry.fill(&[("name", agent), ("description", &description)]);
    }
    text
}
