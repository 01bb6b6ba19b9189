//! The plan and to-do tools, as functions from one agenda to the next. The caller stores the
//! result.

use serde_json::json;
use zuno_schema::agenda::{Agenda, Todo, WorkPlan, WorkStep};
use zuno_schema::tool::arguments::{
    PlanAction, PlanUpdate, StepChange, TodoAction, TodoChange, TodoUpdate,
};

use crate::arguments::invalid;
use crate::call::Stop;

/// Each change is journaled whole, and a person has to read it.
const MAX_BYTES: usize = 32 << 10;

/// The plan that is being worked on, for a model.
pub fn show_plan(agenda: &Agenda) -> String {
    let Some(WorkPlan { title, steps, .. }) = agenda.plans.last() else {
        return "There is no plan yet.".to_owned();
    };
    json!({ "revision": agenda.revision, "title": title, "steps": steps }).to_string()
}

/// The to-do list, for a model.
pub fn show_todos(agenda: &Agenda) -> String {
    json!({ "todos": agenda.todos }).to_string()
}

/// `agenda` after a `plan_update` call.
pub fn update_plan(mut agenda: Agenda, update: PlanUpdate) -> Result<Agenda, Stop> {
    let PlanUpdate { action, expected_revision, title, steps, .. } = update;
    check_revision("the plan", agenda.revision, expected_revision)?;
    agenda.revision += 1;
    match action {
        PlanAction::Create => agenda.plans = vec![WorkPlan::default()],
        PlanAction::Push if !agenda.plans.is_empty() => agenda.plans.push(WorkPlan::default()),
        PlanAction::Pop if agenda.plans.len() < 2 => return Err(invalid("there is no sub-plan")),
        PlanAction::Pop => {
            agenda.plans.pop();
            return Ok(agenda);
        }
        _ => {}
    }
    let plan = agenda.plans.last_mut().ok_or_else(|| invalid("there is no plan; `create` one"))?;
    if let Some(title) = title {
        plan.title = title;
    }
    for change in steps {
        change_step(plan, change, action == PlanAction::Patch)?;
    }
    within_limit(agenda)
}

fn change_step(plan: &mut WorkPlan, change: StepChange, exists: bool) -> Result<(), Stop> {
    let StepChange { id, title, status, .. } = change;
    let position = if exists {
        let found = plan.steps.iter().position(|step| Some(&step.id) == id.as_ref());
        found.ok_or_else(|| invalid("`patch` needs the `id` of a step; `plan_get` shows them"))?
    } else {
        let mut step = WorkStep::default();
        step.id = id.unwrap_or_else(|| (plan.steps.len() + 1).to_string());
        if plan.steps.iter().any(|other| other.id == step.id) {
            return Err(invalid(format!("there is a step `{}` already", step.id)));
        }
        plan.steps.push(step);
        plan.steps.len() - 1
    };
    let step = &mut plan.steps[position];
    step.status = status.unwrap_or(step.status);
    set_text("title", &mut step.title, title)
}

/// `agenda` after a `todo_update` call.
pub fn update_todos(mut agenda: Agenda, update: TodoUpdate) -> Result<Agenda, Stop> {
    for change in update.changes {
        change_todo(&mut agenda, change)?;
    }
    for todo in &agenda.todos {
        let is_other =
            |id: &String| *id != todo.id && agenda.todos.iter().any(|other| other.id == *id);
        if let Some(id) = todo.dependencies.iter().find(|id| !is_other(id)) {
            return Err(invalid(format!(
                "`{}` depends on `{id}`, which is no other item",
                todo.id
            )));
        }
    }
    within_limit(agenda)
}

fn change_todo(agenda: &mut Agenda, change: TodoChange) -> Result<(), Stop> {
    let found = agenda.todos.iter().position(|todo| Some(&todo.id) == change.id.as_ref());
    let position = match (change.action, found) {
        (TodoAction::Add, Some(_)) => return Err(invalid("`add` needs an `id` that is not taken")),
        (TodoAction::Add, None) => {
            agenda.todos_added += 1;
            let mut todo = Todo::default();
            todo.id = change.id.unwrap_or_else(|| unused_todo_id(agenda));
            agenda.todos.push(todo);
            agenda.todos.len() - 1
        }
        (_, Some(position)) => position,
        (_, None) => {
            return Err(invalid("a change needs the `id` of an item; `todo_get` shows them"));
        }
    };
    let todo = &mut agenda.todos[position];
    check_revision(&format!("`{}`", todo.id), todo.revision, change.expected_revision)?;
    if change.action == TodoAction::Remove {
        agenda.todos.remove(position);
        return Ok(());
    }
    todo.revision += 1;
    todo.status = change.status.unwrap_or(todo.status);
    todo.priority = change.priority.unwrap_or(todo.priority);
    if let Some(description) = change.description {
        todo.description = description;
    }
    if let Some(dependencies) = change.dependencies {
        todo.dependencies = dependencies;
    }
    set_text("subject", &mut todo.subject, change.subject)
}

/// Skips the ids that a model has chosen itself.
fn unused_todo_id(agenda: &mut Agenda) -> String {
    loop {
        let id = format!("t{}", agenda.todos_added);
        if agenda.todos.iter().all(|todo| todo.id != id) {
            return id;
        }
        agenda.todos_added += 1;
    }
}

fn set_text(field: &str, text: &mut String, new: Option<String>) -> Result<(), Stop> {
    if let Some(new) = new {
        *text = new;
    }
    if text.trim().is_empty() {
        return Err(invalid(format!("`{field}` must not be empty")));
    }
    Ok(())
}

fn check_revision(what: &str, actual: u64, expected: Option<u64>) -> Result<(), Stop> {
    if expected.is_some_and(|expected| expected != actual) {
        return Err(invalid(format!("{what} is at revision {actual}; get it, and try again")));
    }
    Ok(())
}

fn within_limit(agenda: Agenda) -> Result<Agenda, Stop> {
    if json!(agenda).to_string().len() > MAX_BYTES {
        let limit = MAX_BYTES >> 10;
        return Err(invalid(format!("the plan and the to-do list may take {limit} KiB together")));
    }
    Ok(agenda)
}
