//! The rows around the composer: the agenda, the children, what waits, and the status line.

use ratatui::style::Style;
use ratatui::text::Span;
use zuno_executor::state::SessionState;
use zuno_schema::SessionId;
use zuno_schema::agenda::{StepStatus, TodoStatus};
use zuno_schema::event::{Cause, InputMode};

use super::app::App;
use super::keys::Action;
use super::model::Model;
use super::text::theme::{ACCENT, ATTENTION, BOLD, DIM, PLAIN};
use super::text::wrap::{Row, clipped, safe};
use crate::conversation::waits_for_jobs;
use crate::view;

/// The most rows that each list takes.
const MAX_ROWS: usize = 4;

fn row(text: &str, style: Style, width: usize) -> Row {
    clipped(vec![safe(text, style)], width)
}

fn first_line(text: &str) -> &str {
    let line = text.lines().next().unwrap_or_default();
    &line[..line.floor_char_boundary(1000)]
}

/// What stands between the transcript and the composer.
pub(super) fn panel(app: &App, width: usize) -> Vec<Row> {
    let mut lists = [agenda(&app.model), children(&app.model, &app.view), waiting(app)];
    for list in &mut lists {
        if list.len() > MAX_ROWS {
            let hidden = list.split_off(MAX_ROWS - 1).len();
            list.push((format!("  and {hidden} more"), DIM));
        }
    }
    lists.iter().flatten().map(|(text, style)| row(text, *style, width)).collect()
}

/// What is still to be done.
fn agenda(model: &Model) -> Vec<(String, Style)> {
    let Some(agenda) = model.state.as_ref().map(|state| state.agenda()) else { return Vec::new() };
    let steps = agenda.plans.last().into_iter().flat_map(|plan| &plan.steps);
    let steps = steps.filter_map(|step| match step.status {
        StepStatus::InProgress => Some((format!("▶ {}", step.title), BOLD)),
        StepStatus::Pending => Some((format!("☐ {}", step.title), DIM)),
        _ => None,
    });
    let todos = agenda.todos.iter().filter_map(|todo| match todo.status {
        TodoStatus::InProgress => Some((format!("▶ {}", todo.subject), BOLD)),
        TodoStatus::Pending => Some((format!("☐ {}", todo.subject), DIM)),
        TodoStatus::Blocked => Some((format!("☐ {} (blocked)", todo.subject), DIM)),
        _ => None,
    });
    steps.chain(todos).collect()
}

fn children(model: &Model, parent: &str) -> Vec<(String, Style)> {
    let at_work = model.children(parent).filter(|(id, _)| model.is_at_work(id));
    at_work
        .map(|(id, child)| {
            (format!("↳ {}: {}", name(id, child), model.activity(id, child)), ACCENT)
        })
        .collect()
}

fn waiting(app: &App) -> Vec<(String, Style)> {
    let inbox = app.model.session(&app.view).into_iter().flat_map(SessionState::inbox);
    let queued = inbox.map(|(mode, input)| {
        let label = if mode == InputMode::Steer { "steering" } else { "queued" };
        (label, input.parts.first().map_or("", |part| &part.text))
    });
    let unsent = app.unsent.iter().filter(|unsent| unsent.session == app.view);
    let all = queued.chain(unsent.map(|unsent| ("waiting", unsent.text.as_str())));
    all.map(|(label, text)| (format!("{label}: {}", first_line(text)), DIM)).collect()
}

fn name(id: &SessionId, session: &SessionState) -> String {
    match &session.started.cause {
        Cause::Node { node, .. } => format!("{id} node {node}"),
        _ => format!("{id} {}", session.started.agent),
    }
}

/// What is going on, for the rule above the composer.
pub(super) fn activity(app: &App) -> Span<'static> {
    let model = &app.model;
    let text = match (app.previous, model.busy_since) {
        (Some(Action::Leader), _) => {
            "↓ child  ↑ parent  ← → siblings  Enter steer  c compact  d diff  n new".to_owned()
        }
        (Some(Action::Interrupt), _) => "Ctrl+C again quits".to_owned(),
        (Some(Action::Escape), Some(_)) => "Esc again interrupts".to_owned(),
        _ if !app.dialogs.is_empty() => "an ask waits until you pause".to_owned(),
        (_, Some(_))
            if model.state.as_ref().is_some_and(|state| waits_for_jobs(state, &app.view)) =>
        {
            return Span::styled("background work goes on; you can write", DIM);
        }
        (_, Some(since)) if app.is_at_the_root() || model.is_at_work(&app.view) => {
            return Span::styled(
                format!("working {}s; Esc Esc interrupts", since.elapsed().as_secs()),
                ACCENT,
            );
        }
        _ => {
            let status = match app.child_in_view().map(|child| &child.outcome) {
                Some(Some(outcome)) => outcome.status.to_string(),
                Some(None) => "interrupted".to_owned(),
                None => String::new(),
            };
            return Span::styled(status, DIM);
        }
    };
    Span::styled(text, ATTENTION)
}

/// The agent, its model, the context and the cost. On a narrow screen the model's name gives way.
pub(super) fn line(app: &mut App, width: usize) -> Row {
    let tokens = app.model.transcript(&app.view).tokens;
    let (model, team) = (&app.model, &app.model.team);
    let (who, route) = match app.child_in_view() {
        Some(child) => {
            let siblings = Vec::from_iter(
                child.parent().into_iter().flat_map(|parent| model.children(parent)),
            );
            let own = siblings.iter().position(|(id, _)| **id == app.view).unwrap_or(0) + 1;
            (format!("{} ({own} of {})", name(&app.view, child), siblings.len()), child.route())
        }
        None if model.is_team_waiting => (format!("next turn: {}", team.agent), team.route()),
        None => (team.agent.to_string(), team.route()),
    };
    let context = team.plan.models.get(&route.model).and_then(|model| model.context);
    let mut figures = match (tokens, context.map(|context| context.get())) {
        (Some(tokens), Some(context)) => {
            format!("{}% of {}", tokens.saturating_mul(100) / context, thousands(context))
        }
        (Some(tokens), None) => format!("{} tokens", thousands(tokens)),
        (None, Some(context)) => format!("context {}", thousands(context)),
        (None, None) => "context unknown".to_owned(),
    };
    let usage = model.state.as_ref().map(|state| state.usage).unwrap_or_default();
    let cost = if usage.cost.is_some() { view::cost(&usage) } else { "cost unknown".to_owned() };
    figures += &format!(" · {cost}");

    let mut left = vec![safe(&who, BOLD), safe(&format!(" · {}", route.model), PLAIN)];
    left.extend(route.reasoning.as_ref().map(|level| safe(&format!(" · {level}"), PLAIN)));
    left.extend(team.plan.preset.as_ref().map(|preset| safe(&format!(" · preset {preset}"), DIM)));
    let figures = Span::styled(figures, DIM);
    let mut row = clipped(left, width.saturating_sub(figures.width() + 2));
    row.push_span(Span::raw(" ".repeat(width.saturating_sub(row.width() + figures.width()))));
    row.push_span(figures);
    row
}

fn thousands(tokens: u64) -> String {
    if tokens < 1000 { tokens.to_string() } else { format!("{}k", tokens / 1000) }
}
