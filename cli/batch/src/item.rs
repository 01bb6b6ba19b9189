//! How one target ended.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use zuno_executor::Refusal;
use zuno_executor::state::{RunState, SessionState};
use zuno_schema::event::{Advice, Failure, FailureKind, Fate, Outcome, Question, Status, Usage};
use zuno_schema::{RunId, SessionId};

use crate::limits::{Budget, Spend};

/// How many changed files an item names.
const MAX_FILES: usize = 50;

/// What a batch keeps of a target's run, so that its report needs no journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// Absent if it never began.
    pub run: Option<RunId>,
    /// How it ended.
    pub status: Status,
    /// The output of its run, or `null`.
    pub output: Value,
    /// Present unless it completed.
    pub error: Option<Problem>,
    /// The tokens and the cost of its whole run.
    pub usage: Usage,
    /// The same, as it counts against the budget.
    pub spend: Spend,
    /// The time for which its run was worked on.
    pub duration_ms: u64,
    /// The commit that its workspace was at.
    pub commit: Option<String>,
    /// The branch of a run in a worktree.
    pub branch: Option<String>,
    /// The first of the files that it changed.
    pub files: Vec<String>,
    /// How many it changed.
    pub changed_files: usize,
    /// The approvals that wait for a person.
    pub approvals: Vec<Approval>,
    /// The side effects whose ends are unknown.
    pub uncertain: Vec<UncertainCall>,
    /// How many calls were refused.
    pub denials: usize,
    /// The warnings of its run, each with its advice.
    pub warnings: Vec<(String, Option<Advice>)>,
}

/// Why a target did not complete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// Absent if the run could not be started or resumed.
    pub kind: Option<FailureKind>,
    /// The fact.
    pub message: String,
    /// The next step.
    pub advice: Option<Advice>,
    /// Whether every other target would meet it too.
    pub is_common: bool,
    /// Whether a resume of the batch would only meet it again.
    pub is_final: bool,
}

/// An approval that waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// Its instance.
    pub path: String,
    /// What it asks.
    #[serde(flatten)]
    pub question: Question,
}

/// A side effect whose end is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UncertainCall {
    /// Its node, or else its session.
    pub path: String,
    /// The command, or the tool and what it acted on.
    pub call: String,
}

/// All that a schedule knows of how a target ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It succeeded.
    Completed,
    /// It waits for an approval.
    Waiting,
    /// A person has said no to one.
    Rejected,
    /// It failed, or has an uncertain call.
    Failed,
    /// It reached a limit of the batch.
    OverBudget,
    /// It was stopped from outside.
    Cancelled,
    /// It was refused for a reason that holds for every target.
    Refused,
}

impl Problem {
    /// A problem of one target alone, which kept its run from beginning or going on.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            kind: None,
            message: message.into(),
            advice: None,
            is_common: false,
            is_final: false,
        }
    }

    /// The same, with a next step.
    #[must_use]
    pub fn advising(self, advice: impl Into<Advice>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// A problem after which the target cannot go on in this batch.
    pub fn dead_end(message: impl Into<String>) -> Self {
        Self { is_final: true, ..Self::new(message).advising("start a new batch for this target") }
    }

    /// The target was stopped from outside before its run had begun.
    pub fn interrupted() -> Self {
        Refusal::Interrupted.into()
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let is_own_budget = failure.kind == FailureKind::Budget && !Budget::is_cause_of(&failure);
        let Failure { kind, mut message, mut advice } = failure;
        if is_own_budget {
            message += " (the plan's limit for each run)";
            advice = Some("no flag of a batch raises that".into());
        }
        let is_final = is_own_budget || kind == FailureKind::Rejected;
        Self { kind: Some(kind), message, advice, is_common: false, is_final }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        use Refusal::*;
        let advice = match &refusal {
            NotApproved { .. } => Some(Advice::GrantAsks),
            Unconfined { .. } => Some(Advice::RunUnconfined),
            other => other.help().map(Advice::from),
        };
        let is_common = match &refusal {
            // A file may be missing from one workspace alone.
            Missing(lacks) => lacks.iter().any(|lack| !lack.starts_with("file ")),
            BrokenInvariant(_) | Unknown { .. } | NotPrimary(_) | NoRoute(_) | Skill { .. } => true,
            NotAllowed { .. } | NotApproved { .. } | Unpriced(_) | Attachment { .. } => true,
            Http(_) | StateFolder { .. } | Unconfined { .. } => true,
            _ => false,
        };
        let kind = matches!(refusal, Interrupted).then_some(FailureKind::Interrupted);
        Self {
            kind,
            message: refusal.to_string(),
            advice,
            is_common,
            is_final: matches!(refusal, Inputs { .. }),
        }
    }
}

impl Item {
    /// The item of a target which has no run.
    pub fn without_run(status: Status) -> Self {
        Self {
            run: None,
            status,
            output: Value::Null,
            error: None,
            usage: Usage::default(),
            spend: Spend::default(),
            duration_ms: 0,
            commit: None,
            branch: None,
            files: Vec::new(),
            changed_files: 0,
            approvals: Vec::new(),
            uncertain: Vec::new(),
            denials: 0,
            warnings: Vec::new(),
        }
    }

    /// The item of a run that no process is working on.
    pub fn of_run(state: &RunState) -> Self {
        let mut uncertain = uncertain_calls(state);
        let outcome = state.outcome.clone().unwrap_or_else(|| {
            let kind = if uncertain.is_empty() {
                FailureKind::Interrupted
            } else {
                FailureKind::Uncertain
            };
            Outcome::from(kind.because("its process ended before the run did"))
        });
        if outcome.is_completed() {
            uncertain.clear();
        }
        let mut lists = state.files().lists();
        lists.retain(|list| list.fate == Fate::Applied);
        let files =
            BTreeSet::from_iter(lists.iter().flat_map(|list| &list.files).map(|file| &file.path));
        let approvals = state.waiting_approvals().map(|(instance, question)| Approval {
            path: instance.to_string(),
            question: question.clone(),
        });
        let warnings =
            state.advised_warnings().map(|(fact, advice)| (fact.to_owned(), advice.cloned()));
        Self {
            run: (!state.started.dry_run).then(|| state.started.run.clone()),
            status: outcome.status,
            output: outcome.value().clone(),
            error: outcome.error.map(Problem::from),
            usage: state.usage,
            spend: Spend {
                charge: state.charge(),
                sessions: paying_sessions(state).count() as u64,
            },
            duration_ms: state.running_time.as_millis().try_into().unwrap_or(u64::MAX),
            commit: state.started.commit.clone(),
            branch: state.files().branch().map(|branch| branch.name.clone()),
            changed_files: files.len() + lists.iter().map(|list| list.unlisted).sum::<usize>(),
            files: files.into_iter().take(MAX_FILES).cloned().collect(),
            approvals: approvals.collect(),
            uncertain,
            denials: state.denials.len(),
            warnings: warnings.collect(),
        }
    }

    /// The item of a target which could not begin, or could not go on from the `earlier` state.
    pub fn of_problem(problem: Problem, earlier: Option<&RunState>) -> Self {
        earlier
            .map_or_else(|| Self::without_run(Status::Failed), Self::of_run)
            .with_problem(problem)
    }

    /// The same work, which `problem` has kept from going on.
    #[must_use]
    pub fn with_problem(self, problem: Problem) -> Self {
        let status = problem.kind.map_or(Status::Failed, FailureKind::status);
        Self { status, error: Some(problem), ..self }
    }

    /// What a schedule needs to know of it.
    pub fn verdict(&self) -> Verdict {
        match &self.error {
            None => Verdict::Completed,
            Some(Problem { is_common: true, .. }) => Verdict::Refused,
            Some(Problem { kind: Some(FailureKind::Waiting), .. }) => Verdict::Waiting,
            Some(Problem { kind: Some(FailureKind::Budget), is_final: false, .. }) => {
                Verdict::OverBudget
            }
            Some(Problem { kind: Some(FailureKind::Interrupted), .. }) => Verdict::Cancelled,
            Some(Problem { kind: Some(FailureKind::Rejected), .. }) => Verdict::Rejected,
            Some(_) => Verdict::Failed,
        }
    }
}

/// The sessions that count against a batch's budget.
pub(crate) fn paying_sessions(state: &RunState) -> impl Iterator<Item = &SessionId> {
    state.sessions.iter().filter(|(_, session)| session.usage != Usage::default()).map(|(id, _)| id)
}

fn uncertain_calls(state: &RunState) -> Vec<UncertainCall> {
    let of_session = |(id, session): (&SessionId, &SessionState)| {
        let (_, call) = session.uncertain_call()?;
        let path = session.started.cause.node().map_or(id.as_str(), |node| node.as_str());
        Some(UncertainCall { path: path.to_owned(), call: call.to_string() })
    };
    let of_commands = state.steps().iter().filter_map(|(instance, step)| {
        let call = step.uncertain_command()?.command.clone();
        Some(UncertainCall { path: instance.to_string(), call })
    });
    state.sessions.iter().filter_map(of_session).chain(of_commands).collect()
}
