//! A run as one self-contained page. It has no script, and every text passes through `Text` or
//! `markdown`.

mod batch;
mod changes;
mod graph;
mod markdown;
mod parts;

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use zuno_executor::SavedRun;
use zuno_executor::state::NodeRecord;
use zuno_schema::event::{Outcome, Record};

pub(crate) use self::batch::write_report;
pub(crate) use self::changes::ListWithPatch;
pub(super) use self::parts::Text;
use self::parts::{CLOSING, block, folded, opening, section, table};
use super::run::{ApprovalView, InstanceView, RunView, SessionView, rows};
use super::transcript::{self, Entry, Role};
use super::tree::{self, Folding, label};
use super::{cost, tokens};

pub(crate) fn page(run: &SavedRun, changes: &[ListWithPatch]) -> String {
    let view = RunView::full(run);
    let mut body = format!(
        "<h1>{} <span class=\"badge {status}\">{status}</span></h1>\n<p class=\"facts\">Run {} · {} · {}<br>Plan {}</p>\n",
        Text(&view.title),
        Text(&view.run),
        view.started.strftime("%Y-%m-%d %H:%M UTC"),
        Text(view.totals()),
        Text(&view.digest),
        status = view.status,
    );
    if let Some(error) = &view.error {
        body += &format!("<pre class=\"error\">{}</pre>\n", Text(error));
    }
    body += &section("Output", run.state.outcome.iter().map(|outcome| output(run, outcome)));
    body += &changes::section(run, changes);
    if let Some(details) = &view.details {
        body.extend(graph::workflows(run));
        body += &format!("<h2>Timeline</h2>\n{}", timeline(run, &details.sessions));
        body += &format!(
            "<h2>Sessions</h2>\n{}",
            table(tree::COLUMNS, rows(run, Folding::Whole).iter().map(tree::Row::cells))
        );
        let agents = run
            .state
            .usage_by_agent()
            .into_iter()
            .map(|(agent, usage)| [agent.to_string(), tokens(&usage), cost(&usage)]);
        body += &format!("<h2>Cost by agent</h2>\n{}", table(["AGENT", "TOKENS", "COST"], agents));
        if !details.denials.is_empty() {
            let denials = details.denials.iter().cloned().map(|denial| {
                [denial.agent.to_string(), denial.tool, denial.resource, denial.reason]
            });
            body +=
                &format!("<h2>Denials</h2>\n{}", table(["AGENT", "TOOL", "ON", "REASON"], denials));
        }
        body += &section("Approvals", details.approvals.iter().map(approval));
        body += &section("Commands", details.instances.iter().filter_map(command));
        let mut records: HashMap<_, Vec<&Record>> = HashMap::new();
        for record in &run.records {
            records.entry(record.session.clone()).or_default().push(record);
        }
        let own = |session: &SessionView| {
            conversation(
                run,
                session,
                records.remove(&Some(session.id.clone())).unwrap_or_default(),
            )
        };
        body += &section("Transcripts", details.sessions.iter().map(own));
    }
    opening(format!("zuno run {}", view.run)) + &body + CLOSING
}

/// A model's answer is Markdown. What a command printed, and a JSON value, are not.
fn output(run: &SavedRun, outcome: &Outcome) -> String {
    let text = outcome.text();
    let is_printed = |node: &NodeRecord| {
        node.result.exit_code.is_some() && node.result.outcome.value() == outcome.value()
    };
    if text.is_empty() {
        String::new()
    } else if matches!(outcome.value(), Value::String(_))
        && !run.state.nodes.values().any(is_printed)
    {
        markdown::render(&text)
    } else {
        format!("<pre>{}</pre>\n", Text(text))
    }
}

fn approval(ApprovalView { path, question, ruling }: &ApprovalView) -> String {
    let mut content = String::new();
    for (name, value) in &question.with {
        content += &block(name, "", super::approval::text_of(value));
    }
    if !question.changes_by_node.is_empty() {
        let files = super::changes::by_node(&question.changes_by_node, super::changes::MANY);
        content += &block("changed files", "", files);
    } else if !question.changes.is_empty() {
        content += &block("files that agents wrote or edited", "", question.changes.join("\n"));
    }
    let status = match ruling {
        Some(ruling) => {
            content += &block("comment", "", &ruling.comment);
            if ruling.approved { "approved" } else { "rejected" }
        }
        None => "waiting",
    };
    folded(format!("{path}: {}", question.text), status, &content)
}

fn command(view: &InstanceView) -> Option<String> {
    let (line, outcome) = (view.command.as_ref()?, &view.result.outcome);
    let mut content = block("output", "", outcome.text());
    content.extend(outcome.error.as_ref().map(|error| block("error", "error", error)));
    Some(folded(format!("{}: {line}", view.instance()), outcome.status, &content))
}

fn timeline(run: &SavedRun, sessions: &[SessionView]) -> String {
    let total = run.state.running_time.max(Duration::from_millis(1));
    let percent = |time: Duration| 100.0 * time.div_duration_f64(total);
    let lane = |session: &SessionView| {
        let span = &run.state.sessions[&session.id].span;
        format!(
            "<span>{}</span><div><div class=\"bar {}\" style=\"margin-left:{:.1}%;width:{:.1}%\"></div></div><span>{}</span>\n",
            Text(label(&run.state.sessions[&session.id])),
            session.status,
            percent(span.start),
            percent(span.end - span.start),
            super::time(Duration::from_millis(session.duration_ms)),
        )
    };
    format!("<div class=\"timeline\">\n{}</div>\n", String::from_iter(sessions.iter().map(lane)))
}

fn conversation(run: &SavedRun, session: &SessionView, records: Vec<&Record>) -> String {
    let entries = transcript::of_records(records);
    let content = String::from_iter(entries.iter().map(entry));
    let title = format!("{}: {}", session.id, label(&run.state.sessions[&session.id]));
    folded(title, session.status, &content)
}

fn entry(entry: &Entry) -> String {
    let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(&entry.text).is_ok();
    if matches!(entry.role, Role::Assistant) && !is_json() {
        format!("<h3>{}</h3>{}", Text(entry.title()), markdown::render(&entry.text))
    } else {
        block(entry.title(), entry.role, &entry.text)
    }
}
