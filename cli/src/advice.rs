//! Words the library's advice in terms of this program's commands and flags.
//!
//! JSON output has always had the advice at the end of the message, so it is added there too.

use std::borrow::Cow;

use zuno_executor::Refusal;
use zuno_executor::state::RunState;
use zuno_schema::event::{Advice, Denial, Event, Failure, Limit, Outcome, Record};
use zuno_schema::plan::{OpenError, shell_word};

pub(crate) fn flag_of(limit: Limit) -> &'static str {
    match limit {
        Limit::Cost => "--max-cost",
        Limit::Tokens => "--max-tokens",
        Limit::Sessions => "--max-sessions",
        _ => "--timeout",
    }
}

pub(crate) fn words(advice: &Advice) -> String {
    match advice {
        Advice::RaiseLimit { limit } => format!("resume with a higher `{}`", flag_of(*limit)),
        Advice::DecideCall { name } => format!(
            "check, then resume with `--retry {0}` to make it again, or `--skip {0}` to go on without",
            shell_word(name)
        ),
        Advice::DecideApproval { name } => {
            format!("resume with `--approve {0}` or `--reject {0}`", shell_word(name))
        }
        Advice::NothingToDecide { decision, name } => format!(
            "`--{decision} {name}` changes nothing: completed work is kept, and `--session` with text asks for more"
        ),
        Advice::ReviewPatch { name } => {
            format!("`zuno runs diff` with `--node {}` prints its patch", shell_word(name))
        }
        Advice::GrantAsks => "`--yes` grants it".to_owned(),
        Advice::RunUnconfined => {
            "`--sandbox-on-unavailable run-unconfined` offers it all the same".to_owned()
        }
        Advice::PreviewRequest => "check the route's options with `--dry-run`".to_owned(),
        other => other.to_string(),
    }
}

/// The fact, and then the advice if there is any.
pub(crate) fn after(fact: &str, advice: Option<&Advice>) -> String {
    match advice {
        Some(advice) => format!("{fact}; {}", words(advice)),
        None => fact.to_owned(),
    }
}

pub(crate) fn in_failure(failure: &Failure) -> Failure {
    Failure { message: after(&failure.message, failure.advice.as_ref()), ..failure.clone() }
}

pub(crate) fn in_denial(denial: &Denial) -> Denial {
    let Some(advice) = &denial.advice else { return denial.clone() };
    Denial { reason: format!("{} ({})", denial.reason, words(advice)), ..denial.clone() }
}

pub(crate) fn add_to_outcome(outcome: &mut Outcome) {
    outcome.error = outcome.error.as_ref().map(in_failure);
}

/// `state` must include the record.
pub(crate) fn in_record<'r>(record: &'r Record, state: &RunState) -> Cow<'r, Record> {
    // These hold no advice, and can be too large to copy for nothing.
    if matches!(
        record.event,
        Event::RunStarted(_)
            | Event::InputQueued { .. }
            | Event::Assigned { .. }
            | Event::Noted { .. }
            | Event::Compacted { .. }
            | Event::RequestStarted(_)
            | Event::Response { .. }
            | Event::ToolFinished { .. }
            | Event::ItemsListed(_)
    ) {
        return Cow::Borrowed(record);
    }
    let mut record = record.clone();
    match &mut record.event {
        Event::Warning { message } => *message = after(message, record.advice.as_ref()),
        Event::RequestFailed { error, .. } | Event::Fallback { reason: error, .. } => {
            *error = in_failure(error)
        }
        Event::PermissionDenied(denial) => *denial = in_denial(denial),
        Event::RunFinished(finished) => {
            finished.denials = finished.denials.iter().map(in_denial).collect();
            finished.warnings =
                state.advised_warnings().map(|(fact, advice)| after(fact, advice)).collect();
        }
        _ => {}
    }
    for outcome in record.event.outcomes_mut() {
        add_to_outcome(outcome);
    }
    Cow::Owned(record)
}

pub(crate) fn for_refusal(refusal: &Refusal) -> Option<String> {
    let help = match refusal {
        Refusal::BadPlan {
            source: OpenError::OtherFormat(_) | OpenError::UnknownField(_), ..
        } => refusal.help()?,
        Refusal::BadPlan { .. } | Refusal::BrokenInvariant(_) => {
            "edit the config instead, and write the plan with `zuno plan -o FILE`"
        }
        Refusal::OtherDigest { .. } => {
            "this is not the plan that was reviewed; `zuno diff` shows what changed"
        }
        Refusal::NotAllowed { .. } => {
            "see why with `zuno plan --why AGENT`, or choose another, as with `--agent orchestrator`"
        }
        Refusal::NotApproved { .. } => "`--yes` grants it",
        Refusal::Missing(_) => "provide what is missing, or preview the run with `--dry-run`",
        Refusal::Inputs { .. } => {
            "give each with `--input NAME=VALUE` or `--inputs FILE`; `zuno plan` lists them"
        }
        Refusal::Unconfined { .. } => {
            "`--sandbox-on-unavailable run-unconfined` runs it all the same"
        }
        Refusal::Unpriced(_) => "give each model a `cost`, or limit the run with `--max-tokens`",
        Refusal::StateFolder { .. } => "set `ZUNO_STATE_DIR` to a folder that can be written",
        Refusal::UnknownRun(_) | Refusal::NoRunHere | Refusal::AmbiguousRun { .. } => {
            "`zuno runs list` shows the runs"
        }
        Refusal::Owned(_) => "wait for it, or stop it; `zuno runs show` shows a live run too",
        Refusal::OutOfTime(_) => "nothing was sent; try again with a higher `--timeout`",
        Refusal::NoPrimarySession => "name one with `--session` (`zuno runs show` lists them)",
        Refusal::Undecided(name) => {
            return Some(words(&Advice::DecideApproval { name: name.clone() }));
        }
        Refusal::UncertainCall { session, .. } => {
            return Some(format!(
                "check, then add `--skip {session}`, or first resume with `--retry {session}` and no text"
            ));
        }
        _ => refusal.help()?,
    };
    Some(help.to_owned())
}
