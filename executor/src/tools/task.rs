//! The `task` tool: one bounded piece of work for one child.

use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use zuno_schema::event::{Caller, Cause, Delivery, Input, Outcome, ToolResult};
use zuno_schema::permission::Action;
use zuno_schema::plan::Routing;
use zuno_schema::tool::Tool;
use zuno_schema::{AgentName, SessionId};

use super::arguments;
use super::call::{Call, Effect, Stop};
use super::delegate::{Timing, launch};
use crate::authority::Authority;
use crate::gate::{Access, Gate};
use crate::run::Setup;
use crate::session::{Assignment, Worker, no_inherited_route};
use zuno_providers::ToolSpec;

/// Delegates one bounded task to a child agent, which sees nothing of this conversation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    /// The agent to delegate to.
    agent: String,
    /// The outcome to reach, in a sentence.
    objective: String,
    /// What the child must hand back.
    deliverable: String,
    /// How to go about it, with the paths and facts that the child needs.
    instructions: String,
    /// What would show that it succeeded.
    success_evidence: String,
    /// Paths to stay in, and to stay out of.
    scope: Option<Scope>,
    /// Rules for the child.
    constraints: Option<Constraints>,
    /// A short label for people. It does not replace `objective`.
    intent: Option<String>,
    /// Continues the earlier child with this id, which keeps its history and its model.
    task_id: Option<String>,
    /// Returns a job id at once. Only for when you have other work to do meanwhile.
    background: Option<bool>,
    /// With `background`: `nextStep` (default) wakes you with the report, `quiet` only stores it.
    #[serde(rename = "reportDelivery")]
    report_delivery: Option<Delivery>,
    /// The child's model, in place of its usual one.
    model: Option<String>,
    /// A variant of `model`.
    effort: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Scope {
    include: Vec<String>,
    exclude: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Constraints {
    must: Vec<String>,
    must_not: Vec<String>,
}

fn access(agent: &str) -> Access {
    Access::text(Tool::Task.permission(), agent)
}

/// The schema lists only the caller's delegates, and `model` and `effort` only under the policy.
pub(super) fn spec(setup: &Setup, authority: &Authority<'_>) -> ToolSpec {
    let gate = Gate::new(setup, authority);
    let is_open = |name: &&AgentName| {
        gate.judge(&[access(name)], None).is_none_or(|it| it.action != Action::Deny)
    };
    let delegates: Vec<_> = authority.agent.delegates.iter().filter(is_open).collect();
    let mut spec = arguments::spec::<Task>(Tool::Task);
    let example = json!({
        "agent": delegates.iter().find(|name| name.as_str() == "explorer").or(delegates.first()),
        "objective": "Find where retries are decided",
        "deliverable": "The functions, with paths",
        "instructions": "Start at src/.",
        "success_evidence": "Each claim cites a line",
    });
    spec.description += &format!("\nExample: {example}\nAgents:");
    spec.description.extend(
        delegates
            .iter()
            .map(|name| format!("\n- {name}: {}", setup.plan.agents[*name].description)),
    );

    let properties = &mut spec.parameters["properties"];
    if !delegates.is_empty() {
        properties["agent"]["enum"] = json!(delegates);
    }
    match (&setup.plan.model_selection, properties.as_object_mut()) {
        (Some(policy), Some(properties)) => {
            properties["model"]["enum"] = json!(policy.allowed_models)
        }
        (None, Some(properties)) => properties.retain(|key, _| key != "model" && key != "effort"),
        (_, None) => {}
    }
    spec
}

pub(super) async fn run(call: &Call<'_, '_>) -> Result<ToolResult, Stop> {
    let (session, run) = (call.session, call.session.run);
    // The list of expected fields must not offer those that the schema hides.
    let task: Task = call.parse().map_err(|problem| match run.plan.model_selection {
        Some(_) => problem,
        None => problem.replace(", `model`, `effort`", ""),
    })?;
    let input = Input::new("task", task.contract()?);
    let timing = Timing::new(task.background, task.report_delivery)?;
    let delegates = &session.authority.agent.delegates;
    let Some(name) = delegates.get(task.agent.as_str()) else {
        let names = Vec::from_iter(delegates.iter().map(AgentName::as_str)).join(", ");
        return Err(
            call.deny(task.agent, format!("it is not one of the agent's delegates ({names})"))
        );
    };
    let worker = worker(call, name, &task)?;
    call.begin(name, &[access(name)], Effect::None).await?;

    let (name, intent) = (name.clone(), task.intent);
    let cause = Cause::Task { caller: Caller { session: session.id.clone(), call: call.number } };
    launch(call, timing, move |parent| {
        async move {
            let authority = parent.authority.child(run, &name, &run.plan.agents[&name]);
            let assignment =
                Assignment { intent, ..Assignment::new(cause.clone(), worker, authority, input) };
            let outcome = assignment.delegate(run, &parent.cancel).await;
            let heading =
                run.state().session_for(&cause).map(|(id, _)| format!("task_id: {id}\n\n"));
            Outcome { output: (heading.unwrap_or_default() + &outcome.text()).into(), ..outcome }
        }
        .boxed_local()
    })
    .await
}

/// The child to continue, or the route of a new one.
fn worker(call: &Call<'_, '_>, name: &AgentName, task: &Task) -> Result<Worker, String> {
    let (session, plan) = (call.session, &call.session.run.plan);
    let chosen = chosen_route(plan, name, task)?;
    let Some(id) = task.task_id.as_deref().filter(|id| !id.is_empty()).map(SessionId::from) else {
        let parent = session.state().route().model.clone();
        let usual = || plan.agents[name].routes.under(&parent);
        return chosen
            .or_else(usual)
            .map(Worker::New)
            .ok_or_else(|| no_inherited_route(name, &parent).message);
    };
    let state = session.run.state();
    let is_own_task =
        |cause: &Cause| matches!(cause, Cause::Task { caller } if caller.session == session.id);
    let child = state.sessions.get(&id).filter(|child| is_own_task(&child.started.cause));
    let child = child.ok_or_else(|| {
        format!("Invalid arguments: `task_id` {id} is not a task that you started.")
    })?;
    let frozen = &child.started.routing.route;
    if child.started.agent != *name {
        Err(format!("Invalid arguments: task {id} belongs to `{}`.", child.started.agent))
    } else if chosen.is_some_and(|it| {
        (&it.route.model, &it.route.reasoning) != (&frozen.model, &frozen.reasoning)
    }) {
        Err(format!(
            "Invalid arguments: task {id} is frozen on {frozen}; leave out `model` and `effort`."
        ))
    } else if session.run.busy.borrow().contains(&id) {
        Err(format!("Task {id} is still at work. Wait for its job first."))
    } else {
        Ok(Worker::Existing(id))
    }
}

fn chosen_route(
    plan: &zuno_schema::plan::Plan,
    name: &AgentName,
    task: &Task,
) -> Result<Option<Routing>, String> {
    let (policy, model) = match (&plan.model_selection, &task.model, &task.effort) {
        (_, None, None) => return Ok(None),
        (None, ..) => return Err("Invalid arguments: `model` and `effort` are unknown fields; the host chooses the child's model.".to_owned()),
        (Some(_), None, Some(_)) => return Err("Invalid arguments: `effort` needs an explicit `model`.".to_owned()),
        (Some(policy), Some(model), _) => (policy, model.as_str()),
    };
    if !policy.allowed_models.contains(model) {
        let allowed = Vec::from_iter(policy.allowed_models.iter().map(|id| id.as_str())).join(", ");
        return Err(format!(
            "Invalid arguments: `model` {model} is not allowed; choose from {allowed}."
        ));
    }
    let routes =
        || plan.agents[name].routes.selectable.iter().filter(|route| route.model.as_str() == model);
    let found = routes().find(|route| route.reasoning == task.effort).cloned().map(Routing::from);
    found.map(Some).ok_or_else(|| {
        let declared =
            Vec::from_iter(routes().filter_map(|route| route.reasoning.as_deref())).join(", ");
        format!("Invalid arguments: `effort` must be a variant that {model} declares ({declared}).")
    })
}

impl Task {
    /// What the child is told.
    fn contract(&self) -> Result<String, String> {
        let fields = [
            ("agent", "", &self.agent),
            ("objective", "Objective", &self.objective),
            ("deliverable", "Deliverable", &self.deliverable),
            ("instructions", "Instructions", &self.instructions),
            ("success_evidence", "Evidence of success", &self.success_evidence),
        ];
        if let Some((field, ..)) = fields.iter().find(|(.., text)| text.trim().is_empty()) {
            return Err(format!("Invalid arguments: `{field}` must not be empty."));
        }
        let scope = self
            .scope
            .iter()
            .flat_map(|it| [("In scope", &it.include), ("Out of scope", &it.exclude)]);
        let rules = self
            .constraints
            .iter()
            .flat_map(|it| [("You must", &it.must), ("You must not", &it.must_not)]);
        let lists = scope.chain(rules).filter(|(_, items)| !items.is_empty());
        let texts = fields[1..].iter().map(|(_, heading, text)| format!("{heading}:\n{text}"));
        let sections = texts
            .chain(lists.map(|(heading, items)| format!("{heading}:\n- {}", items.join("\n- "))));
        Ok(Vec::from_iter(sections).join("\n\n"))
    }
}
