//! Council: independent seats assess one question against a deadline, and a synthesis answers it.

mod report;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep_until};
use zuno_schema::event::*;
use zuno_schema::plan::{Council, PromptPart};
use zuno_schema::{AgentName, CouncilName};

use crate::cancel::Cancel;
use crate::run::Run;
use crate::session::{Assignment, Parent, Worker, no_inherited_route};

const SYNTHESIS_AGENT: &str = "council-synth";
/// Only an invalid report earns another.
const SEAT_ATTEMPTS: usize = 2;

pub(crate) async fn run<'a>(
    run: &'a Run,
    parent: &Parent<'a>,
    name: &CouncilName,
    question: &Input,
) -> (Outcome, CouncilResult) {
    let council = &run.plan.councils[name];
    let (total, reserve) = (council.deadline_ms.get(), council.synthesis_timeout_ms.get());
    let began = Instant::now();
    let sitting = Sitting {
        run,
        parent,
        council,
        question,
        seats_due: began + Duration::from_millis(total - reserve),
    };

    // Once the synthesis has begun, the reports that it was given stand.
    let synthesis = Cause::Synthesis { caller: parent.caller.clone() };
    let recorded = run.state().councils.get(&parent.caller).cloned();
    let result = match recorded.filter(|_| run.state().session_for(&synthesis).is_some()) {
        Some(result) => result,
        None => sitting.hear_seats().await,
    };
    let roll = report::roll_call(&result);
    let answer = if result.accepted < result.quorum {
        let tally = format!(
            "the council has {} valid reports and needs {}",
            result.accepted, result.quorum
        );
        FailureKind::Quorum.because(tally).into()
    } else {
        let due = (Instant::now() + Duration::from_millis(reserve))
            .min(began + Duration::from_millis(total));
        sitting.synthesize(&result, due).await
    };
    // The seats' work was paid for, so it is shown even when there is no answer.
    let output = format!("{}\n\n{roll}", answer.text()).trim_start().into();
    (Outcome { output, ..answer }, result)
}

struct Sitting<'a, 's> {
    run: &'a Run,
    parent: &'s Parent<'a>,
    council: &'a Council,
    question: &'s Input,
    /// Waiting for a slot and a second attempt spend the same time.
    seats_due: Instant,
}

fn out_of_time(what: &str) -> Failure {
    FailureKind::Timeout.because(format!("{what} ran out of time"))
}

async fn until<T>(cancel: &Cancel, due: Instant, what: &str, work: impl Future<Output = T>) -> T {
    let late = async {
        sleep_until(due).await;
        out_of_time(what)
    };
    cancel.on(late, work).await
}

impl Sitting<'_, '_> {
    fn cause(&self, seat: &AgentName, attempt: usize) -> Cause {
        Cause::Seat { caller: self.parent.caller.clone(), seat: seat.clone(), attempt }
    }

    async fn hear_seats(&self) -> CouncilResult {
        let Self { run, parent, council, .. } = *self;
        let seats = stream::iter(&council.seats).map(|seat| self.seat(seat));
        let seats: Vec<_> = seats.buffered(council.max_parallel.count()).collect().await;
        let (total, reserve) = (council.deadline_ms.get(), council.synthesis_timeout_ms.get());
        let result = CouncilResult {
            deadline_ms: total,
            seat_phase_ms: total - reserve,
            synthesis_timeout_ms: reserve,
            quorum: council.quorum.count(),
            accepted: seats.iter().filter(|seat| seat.outcome.is_completed()).count(),
            seats,
        };
        run.emit(
            None,
            Event::CouncilFinished { caller: parent.caller.clone(), result: result.clone() },
        );
        result
    }

    async fn seat(&self, seat: &AgentName) -> SeatResult {
        let cancel = self.parent.cancel.child();
        let reported =
            until(&cancel, self.seats_due, "the seat", self.report_of(seat, &cancel)).await;
        let state = self.run.state();
        let session = state.session_for(&self.cause(seat, 1));
        let progress = session.map(|(_, session)| session.progress).unwrap_or_default();
        SeatResult {
            agent: seat.clone(),
            outcome: reported.unwrap_or_else(Outcome::from),
            session_id: session.map(|(id, _)| id.clone()),
            usage: session.map(|(id, _)| state.usage_under(id)).unwrap_or_default(),
            progress,
            execution: progress.into(),
        }
    }

    async fn report_of(&self, seat: &AgentName, cancel: &Cancel) -> Result<Outcome, Failure> {
        let Self { run, parent, .. } = *self;
        let agent = &run.plan.agents[seat];
        let routing = agent
            .routes
            .under(&parent.model)
            .ok_or_else(|| no_inherited_route(seat, &parent.model))?;
        let mut input = self.question.clone();
        input.parts.push(PromptPart::new("council seat", &self.council.seat_prompt));
        let mut problem = String::new();
        for attempt in 1..=SEAT_ATTEMPTS {
            let slot = run.admit(cancel).await?;
            // A seat that times out frees its slot at the very deadline that this one has too.
            if Instant::now() >= self.seats_due {
                return Err(out_of_time("the seat"));
            }
            input.parts.push(self.time_left());
            let earlier = run.state().session_for(&self.cause(seat, 1)).map(|(id, _)| id.clone());
            let worker = earlier.map_or_else(|| Worker::New(routing.clone()), Worker::Existing);
            let assignment = Assignment::new(
                self.cause(seat, attempt),
                worker,
                parent.authority.child(run, seat, agent),
                input,
            );
            let outcome = assignment.carry_out(run, cancel.clone(), slot).await;
            if !outcome.is_completed() || run.is_dry() {
                return Ok(outcome);
            }
            problem = match report::parse(&outcome.text()) {
                Ok(report) => return Ok(Outcome::completed(report)),
                Err(problem) => problem,
            };
            let correction = format!(
                "Your report is invalid: {problem}. Send it again, as the bare JSON object."
            );
            input = Input::new("council retry", correction);
        }
        Err(FailureKind::InvalidOutput.because(format!("its report is invalid: {problem}")))
    }

    fn time_left(&self) -> PromptPart {
        let left = self.seats_due.saturating_duration_since(Instant::now());
        let deadline = Timestamp::now()
            .checked_add(left)
            .unwrap_or(Timestamp::MAX)
            .strftime("%Y-%m-%dT%H:%M:%SZ");
        PromptPart::new(
            "council deadline",
            format!(
                "You have {} seconds left. The hard deadline is {deadline} (UTC).",
                left.as_secs()
            ),
        )
    }

    async fn synthesize(&self, result: &CouncilResult, due: Instant) -> Outcome {
        let Self { run, parent, council, .. } = *self;
        let Some(routing) = council.synthesis.routes.under(&parent.model) else {
            return no_inherited_route(SYNTHESIS_AGENT, &parent.model).into();
        };
        let seats = result.seats.iter().map(|SeatResult { agent, outcome, .. }| {
            json!({ "agent": agent, "status": outcome.status, "report": outcome.output })
        });
        let brief = json!({ "question": self.question.text(), "quorum": result.quorum, "seats": Vec::from_iter(seats) });
        let assignment = Assignment::new(
            Cause::Synthesis { caller: parent.caller.clone() },
            Worker::New(routing),
            parent.authority.child(run, &SYNTHESIS_AGENT.into(), &council.synthesis),
            Input::new("council reports", brief.to_string()),
        );
        let cancel = parent.cancel.child();
        until(&cancel, due, "the synthesis", assignment.delegate(run, &cancel)).await
    }
}
