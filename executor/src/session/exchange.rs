//! Gets one answer on one route: queueing, budget and retries. Only the request is ever repeated,
//! never a tool.

use zuno_providers::{Attempts, Conversation, Fault, Recovery, Reply, cost, request};
use zuno_schema::event::{DeltaKind, Event, Failure, RequestStarted, Spent};
use zuno_schema::plan::{Model, Route};

use super::context::Session;
use crate::admission::Permit;
use crate::backend::Request;

/// How much of a provider's error message is quoted.
const MAX_QUOTE_BYTES: usize = 1000;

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
}

impl Body {
    /// This takes time in proportion to the conversation.
    pub(super) fn new(model: &Model, route: &Route, conversation: Conversation<'_>) -> Self {
        let tools = if model.tool_call { conversation.tools } else { &[] };
        let json = serde_json::to_vec(&request::body(model, route, conversation));
        Self {
            json: json.expect("a JSON value has only string keys"),
            tools: tools.iter().map(|tool| tool.name.clone()).collect(),
        }
    }

    pub(super) fn into_request(
        self,
        session: &Session<'_>,
        route: Route,
        prompt_tokens: u64,
    ) -> Request {
        Request {
            session: session.id.clone(),
            agent: session.authority.name.clone(),
            cause: session.state().cause.clone(),
            route,
            body: self.json.into(),
            tools: self.tools,
            prompt_tokens,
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
        let fault = match attempt(session, &request, attempts.count() + 1, audience).await? {
            Ok(reply) => {
                let spent = cost::of_reply(model, &reply, request.prompt_tokens);
                permit.answered(spent.charge);
                return Ok(Some((reply, spent)));
            }
            Err(fault) => fault,
        };

        let spent = fault.tokens.as_deref().map(|tokens| cost::of_tokens(model, *tokens));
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
        session.record_small(Event::RequestFailed {
            model: request.route.model.clone(),
            error: failure.clone(),
            retry_in_ms: wait.map(|wait| wait.as_millis() as u64),
            spent,
        });
        match wait {
            None => return Err(Unanswered { failure, allows_fallback: fault.allows_fallback() }),
            Some(wait) if is_throttled => run.admission.cool_down(&model.provider, wait),
            Some(wait) => session.cancel.guard(run.clock.sleep(wait)).await?,
        }
    }
}

/// Waits in the provider's queue. That is not the session's time.
async fn admit<'a>(
    session: &Session<'a>,
    request: &Request,
) -> Result<Box<dyn Permit + 'a>, Failure> {
    let run = session.run;
    let model = run.model(&request.route);
    let worst = cost::worst_case(model, &request.route, request.body.len());
    let queue = async {
        let permit = run.admission.request(&model.provider, worst).await;
        let permit = permit.map_err(|failure| run.activity.halt(failure))?;
        run.recorder.paid_work_is_written().await?;
        run.proceed()?;
        Ok(permit)
    };
    session.stopwatch.pause_for(session.cancel.guard(queue)).await?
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
