//! The most that a workflow can do.

use std::collections::BTreeMap;

use super::node::{Action, Node};
use super::workflow::Workflow;
use crate::WorkflowName;

/// How deeply groups and workflows may be nested in each other. The top level counts as one.
pub const MAX_NESTING: usize = 8;

/// What a workflow starts if every condition holds, every list is full and no loop ends early.
/// Children that its agents start themselves are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorstCase {
    /// The sessions of its agent nodes.
    pub sessions: u64,
    /// Its commands.
    pub commands: u64,
    /// The questions that it puts to a person.
    pub approvals: u64,
    /// How deeply its groups and workflows are nested.
    nesting: usize,
}

/// Works out the worst cases of a plan's workflows, each only once.
pub struct WorstCases<'a> {
    workflows: &'a BTreeMap<WorkflowName, Workflow>,
    known: BTreeMap<&'a WorkflowName, WorstCase>,
}

impl<'a> WorstCases<'a> {
    /// For these workflows, which may run each other.
    pub fn new(workflows: &'a BTreeMap<WorkflowName, Workflow>) -> Self {
        Self { workflows, known: BTreeMap::new() }
    }

    /// `None` if a workflow is missing, or the nesting passes [`MAX_NESTING`], as recursion does.
    pub fn of(&mut self, name: &str) -> Option<WorstCase> {
        self.of_workflow(name, MAX_NESTING)
    }

    fn of_workflow(&mut self, name: &str, levels_left: usize) -> Option<WorstCase> {
        let (name, workflow) = self.workflows.get_key_value(name)?;
        if let Some(known) = self.known.get(name) {
            return (known.nesting <= levels_left).then_some(*known);
        }
        let worst = self.of_nodes(&workflow.nodes, levels_left)?;
        self.known.insert(name, worst);
        Some(worst)
    }

    fn of_nodes(&mut self, nodes: &[Node], levels_left: usize) -> Option<WorstCase> {
        let (levels_left, none) = (levels_left.checked_sub(1)?, WorstCase::default());
        let mut total = WorstCase { nesting: 1, ..none };
        for node in nodes {
            let once = match &node.action {
                None => WorstCase { sessions: 1, ..none },
                Some(Action::Run(_)) => WorstCase { commands: 1, ..none },
                Some(Action::Approval(_)) => WorstCase { approvals: 1, ..none },
                Some(Action::Nodes(members)) => self.of_nodes(members, levels_left)?,
                Some(Action::Workflow(name)) => self.of_workflow(name, levels_left)?,
            };
            let items = node.for_each.as_ref().map_or(1, |each| each.max.get());
            let times = items * node.repeat.as_ref().map_or(1, |repeat| repeat.max.get());
            let add = |sum: u64, once: u64| sum.saturating_add(once.saturating_mul(times));
            total = WorstCase {
                sessions: add(total.sessions, once.sessions),
                commands: add(total.commands, once.commands),
                approvals: add(total.approvals, once.approvals),
                nesting: total.nesting.max(once.nesting + 1),
            };
        }
        Some(total)
    }
}
