//! Adds up the items of a large fan-out, which are too many to list.

use std::collections::HashMap;

use zuno_executor::state::RunState;
use zuno_schema::event::{Caller, Instance, Status, Usage};

use super::progress_bar;

/// A fan-out with more items is folded into one row.
const MAX_LISTED_ITEMS: usize = 12;
const BAR_WIDTH: usize = 20;

/// How far one fan-out has come.
#[derive(Default)]
pub(super) struct Progress {
    total: usize,
    ended: usize,
    failed: usize,
    pub usage: Usage,
}

impl Progress {
    /// Such as `[#####---------------] 250/1000, 2 failed`.
    pub(super) fn bar(&self) -> String {
        let bar = progress_bar(self.ended, self.total, BAR_WIDTH);
        let failed =
            if self.failed == 0 { String::new() } else { format!(", {} failed", self.failed) };
        format!("{bar}{failed}")
    }
}

/// The large fan-outs of a run, by their callers and paths.
#[derive(Default)]
pub(super) struct FanOuts<'s>(HashMap<(Option<&'s Caller>, &'s str), Progress>);

impl<'s> FanOuts<'s> {
    pub(super) fn large(state: &'s RunState) -> Self {
        let mut all = HashMap::new();
        for (instance, step) in state.steps().iter() {
            if let Some(items) = step.items().filter(|items| items.len() > MAX_LISTED_ITEMS) {
                let progress = Progress { total: items.len(), ..Progress::default() };
                all.insert((instance.caller.as_ref(), instance.node.as_str()), progress);
            }
        }
        for ((caller, path), node) in &state.nodes {
            if path.ends_with(']')
                && let Some((outer, _)) = path.rsplit_once('[')
                && let Some(progress) = all.get_mut(&(caller.as_ref(), outer))
            {
                let status = node.result.outcome.status;
                progress.ended += usize::from(matches!(status, Status::Completed | Status::Failed));
                progress.failed += usize::from(status == Status::Failed);
                progress.usage += node.result.usage;
            }
        }
        Self(all)
    }

    pub(super) fn progress(&self, instance: &'s Instance) -> Option<&Progress> {
        self.0.get(&(instance.caller.as_ref(), instance.node.as_str()))
    }

    /// Whether the instance at `path` is inside one of them.
    pub(super) fn hide(&self, caller: Option<&'s Caller>, path: &'s str) -> bool {
        path.match_indices('[').any(|(end, _)| self.0.contains_key(&(caller, &path[..end])))
    }
}
