//! How the instances of workflows stand between their starts and their ends.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use zuno_schema::event::*;
use zuno_schema::tool::Tool;

use super::shared::{Shared, items_of, question_of};

/// What is recorded of a run's workflows, apart from their sessions and results.
#[derive(Default)]
pub struct Steps {
    all: IndexMap<Instance, StepState>,
    /// The files that agents have written or edited.
    changed_files: BTreeSet<String>,
}

/// What is recorded of one instance.
#[derive(Default)]
pub struct StepState {
    verdicts: Vec<Verdict>,
    items: Option<Shared<Value>>,
    command: Option<(Launched, CommandProgress)>,
    question: Option<Shared<Question>>,
    ruling: Option<Ruling>,
}

#[derive(PartialEq)]
enum CommandProgress {
    /// It began, and its end is not known.
    Open,
    /// It has ended, and the run has not come to an end of its own since.
    Ended,
    /// The run ended after it, so whoever resumes the run has seen its result.
    Reported,
}

impl Steps {
    pub(super) fn fold(&mut self, record: &Arc<Record>) {
        match &record.event {
            Event::ConditionEvaluated(step) => {
                self.entry(&step.instance).verdicts.push(step.detail)
            }
            Event::ItemsListed(step) => self.entry(&step.instance).items = items_of(record),
            Event::CommandStarted(step) => {
                self.entry(&step.instance).command =
                    Some((step.detail.clone(), CommandProgress::Open));
            }
            Event::ApprovalRequested(step) => {
                self.entry(&step.instance).question = question_of(record)
            }
            Event::ApprovalDecided(step) => {
                self.entry(&step.instance).ruling = Some(step.detail.clone())
            }
            Event::NodeFinished { caller, node, .. }
            | Event::MergeRequested { caller, node, .. }
                if node.exit_code.is_some() =>
            {
                if let Some(state) =
                    self.all.get_mut(&Instance::new(caller.clone(), node.id.clone()))
                    && let Some((_, progress)) = &mut state.command
                {
                    *progress = CommandProgress::Ended;
                }
            }
            Event::RunFinished(finished)
                if !matches!(finished.outcome.status, Status::Cancelled | Status::Waiting) =>
            {
                for (_, progress) in self.all.values_mut().filter_map(|step| step.command.as_mut())
                {
                    if *progress == CommandProgress::Ended {
                        *progress = CommandProgress::Reported;
                    }
                }
            }
            Event::ToolStarted { tool, subject, .. }
                if tool.parse().is_ok_and(Tool::changes_files) =>
            {
                self.changed_files.insert(subject.clone());
            }
            _ => {}
        }
    }

    fn entry(&mut self, instance: &Instance) -> &mut StepState {
        self.all.entry(instance.clone()).or_default()
    }

    /// What is recorded of `instance`, if anything is.
    pub fn get(&self, instance: &Instance) -> Option<&StepState> {
        self.all.get(instance)
    }

    /// Every instance of which something is recorded, in the order of their first records.
    pub fn iter(&self) -> impl Iterator<Item = (&Instance, &StepState)> {
        self.all.iter()
    }

    pub(crate) fn changed_files(&self) -> &BTreeSet<String> {
        &self.changed_files
    }
}

impl StepState {
    /// The value that one of its conditions had.
    pub fn verdict(&self, condition: Condition) -> Option<bool> {
        self.verdicts
            .iter()
            .find(|verdict| verdict.condition == condition)
            .map(|verdict| verdict.holds)
    }

    /// The list of its `forEach`.
    pub fn items(&self) -> Option<&[Value]> {
        self.items.as_deref()?.as_array().map(Vec::as_slice)
    }

    /// Its command, if that has begun.
    pub fn command(&self) -> Option<&Launched> {
        self.command.as_ref().map(|(launched, _)| launched)
    }

    /// Its command, if that has begun and is not known to have ended.
    pub fn open_command(&self) -> Option<&Launched> {
        match &self.command {
            Some((launched, CommandProgress::Open)) => Some(launched),
            _ => None,
        }
    }

    /// Its command, if that is open and may not simply be run again.
    pub fn uncertain_command(&self) -> Option<&Launched> {
        self.open_command().filter(|launched| !launched.idempotent)
    }

    /// Whether its command has ended since the run last did. A kill or an interrupt must not give
    /// a failed command a second try that the run would not have given it.
    pub(crate) fn has_just_ended(&self) -> bool {
        matches!(self.command, Some((_, CommandProgress::Ended)))
    }

    /// What its approval asks.
    pub fn question(&self) -> Option<&Question> {
        self.question.as_deref()
    }

    /// What a person said to that.
    pub fn ruling(&self) -> Option<&Ruling> {
        self.ruling.as_ref()
    }
}
