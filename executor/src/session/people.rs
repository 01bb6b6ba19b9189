//! The tools that show progress to a person, and the one that asks them.

use serde::de::DeserializeOwned;
use zuno_schema::agenda::Agenda;
use zuno_schema::event::{Event, ToolResult};
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Questions;
use zuno_tools::arguments::invalid;
use zuno_tools::{Access, Objection, Stop, agenda};

use super::call::Call;
use crate::ask::Answer;

const MAX_QUESTIONS: usize = 8;
const MAX_OPTIONS: usize = 9;
/// No agenda is larger, so longer arguments are refused before they are parsed.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

pub(super) async fn track(call: &Call<'_, '_>, tool: Tool) -> Result<ToolResult, Stop> {
    call.begin_with("", &[Access::text(tool.permission(), "*")]).await?;
    match tool {
        Tool::PlanUpdate => update(call, tool, agenda::update_plan).await?,
        Tool::TodoUpdate => update(call, tool, agenda::update_todos).await?,
        _ => {}
    }
    let state = call.session.run.state();
    Ok(ToolResult::ok(match tool {
        Tool::PlanGet | Tool::PlanUpdate => agenda::show_plan(state.agenda()),
        _ => agenda::show_todos(state.agenda()),
    }))
}

async fn update<T: DeserializeOwned + Send + 'static>(
    call: &Call<'_, '_>,
    tool: Tool,
    apply: fn(Agenda, T) -> Result<Agenda, Stop>,
) -> Result<(), Stop> {
    let (session, arguments) = (call.session, parse_short(call, tool).await?);
    // An earlier process made the change, and died before it could say so.
    if session.run.state().has_changed_agenda(&call.caller()) {
        return Ok(());
    }
    let before = session.run.state().agenda().clone();
    let agenda = Box::new(apply(before, arguments)?);
    session.record_small(Event::AgendaChanged { call: call.number, agenda });
    Ok(())
}

async fn parse_short<T: DeserializeOwned + Send + 'static>(
    call: &Call<'_, '_>,
    tool: Tool,
) -> Result<T, Stop> {
    if call.request.arguments.len() > MAX_ARGUMENT_BYTES {
        return Err(invalid(format!("they are longer than {} KiB", MAX_ARGUMENT_BYTES >> 10)));
    }
    call.parse(tool).await
}

pub(super) async fn question(call: &Call<'_, '_>) -> Result<ToolResult, Stop> {
    let Questions { questions, .. } = parse_short(call, Tool::Question).await?;
    if !(1..=MAX_QUESTIONS).contains(&questions.len())
        || questions.iter().any(|inquiry| inquiry.options.len() > MAX_OPTIONS)
    {
        return Err(invalid(format!(
            "ask 1 to {MAX_QUESTIONS} questions, each with at most {MAX_OPTIONS} options"
        )));
    }
    let subject = &questions[0].question;
    call.begin_with(subject, &[Access::text(Tool::Question.permission(), "*")]).await?;

    let objection = Objection::deny(subject, "the agent");
    let answer =
        call.ask(subject.clone(), objection, |ask| ask.questions = questions.clone()).await?;
    let text = match answer {
        Answer::Replies(replies) => {
            let pairs = questions.iter().zip(replies);
            let lines =
                pairs.map(|(asked, reply)| format!("{}\n> {}", asked.question, reply.join("; ")));
            Vec::from_iter(lines).join("\n\n")
        }
        Answer::Deny(Some(why)) => format!("The person did not answer, and said: {why}"),
        _ => "The person did not answer. Go on as you think best, and say what you assumed.".into(),
    };
    Ok(ToolResult::ok(call.session.cap().keep_ends(&text)))
}
