//! The `workflow` and `council_run` tools.

use zuno_schema::WorkflowName;
use zuno_schema::delegation::Group;
use zuno_schema::event::{Input, NodeResult, Outcome, Status, ToolResult};
use zuno_schema::plan::{Action, Node, Plan};
use zuno_schema::tool::arguments::{CouncilRun, Workflow};
use zuno_tools::Stop;
use zuno_tools::arguments::{invalid, unquote};
use zuno_tools::output::Cap;
use zuno_workflow::complete_inputs;

use super::timing::Timing;
use super::{council, workflow};
use crate::offload;
use crate::session::Call;

pub(super) async fn run_workflow(
    call: &Call<'_, '_>,
    arguments: Workflow,
) -> Result<ToolResult, Stop> {
    let plan = &call.session.run.plan;
    let timing = Timing::new(arguments.background, arguments.report_delivery)?;
    let name = WorkflowName::from(arguments.workflow);
    let Some(wanted) = plan.workflows.get(&name) else {
        return Err(unknown("workflow", &name, plan.workflows.keys().map(|name| name.as_str())));
    };
    let input = if arguments.prompt.trim().is_empty() && !wanted.inputs.is_empty() {
        Input::default()
    } else {
        required("prompt", arguments.prompt)?
    };
    let (own_plan, own_name, mut given) =
        (plan.clone(), name.clone(), arguments.inputs.unwrap_or_default());
    let complete = move || {
        let workflow = &own_plan.workflows[&own_name];
        for (name, schema) in &workflow.inputs {
            if let Some(value) = given.get_mut(name) {
                unquote(value, schema);
            }
        }
        complete_inputs(workflow, given)
    };
    let inputs = offload::blocking(complete).await.map_err(invalid)?;
    let asks_a_person = |node: &&Node| matches!(node.action, Some(Action::Approval(_)));
    // A job does not outlive its process, and an approval may have to.
    if matches!(timing, Timing::Background(_)) && plan.nodes_under(&name).iter().any(asks_a_person)
    {
        return Err(invalid("a workflow with an approval cannot run in the `background`"));
    }
    begin(call, Group::Workflow(&name), &name).await?;

    let (plan, cap) = (plan.clone(), call.session.cap());
    timing
        .run(call, async move |parent| {
            let (outcome, nodes) = workflow::run(&parent, &name, input, inputs, Vec::new()).await;
            let bytes = nodes.iter().map(|node| offload::json_bytes(node.outcome.value())).sum();
            offload::sized(bytes, move || summarize(&plan, &name, outcome, &nodes, cap)).await
        })
        .await
}

/// The workflow's outcome, with every node's result for its output.
fn summarize(
    plan: &Plan,
    name: &WorkflowName,
    outcome: Outcome,
    results: &[NodeResult],
    cap: Cap,
) -> Outcome {
    let sentences = &plan.wording.sentences;
    let workflow = &plan.workflows[name];
    let mut names =
        Vec::from_iter(workflow.nodes.iter().map(|node| (node.id.as_str(), node.doer())));
    let mut reports =
        Vec::from_iter(results.iter().map(|NodeResult { outcome, .. }| match outcome.status {
            Status::Omitted => outcome.status.to_string(),
            _ => outcome.report(sentences, &outcome.text()),
        }));
    if workflow.output.is_some() && outcome.is_completed() {
        names.push(("output", "workflow"));
        reports.push(outcome.text().into_owned());
    }
    let compose = |reports: &[String]| {
        let mut text =
            sentences.workflow_result.fill(&[("workflow", name), ("status", &outcome.status)]);
        for ((id, doer), report) in names.iter().zip(reports) {
            text += "\n\n";
            text += &sentences.node_result.fill(&[("node", id), ("agent", doer), ("text", report)]);
        }
        text
    };
    let frame = outcome.report(sentences, &compose(&vec![String::new(); reports.len()]));
    let cap = cap.shared_by(&reports, &frame);
    let text = compose(&Vec::from_iter(reports.iter().map(|report| cap.keep_ends(report))));
    outcome.with_output(text)
}

pub(super) async fn run_council(
    call: &Call<'_, '_>,
    arguments: CouncilRun,
) -> Result<ToolResult, Stop> {
    let councils = &call.session.run.plan.councils;
    let timing = Timing::new(arguments.background, arguments.report_delivery)?;
    let question = required("question", arguments.question)?;
    let wanted = arguments.preset.as_deref();
    let Some(name) =
        councils.keys().find(|name| wanted.is_none_or(|wanted| wanted == name.as_str()))
    else {
        return Err(unknown(
            "preset",
            wanted.unwrap_or_default(),
            councils.keys().map(|name| name.as_str()),
        ));
    };
    begin(call, Group::Council(name), name).await?;
    timing.run(call, async move |parent| council::run(&parent, name, question).await.0).await
}

async fn begin(call: &Call<'_, '_>, group: Group<'_>, name: &str) -> Result<(), Stop> {
    match call.session.authority.accesses_to_start(group) {
        Ok(accesses) => call.begin_with(name, &accesses).await,
        Err(outsider) => Err(Stop::denied(name, outsider.to_string())),
    }
}

fn required(field: &str, text: String) -> Result<Input, Stop> {
    if text.trim().is_empty() {
        return Err(invalid(format!("`{field}` must not be empty")));
    }
    Ok(Input::new(field, text))
}

fn unknown<'a>(field: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Stop {
    invalid(format!(
        "there is no `{field}` {name}; choose from {}",
        Vec::from_iter(known).join(", ")
    ))
}
