//! One run of a test.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use zuno_compiler::testing::{Pattern, Test};
use zuno_executor::journal::Discard;
use zuno_executor::state::RunState;
use zuno_executor::{
    Answer, Ask, Engine, Environment, Flags, Refusal, Start, StartOptions, Update,
};
use zuno_schema::config::OnUnavailable;
use zuno_schema::event::{Record, Target};
use zuno_schema::plan::Sealed;
use zuno_schema::test::{StandIn, TestFile};

use super::expected;
use super::offline::{NoCommands, Unthrottled};
use super::player::Player;
use super::scratch::Scratch;
use crate::args::RealCommands;

/// What all tests of one command share.
#[derive(Clone)]
pub(crate) struct Setup {
    pub plan: Sealed,
    pub workspace: PathBuf,
    pub environment: Environment,
    /// Which commands are really run, if any.
    pub real_commands: Option<RealCommands>,
    pub interrupt: CancellationToken,
}

/// A test's run that has ended.
pub(crate) struct TestRun {
    pub(super) player: Arc<Player>,
    pub(super) state: RunState,
    pub(super) records: Vec<Arc<Record>>,
}

/// Why a test's run never began.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoRun {
    #[error("the run is refused: {0}")]
    Refused(#[from] Refusal),
    #[error("the workspace cannot be copied: {0}")]
    Copy(#[from] io::Error),
}

/// Most tests need no copy of the workspace, so each is first run without one.
pub(super) async fn run_test(setup: &Setup, test: Arc<Test>) -> Result<TestRun, NoRun> {
    let Setup { plan, workspace, environment, .. } = setup.clone();
    let engine = Engine::new(environment.clone(), Discard::default()).runner(Arc::new(NoCommands));
    let player = Player::new(plan.clone(), test.clone(), None);
    let offline = run(engine, player, workspace.clone()).await?;
    let needs_a_copy = match setup.real_commands {
        None => false,
        Some(RealCommands::Missing) => offline.lacks_a_command(),
        Some(RealCommands::All) => !offline.player.notes().commands.is_empty(),
    };
    if !needs_a_copy {
        return Ok(offline);
    }
    let copy = tokio::task::spawn_blocking(move || Scratch::new(&plan, &workspace, &environment));
    let scratch = copy.await.map_err(io::Error::from)??;
    let engine =
        Engine::new(setup.environment.clone(), scratch.store()).interrupt(setup.interrupt.clone());
    let player = Player::new(scratch.plan.clone(), test, setup.real_commands);
    Ok(run(engine, player, scratch.workspace.clone()).await?)
}

async fn run(engine: Engine, player: Player, workspace: PathBuf) -> Result<TestRun, Refusal> {
    let (player, mut options) = (Arc::new(player), StartOptions::default());
    let written = &player.test.run;
    (options.inputs, options.only) = (written.inputs.clone(), written.only.clone());
    let mut flags = Flags {
        yes: written.yes,
        fail_fast: written.fail_fast,
        fail_on_denial: written.fail_on_denial,
        ..Flags::default()
    };
    // Where nothing is run, a machine without bubblewrap must not withhold `shell`.
    if player.real_commands.is_none() {
        flags.sandbox_on_unavailable = Some(OnUnavailable::RunUnconfined);
    }
    let start = Start {
        plan: player.plan.clone(),
        workspace,
        agent: written.agent.clone(),
        target: written.workflow.clone().map_or(Target::Agent, Target::Workflow),
        prompt: written.prompt.clone(),
        files: Vec::new(),
        skills: Vec::new(),
        reuse: None,
        dry_run: false,
        flags,
    };
    let engine = engine
        .backend(player.clone())
        .stand_ins(player.clone())
        .admission(|limits| Box::new(Unthrottled(limits)))
        .attended(true);

    let (handle, mut records) = (engine.start_with(start, options), Vec::new());
    while let Some(update) = handle.next().await {
        match update {
            Update::Record(record) => records.push(record),
            // An answer fails only if its ask was withdrawn meanwhile.
            Update::Ask(ask) => _ = handle.answer(ask.id, answer(&player, &ask)).await,
            _ => {}
        }
    }
    Ok(TestRun { state: handle.finish().await?, player, records })
}

/// A test decides approvals. For a permission ask nobody is there, as in CI.
fn answer(player: &Player, ask: &Ask) -> Answer {
    match ask.approval.as_ref().and_then(|approval| player.ruling(&approval.instance.node)) {
        Some(ruling) if ruling.approved => Answer::AllowWithComment(ruling.comment),
        Some(ruling) => Answer::Deny(Some(ruling.comment)),
        None => Answer::Unattended,
    }
}

impl TestRun {
    /// Moves out of `test`, which is the one that was run, the stand-ins that the run never came to.
    pub(crate) fn take_unused(&self, test: &mut TestFile) -> Vec<(String, StandIn)> {
        let (notes, stand_ins) = (self.player.notes(), &self.player.test.stand_ins);
        let used = BTreeSet::from_iter(notes.used.iter().map(|used| &stand_ins[*used].pattern));
        let is_unused = |path: &String| !used.contains(&Pattern::new(&self.player.hops(path)));
        test.given.extract_if(.., |path, _| is_unused(path)).collect()
    }

    /// That each of the workflow's own nodes ends as it has here.
    pub(crate) fn expectations(&self) -> Vec<String> {
        expected::of_nodes(&self.player.plan, &self.state)
    }

    /// Sorts `path` by where its node is written. A child sorts with its parent.
    pub(crate) fn position_of(&self, path: &str) -> Pattern {
        let node = path.split_once('/').map_or(path, |(parent, _)| parent);
        Pattern::new(&self.player.hops(node))
    }

    fn lacks_a_command(&self) -> bool {
        let is_command = |path: &str| {
            self.player.hops(path).last().is_some_and(|hop| hop.node.command().is_some())
        };
        self.player.notes().missing.iter().any(|path| is_command(path))
    }
}
