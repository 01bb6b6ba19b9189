//! A council: independent seats assess one question against a deadline, and a synthesis answers it.
//!
//! See "Council" in the Zuno orchestration guide.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;
use zuno_schema::event::*;
use zuno_schema::plan::{Council, PromptPart};
use zuno_schema::{AgentName, CouncilName};

use super::seat_report;
use crate::offload;
use crate::reach::SYNTHESIS_AGENT;
use crate::session::{Assignment, Parent, Worker, no_inherited_route};

/// Only an invalid report earns another attempt.
const MAX_SEAT_ATTEMPTS: usize = 2;

pub(crate) async fn run(
    parent: &Parent<'_>,
    name: &CouncilName,
    question: Input,
) -> (Outcome, CouncilResult) {
    let run = parent.run;
    let council = &run.plan.councils[name];
    let reserve = Duration::from_millis(council.synthesis_timeout_ms.get());
    let deadline = run.clock.now() + Duration::from_millis(council.deadline_ms.get());
    let meeting =
        Meeting { parent, council, question: Arc::new(question), seats_due: deadline - reserve };

    // Once the synthesis has begun, the reports that it was given stand.
    let has_synthesis = run.state().session_for(&meeting.synthesis_cause()).is_some();
    let result = match meeting.recorded_result() {
        Some(result) if has_synthesis => result,
        _ => meeting.hear_seats().await,
    };
    let answer = if result.accepted < result.quorum {
        let CouncilResult { accepted, quorum, .. } = result;
        FailureKind::Quorum
            .because(format!("the council has {accepted} valid reports and needs {quorum}"))
            .into()
    } else {
        meeting.synthesize(&result, deadline.min(run.clock.now() + reserve)).await
    };

    // The seats' work was paid for, so it is shown even when there is no answer.
    let seats = seat_report::list_seats(run.sentences(), &result);
    let outcome = offload::sized(offload::json_bytes(answer.value()), move || {
        let output = format!("{}\n\n{seats}", answer.text()).trim_start().to_owned();
        answer.with_output(output)
    });
    (outcome.await, result)
}

/// One run of a council.
struct Meeting<'m, 'a> {
    parent: &'m Parent<'a>,
    council: &'a Council,
    question: Arc<Input>,
    /// The deadline of all seats. Waiting for a slot and second attempts count against it.
    seats_due: Instant,
}

fn out_of_time(who: &str) -> Failure {
    FailureKind::Timeout.because(format!("{who} ran out of time"))
}

/// Cancels the work of `parent` at `due`.
async fn until<T>(
    parent: &Parent<'_>,
    due: Instant,
    who: &str,
    work: impl Future<Output = T>,
) -> T {
    let clock = &parent.run.clock;
    let late = async {
        clock.sleep(due.saturating_duration_since(clock.now())).await;
        out_of_time(who)
    };
    parent.cancel.when(late, work).await
}

impl Meeting<'_, '_> {
    fn seat_cause(&self, seat: &AgentName, attempt: usize) -> Cause {
        Cause::Seat { caller: self.parent.caller.clone(), seat: seat.clone(), attempt }
    }

    fn synthesis_cause(&self) -> Cause {
        Cause::Synthesis { caller: self.parent.caller.clone() }
    }

    fn recorded_result(&self) -> Option<CouncilResult> {
        self.parent.run.state().councils.get(&self.parent.caller).cloned()
    }

    async fn hear_seats(&self) -> CouncilResult {
        let Self { parent, council, .. } = self;
        let seats = stream::iter(&council.seats).map(|seat| self.hear(seat));
        let seats: Vec<SeatResult> = seats.buffered(council.max_parallel.count()).collect().await;
        let (total, reserve) = (council.deadline_ms.get(), council.synthesis_timeout_ms.get());
        let result = CouncilResult {
            deadline_ms: total,
            seat_phase_ms: total - reserve,
            synthesis_timeout_ms: reserve,
            quorum: council.quorum.count(),
            accepted: seats.iter().filter(|seat| seat.outcome.is_completed()).count(),
            seats,
        };
        let finished =
            Event::CouncilFinished { caller: parent.caller.clone(), result: result.clone() };
        parent.run.recorder.record(None, finished).await;
        result
    }

    async fn hear(&self, seat: &AgentName) -> SeatResult {
        let parent = self.parent.branch();
        let report =
            until(&parent, self.seats_due, "the seat", self.get_report(&parent, seat)).await;
        let state = parent.run.state();
        let session = state.session_for(&self.seat_cause(seat, 1));
        let progress = session.map(|(_, session)| session.progress).unwrap_or_default();
        SeatResult {
            agent: seat.clone(),
            outcome: report.unwrap_or_else(Outcome::from),
            session_id: session.map(|(id, _)| id.clone()),
            usage: session.map(|(id, _)| state.usage_under(id)).unwrap_or_default(),
            progress,
            execution: progress.into(),
        }
    }

    /// The number of the seat's last allowed attempt. A council that is resumed after it failed
    /// gives each seat fresh attempts, since its recorded invalid reports would only fail it again.
    fn last_attempt(&self, seat: &AgentName) -> usize {
        let state = self.parent.run.state();
        if !state.councils.contains_key(&self.parent.caller) {
            return MAX_SEAT_ATTEMPTS;
        }
        let made =
            (1..).take_while(|attempt| state.completed(&self.seat_cause(seat, *attempt)).is_some());
        made.count() + MAX_SEAT_ATTEMPTS
    }

    async fn get_report(&self, parent: &Parent<'_>, seat: &AgentName) -> Result<Outcome, Failure> {
        let run = parent.run;
        let routing = run.plan.agents[seat].routes.under(&parent.model);
        let routing = routing.ok_or_else(|| no_inherited_route(seat, &parent.model))?;
        let question = self.question.clone();
        let mut input =
            offload::sized(offload::input_bytes(&question), move || Input::clone(&question)).await;
        input.parts.push(PromptPart::new("council seat", &self.council.seat_prompt));

        let (mut attempt, last_attempt) = (1, self.last_attempt(seat));
        loop {
            let slot = run.slot(&parent.cancel).await?;
            // A slot may have come free only because another seat reached the deadline that all
            // share.
            if run.clock.now() >= self.seats_due {
                return Err(out_of_time("the seat"));
            }
            input.parts.push(self.time_left());
            let worker = match run.state().session_for(&self.seat_cause(seat, 1)) {
                Some((id, _)) => Worker::Existing(id.clone()),
                None => Worker::New(routing.clone()),
            };
            let assignment = Assignment::new(
                self.seat_cause(seat, attempt),
                worker,
                parent.authority.child(seat),
                input,
            );
            let outcome = assignment.carry_out(parent, Some(slot)).await;
            if !outcome.is_completed() || !run.backend.gives_real_answers() {
                return Ok(outcome);
            }
            let problem = match seat_report::parse(&outcome.text()) {
                Ok(report) => return Ok(Outcome::completed(report)),
                Err(problem) => problem,
            };
            if attempt == last_attempt {
                return Err(
                    FailureKind::InvalidOutput.because(format!("its report is invalid: {problem}"))
                );
            }
            input = Input::new(
                "council retry",
                run.sentences().seat_retry.fill(&[("problem", &problem)]),
            );
            attempt += 1;
        }
    }

    fn time_left(&self) -> PromptPart {
        let run = self.parent.run;
        let left = self.seats_due.saturating_duration_since(run.clock.now());
        let deadline = run.clock.timestamp().checked_add(left).unwrap_or(Timestamp::MAX);
        let deadline = deadline.strftime("%Y-%m-%dT%H:%M:%SZ");
        let text = run
            .sentences()
            .seat_deadline
            .fill(&[("seconds", &left.as_secs()), ("deadline", &deadline)]);
        PromptPart::new("council deadline", text)
    }

    async fn synthesize(&self, result: &CouncilResult, due: Instant) -> Outcome {
        let (parent, synthesis) = (self.parent.branch(), &self.council.synthesis);
        let Some(routing) = synthesis.routes.under(&parent.model) else {
            return no_inherited_route(SYNTHESIS_AGENT, &parent.model).into();
        };
        let seats = Vec::from_iter(result.seats.iter().map(|SeatResult { agent, outcome, .. }| {
            json!({ "agent": agent, "status": outcome.status, "report": outcome.value() })
        }));
        let (question, quorum) = (self.question.clone(), result.quorum);
        let brief = offload::sized(offload::input_bytes(&question), move || {
            json!({ "question": question.text(), "quorum": quorum, "seats": seats }).to_string()
        });
        let input = Input::new("council reports", brief.await);
        let authority = parent.authority.child_as(&SYNTHESIS_AGENT.into(), synthesis);
        let assignment =
            Assignment::new(self.synthesis_cause(), Worker::New(routing), authority, input);
        until(&parent, due, "the synthesis", assignment.delegate(&parent)).await
    }
}
