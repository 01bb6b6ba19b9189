//! The `workflow` and `council_run` tools, and what all delegating tools share.

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use zuno_schema::delegation::Group;
use zuno_schema::event::{Delivery, FailureKind, Input, NodeResult, Outcome, ToolResult};
use zuno_schema::permission::Action;
use zuno_schema::plan::{Agent, Plan};
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, CouncilName, WorkflowName};

use super::arguments::spec;
use super::call::{Call, Effect, Stop};
use crate::authority::Authority;
use crate::gate::{Access, Gate};
use crate::run::Setup;
use crate::session::Parent;
use zuno_providers::ToolSpec;

/// Runs a configured workflow, whose agents and order are fixed, and returns each node's output.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Workflow {
    /// The workflow to run.
    workflow: String,
    /// What it should work on. Every node receives this.
    prompt: String,
    /// A short label for people.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Returns a job id at once.
    background: Option<bool>,
    /// With `background`: `nextStep` (default) wakes you with the report, `quiet` only stores it.
    report_delivery: Option<Delivery>,
}

/// Has several agents assess one question independently, and returns a synthesis of their reports.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct CouncilRun {
    /// The question, with all the context that the seats need.
    question: String,
    /// The council to convene.
    preset: Option<String>,
    /// A short label for people.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Returns a job id at once.
    background: Option<bool>,
    /// With `background`: `nextStep` (default) wakes you with the report, `quiet` only stores it.
    report_delivery: Option<Delivery>,
}

pub(super) fn workflow_spec(setup: &Setup, authority: &Authority<'_>) -> ToolSpec {
    let gate = Gate::new(setup, authority);
    let mut spec = spec::<Workflow>(Tool::Workflow);
    let mut names = Vec::new();
    for (name, workflow) in &setup.plan.workflows {
        let needed = accesses_of_workflow(&setup.plan, authority.agent, name);
        if needed.is_ok_and(|needed| {
            gate.judge(&needed, None).is_none_or(|it| it.action != Action::Deny)
        }) {
            let nodes =
                workflow.nodes.iter().map(|node| node.description.as_deref().unwrap_or(&node.id));
            spec.description += &format!("\n- {name}: {}", Vec::from_iter(nodes).join("; "));
            names.push(name);
        }
    }
    spec.parameters["properties"]["workflow"]["enum"] = json!(names);
    spec
}

pub(super) fn council_spec(setup: &Setup) -> ToolSpec {
    let mut spec = spec::<CouncilRun>(Tool::CouncilRun);
    spec.parameters["properties"]["preset"]["enum"] =
        json!(Vec::from_iter(setup.plan.councils.keys()));
    spec
}

/// What running a workflow takes, or which of its agents is no delegate.
pub(crate) fn accesses_of_workflow(
    plan: &Plan,
    caller: &Agent,
    name: &WorkflowName,
) -> Result<Vec<Access>, String> {
    accesses(
        caller,
        Group::Workflow(name),
        plan.workflows[name].nodes.iter().map(|node| &node.agent),
    )
}

pub(crate) fn accesses_of_council(
    plan: &Plan,
    caller: &Agent,
    name: &CouncilName,
) -> Result<Vec<Access>, String> {
    accesses(caller, Group::Council(name), plan.councils[name].seats.iter())
}

fn accesses<'p>(
    caller: &Agent,
    group: Group<'_>,
    agents: impl Iterator<Item = &'p AgentName>,
) -> Result<Vec<Access>, String> {
    let needed = group.requirements(agents.map(AgentName::as_str), &caller.delegates);
    let needed = needed.map_err(|outsider| outsider.to_string())?;
    Ok(needed.into_iter().map(|needed| Access::text(needed.permission, needed.resource)).collect())
}

pub(super) async fn workflow(call: &Call<'_, '_>, arguments: Workflow) -> Result<ToolResult, Stop> {
    let run = call.session.run;
    let timing = Timing::new(arguments.background, arguments.report_delivery)?;
    let input = required("prompt", arguments.prompt)?;
    let name = WorkflowName::from(arguments.workflow);
    if !run.plan.workflows.contains_key(&name) {
        return Err(unknown("workflow", &name, run.plan.workflows.keys()).into());
    }
    begin(call, &name, accesses_of_workflow(&run.plan, call.session.authority.agent, &name))
        .await?;
    launch(call, timing, move |parent| {
        async move {
            let (outcome, nodes) = crate::workflow::run(run, &parent, &name, &input).await;
            let section = |(node, NodeResult { id, outcome, .. }): (
                &zuno_schema::plan::Node,
                &NodeResult,
            )| {
                format!("\n\n### {id} ({})\n{}", node.agent, report(outcome))
            };
            let sections: String =
                run.plan.workflows[&name].nodes.iter().zip(&nodes).map(section).collect();
            Outcome {
                output: format!("Workflow `{name}`: {}.{sections}", outcome.status).into(),
                ..outcome
            }
        }
        .boxed_local()
    })
    .await
}

pub(super) async fn council(
    call: &Call<'_, '_>,
    arguments: CouncilRun,
) -> Result<ToolResult, Stop> {
    let run = call.session.run;
    let timing = Timing::new(arguments.background, arguments.report_delivery)?;
    let input = required("question", arguments.question)?;
    let mut names = run.plan.councils.keys();
    let Some(name) =
        names.find(|name| arguments.preset.as_ref().is_none_or(|wanted| wanted == name.as_str()))
    else {
        return Err(unknown(
            "preset",
            &arguments.preset.unwrap_or_default(),
            run.plan.councils.keys(),
        )
        .into());
    };
    begin(call, name, accesses_of_council(&run.plan, call.session.authority.agent, name)).await?;
    launch(call, timing, move |parent| {
        async move { crate::council::run(run, &parent, name, &input).await.0 }.boxed_local()
    })
    .await
}

fn required(field: &str, text: String) -> Result<Input, String> {
    match text.trim() {
        "" => Err(format!("Invalid arguments: `{field}` must not be empty.")),
        _ => Ok(Input::new(field, text)),
    }
}

fn unknown<'p, Name: AsRef<str> + 'p>(
    field: &str,
    name: &str,
    known: impl Iterator<Item = &'p Name>,
) -> String {
    format!(
        "Invalid arguments: there is no `{field}` {name}; choose from {}.",
        Vec::from_iter(known.map(AsRef::as_ref)).join(", ")
    )
}

async fn begin(
    call: &Call<'_, '_>,
    name: &str,
    needed: Result<Vec<Access>, String>,
) -> Result<(), Stop> {
    let needed = needed.map_err(|reason| call.deny(name.to_owned(), reason))?;
    call.begin(name, &needed, Effect::None).await
}

pub(super) enum Timing {
    Foreground,
    Background(Delivery),
}

impl Timing {
    pub(super) fn new(
        background: Option<bool>,
        delivery: Option<Delivery>,
    ) -> Result<Self, String> {
        match (background, delivery) {
            (Some(true), delivery) => Ok(Self::Background(delivery.unwrap_or_default())),
            (_, None) => Ok(Self::Foreground),
            (_, Some(_)) => {
                Err("Invalid arguments: `reportDelivery` is only for `background` work.".to_owned())
            }
        }
    }
}

/// Runs children under the calling session. In the foreground the call settles only once they
/// have drained.
pub(super) async fn launch<'a>(
    call: &Call<'_, 'a>,
    timing: Timing,
    work: impl FnOnce(Parent<'a>) -> LocalBoxFuture<'a, Outcome>,
) -> Result<ToolResult, Stop> {
    let session = call.session;
    let parent = Parent { cancel: session.cancel.child(), ..session.as_parent(call.number) };
    if let Timing::Background(delivery) = timing {
        let job = session.start_job(call.number, delivery, parent.cancel.clone(), work(parent));
        let then = match delivery {
            Delivery::NextStep => "Its report will reach you when it ends.",
            Delivery::Quiet => "Use the `job` tool to get its result.",
        };
        return Ok(ToolResult::ok(format!("jobID: {job}\nThe job is queued. {then}")));
    }
    let outcome = work(parent).await;
    if let Some(failure) = &outcome.error {
        // These leave the call open, so that a resume goes on with the same children.
        session.cancel.check().and(session.run.proceed())?;
        if failure.kind == FailureKind::Uncertain {
            return Err(failure.clone().into());
        }
    }
    Ok(ToolResult { is_error: !outcome.is_completed(), ..ToolResult::ok(report(&outcome)) })
}

/// An outcome as a parent model reads it.
pub(crate) fn report(outcome: &Outcome) -> String {
    match &outcome.error {
        Some(error) => format!("Status: {} ({error})\n{}", outcome.status, outcome.text())
            .trim_end()
            .to_owned(),
        None => outcome.text().into_owned(),
    }
}
