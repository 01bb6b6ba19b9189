//! Gets one answer from a model: queueing, budget, retries and fallback. Only the request is ever
//! repeated, never a tool.

use std::borrow::Cow;

use serde_json::Value;
use tokio::time::sleep;
use zuno_schema::event::*;
use zuno_schema::plan::{Model, PromptPart, Route};

use super::Session;
use super::context::estimate;
use crate::provider;
use crate::state::Message;
use std::time::Instant;
use zuno_providers::{Attempts, Conversation, Fault, Recovery, Reply, cost, request};

const LONGEST_QUOTE: usize = 1000;

/// A request, ready to send.
pub(super) struct Request {
    route: Route,
    body: Value,
    tools: Vec<String>,
    prompt_tokens: u64,
}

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

impl Session<'_> {
    pub(super) async fn take_turn(&self) -> Result<(), Failure> {
        let mut overflowed = false;
        loop {
            self.make_room(overflowed).await?;
            let request = self.next_request();
            let model = request.route.model.clone();
            let Unanswered { failure, allows_fallback } = match self.send(request).await {
                Ok((Reply { text, calls, raw, paused, .. }, spent)) => {
                    self.emit(Event::Response {
                        turn: Turn { model, text, calls, paused, raw },
                        spent,
                    });
                    return Ok(());
                }
                Err(unanswered) => unanswered,
            };
            let next = self
                .state()
                .next_route()
                .filter(|_| allows_fallback)
                .map(|route| route.model.clone());
            overflowed = failure.kind == FailureKind::ContextOverflow && self.can_compact();
            match next {
                Some(to) => self.emit(Event::Fallback { from: model, to, reason: failure }),
                None if overflowed => {}
                None => return Err(failure),
            }
        }
    }

    fn next_request(&self) -> Request {
        let state = self.state();
        let system = PromptPart::join(&self.system);
        let messages = fitted(&state.history, self.model());
        let cache_key = format!("zuno-{}-{}", self.run.state().started.run, self.id);
        let mut conversation =
            Conversation::new(&system, &messages, &self.run.plan.wording.sentences);
        conversation.tools = if state.closing.is_some() { &[] } else { &self.tools };
        conversation.output = self.output;
        conversation.cache_key = &cache_key;
        self.request(state.route(), conversation, &state.history)
    }

    pub(super) fn request(
        &self,
        route: &Route,
        conversation: Conversation<'_>,
        history: &[Message],
    ) -> Request {
        let model = self.run.model(route);
        Request {
            route: route.clone(),
            body: request::body(model, route, conversation),
            tools: conversation
                .tools
                .iter()
                .filter(|_| model.tool_call)
                .map(|tool| tool.name.clone())
                .collect(),
            prompt_tokens: estimate(conversation.system, conversation.tools, history),
        }
    }

    pub(super) async fn send(&self, request: Request) -> Result<(Reply, Spent), Unanswered> {
        let Request { route, body, tools, prompt_tokens } = request;
        let (run, model) = (self.run, self.run.model(&route));
        let bytes = bytes::Bytes::from(body.to_string());
        let announce = |attempt, unsent| {
            self.emit(Event::RequestStarted(Box::new(RequestStarted {
                model: route.model.clone(),
                reasoning: route.reasoning.clone(),
                attempt,
                bytes: bytes.len(),
                policy: run.plan.model_selection.as_ref().map(|policy| policy.digest.clone()),
                unsent,
            })));
        };
        let Some(backend) = &run.backend else {
            let (url, parameters) =
                (request::url(&model.base_url.0, model), route.parameters.clone());
            announce(1, Some(Unsent { url, parameters, tools, prompt_tokens, body }));
            return Ok((Reply::text(self.placeholder()), Spent::default()));
        };
        drop(body);

        let limiter = run.limiter(model);
        let worst = cost::worst_case(model, &route, bytes.len());
        let mut tries = Attempts::new(&run.plan.providers[&model.provider].retry, Instant::now());
        loop {
            let queued = async { (limiter.admit().await, run.purse.reserve(worst).await) };
            let (in_flight, reservation) = self.clock.pause_for(self.cancel.guard(queued)).await?;
            let reservation = reservation.map_err(|spent| run.halt(spent))?;
            run.proceed()?;
            announce(tries.count() + 1, None);
            run.proceed()?;

            let fault = match self.cancel.guard(backend.send(&route, bytes.clone())).await? {
                Ok(reply) => {
                    let spent = cost::of_reply(model, &reply, prompt_tokens);
                    reservation.settle(&spent);
                    in_flight.succeeded();
                    return Ok((reply, spent));
                }
                Err(fault) => fault,
            };
            let spent = fault.tokens.as_deref().map(|tokens| cost::of_tokens(model, *tokens));
            reservation.settle(&spent.unwrap_or_default());
            let wait = match fault.recovery {
                Recovery::Wait => {
                    tries.after_throttle(&fault, in_flight.throttled(), Instant::now())
                }
                _ => {
                    drop(in_flight);
                    tries.after_failure(&fault, Instant::now())
                }
            };
            let failure = self.explain(&route, &fault, wait.is_none().then(|| tries.count()));
            let retry_in_ms = wait.map(|wait| wait.as_millis() as u64);
            self.emit(Event::RequestFailed {
                model: route.model.clone(),
                error: failure.clone(),
                retry_in_ms,
                spent,
            });
            match (wait, fault.recovery) {
                (None, _) => {
                    return Err(Unanswered { failure, allows_fallback: fault.allows_fallback() });
                }
                (Some(wait), Recovery::Wait) => limiter.cool_down(wait),
                (Some(wait), _) => self.cancel.guard(sleep(wait)).await?,
            }
        }
    }

    fn placeholder(&self) -> String {
        let who = match &self.state().cause {
            Cause::Node { node, .. } => format!("node `{node}`"),
            _ => format!("`{}`", self.authority.name),
        };
        format!("[dry run: placeholder for the answer of {who}]")
    }

    /// `gave_up_after` is set for the last attempt, whose message also says what to do next.
    fn explain(&self, route: &Route, fault: &Fault, gave_up_after: Option<u64>) -> Failure {
        let model = self.run.model(route);
        let said = self.run.redactor.error(&fault.message);
        let said = said[..said.floor_char_boundary(LONGEST_QUOTE)].trim().trim_end_matches('.');
        let mut message = format!("provider `{}`, model `{}`: ", model.provider, route.model);
        message.extend(fault.status.map(|status| format!("HTTP {status}: ")));
        message += said;
        if let Some(attempts) = gave_up_after {
            message.extend(
                fault.retry_after.map(|wait| format!(" (it asks to wait {} s)", wait.as_secs())),
            );
            message.extend((attempts > 1).then(|| format!(" (after {attempts} attempts)")));
            message += &format!("; {}", fault.advice());
        }
        fault.kind.because(message)
    }
}

/// A fallback may not take the files that the model before it read.
pub(super) fn fitted<'h>(
    history: &'h [Message],
    model: &Model,
) -> Vec<zuno_providers::Message<'h>> {
    let fit = |(call, result): &'h (ToolCall, ToolResult)| {
        let result = match result.media.iter().find_map(|it| provider::unfit(model, it)) {
            Some(reason) => {
                Cow::Owned(ToolResult::error(format!("This cannot be shown: {reason}.")))
            }
            None => Cow::Borrowed(result),
        };
        (Cow::Borrowed(call), result)
    };
    let wire = |message: &'h Message| match message {
        Message::User(input) => zuno_providers::Message::User(input),
        Message::Assistant(turn) => zuno_providers::Message::Assistant(Cow::Borrowed(turn)),
        Message::Results(results) => {
            zuno_providers::Message::Results(results.iter().map(fit).collect())
        }
    };
    history.iter().map(wire).collect()
}
