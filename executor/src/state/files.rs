//! What a run has changed, and where those changes are now.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use zuno_schema::event::*;

/// The checkpoints, worktrees and changes of a run.
#[derive(Default)]
pub struct Files {
    /// The run's own folder, under `None`, and the worktree of each isolated instance.
    folders: HashMap<Option<Instance>, Folder>,
    worktrees: IndexMap<Instance, Worktree>,
    changes: Vec<RecordedChange>,
    branch: Option<Branch>,
    has_gaps: bool,
    turn: usize,
}

#[derive(Default)]
pub(crate) struct Folder {
    /// The tree of its latest checkpoint.
    pub tree: Option<ObjectId>,
    /// The side effects whose changes are not recorded yet.
    pub open: Vec<Editing>,
    /// A merge or an undo that has begun and not ended.
    pub rewrite: Option<Rewrite>,
}

pub(crate) struct Worktree {
    pub checkout: Checkout,
    /// Its `merge_requested` record.
    pub request: Option<Arc<Record>>,
    pub is_merged: bool,
}

/// One change of a run.
#[non_exhaustive]
pub struct RecordedChange {
    /// The instance in whose worktree it was made. Absent for the run's own folder.
    pub worktree: Option<Instance>,
    /// The change.
    pub change: Change,
    /// The `seq` of the undo that has taken it back, if one has.
    pub undone_at: Option<u64>,
    /// How often the run had been resumed or prompted before it.
    pub turn: usize,
}

/// Why a name picks no one list of changes.
#[derive(Debug, thiserror::Error)]
#[error("`{name}` has unmerged changes in several worktrees, such as those of `{first}`")]
#[non_exhaustive]
pub struct NoSelection {
    /// The name.
    pub name: String,
    /// One instance that can be named instead.
    pub first: String,
}

impl Files {
    pub(super) fn new(started: &RunStarted) -> Self {
        let mut files = Self::default();
        files.folder_mut(&None).tree =
            started.worktree.as_ref().map(|worktree| worktree.base.clone());
        files
    }

    pub(super) fn fold(&mut self, record: &Arc<Record>) {
        match &record.event {
            Event::Checkpoint(checkpoint) => {
                let Checkpoint { worktree, tree, change, begins, ends, .. } = &**checkpoint;
                let folder = self.folder_mut(worktree);
                folder.tree = Some(tree.clone());
                folder.open.retain(|editing| !ends.contains(&editing.by));
                folder.open.extend(begins.clone());
                if let Some(change) = change {
                    self.add_change(worktree, change.clone());
                }
            }
            Event::WorktreeOpened(Step { instance, detail, .. }) => {
                self.folder_mut(&Some(instance.clone())).tree = Some(detail.base.clone());
                let worktree =
                    Worktree { checkout: detail.clone(), request: None, is_merged: false };
                self.worktrees.insert(instance.clone(), worktree);
            }
            Event::MergeRequested { caller, node, .. } => {
                let instance = Instance::new(caller.clone(), node.id.clone());
                if let Some(worktree) = self.worktrees.get_mut(&instance) {
                    worktree.request = Some(record.clone());
                }
            }
            Event::RewriteStarted(rewrite) => {
                self.folder_mut(&rewrite.worktree).rewrite = Some((**rewrite).clone());
            }
            Event::RewriteFinished { worktree, applied } => {
                if let Some(rewrite) = self.folder_mut(worktree).rewrite.take()
                    && *applied
                {
                    self.finish(rewrite, record.seq);
                }
            }
            Event::CheckpointFailed { worktree: None } => {
                self.has_gaps = true;
                // If these were ended later, every edit that people make until then would be
                // attributed to them.
                self.folder_mut(&None).open.clear();
            }
            Event::RunResumed { .. } => self.turn += 1,
            Event::BranchUpdated(branch) => self.branch = Some(branch.clone()),
            _ => {}
        }
    }

    fn folder_mut(&mut self, worktree: &Option<Instance>) -> &mut Folder {
        self.folders.entry(worktree.clone()).or_default()
    }

    fn add_change(&mut self, worktree: &Option<Instance>, change: Change) {
        self.changes.push(RecordedChange {
            worktree: worktree.clone(),
            change,
            undone_at: None,
            turn: self.turn,
        });
    }

    fn finish(&mut self, rewrite: Rewrite, seq: u64) {
        let (numbers, undone_at) = match &rewrite.purpose {
            Purpose::Undo(numbers) => (numbers, Some(seq)),
            Purpose::Redo(numbers) => (numbers, None),
            Purpose::Merge(instance) => {
                if let Some(worktree) = self.worktrees.get_mut(instance) {
                    worktree.is_merged = true;
                }
                if !rewrite.change.files.is_empty() {
                    self.add_change(&rewrite.worktree, rewrite.change);
                }
                return;
            }
            _ => return,
        };
        for number in numbers {
            if let Some(recorded) = self.changes.get_mut(*number) {
                recorded.undone_at = undone_at;
            }
        }
    }

    pub(crate) fn folder(&self, worktree: &Option<Instance>) -> &Folder {
        static UNTOUCHED: Folder = Folder { tree: None, open: Vec::new(), rewrite: None };
        self.folders.get(worktree).unwrap_or(&UNTOUCHED)
    }

    /// The worktree of `instance`, with its number among those of the run.
    pub(crate) fn worktree(&self, instance: &Instance) -> Option<(usize, &Worktree)> {
        self.worktrees.get_full(instance).map(|(number, _, worktree)| (number, worktree))
    }

    pub(crate) fn has_worktrees(&self) -> bool {
        !self.worktrees.is_empty()
    }

    /// The first and the latest tree of each worktree that was not merged.
    pub fn unmerged_trees(&self) -> impl Iterator<Item = &ObjectId> {
        self.unmerged().flat_map(|(instance, checkout)| {
            [&checkout.base].into_iter().chain(&self.folder(&Some(instance.clone())).tree)
        })
    }

    /// The isolated instances whose work has not reached the folder that it was taken from.
    pub fn unmerged(&self) -> impl Iterator<Item = (&Instance, &Checkout)> {
        let unmerged = self.worktrees.iter().filter(|(_, worktree)| !worktree.is_merged);
        unmerged.map(|(instance, worktree)| (instance, &worktree.checkout))
    }

    /// The latest checkpoint of the run's own folder, if it has taken one.
    pub fn checkpoint(&self) -> Option<&ObjectId> {
        self.folder(&None).tree.as_ref()
    }

    /// Those whose side effects began, and whose changes are not recorded.
    pub fn unrecorded(&self) -> impl Iterator<Item = &Author> {
        let isolated = self.unmerged().map(|(instance, _)| Some(instance.clone()));
        [None].into_iter().chain(isolated).flat_map(|worktree| {
            let Folder { open, rewrite, .. } = self.folder(&worktree);
            let merging = rewrite.iter().flat_map(|rewrite| &rewrite.change.by);
            open.iter().map(|editing| &editing.by).chain(merging)
        })
    }

    /// The trees before and after each merge or undo that was cut off.
    pub fn unfinished_rewrites(&self) -> impl Iterator<Item = [ObjectId; 2]> {
        self.folders.values().filter_map(|folder| Some(folder.rewrite.as_ref()?.change.trees()))
    }

    /// Whether a checkpoint has failed, so that some changes may be missing.
    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// In journal order.
    pub fn changes(&self) -> &[RecordedChange] {
        &self.changes
    }

    /// The branch of a run that works in a worktree, once it has one.
    pub fn branch(&self) -> Option<&Branch> {
        self.branch.as_ref()
    }

    /// The numbers of the changes in the run's own folder, or of those that the node or session
    /// `name` made. Where it made none there, they are those in its worktree.
    pub fn select(&self, name: Option<&str>) -> Result<Vec<usize>, NoSelection> {
        let Some(name) = name else { return Ok(self.in_own_folder()) };
        let mut by_folder: IndexMap<&Option<Instance>, Vec<usize>> = IndexMap::new();
        for (number, recorded) in self.changes.iter().enumerate() {
            if recorded.change.by.iter().any(|author| author.is_under(name)) {
                by_folder.entry(&recorded.worktree).or_default().push(number);
            }
        }
        if let Some(numbers) = by_folder.swap_remove(&None) {
            return Ok(numbers);
        }
        // What was merged into another worktree is among the changes of that one.
        let is_outermost = |instance: &Instance| {
            self.worktree(instance)
                .is_none_or(|(_, worktree)| !by_folder.contains_key(&worktree.checkout.from))
        };
        let mut outermost = by_folder.iter().filter_map(|(folder, numbers)| {
            Some((folder.as_ref().filter(|instance| is_outermost(instance))?, numbers))
        });
        match (outermost.next(), outermost.next()) {
            (Some((first, _)), Some(_)) => {
                Err(NoSelection { name: name.to_owned(), first: first.to_string() })
            }
            (only, _) => Ok(only.map(|(_, numbers)| numbers.clone()).unwrap_or_default()),
        }
    }

    fn in_own_folder(&self) -> Vec<usize> {
        (0..self.changes.len()).filter(|number| self.changes[*number].worktree.is_none()).collect()
    }

    /// The trees before and after each change in the run's own folder.
    pub(crate) fn own_steps(&self) -> Vec<[ObjectId; 2]> {
        self.steps(&self.in_own_folder())
    }

    /// The trees before and after each of the changes with these numbers.
    pub fn steps(&self, numbers: &[usize]) -> Vec<[ObjectId; 2]> {
        let changes = numbers.iter().filter_map(|number| self.changes.get(*number));
        changes.map(|recorded| recorded.change.trees()).collect()
    }

    /// The files that each node or session changed. What was merged counts for the isolated instance.
    pub fn lists(&self) -> Vec<ChangeList> {
        self.numbered_lists().into_iter().map(|(list, _)| list).collect()
    }

    /// Each of those lists, with the numbers of its changes.
    pub fn numbered_lists(&self) -> Vec<(ChangeList, Vec<usize>)> {
        let mut groups: IndexMap<_, Vec<usize>> = IndexMap::new();
        for (number, recorded) in self.changes.iter().enumerate() {
            let fate = match &recorded.worktree {
                None if recorded.undone_at.is_some() => Fate::Undone,
                None => Fate::Applied,
                Some(own) if self.worktree(own).is_some_and(|(_, worktree)| worktree.is_merged) => {
                    continue;
                }
                Some(_) => Fate::NotMerged,
            };
            let names =
                IndexSet::<String>::from_iter(recorded.change.by.iter().map(Author::to_string));
            groups.entry((Vec::from_iter(names), fate)).or_default().push(number);
        }
        let lists = groups.into_iter().map(|((by, fate), numbers)| {
            (self.add_up(ChangeList::new(by, fate), &numbers), numbers)
        });
        lists.filter(|(list, _)| !list.files.is_empty()).collect()
    }

    fn add_up(&self, mut list: ChangeList, numbers: &[usize]) -> ChangeList {
        let mut kinds: BTreeMap<&str, ChangeKind> = BTreeMap::new();
        for change in numbers.iter().map(|number| &self.changes[*number].change) {
            list.unlisted = list.unlisted.saturating_add(change.unlisted);
            for ChangedFile { path, kind, .. } in &change.files {
                let kind = match (kinds.remove(path.as_str()), kind) {
                    (Some(ChangeKind::Added), ChangeKind::Deleted) => continue,
                    (Some(ChangeKind::Added), _) => ChangeKind::Added,
                    (Some(ChangeKind::Deleted), ChangeKind::Added) => ChangeKind::Modified,
                    _ => *kind,
                };
                kinds.insert(path, kind);
            }
        }
        list.files
            .extend(kinds.into_iter().map(|(path, kind)| ChangedFile::new(path.into(), kind)));
        list
    }
}
