//! What a conversation begins with: a new run or an earlier one, on config or on a frozen plan.

use std::path::{Path, PathBuf};

use zuno_compiler::{Compilation, Options};
use zuno_diagnostics::text::count;
use zuno_diagnostics::{Severity, render};
use zuno_executor::{Flags, Presence, SavedRun, new_run_id};
use zuno_schema::plan::Sealed;
use zuno_schema::{AgentName, RunId};

use super::link::Setup;
use super::team::Team;
use crate::exit::{CommandError, Exit};

/// How many of the config's warnings are spelt out.
const MAX_WARNINGS: usize = 3;

/// Where a conversation's plans come from.
#[derive(Clone)]
pub(crate) enum Source {
    Config(Box<Options>),
    /// With the primary agent, if it is not the plan's own.
    Plan(Sealed, Option<AgentName>),
}

/// What holds for every conversation of a front end.
#[derive(Clone)]
pub(crate) struct Host {
    pub state_folder: PathBuf,
    pub flags: Flags,
    pub presence: Presence,
}

pub(crate) struct Opening {
    pub setup: Setup,
    /// The team that the run is on.
    pub(super) in_force: Team,
    /// The team of its next turn.
    pub team: Team,
    pub(super) warnings: Vec<String>,
}

impl Host {
    /// A new conversation. `check` sees the compilation first, and may refuse it.
    pub(crate) fn begin(
        &self,
        source: Source,
        workspace: &Path,
        check: impl FnOnce(&Compilation) -> Result<(), CommandError>,
    ) -> Result<Opening, CommandError> {
        let mut warnings = Vec::new();
        let team = match source {
            Source::Plan(plan, agent) => Team::of_plan(plan, agent)?,
            Source::Config(options) => {
                let options = Options { folder: workspace.to_owned(), ..*options };
                let compilation = zuno_compiler::compile(&options);
                check(&compilation)?;
                warnings = warnings_of(&compilation);
                Team::of_config(options, &compilation)?
            }
        };
        let setup = self.setup(workspace.to_owned(), new_run_id(jiff::Timestamp::now()));
        Ok(Opening { setup, in_force: team.clone(), team, warnings })
    }

    /// Goes on with `run`. It keeps its plan, unless `source` is another plan or has compile flags.
    pub(crate) fn go_on(
        &self,
        run: SavedRun,
        source: Source,
        check: impl FnOnce(&Compilation) -> Result<(), CommandError>,
    ) -> Result<Opening, CommandError> {
        let (id, workspace) =
            (run.state.started.run.clone(), PathBuf::from(&run.state.started.workspace));
        let refuse =
            |why: &str| Err(CommandError::new(format!("run {id} {why}")).exit(Exit::Refused));
        if run.live {
            return refuse("is in use by another process");
        }
        if run.state.primary().is_none() {
            return refuse("has no primary agent to talk to; `zuno resume` goes on with it");
        }
        let mut warnings = Vec::new();
        let (in_force, team) = match source {
            Source::Plan(plan, agent) => {
                let own = Team::of_plan(run.plan.clone(), Some(run.state.agent().clone()))?;
                let kept = Some(own.agent.clone()).filter(|agent| plan.agents.contains_key(agent));
                (own, Team::of_plan(plan, agent.or(kept))?)
            }
            Source::Config(options) => {
                let options = Options { folder: workspace.clone(), ..*options };
                check(&zuno_compiler::compile(&options))?;
                let (own, note) = Team::of_run(&run, options.clone())?;
                match own.with_flags(&options)? {
                    Some(wanted) => (own, wanted),
                    None => {
                        warnings.extend(note);
                        (own.clone(), own)
                    }
                }
            }
        };
        for (session, state) in &run.state.sessions {
            if let Some((_, call)) = state.uncertain_call() {
                warnings.push(format!(
                    "whether `{call}` of {session} took effect is unknown; it is not made again"
                ));
            }
        }
        let setup = Setup { history: run.records, ..self.setup(workspace, id) };
        Ok(Opening { setup, in_force, team, warnings })
    }

    fn setup(&self, workspace: PathBuf, run: RunId) -> Setup {
        let Self { state_folder, flags, presence } = self.clone();
        Setup { state_folder, workspace, flags, presence, run, history: Vec::new() }
    }
}

fn warnings_of(compilation: &Compilation) -> Vec<String> {
    let mut findings = compilation.diagnostics.clone();
    findings.retain(|finding| finding.severity == Severity::Warning);
    let more = findings.len().saturating_sub(MAX_WARNINGS);
    findings.truncate(MAX_WARNINGS);
    let mut lines =
        Vec::from_iter(render::short(&findings, &compilation.sources).lines().map(str::to_owned));
    if more > 0 {
        lines.push(format!("`zuno check` shows {}", count(more, "more warning")));
    }
    lines
}
