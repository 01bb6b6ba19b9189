//! Sets up all that a run can reach, so that its `Run` can be built whole.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use zuno_providers::credentials::{References, inheritable};
use zuno_providers::{ConnectError, Http};
use zuno_schema::delegation::Group;
use zuno_schema::event::{Event, Input, RunWorktree, Settings};
use zuno_schema::mask::Mask;
use zuno_schema::plan::{self, CommandSandbox, Plan, Sealed};
use zuno_schema::{RunId, SessionId};
use zuno_tools::mcp::{ServerSettings, Servers, ServersError};
use zuno_tools::{Objection, Surroundings, Workspace};

use super::checks::{self, Goal, Needs};
use super::run_worktree::{self, UnstartedFolder, Workplace};
use super::seams::{Launch, Seams};
use super::services;
use crate::activity::Activity;
use crate::admission::Limits;
use crate::ask::{Answer, Answered};
use crate::backend::{Backend, DryRun};
use crate::checkpoints::Checkpoints;
use crate::offload;
use crate::recorder::{Recorder, Warning};
use crate::refusal::Refusal;
use crate::reuse::Reusable;
use crate::run::{Run, Services, Tools};
use crate::update::Update;
use crate::verify::Verified;

/// A run that has passed every check, and has started nothing yet.
pub(super) struct Checked {
    run: RunId,
    plan: Verified,
    goal: Goal,
    workspace: Arc<Workspace>,
    own_sandboxes: Vec<(CommandSandbox, Arc<Workspace>)>,
    backend: Arc<dyn Backend>,
    /// The same as `backend`, if that is the plan's providers.
    http: Option<Arc<Http>>,
    servers: Vec<ServerSettings>,
    services: Services,
    mask: Arc<Mask>,
    needs: Needs,
}

impl Checked {
    /// The credentials of the run's `earlier_plans` stay masked and withheld. This blocks.
    pub(super) fn new(
        seams: &Seams,
        plan: Verified,
        run: &RunId,
        root: PathBuf,
        goal: Goal,
        input: &Input,
        earlier_plans: &[Verified],
    ) -> Result<Self, Refusal> {
        let sandbox = plan::Sandbox {
            on_unavailable: goal.settings.sandbox_on_unavailable,
            ..plan.sandbox.clone()
        };
        let references = References::new(&seams.environment, &root);
        let surroundings =
            surroundings(seams, run, references, earlier_plans.iter().chain([&plan]));
        let mask = surroundings.mask.clone();
        let workspace = Arc::new(Workspace::open(
            root.clone(),
            &sandbox,
            surroundings.clone(),
            seams.runner.clone(),
        ));
        let mut needs = checks::check(&plan, &workspace, &goal, input)?;
        needs.warnings.extend(workspace.ignored_grants().map(Warning::from));
        let mut own_sandboxes: Vec<(CommandSandbox, Arc<Workspace>)> = Vec::new();
        for command in &needs.commands {
            let mut used = workspace.clone();
            if let Some(own) = &command.sandbox {
                if own_sandboxes.iter().any(|(known, _)| known == own) {
                    continue;
                }
                used = Arc::new(
                    workspace.with_sandbox(&command.sandbox_in(&sandbox), surroundings.clone()),
                );
                needs.warnings.extend(used.ignored_grants().map(Warning::from));
                own_sandboxes.push((own.clone(), used.clone()));
            }
            needs.warnings.extend(checks::check_confinement(&used, command, &goal, &plan)?);
        }
        if seams.starts_programs() && checks::has_worktrees(&goal, &plan) {
            workspace.git().map_err(Refusal::Worktree)?;
            let all = [&workspace].into_iter().chain(own_sandboxes.iter().map(|(_, own)| own));
            needs.warnings.extend(
                all.filter_map(|sandboxed| sandboxed.gap_in_isolation()).map(Warning::from),
            );
        }

        let mut backend = seams.backend.clone();
        if goal.dry_run {
            backend = Some(Arc::new(DryRun(Sealed::clone(&plan))));
            needs.approval = None;
            for name in std::mem::take(&mut needs.servers) {
                let message = format!(
                    "a dry run does not start MCP server `{name}`, so its tools are not shown"
                );
                needs.warnings.push(message.into());
            }
        }
        if seams.stand_ins.is_some() {
            needs.servers.clear();
        }
        let called = if backend.is_none() { Vec::from_iter(&needs.models) } else { Vec::new() };
        checks::require_references(&plan, references, called.iter().copied(), &needs.servers)?;
        let (backend, http): (Arc<dyn Backend>, _) = match backend {
            Some(backend) => (backend, None),
            None => {
                let http = Http::connect(&plan, called, references, mask.clone());
                let http = Arc::new(http.map_err(|error| connection_refusal(error, &mask))?);
                (http.clone(), Some(http))
            }
        };
        let servers = server_settings(&plan, &needs, references)?;
        if goal.dry_run || seams.stand_ins.is_some() {
            needs.tools.clear();
        }
        let services = services::prepare(&plan, &needs.tools, references)?;
        let run = run.clone();
        Ok(Self {
            run,
            plan,
            goal,
            workspace,
            own_sandboxes,
            backend,
            http,
            servers,
            services,
            mask,
            needs,
        })
    }

    /// Gets the approval that the run needs, fetches its tokens, checks out its worktree, and starts
    /// its MCP servers.
    pub(super) async fn prepare(self, launch: &Launch) -> Result<Prepared, Refusal> {
        let Self {
            run,
            plan,
            goal,
            mut workspace,
            own_sandboxes,
            backend,
            http,
            servers: settings,
            services,
            mask,
            needs,
        } = self;
        let approval = match goal.group().zip(needs.approval) {
            Some((group, objection)) => Some(approve(launch, &goal, group, objection).await?),
            None => None,
        };
        if let Some(http) = http {
            http.authenticate().await.map_err(|error| connection_refusal(error, &mask))?;
        }
        let runs = launch.seams.store.local_folder().map(PathBuf::from);
        let (mut unstarted, mut worktree) = (UnstartedFolder::default(), None);
        // Checkpoints are kept in the run's folder, so a store without a local folder gets none.
        let is_on = !plan.without_checkpoints && runs.is_some();
        let mut checkpoints = Checkpoints::new(workspace.clone(), runs.clone(), is_on);
        checkpoints.precede_ends = launch.seams.store.spans_disks();
        match goal.place {
            Workplace::Workspace => {}
            Workplace::NewWorktree => {
                unstarted.folder = runs.map(|runs| runs.join(run.as_str()));
                let made =
                    run_worktree::create(&mut checkpoints, &workspace, &run, &unstarted).await;
                (workspace, worktree) =
                    made.map(|(moved, made)| (moved, Some(made))).map_err(Refusal::Worktree)?;
            }
            Workplace::Worktree(last) => {
                let reopened = run_worktree::reopen(&mut checkpoints, &run, last).await;
                workspace = reopened.map_err(Refusal::Worktree)?;
            }
        }
        let mut servers = Servers::new(plan.wording.sentences.tool_union.clone());
        let stand_ins = launch.seams.stand_ins.clone();
        if let Some(stand_ins) = &stand_ins {
            for server in plan.mcp.keys() {
                servers.add_unstarted(server, stand_ins.tools(server));
            }
        }
        if let Err(error) =
            servers.start(settings, &workspace, plan.limits.mcp_connections.count()).await
        {
            servers.shut_down().await;
            return Err(match error {
                ServersError::Server(server, problem) => {
                    Refusal::Mcp { server, problem: mask.error(&problem.to_string()) }
                }
                other => Refusal::Thread(std::io::Error::other(other)),
            });
        }
        let asks = launch.seams.is_attended.then(|| launch.link.asks.clone());
        Ok(Prepared {
            plan,
            settings: goal.settings,
            backend,
            tools: Tools {
                workspace,
                checkpoints,
                own_sandboxes,
                servers,
                services,
                asks,
                stand_ins,
            },
            worktree,
            _unstarted: unstarted,
            mask,
            reusable: None,
            retries: HashSet::new(),
            findings: Findings { warnings: needs.warnings, approval },
        })
    }
}

pub(super) fn surroundings<'a>(
    seams: &Seams,
    run: &RunId,
    references: References<'_>,
    plans: impl Iterator<Item = &'a Verified>,
) -> Surroundings {
    let mut all = Surroundings::default();
    all.environment = seams.environment.clone();
    all.inherited =
        all.environment.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    for plan in plans {
        let allowed = inheritable(&all.environment, plan);
        all.inherited.retain(|variable| allowed.contains(variable));
        all.mask = Arc::new(all.mask.with(references.secrets(plan)));
        all.credential_files.extend(references.files(plan));
    }
    all.journals = seams.store.local_folder().map(PathBuf::from);
    // It is kept with the journal, so that a resumed session finds its files again.
    all.scratch = all.journals.as_ref().map(|runs| runs.join(run.as_str()).join("tmp"));
    all
}

fn connection_refusal(error: ConnectError, mask: &Mask) -> Refusal {
    match error {
        ConnectError::Endpoint(model, problem) => {
            Refusal::Connection { model, problem: mask.error(&problem.to_string()) }
        }
        other => Refusal::Http(other.to_string()),
    }
}

fn server_settings(
    plan: &Plan,
    needs: &Needs,
    references: References<'_>,
) -> Result<Vec<ServerSettings>, Refusal> {
    let of_server = |name: &zuno_schema::ServerName| {
        ServerSettings::new(name.clone(), &plan.mcp[name], |template| references.fill(template))
            .map_err(|lack| Refusal::Missing(vec![format!("{lack} for MCP server `{name}`")]))
    };
    needs.servers.iter().map(of_server).collect()
}

/// A person's approval to run a workflow or a council, which is yet to be journaled.
struct Approval {
    answered: Answered,
    event: Option<Event>,
}

async fn approve(
    launch: &Launch,
    goal: &Goal,
    group: Group<'_>,
    objection: Objection,
) -> Result<Approval, Refusal> {
    let (link, tool) = (&launch.link, group.tool().name());
    let ask = link.asks.draft(&goal.agent, tool, group.to_string(), objection);
    let (resource, reason) = (ask.resource.clone(), ask.reason.clone());
    if launch.seams.is_attended {
        let show = |ask| link.outbox.add([Update::Ask(Box::new(ask))]);
        let withdraw = |id| link.outbox.add([Update::AskWithdrawn(id)]);
        if let Some(answered) = link.asks.put(ask, show, withdraw).await {
            if matches!(
                answered.answer,
                Answer::Allow | Answer::AllowWithComment(_) | Answer::AllowAlways
            ) {
                return Ok(Approval { event: answered.event(None, tool, &resource), answered });
            }
            answered.acknowledge();
        }
    }
    Err(Refusal::NotApproved { agent: goal.agent.clone(), target: group.to_string(), reason })
}

/// Everything of a `Run` but its recorder.
pub(super) struct Prepared {
    pub plan: Verified,
    pub settings: Settings,
    backend: Arc<dyn Backend>,
    tools: Tools,
    /// The worktree that was made for a new run.
    pub worktree: Option<RunWorktree>,
    _unstarted: UnstartedFolder,
    pub mask: Arc<Mask>,
    pub reusable: Option<Reusable>,
    /// Sessions whose uncertain call may be made again.
    pub retries: HashSet<SessionId>,
    pub findings: Findings,
}

/// The warnings and the approval from the checks, which are recorded once the journal is open.
pub(super) struct Findings {
    pub warnings: Vec<Warning>,
    approval: Option<Approval>,
}

impl Prepared {
    /// Takes those results of an earlier run that still hold for the user's files, which are at
    /// `commit`. Returns what a person should know of them.
    pub(super) async fn adopt(
        &mut self,
        launch: &Launch,
        mut reusable: Reusable,
        commit: Option<String>,
    ) -> Vec<String> {
        let (store, workspace) =
            (launch.seams.store.clone(), self.tools.checkpoints.workspace.clone());
        let examine = move || (reusable.examine(&*store, &workspace, commit.as_deref()), reusable);
        let (warnings, reusable) = offload::blocking(examine).await;
        self.reusable = Some(reusable);
        warnings
    }

    pub(super) fn into_run<'r>(self, seams: &Seams, recorder: &'r Recorder) -> (Run<'r>, Findings) {
        let Self { plan, settings, backend, tools, reusable, retries, findings, .. } = self;
        let limits = Limits::new(&plan, settings.budget.clone(), recorder.state().charge());
        let (admission, clock) = ((seams.admission)(limits), seams.clock.clone());
        let activity = Activity::new(retries);
        let presence = seams.presence;
        (
            Run {
                plan,
                settings,
                recorder,
                admission,
                backend,
                tools,
                clock,
                activity,
                reusable,
                presence,
            },
            findings,
        )
    }

    /// Shuts down what was started, for a run that is refused after it was prepared.
    pub(super) async fn abandon(self) {
        shut_down(self.tools).await;
    }
}

impl Findings {
    pub(super) async fn record(self, launch: &Launch, run: &Run<'_>) {
        let recorder = run.recorder;
        if let Some(Approval { answered, event: Some(event) }) = self.approval {
            let synced = recorder.writer.synced(recorder.record_small(None, event));
            if let Some(Ok(())) = launch.link.stop().run_until_cancelled(synced).await {
                answered.acknowledge();
            }
        }
        for warning in self.warnings {
            recorder.warn(warning);
        }
        run.report_servers();
        for (server, tools) in run.tools.servers.listings() {
            let tools = tools.iter().map(|tool| tool.identity()).collect();
            recorder.record_small(None, Event::McpConnected { server: server.clone(), tools });
        }
    }
}

/// Lets the MCP servers exit, and removes a temporary folder that is not kept with the run.
pub(super) async fn shut_down(tools: Tools) {
    tools.servers.shut_down().await;
    tools.checkpoints.close().await;
    offload::blocking(move || drop((tools.services, tools.workspace, tools.own_sandboxes))).await;
}
