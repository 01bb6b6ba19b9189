//! Gets a person's decision on an `approval` node. No flag and no model can give one.

use std::collections::BTreeSet;

use zuno_schema::event::*;
use zuno_schema::json::Object;
use zuno_tools::Objection;

use crate::ask::Answer;
use crate::consent;
use crate::session::Parent;
use crate::state::RunState;

/// How many changed files an approval lists.
const MAX_CHANGES: usize = 200;

pub(super) async fn ruling(
    parent: &Parent<'_>,
    instance: Instance,
    text: &str,
    with: Object,
) -> Result<Ruling, Failure> {
    let run = parent.run;
    let recorded = || run.state().steps().get(&instance)?.ruling().cloned();
    if let Some(ruling) = recorded() {
        return Ok(ruling);
    }
    parent.may_go_on()?;
    let question = question(&run.state(), text, with);
    run.recorder
        .record(None, Event::ApprovalRequested(Step::new(instance.clone(), question)))
        .await;
    if run.state().started.dry_run {
        return Ok(Ruling::new(true, String::new()));
    }
    ask(parent, &instance).await?;
    recorded().ok_or_else(|| {
        let advice = Advice::DecideApproval { name: instance.to_string() };
        FailureKind::Waiting.because("it waits for a person's approval").advising(advice)
    })
}

/// The question, with the first of the files that have changed so far.
fn question(state: &RunState, text: &str, with: Object) -> Question {
    let mut lists = state.files().lists();
    lists.retain(|list| list.fate != Fate::Undone);
    let mut files =
        BTreeSet::from_iter(lists.iter().flat_map(|list| &list.files).map(|file| &file.path));
    if state.files().checkpoint().is_none() {
        files.extend(state.steps().changed_files());
    }
    let mut listed = Vec::from_iter(files.iter().take(MAX_CHANGES).map(|path| (*path).clone()));
    if files.len() > MAX_CHANGES {
        listed.push(format!("and {} more", files.len() - MAX_CHANGES));
    }
    let mut room = MAX_CHANGES;
    for list in &mut lists {
        let shown = list.files.len().min(room);
        list.unlisted += list.files.drain(shown..).count();
        room -= shown;
    }
    let mut question = Question::new(text.to_owned(), with, listed);
    question.changes_by_node = lists;
    question
}

/// Records a person's answer, if there is one who gives one.
async fn ask(parent: &Parent<'_>, instance: &Instance) -> Result<(), Failure> {
    let run = parent.run;
    // The recorded question is the one without credentials.
    let question = run.state().steps().get(instance).and_then(|step| step.question().cloned());
    let Some((asks, question)) = run.tools.asks.as_ref().zip(question) else { return Ok(()) };
    let objection = Objection::deny(instance.to_string(), "the workflow");
    let mut ask = asks.draft(&parent.authority.name, "approval", question.text.clone(), objection);
    ask.approval = Some(Step::new(instance.clone(), question));
    let Some(answered) = parent.cancel.guard(consent::put(run, asks, ask)).await? else {
        return Ok(());
    };
    let ruling = match &answered.answer {
        Answer::Allow | Answer::AllowAlways => Some(Ruling::new(true, String::new())),
        Answer::AllowWithComment(comment) => Some(Ruling::new(true, comment.clone())),
        Answer::Deny(comment) => Some(Ruling::new(false, comment.clone().unwrap_or_default())),
        Answer::Unattended | Answer::Replies(_) => None,
    };
    if let Some(ruling) = ruling {
        let decided = Event::ApprovalDecided(Step::new(instance.clone(), ruling));
        let seq = run.recorder.record(None, decided).await;
        parent.cancel.guard(run.recorder.writer.synced(seq)).await??;
    }
    answered.acknowledge();
    Ok(())
}
