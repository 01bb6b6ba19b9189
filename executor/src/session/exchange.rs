//! Gets one answer on one route: queueing, budget and retries. Only the request is ever repeated,
//! never a tool.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use zuno_providers::{Attempts, Conversation, Fault, Meter, Recovery, Reply, cost, request};
use zuno_schema::ProviderId;
use zuno_schema::event::{DeltaKind, Event, Failure, RequestStarted, Spent};
use zuno_schema::plan::{Model, Route};

use super::context::Session;
use crate::admission::{Demand, Permit};
use crate::backend::Request;
use crate::update::{Measures, Update};

/// How much of a provider's error message is quoted.
const MAX_QUOTE_BYTES: usize = 1000;

const LONG_WAIT: Duration = Duration::from_secs(2);

/// Why there is no answer, and whether another route might give one.
pub(super) struct Unanswered {
    pub failure: Failure,
    pub allows_fallback: bool,
}

impl From<Failure> for Unanswered {
    fn from(failure: Failure) -> Self {
        Self { failure, allows_fallback: false }
    }
}

/// Who an answer is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    /// It is the agent's turn, which a front end may show as it arrives.
    FrontEnd,
    /// It is a summary for the agent's own use.
    Agent,
}

/// A request's body, and what a dry run says about it.
pub(super) struct Body {
    json: Vec<u8>,
    tools: Vec<String>,
    prompt_tokens: u64,
}

impl Body {
    /// This takes time in proportion to the conversation.
    pub(super) fn new(model: &Model, route: &Route, conversation: Conversation<'_>) -> Self {
        let may_call = model.tool_call && !conversation.is_closing;
        let tools = if may_call { conversation.tools } else { &[] };
        let json = serde_json::to_vec(&request::body(model, route, conversation));
        Self {
            json: json.expect("a JSON value has only string keys"),
            tools: tools.iter().map(|tool| tool.name.clone()).collect(),
            prompt_tokens: conversation.prompt_tokens,
        }
    }

    pub(super) fn into_request(self, session: &Session<'_>, route: Route) -> Request {
        Request {
            session: session.id.clone(),
            agent: session.authority.name.clone(),
            cause: session.state().cause.clone(),
            route,
            body: self.json.into(),
            tools: self.tools,
            is_summary: false,
            prompt_tokens: self.prompt_tokens,
            meter: Meter::default(),
        }
    }
}

/// Returns `None` if a person steered the session while the request waited, so that it is outdated.
pub(super) async fn send(
    session: &Session<'_>,
    request: Request,
    audience: Audience,
) -> Result<Option<(Reply, Spent)>, Unanswered> {
    let run = session.run;
    let model = run.model(&request.route);
    let mut attempts = Attempts::new(&run.plan.providers[&model.provider].retry, run.clock.now());
    loop {
        let permit = admit(session, &request).await?;
        if audience == Audience::FrontEnd && session.is_steered() {
            return Ok(None);
        }
        let start = Instant::now();
        let ended = attempt(session, &request, attempts.count() + 1, audience).await;
        let (streamed, prompt_tokens) = (request.meter.take(), request.prompt_tokens);
        let tokens = if let Ok(Ok(reply)) = &ended { reply.tokens } else { None };
        run.recorder.writer.show(Update::Measured(Measures {
            session: session.id.clone(),
            first_token: streamed
                .and_then(|streamed| streamed.first_output)
                .map(|time| time - start),
            // Zero may only mean that the provider does not count reasoning tokens separately.
            reasoning_tokens: tokens.map(|tokens| tokens.reasoning).filter(|count| *count > 0),
        }));
        let fault = match ended {
            Ok(Ok(reply)) => {
                let spent = cost::of_reply(model, &reply, streamed, prompt_tokens);
                permit.answered(spent.charge);
                return Ok(Some((reply, spent)));
            }
            Ok(Err(fault)) => fault,
            Err(cancellation) => {
                if let Some(streamed) = streamed {
                    let spent = cost::of_part(model, streamed, prompt_tokens);
                    permit.failed(spent.charge);
                    record_failure(session, &request, &cancellation, None, Some(spent));
                }
                return Err(cancellation.into());
            }
        };

        let spent = cost::of_fault(model, &fault, streamed, prompt_tokens);
        let charge = spent.unwrap_or_default().charge;
        let is_throttled = fault.recovery == Recovery::Wait;
        let wait = if is_throttled {
            attempts.after_throttle(&fault, permit.throttled(charge), run.clock.now())
        } else {
            permit.failed(charge);
            attempts.after_failure(&fault, run.clock.now())
        };
        let mut failure = describe(session, &request.route, &fault);
        if wait.is_none() {
            failure = give_up(failure, &fault, attempts.count());
        }
        record_failure(session, &request, &failure, wait, spent);
        match wait {
            None => return Err(Unanswered { failure, allows_fallback: fault.allows_fallback() }),
            Some(wait) if is_throttled => run.admission.cool_down(&model.provider, wait),
            Some(wait) => session.cancel.guard(run.clock.sleep(wait)).await?,
        }
    }
}

fn record_failure(
    session: &Session<'_>,
    request: &Request,
    failure: &Failure,
    retry_in: Option<Duration>,
    spent: Option<Spent>,
) {
    session.record_small(Event::RequestFailed {
        model: request.route.model.clone(),
        error: failure.clone(),
        retry_in_ms: retry_in.map(|wait| wait.as_millis() as u64),
        spent,
    });
}

/// Waits until the budget and the provider's limits admit the request. The wait does not count
/// towards the session's timeout.
async fn admit<'a>(
    session: &Session<'a>,
    request: &Request,
) -> Result<Box<dyn Permit + 'a>, Failure> {
    let run = session.run;
    let model = run.model(&request.route);
    let worst = cost::worst_case(model, &request.route, request.body.len());
    let demand = Demand::new(worst, request.prompt_tokens);
    let queue = async {
        run.admission.session(&session.id).await.map_err(|failure| run.activity.halt(failure))?;
        let permit = tokio::select! {
            biased;
            permit = run.admission.request(&model.provider, demand) => permit,
            never = tell_of_a_long_wait(session, &model.provider) => match never {},
        };
        let permit = permit.map_err(|failure| run.activity.halt(failure))?;
        run.recorder.paid_work_is_written().await?;
        run.check_not_halted()?;
        Ok(permit)
    };
    session.stopwatch.pause_for(session.cancel.guard(queue)).await?
}

/// Waiting for the next minute looks like a hang unless it is explained.
async fn tell_of_a_long_wait(session: &Session<'_>, id: &ProviderId) -> Infallible {
    let provider = &session.run.plan.providers[id];
    if provider.requests_per_minute.is_some() || provider.tokens_per_minute.is_some() {
        session.run.clock.sleep(LONG_WAIT).await;
        let message = format!("requests wait their turn, to keep to the limits of provider `{id}`");
        session.run.recorder.warn(message);
    }
    std::future::pending().await
}

/// The outer failure is cancellation.
async fn attempt(
    session: &Session<'_>,
    request: &Request,
    number: u64,
    audience: Audience,
) -> Result<Result<Reply, Fault>, Failure> {
    let run = session.run;
    let started = RequestStarted {
        model: request.route.model.clone(),
        reasoning: request.route.reasoning.clone(),
        attempt: number,
        bytes: request.body.len(),
        policy: run.plan.model_selection.as_ref().map(|policy| policy.digest.clone()),
        unsent: run.backend.preview(request),
    };
    session.record(Event::RequestStarted(Box::new(started))).await;

    let deltas =
        if audience == Audience::FrontEnd { run.recorder.deltas(&session.id) } else { None };
    let Some(deltas) = deltas else {
        return session.cancel.guard(run.backend.send(request, None)).await;
    };
    let sink = |kind, text: &str| deltas.push(kind, text);
    let answer = session.cancel.guard(run.backend.send(request, Some(&sink))).await?;
    if let Ok(reply) = &answer {
        // A server may send its answer whole.
        if !deltas.has_answer() {
            deltas.push_in_pieces(DeltaKind::Text, &reply.text).await;
        }
        deltas.finish();
    }
    Ok(answer)
}

fn describe(session: &Session<'_>, route: &Route, fault: &Fault) -> Failure {
    let provider = &session.run.model(route).provider;
    let mut message = format!("provider `{provider}`, model `{}`: ", route.model);
    if let Some(status) = fault.status {
        message += &format!("HTTP {status}: ");
    }
    let said = session.run.recorder.mask().error(&fault.message);
    message += said[..said.floor_char_boundary(MAX_QUOTE_BYTES)].trim().trim_end_matches('.');
    fault.kind.because(message)
}

/// The last attempt's failure also says what to do next.
fn give_up(mut failure: Failure, fault: &Fault, attempts: u64) -> Failure {
    if let Some(wait) = fault.retry_after {
        failure.message += &format!(" (it asks to wait {} s)", wait.as_secs());
    }
    if attempts > 1 {
        failure.message += &format!(" (after {attempts} attempts)");
    }
    failure.advising(fault.advice())
}
