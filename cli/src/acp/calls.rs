//! Tool calls and the agenda, as the protocol shows them.

use std::path::Path;

use serde_json::{Value, json};
use zuno_schema::SessionId;
use zuno_schema::agenda::{Agenda, Priority, StepStatus, TodoStatus};
use zuno_schema::event::CallNumber;
use zuno_schema::tool::Tool;

use crate::view::call::CallView;
use crate::view::fence_for;

/// The id of a call for the client. The provider's own id may repeat within a run.
pub(super) fn id(session: &SessionId, number: CallNumber) -> String {
    format!("{session}-{number}")
}

pub(super) fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// A fence keeps a client from reading `plain` as Markdown.
pub(super) fn fenced(plain: &str, language: &str) -> String {
    let fence = fence_for(plain);
    format!("{fence}{language}\n{}\n{fence}\n", plain.trim_end())
}

pub(super) fn output(plain: &str) -> Value {
    json!({ "type": "content", "content": text(&fenced(&console::strip_ansi_codes(plain), "")) })
}

pub(super) fn kind(tool: Option<Tool>) -> &'static str {
    match tool {
        Some(tool) if tool.changes_files() => "edit",
        Some(tool) if tool.tracks_progress() => "think",
        Some(Tool::Read | Tool::Skill) => "read",
        Some(Tool::Glob | Tool::Grep | Tool::Lsp) => "search",
        Some(Tool::Shell | Tool::Bg) => "execute",
        Some(Tool::Webfetch | Tool::WebSearch) => "fetch",
        _ => "other",
    }
}

/// A call that a model has just made. `by` is the agent, if that is a child.
pub(super) fn announced(id: String, call: &CallView, by: Option<&str>, workspace: &Path) -> Value {
    let by = by.map(|agent| format!("{agent}: ")).unwrap_or_default();
    let mut update = json!({
        "sessionUpdate": "tool_call",
        "toolCallId": id,
        "title": format!("{by}{} {}", call.name, call.subject()).trim_end(),
        "kind": kind(call.tool),
        "status": "pending",
        "rawInput": call.arguments,
    });
    let path =
        call.text("filePath").map(|path| workspace.join(path).to_string_lossy().into_owned());
    if let Some(path) = &path {
        update["locations"] = json!([{ "path": path }]);
    }
    if let Some((path, (old, new))) = path.zip(call.replacement()) {
        update["content"] =
            json!([{ "type": "diff", "path": path, "oldText": old, "newText": new }]);
    }
    update
}

/// The protocol has only three statuses, so any other is added to the entry's text.
pub(super) fn plan(agenda: &Agenda) -> Value {
    let entry = |text: &str, (status, remark): (&str, &str), priority: Priority| json!({ "content": format!("{text}{remark}"), "status": status, "priority": priority });
    let steps = agenda.plans.last().into_iter().flat_map(|plan| &plan.steps).map(|step| {
        let status = match step.status {
            StepStatus::InProgress => ("in_progress", ""),
            StepStatus::Completed => ("completed", ""),
            StepStatus::Superseded => ("completed", " (superseded)"),
            _ => ("pending", ""),
        };
        entry(&step.title, status, Priority::Medium)
    });
    let todos = agenda.todos.iter().map(|todo| {
        let status = match todo.status {
            TodoStatus::InProgress => ("in_progress", ""),
            TodoStatus::Completed => ("completed", ""),
            TodoStatus::Cancelled => ("completed", " (cancelled)"),
            TodoStatus::Blocked => ("pending", " (blocked)"),
            _ => ("pending", ""),
        };
        entry(&todo.subject, status, todo.priority)
    });
    json!({ "sessionUpdate": "plan", "entries": Vec::from_iter(steps.chain(todos)) })
}
