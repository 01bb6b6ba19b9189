//! Runs one target, as an ordinary run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zuno_executor::admission::Admission;
use zuno_executor::state::RunState;
use zuno_executor::{Engine, Flags, Handle, Resume, Start, StartOptions, Update};
use zuno_schema::event::{ObjectId, Ruling};
use zuno_schema::{RunId, SessionId};

use crate::clone::clone;
use crate::item::{Item, Problem, paying_sessions};
use crate::limits::Layered;
use crate::list::{Source, Target};
use crate::number::TargetNumber;
use crate::order::Definition;
use crate::round::{Decisions, Round};

/// The work on one target in one round.
pub struct Job<'a> {
    definition: &'a Definition,
    round: &'a Round,
    number: TargetNumber,
}

/// How a job ended.
#[non_exhaustive]
pub struct Ended {
    /// For the batch's book.
    pub item: Item,
    /// The run's last state, unless it was refused.
    pub state: Option<RunState>,
}

impl From<Item> for Ended {
    fn from(item: Item) -> Self {
        Self { item, state: None }
    }
}

impl<'a> Job<'a> {
    /// `number` must be that of one of the order's targets.
    pub fn new(definition: &'a Definition, round: &'a Round, number: TargetNumber) -> Self {
        Self { definition, round, number }
    }

    /// The id that its run has, or will have.
    pub fn run_id(&self) -> RunId {
        self.definition.order.run_id(self.number)
    }

    /// What it works on.
    pub fn target(&self) -> &'a Target {
        self.definition.order.target(self.number)
    }

    /// The target's folder, or a new clone in `parent` with its commit, which is `pinned` if given.
    pub async fn workspace(
        &self,
        parent: &Path,
        pinned: Option<&ObjectId>,
    ) -> Result<(PathBuf, Option<ObjectId>), Problem> {
        let name = self.target().name();
        match &self.target().source {
            Source::Folder(folder) => {
                let found = folder.read_dir().and_then(|_| folder.canonicalize());
                let cannot =
                    |error| Problem::new(format!("cannot enter `{}`: {error}", folder.display()));
                Ok((found.map_err(cannot)?, None))
            }
            Source::Git { url, reference } => {
                let cloned = clone(url, reference.as_deref(), pinned, parent).await;
                let cannot = |error| Problem::new(format!("cannot clone `{name}`: {error}"));
                cloned.map(|(folder, commit)| (folder, Some(commit))).map_err(cannot)
            }
        }
    }

    /// Starts the run in `workspace`, under the `shared` limits. `watch` gets each update.
    pub async fn start(
        &self,
        engine: Engine,
        shared: Arc<dyn Admission>,
        workspace: PathBuf,
        reuse: Option<RunId>,
        watch: impl FnMut(&Update),
    ) -> Ended {
        let (Definition { order, plan, attachments }, target) = (self.definition, self.target());
        let mut options = StartOptions::default();
        options.id = Some(self.run_id());
        options.only = order.only.clone();
        options.inputs = order.inputs.clone();
        options.inputs.extend(target.inputs.clone());
        options.contents = order.files.iter().cloned().zip(attachments.iter().cloned()).collect();
        let start = Start {
            plan: plan.clone(),
            workspace,
            agent: order.agent.clone(),
            target: order.work.clone(),
            prompt: target.prompt.clone().or_else(|| order.prompt.clone()),
            files: order.files.clone(),
            skills: order.skills.clone(),
            reuse,
            dry_run: order.dry_run,
            flags: self.flags(),
        };
        let engine =
            self.with_limits(engine, shared, HashSet::new()).in_worktree(order.in_worktree);
        follow(engine.start_with(start, options), None, watch).await
    }

    /// Goes on with the run from its `earlier` state, with those `decisions` that are about it.
    pub async fn resume(
        &self,
        engine: Engine,
        shared: Arc<dyn Admission>,
        earlier: &RunState,
        decisions: &Decisions,
        watch: impl FnMut(&Update),
    ) -> Ended {
        let Decisions { approve, reject, comment, retry, skip } =
            decisions.for_item(&Item::of_run(earlier));
        let ruling = |approved| Ruling::new(approved, comment.clone());
        let mut rulings = Vec::from_iter(approve.into_iter().map(|path| (path, ruling(true))));
        rulings.extend(reject.into_iter().map(|path| (path, ruling(false))));
        let resume = Resume {
            run: self.run_id(),
            text: None,
            files: Vec::new(),
            session: None,
            retry,
            skip,
            flags: self.flags(),
        };
        let engine = self.with_limits(engine, shared, paying_sessions(earlier).cloned().collect());
        follow(engine.resume_with(resume, rulings), Some(earlier), watch).await
    }

    /// Puts the run under the `shared` limits. The `counted` sessions are not charged again.
    fn with_limits(
        &self,
        engine: Engine,
        shared: Arc<dyn Admission>,
        counted: HashSet<SessionId>,
    ) -> Engine {
        let borrows_cost_limit = self.flags().max_cost.is_some();
        engine.admission(move |own| {
            let (shared, counted) = (shared.clone(), counted.clone().into());
            Box::new(Layered { own, shared, counted, borrows_cost_limit })
        })
    }

    fn flags(&self) -> Flags {
        let (settings, own) = (&self.round.settings, &self.definition.plan.limits.budget);
        // With a cost budget of its own, a run refuses models whose cost could not be counted.
        let max_cost = if own.max_cost.is_none() { settings.budget.max_cost } else { None };
        Flags {
            max_cost,
            fail_fast: settings.fail_fast,
            yes: settings.yes,
            sandbox_on_unavailable: settings.sandbox_on_unavailable,
            fail_on_denial: settings.fail_on_denial,
            ..Flags::default()
        }
    }
}

async fn follow(
    handle: Handle,
    earlier: Option<&RunState>,
    mut watch: impl FnMut(&Update),
) -> Ended {
    while let Some(update) = handle.next().await {
        watch(&update);
    }
    match handle.finish().await {
        Ok(state) => Ended { item: Item::of_run(&state), state: Some(state) },
        Err(refusal) => Item::of_problem(refusal.into(), earlier).into(),
    }
}
