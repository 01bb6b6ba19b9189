//! A run as one page.

use std::collections::HashMap;
use std::time::Duration;

use maud::{Markup, html};
use serde_json::Value;
use zuno_executor::SavedRun;
use zuno_executor::state::NodeRecord;
use zuno_schema::event::{Outcome, Record};

use super::changes::ListWithPatch;
use super::parts::{CLOSING, badge, block, finish, folded, opening, section, table};
use super::{graph, markdown};
use crate::view::approval::text_of;
use crate::view::run::{ApprovalView, Details, InstanceView, RunView, SessionView, rows};
use crate::view::transcript::{self, Entry, Role};
use crate::view::tree::{self, Folding, label};
use crate::view::{changes, cost, time, tokens};

pub(crate) fn page(run: &SavedRun, changes: &[ListWithPatch]) -> String {
    let view = RunView::full(run);
    let page = html! {
        (opening(format!("zuno run {}", view.run)))
        h1 { (view.title) " " (badge(view.status)) }
        p.facts {
            "Run " (view.run) " · " (view.started.strftime("%Y-%m-%d %H:%M UTC"))
            " · " (view.totals()) br;
            "Plan " (view.digest)
        }
        @if let Some(error) = &view.error { pre.error { (error) } }
        (section("Output", run.state.outcome.iter().map(|outcome| output(run, outcome))))
        (super::changes::section(run, changes))
        @if let Some(all) = &view.details { (details(run, all)) }
    };
    finish(page) + CLOSING
}

fn details(run: &SavedRun, details: &Details) -> Markup {
    let agents = run.state.usage_by_agent().into_iter();
    let agents = agents.map(|(agent, usage)| [agent.to_string(), tokens(&usage), cost(&usage)]);
    let denials = details.denials.iter().cloned();
    let denials = denials
        .map(|denial| [denial.agent.to_string(), denial.tool, denial.resource, denial.reason]);
    let mut records: HashMap<_, Vec<&Record>> = HashMap::new();
    for record in &run.records {
        records.entry(record.session.clone()).or_default().push(record);
    }
    let transcripts = details.sessions.iter().map(|session| {
        let own = records.remove(&Some(session.id.clone())).unwrap_or_default();
        conversation(run, session, own)
    });
    html! {
        @for graph in graph::workflows(run) { (graph) }
        h2 { "Timeline" }
        (timeline(run, &details.sessions))
        h2 { "Sessions" }
        (table(tree::COLUMNS, rows(run, Folding::Whole).iter().map(tree::Row::cells)))
        h2 { "Cost by agent" }
        (table(["AGENT", "TOKENS", "COST"], agents))
        @if !details.denials.is_empty() {
            h2 { "Denials" }
            (table(["AGENT", "TOOL", "ON", "REASON"], denials))
        }
        (section("Approvals", details.approvals.iter().map(approval)))
        (section("Commands", details.instances.iter().filter_map(command)))
        (section("Transcripts", transcripts))
    }
}

/// A model's answer is Markdown. What a command printed, and a JSON value, are not.
fn output(run: &SavedRun, outcome: &Outcome) -> Markup {
    let text = outcome.text();
    let is_printed = |node: &NodeRecord| {
        node.result.exit_code.is_some() && node.result.outcome.value() == outcome.value()
    };
    if text.is_empty() {
        Markup::default()
    } else if matches!(outcome.value(), Value::String(_))
        && !run.state.nodes.values().any(is_printed)
    {
        markdown::render(&text)
    } else {
        html! { pre { (text) } }
    }
}

fn approval(ApprovalView { path, question, ruling }: &ApprovalView) -> Markup {
    let content = html! {
        @for (name, value) in &question.with { (block(name, "", text_of(value))) }
        @if !question.changes_by_node.is_empty() {
            (block("changed files", "", changes::by_node(&question.changes_by_node, changes::MANY)))
        } @else if !question.changes.is_empty() {
            (block("files that agents wrote or edited", "", question.changes.join("\n")))
        }
        @if let Some(ruling) = ruling { (block("comment", "", &ruling.comment)) }
    };
    let status = match ruling {
        Some(ruling) if ruling.approved => "approved",
        Some(_) => "rejected",
        None => "waiting",
    };
    folded(format!("{path}: {}", question.text), status, content)
}

fn command(view: &InstanceView) -> Option<Markup> {
    let (line, outcome) = (view.command.as_ref()?, &view.result.outcome);
    let content = html! {
        (block("output", "", outcome.text()))
        @if let Some(error) = &outcome.error { (block("error", "error", error)) }
    };
    Some(folded(format!("{}: {line}", view.instance()), outcome.status, content))
}

fn timeline(run: &SavedRun, sessions: &[SessionView]) -> Markup {
    let total = run.state.running_time.max(Duration::from_millis(1));
    let percent = |part: Duration| format!("{:.1}%", 100.0 * part.div_duration_f64(total));
    html! {
        div.timeline {
            @for session in sessions {
                @let state = &run.state.sessions[&session.id];
                @let (left, width) = (state.span.start, state.span.end - state.span.start);
                span { (label(state)) }
                div {
                    div class={ "bar " (session.status) }
                        style={ "margin-left:" (percent(left)) ";width:" (percent(width)) } {}
                }
                span { (time(Duration::from_millis(session.duration_ms))) }
            }
        }
    }
}

fn conversation(run: &SavedRun, session: &SessionView, records: Vec<&Record>) -> Markup {
    let content = html! { @for one in &transcript::of_records(records) { (entry(one)) } };
    let title = format!("{}: {}", session.id, label(&run.state.sessions[&session.id]));
    folded(title, session.status, content)
}

fn entry(entry: &Entry) -> Markup {
    let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(&entry.text).is_ok();
    if matches!(entry.role, Role::Assistant) && !is_json() {
        html! { h3 { (entry.title()) } (markdown::render(&entry.text)) }
    } else {
        block(entry.title(), entry.role, &entry.text)
    }
}
