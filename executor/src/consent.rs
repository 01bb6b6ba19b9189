//! Puts an ask to a person while a run is at work, and settles a gate's objection by the answer.

use zuno_schema::event::{Advice, CallNumber, Denial, Event, Failure};
use zuno_schema::permission::Action;
use zuno_schema::{AgentName, SessionId, abridge};
use zuno_tools::output::Cap;
use zuno_tools::{Grant, Objection};

use crate::ask::{Answer, Answered, Ask, Asks};
use crate::cancel::Cancel;
use crate::run::Run;
use crate::update::Update;

/// Returns `None` if nobody is left to answer. Dropping the future withdraws the ask.
pub(crate) async fn put(run: &Run<'_>, asks: &Asks, ask: Ask) -> Option<Answered> {
    let writer = &run.recorder.writer;
    let show = |ask| writer.show(Update::Ask(Box::new(ask)));
    asks.put(ask, show, |id| writer.show(Update::AskWithdrawn(id))).await
}

/// Puts `ask`, and returns the answer once that is in the journal.
pub(crate) async fn get(
    run: &Run<'_>,
    asks: &Asks,
    ask: Ask,
    cancel: &Cancel,
) -> Result<Answer, Failure> {
    let call: Option<(SessionId, CallNumber)> =
        ask.call.as_ref().map(|call| (call.session.clone(), call.number));
    let (session, number) = call.unzip();
    let (tool, resource) = (ask.tool.clone(), abridge(&ask.resource));
    let always = ask.always.clone();
    let Some(answered) = cancel.guard(put(run, asks, ask)).await? else {
        return Ok(Answer::Unattended);
    };
    if let Some(event) = answered.event(number, &tool, &resource) {
        let mut seq = run.recorder.record_small(session.as_ref(), event);
        if let (Answer::AllowAlways, Some(Grant { scope, keys, .. })) = (&answered.answer, always) {
            seq =
                run.recorder.record_small(None, Event::AskLifted { scope: abridge(&scope), keys });
        }
        cancel.guard(run.recorder.writer.synced(seq)).await??;
    }
    Ok(answered.acknowledge())
}

/// `None` if `answer` allows the call. Otherwise the objection, whose reason now says how the ask
/// ended, and any advice.
pub(crate) fn refusal(
    mut objection: Objection,
    answer: Answer,
    cap: Cap,
) -> Option<(Objection, Option<Advice>)> {
    let (ending, advice) = match answer {
        Answer::Allow | Answer::AllowWithComment(_) | Answer::AllowAlways => return None,
        Answer::Deny(None) | Answer::Replies(_) => ("which was refused".to_owned(), None),
        Answer::Deny(Some(why)) => (format!("which was refused: {}", cap.keep_error(&why)), None),
        Answer::Unattended => ("and there is nobody to ask".to_owned(), Some(Advice::GrantAsks)),
    };
    objection.reason += &format!(" needs approval, {ending}");
    Some((objection, advice))
}

/// The denial to record for an objection that nobody has overruled.
pub(crate) fn denial(
    agent: &AgentName,
    tool: &str,
    objection: Objection,
    advice: Option<Advice>,
) -> Denial {
    Denial {
        agent: agent.clone(),
        tool: abridge(tool),
        resource: abridge(&objection.resource),
        reason: objection.reason,
        asked: objection.action == Action::Ask,
        advice,
    }
}
