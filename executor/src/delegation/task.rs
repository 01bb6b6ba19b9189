//! The `task` tool: one bounded piece of work for one child.

use serde_json::Value;
use zuno_schema::event::{Cause, Input, Outcome, ToolResult};
use zuno_schema::plan::{Plan, Routing, Sentences};
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Task;
use zuno_schema::{AgentName, SessionId};
use zuno_tools::arguments::{self, invalid};
use zuno_tools::output::abridge;
use zuno_tools::{Access, Stop};

use super::timing::Timing;
use crate::offload;
use crate::run::Run;
use crate::session::{Assignment, Call, Worker, no_inherited_route};

pub(super) async fn run(call: &Call<'_, '_>) -> Result<ToolResult, Stop> {
    let (session, run) = (call.session, call.session.run);
    let plan = run.plan.clone();
    let (task, contract) = call
        .with_arguments(move |text| {
            let task = parse(&plan, text)?;
            let contract = contract(&plan.wording.sentences, &task)?;
            Ok::<_, Stop>((task, contract))
        })
        .await?;
    let timing = Timing::new(task.background, task.report_delivery)?;
    let delegates = &session.authority.agent.delegates;
    let Some(name) = delegates.get(task.agent.as_str()) else {
        let names = list(delegates.iter().map(AgentName::as_str));
        return Err(Stop::denied(
            task.agent,
            format!("it is not one of the agent's delegates ({names})"),
        ));
    };
    let worker = worker(call, name, &task)?;
    call.begin_with(name, &[Access::text(Tool::Task.permission(), name.as_str())]).await?;

    let cause = Cause::Task { caller: call.caller() };
    let input = Input::new("task", contract);
    let mut assignment =
        Assignment::new(cause.clone(), worker, session.authority.child(name), input);
    assignment.intent = task.intent;
    timing
        .run(call, async move |parent| {
            name_the_child(run, &cause, assignment.delegate(&parent).await).await
        })
        .await
}

/// `intent` is only a label, so it is dropped before parsing and can never fail a call. See
/// "Direct child model precedence" in the Zuno orchestration guide.
fn parse(plan: &Plan, text: &str) -> Result<Task, Stop> {
    let mut given = arguments::object(text)?;
    let intent = given.shift_remove("intent");
    match arguments::parse::<Task>(given, &plan.wording.tools[&Tool::Task]) {
        Ok(mut task) => {
            task.intent = intent.as_ref().and_then(Value::as_str).map(abridge);
            Ok(task)
        }
        // The list of expected fields must not offer those that the tool's definition hides.
        Err(Stop::Rejected(problem)) if plan.model_selection.is_none() => {
            Err(Stop::Rejected(problem.replace(", `model`, `effort`", "")))
        }
        Err(stop) => Err(stop),
    }
}

/// What the child is told.
fn contract(sentences: &Sentences, task: &Task) -> Result<String, Stop> {
    let required = [
        ("agent", &task.agent),
        ("objective", &task.objective),
        ("deliverable", &task.deliverable),
        ("instructions", &task.instructions),
        ("success_evidence", &task.success_evidence),
    ];
    if let Some((field, _)) = required.iter().find(|(_, text)| text.trim().is_empty()) {
        return Err(invalid(format!("`{field}` must not be empty")));
    }
    let mut text = sentences.task.fill(&required.map(|(field, text)| (field, text as _)));
    let mut lists = Vec::new();
    if let Some(scope) = &task.scope {
        lists.extend([
            (&sentences.task_include, &scope.include),
            (&sentences.task_exclude, &scope.exclude),
        ]);
    }
    if let Some(rules) = &task.constraints {
        lists.extend([
            (&sentences.task_must, &rules.must),
            (&sentences.task_must_not, &rules.must_not),
        ]);
    }
    for (heading, items) in lists {
        if !items.is_empty() {
            text += &format!("\n\n{}\n- {}", heading.as_str(), items.join("\n- "));
        }
    }
    Ok(text)
}

/// Puts the child's id before its answer, so that the parent can continue it.
async fn name_the_child(run: &Run<'_>, cause: &Cause, outcome: Outcome) -> Outcome {
    let Some(id) = run.state().session_for(cause).map(|(id, _)| id.clone()) else { return outcome };
    let sentence = run.sentences().task_result.clone();
    offload::sized(offload::json_bytes(outcome.value()), move || {
        let text = sentence.fill(&[("session", &id), ("text", &outcome.text())]);
        outcome.with_output(text)
    })
    .await
}

/// The child to continue, or the route of a new one.
fn worker(call: &Call<'_, '_>, name: &AgentName, task: &Task) -> Result<Worker, Stop> {
    let (session, plan) = (call.session, &call.session.run.plan);
    let chosen = chosen_route(plan, name, task)?;
    let Some(id) = task.task_id.as_deref().filter(|id| !id.is_empty()).map(SessionId::from) else {
        let parent = session.state().route().model.clone();
        return match chosen.or_else(|| plan.agents[name].routes.under(&parent)) {
            Some(routing) => Ok(Worker::New(routing)),
            None => Err(Stop::Rejected(no_inherited_route(name, &parent).message)),
        };
    };
    let state = session.run.state();
    let is_own_task =
        |cause: &Cause| matches!(cause, Cause::Task { caller } if caller.session == session.id);
    let Some(child) = state.sessions.get(&id).filter(|child| is_own_task(&child.started.cause))
    else {
        return Err(invalid(format!("`task_id` {id} is not a task that you started")));
    };
    if child.started.agent != *name {
        return Err(invalid(format!("task {id} belongs to `{}`", child.started.agent)));
    }
    let frozen = &child.started.routing.route;
    if let Some(Routing { route, .. }) = chosen
        && (&route.model, &route.reasoning) != (&frozen.model, &frozen.reasoning)
    {
        return Err(invalid(format!(
            "task {id} is frozen on {frozen}; leave out `model` and `effort`"
        )));
    }
    if session.run.activity.is_at_work(&id) {
        return Err(Stop::Rejected(format!("Task {id} is still at work. Wait for its job first.")));
    }
    Ok(Worker::Existing(id))
}

/// The route that the call asks for under the plan's `model_selection`, if it asks for one.
fn chosen_route(plan: &Plan, name: &AgentName, task: &Task) -> Result<Option<Routing>, Stop> {
    if task.model.is_none() && task.effort.is_none() {
        return Ok(None);
    }
    let Some(policy) = &plan.model_selection else {
        return Err(invalid(
            "`model` and `effort` are unknown fields; the host chooses the child's model",
        ));
    };
    let Some(model) = task.model.as_deref() else {
        return Err(invalid("`effort` needs an explicit `model`"));
    };
    if !policy.allowed_models.contains(model) {
        let allowed = list(policy.allowed_models.iter().map(|id| id.as_str()));
        return Err(invalid(format!("`model` {model} is not allowed; choose from {allowed}")));
    }
    let routes =
        plan.agents[name].routes.selectable.iter().filter(|route| route.model.as_str() == model);
    if let Some(route) = routes.clone().find(|route| route.reasoning == task.effort) {
        return Ok(Some(route.clone().into()));
    }
    let declared = list(routes.filter_map(|route| route.reasoning.as_deref()));
    Err(invalid(format!("`effort` must be a variant that {model} declares ({declared})")))
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(names).join(", ")
}
