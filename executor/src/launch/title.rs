//! Asks a small model for a conversation's title. It gets one try, and no failure of it is the run's.

use std::time::Duration;

use zuno_providers::{Conversation, Message, Meter, cost, request};
use zuno_schema::estimate_tokens;
use zuno_schema::event::{Cause, Event, Input};
use zuno_schema::plan::Route;

use crate::admission::Demand;
use crate::backend::Request;
use crate::cancel::Cancel;
use crate::run::Run;
use crate::state::PRIMARY;

/// The first stretch waits for the title before it ends, so this is short.
const MAX_WAIT: Duration = Duration::from_secs(10);
const MAX_PROMPT_BYTES: usize = 2000;
const MAX_TITLE_CHARS: usize = 100;

pub(super) async fn give(run: &Run<'_>, cancel: &Cancel) {
    let Some(request) = request(run) else { return };
    let model = run.model(&request.route);
    let worst = cost::worst_case(model, &request.route, request.body.len());
    let mut permit = None;
    let exchange = async {
        let demand = Demand::new(worst, request.prompt_tokens);
        permit = Some(run.admission.request(&model.provider, demand).await.ok()?);
        run.recorder.paid_work_is_written().await.ok()?;
        Some(run.backend.send(&request, None).await)
    };
    let answer = tokio::select! {
        answer = cancel.guard(exchange) => answer.ok().flatten(),
        () = run.clock.sleep(MAX_WAIT) => None,
    };
    let (streamed, prompt_tokens) = (request.meter.take(), request.prompt_tokens);
    let is_answered = matches!(answer, Some(Ok(_)));
    let (title, spent) = match answer {
        Some(Ok(reply)) => {
            (title_in(&reply.text), Some(cost::of_reply(model, &reply, streamed, prompt_tokens)))
        }
        Some(Err(fault)) => (None, cost::of_fault(model, &fault, streamed, prompt_tokens)),
        None => (None, streamed.map(|streamed| cost::of_part(model, streamed, prompt_tokens))),
    };
    if let Some((permit, spent)) = permit.zip(spent) {
        if is_answered {
            permit.answered(spent.charge);
        } else {
            permit.failed(spent.charge);
        }
        run.recorder.record_small(None, Event::Titled { title, model: request.route.model, spent });
    }
}

fn request(run: &Run<'_>) -> Option<Request> {
    let titles = run.plan.titles.as_ref()?;
    let route = titles.route.as_ref().or_else(|| own_route(run))?.clone();
    let state = run.state();
    let text = &state.started.input.parts.first()?.text;
    let input = Input::from(&text[..text.floor_char_boundary(MAX_PROMPT_BYTES)]);
    let messages = [Message::User(&input)];
    let prompt_tokens = estimate_tokens(titles.prompt.len() + input.text().len());
    let mut conversation = Conversation::new(&titles.prompt, &messages, run.sentences());
    conversation.prompt_tokens = prompt_tokens;
    conversation.cache_key = "zuno-title";
    Some(Request {
        session: PRIMARY.into(),
        agent: state.agent().clone(),
        cause: Cause::Prompt,
        body: serde_json::to_vec(&request::body(run.model(&route), &route, conversation))
            .ok()?
            .into(),
        route,
        tools: Vec::new(),
        is_summary: true,
        prompt_tokens,
        meter: Meter::default(),
    })
}

/// The primary agent's model, without its reasoning where the plan has such a route.
fn own_route<'r>(run: &'r Run<'_>) -> Option<&'r Route> {
    let own = &run.plan.agents[run.state().agent()].routes.primary.as_ref()?.route;
    let mut plain = run.plan.compaction.iter().flat_map(|policy| &policy.routes.inherited);
    Some(plain.find(|route| route.model == own.model).unwrap_or(own))
}

fn title_in(answer: &str) -> Option<String> {
    let line = answer
        .lines()
        .map(|line| line.trim_matches(['#', '*', '"', '`', ' ']))
        .find(|line| !line.is_empty())?;
    Some(line.chars().take(MAX_TITLE_CHARS).collect())
}
