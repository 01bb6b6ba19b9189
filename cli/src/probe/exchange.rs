//! Makes the requests of each check. Nothing is retried, so that the first answer is what is shown.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};
use zuno_executor::admission::{Admission, Demand, Limits};
use zuno_providers::{
    CALL_AS_TEXT_ADVICE, ConnectError, Conversation, Fault, Http, Message, Meter, ToolSpec, cost,
    has_call_as_text, request,
};
use zuno_schema::estimate_tokens;
use zuno_schema::event::{Charge, Failure, FailureKind, Input, ToolResult, Turn, Usage};
use zuno_schema::json::{Object, object};
use zuno_schema::mask::Mask;
use zuno_schema::plan::{Plan, Route};
use zuno_schema::tool::Definition;
use zuno_workflow::shape;

use super::targets::{Check, Target};

const SYSTEM: &str = "Answer in one short sentence.";
const TEXT_PROMPT: &str = "What is the capital of France?";
const TOOL_PROMPT: &str = "Use the get_weather tool to find the weather in Paris.";
const TOOL_RESULT: &str = "It is sunny.";
const SCHEMA_PROMPT: &str = "Make up a short example.";

/// What a second request adds to the first, apart from the model's own turn.
const FOLLOW_UP_BYTES: usize = 4096;

/// How one check went.
pub(crate) struct Tried {
    pub verdict: Verdict,
    pub error: Option<Failure>,
    /// The time that its requests took, without any wait for the provider's limits.
    pub time: Duration,
    pub usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Verdict {
    #[strum(serialize = "ok")]
    Passed,
    Failed,
    /// Plain text failed on the same route, or the budget is spent.
    Skipped,
}

impl Tried {
    fn new(verdict: Verdict) -> Self {
        Self { verdict, error: None, time: Duration::ZERO, usage: Usage::default() }
    }
}

/// The most that each request of `check` can be charged.
pub(crate) fn worst_cases(plan: &Plan, route: &Route, check: &Check) -> Vec<Charge> {
    let (model, question) = (&plan.models[&route.model], Question::new(plan, route, check));
    let bytes = question.body(&[Message::User(&question.input)]).len();
    let first = cost::worst_case(model, route, bytes);
    if *check == Check::Text {
        return vec![first];
    }
    let longer = (first.tokens as usize).saturating_add(FOLLOW_UP_BYTES);
    vec![first, cost::worst_case(model, route, longer)]
}

/// All that the requests of one check share.
struct Question<'a> {
    plan: &'a Plan,
    route: &'a Route,
    check: &'a Check,
    input: Input,
    tools: Vec<ToolSpec>,
    schema: Option<&'a Object>,
}

impl<'a> Question<'a> {
    fn new(plan: &'a Plan, route: &'a Route, check: &'a Check) -> Self {
        let parameters = json!({
            "type": "object",
            "properties": { "city": { "type": "string" } },
            "required": ["city"],
        });
        let weather = Definition::new("Gives the weather in a city.", object(parameters));
        let tools = vec![ToolSpec::new("get_weather", weather)];
        let (prompt, tools, schema) = match check {
            Check::Text => (TEXT_PROMPT.to_owned(), Vec::new(), None),
            Check::Tools { beside } => (TOOL_PROMPT.to_owned(), tools, beside.as_ref()),
            Check::Schema { schema, .. } => {
                let wanted =
                    plan.wording.sentences.output_schema.fill(&[("schema", &json!(schema))]);
                (format!("{SCHEMA_PROMPT}\n\n{wanted}"), tools, Some(schema))
            }
        };
        Self { plan, route, check, input: prompt.into(), tools, schema }
    }

    fn body(&self, messages: &[Message<'_>]) -> Vec<u8> {
        let mut conversation = Conversation::new(SYSTEM, messages, &self.plan.wording.sentences);
        conversation.tools = &self.tools;
        conversation.output = self.schema;
        // Check a schema as a run's closing request, since every dialect sends it there.
        conversation.is_closing = matches!(self.check, Check::Schema { .. });
        conversation.cache_key = "zuno-probe";
        conversation.prompt_tokens = estimate_tokens(self.input.text().len() + FOLLOW_UP_BYTES);
        let model = &self.plan.models[&self.route.model];
        request::body(model, self.route, conversation).to_string().into_bytes()
    }

    /// The question, the model's `turn`, and a result for each of its calls.
    fn followed_by<'m>(&'m self, turn: &'m Turn) -> Vec<Message<'m>> {
        let mut messages =
            vec![Message::User(&self.input), Message::Assistant(Cow::Borrowed(turn))];
        if !turn.calls.is_empty() {
            let result = |call| (Cow::Borrowed(call), Cow::Owned(ToolResult::ok(TOOL_RESULT)));
            messages.push(Message::Results(turn.calls.iter().map(result).collect()));
        }
        messages
    }
}

pub(crate) struct Prober<'a> {
    pub plan: &'a Plan,
    pub limits: Limits,
    pub mask: Arc<Mask>,
}

impl Prober<'_> {
    /// Adds to `results` as each check of `target` ends, so that an interruption loses none.
    pub(crate) async fn probe(
        &self,
        target: &Target,
        http: Result<&Http, &ConnectError>,
        results: &mut Vec<Tried>,
    ) {
        for check in &target.checks {
            if results.first().is_some_and(|text| text.verdict != Verdict::Passed) {
                results.push(Tried::new(Verdict::Skipped));
                continue;
            }
            let mut tried = Tried::new(Verdict::Passed);
            let question = Question::new(self.plan, &target.route, check);
            let ended = match http {
                Ok(http) => self.check(http, &question, &mut tried).await,
                Err(ConnectError::Endpoint(_, problem)) => {
                    Err(FailureKind::Auth.because(problem.to_string()))
                }
                Err(problem) => Err(FailureKind::Network.because(problem.to_string())),
            };
            if let Err(failure) = ended {
                let is_unpaid = failure.kind == FailureKind::Budget;
                tried.verdict = if is_unpaid { Verdict::Skipped } else { Verdict::Failed };
                tried.error =
                    Some(Failure { message: self.mask.error(&failure.message), ..failure });
            }
            results.push(tried);
        }
    }

    async fn check(
        &self,
        http: &Http,
        question: &Question<'_>,
        tried: &mut Tried,
    ) -> Result<(), Failure> {
        let first = self.send(http, question, &[Message::User(&question.input)], tried).await?;
        match question.check {
            Check::Text => Ok(()),
            Check::Tools { .. } if first.calls.is_empty() => Err(no_call(&first, question)),
            Check::Tools { .. } => {
                self.send(http, question, &question.followed_by(&first), tried).await.map(drop)
            }
            Check::Schema { schema, .. } => {
                let read = |turn: &Turn| {
                    shape::parse(schema.clone(), shape::unfenced(&turn.text), "the answer")
                };
                let Err(problems) = read(&first) else { return Ok(()) };
                // A run would ask once more too.
                let repair =
                    self.plan.wording.sentences.repair.fill(&[("problems", &problems)]).into();
                let mut messages = question.followed_by(&first);
                messages.push(Message::User(&repair));
                let second = self.send(http, question, &messages, tried).await?;
                read(&second).map(drop).map_err(|problems| {
                    FailureKind::InvalidOutput.because(format!("even after a repair: {problems}"))
                })
            }
        }
    }

    async fn send(
        &self,
        http: &Http,
        question: &Question<'_>,
        messages: &[Message<'_>],
        tried: &mut Tried,
    ) -> Result<Turn, Failure> {
        let (route, body) = (question.route, question.body(messages));
        let (model, prompt_tokens) = (&self.plan.models[&route.model], estimate_tokens(body.len()));
        let demand = Demand::new(cost::worst_case(model, route, body.len()), prompt_tokens);
        let permit = self.limits.request(&model.provider, demand).await;
        let permit = permit.map_err(|failure| Failure { advice: None, ..failure })?;

        let (began, meter) = (Instant::now(), Meter::default());
        let answer = http.send(&route.model, body.into(), None, &meter).await;
        tried.time += began.elapsed();
        let spent = match &answer {
            Ok(reply) => cost::of_reply(model, reply, meter.take(), prompt_tokens),
            Err(fault) => {
                cost::of_fault(model, fault, meter.take(), prompt_tokens).unwrap_or_default()
            }
        };
        tried.usage += spent.usage;
        permit.answered(spent.charge);
        let reply = answer.map_err(|fault| failure_of(&fault))?;
        Ok(reply.into_turn(route.model.clone()))
    }
}

fn no_call(turn: &Turn, question: &Question<'_>) -> Failure {
    let fact = if has_call_as_text(shape::unfenced(&turn.text), &question.tools) {
        "the model wrote its tool call as text".to_owned()
    } else {
        format!(
            "the model called no tool, and said {}",
            Value::from(zuno_schema::abridge(&turn.text))
        )
    };
    let advice = if question.schema.is_some() {
        "if the server cannot take a schema beside tools, set a `dialect` that sends none, such as `vllm`"
    } else {
        CALL_AS_TEXT_ADVICE
    };
    FailureKind::InvalidOutput.because(fact).advising(advice)
}

fn failure_of(fault: &Fault) -> Failure {
    let status = fault.status.map(|status| format!("HTTP {status}: ")).unwrap_or_default();
    let failure = fault.kind.because(format!("{status}{}", fault.message));
    match fault.remedy() {
        Some(remedy) => failure.advising(remedy),
        None => failure,
    }
}
