//! A run as one self-contained page. It has no script, and every text passes through `Text`.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::time::Duration;

use zuno_diagnostics::text::{printable, shorten};
use zuno_executor::SavedRun;
use zuno_executor::state::SessionState;
use zuno_schema::WorkflowName;
use zuno_schema::event::{Caller, Cause, Instance, Outcome, Record, Target, is_inside};
use zuno_schema::plan::Workflow;

use super::run::{ApprovalView, InstanceView, RunView, SessionView, rows};
use super::standing::Standing;
use super::tree::{self, Folding, label};
use super::{cost, tokens, transcript, workflow};

const STYLE: &str = include_str!("html.css");

/// The size of a node's box, and of the cell of the grid that it sits in.
const BOX: (usize, usize) = (170, 46);
const CELL: (usize, usize) = (220, 62);

struct Text<T>(T);

impl<T: Display> Display for Text<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(&self.0.to_string()).chars().try_for_each(|letter| match letter {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            plain => write!(f, "{plain}"),
        })
    }
}

pub(crate) fn page(run: &SavedRun) -> String {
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
    let output = run.state.outcome.as_ref().map(Outcome::text).unwrap_or_default();
    if !output.is_empty() {
        body += &format!("<h2>Output</h2>\n<pre>{}</pre>\n", Text(output));
    }
    if let Some(details) = &view.details {
        body.extend(workflows(run));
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
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>zuno run {}</title>\n<style>\n{STYLE}</style>\n\
         </head>\n<body>\n{body}</body>\n</html>\n",
        Text(&view.run)
    )
}

/// Nothing if there are no `parts`.
fn section(title: &str, parts: impl Iterator<Item = String>) -> String {
    let content = String::from_iter(parts);
    if content.is_empty() { content } else { format!("<h2>{title}</h2>\n{content}") }
}

/// `content` is HTML, and is shown on a click.
fn folded(title: impl Display, status: impl Display, content: &str) -> String {
    format!(
        "<details><summary>{} <span class=\"badge {status}\">{status}</span></summary>\n{content}</details>\n",
        Text(title)
    )
}

fn block(title: impl Display, class: impl Display, text: impl Display) -> String {
    format!("<h3>{}</h3><pre class=\"{class}\">{}</pre>\n", Text(title), Text(text))
}

fn approval(ApprovalView { path, question, ruling }: &ApprovalView) -> String {
    let mut content = String::new();
    for (name, value) in &question.with {
        content += &block(name, "", super::approval::text_of(value));
    }
    if !question.changes.is_empty() {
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

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let header: String = header.iter().map(|name| format!("<th>{name}</th>")).collect();
    let row = |cells: [String; N]| {
        format!(
            "<tr>{}</tr>\n",
            String::from_iter(cells.map(|cell| format!("<td>{}</td>", Text(cell))))
        )
    };
    format!(
        "<div class=\"scroll\"><table>\n<tr>{header}</tr>\n{}</table></div>\n",
        String::from_iter(rows.into_iter().map(row))
    )
}

/// A graph for the run's own workflow, and for each that a model started.
fn workflows(run: &SavedRun) -> impl Iterator<Item = String> {
    let mut started: Vec<(&Option<Caller>, &WorkflowName)> = Vec::new();
    if let Target::Workflow(name) = &run.state.started.target {
        started.push((&None, name));
    }
    for session in run.state.sessions.values() {
        if let Cause::Node { caller, workflow, .. } = &session.started.cause
            && !started.contains(&(caller, workflow))
        {
            started.push((caller, workflow));
        }
    }
    started.into_iter().filter_map(|(caller, name)| {
        let graph = dag(run, caller, run.plan.workflows.get(name)?);
        Some(format!("<h2>Workflow {}</h2>\n<div class=\"scroll\">{graph}</div>\n", Text(name)))
    })
}

fn dag(run: &SavedRun, caller: &Option<Caller>, workflow: &Workflow) -> String {
    let stages = workflow::stages(&workflow.nodes);
    let corner = |index: usize| {
        let row = stages[..index].iter().filter(|stage| **stage == stages[index]).count();
        (stages[index] * CELL.0 + 2, row * CELL.1 + 2)
    };
    let mut shapes = String::new();
    for (index, dependencies) in workflow.dependencies().iter().enumerate() {
        for before in dependencies {
            shapes += &edge(corner(*before), corner(index));
        }
    }
    for (index, node) in workflow.nodes.iter().enumerate() {
        let ended = run.state.nodes.get(&(caller.clone(), node.id.clone()));
        let begun = run.state.sessions.values().find(|session| {
            let cause = &session.started.cause;
            (cause.caller(), cause.node()) == (caller.as_ref(), Some(&node.id))
        });
        let is_inside_node = |session: &SessionState| {
            let cause = &session.started.cause;
            cause.caller() == caller.as_ref()
                && cause.node().is_some_and(|path| is_inside(path, &node.id))
        };
        let instance = Instance::new(caller.clone(), node.id.clone());
        let status = match (ended, begun) {
            (Some(node), _) => node.result.outcome.status.to_string(),
            (None, Some(session)) => Standing::of_session(session, run.live).to_string(),
            (None, None)
                if run.state.steps().get(&instance).is_some()
                    || run.state.sessions.values().any(is_inside_node) =>
            {
                Standing::of_instance(&run.state, &instance, run.live).to_string()
            }
            (None, None) => "pending".to_owned(),
        };
        let (x, y) = corner(index);
        shapes += &format!(
            "<g class=\"{status}\" transform=\"translate({x} {y})\"><title>{}</title><rect width=\"{}\" height=\"{}\" rx=\"6\"/>\
             <text x=\"10\" y=\"19\">{}</text><text class=\"small\" x=\"10\" y=\"36\">{} · {status}</text></g>\n",
            Text(&node.id),
            BOX.0,
            BOX.1,
            Text(shorten(&node.id, 18)),
            Text(shorten(&workflow::runner(node), 13)),
        );
    }
    let (width, height) = (0..stages.len())
        .map(corner)
        .fold((0, 0), |(w, h), (x, y)| (w.max(x + BOX.0 + 2), h.max(y + CELL.1)));
    format!(
        "<svg width=\"{width}\" height=\"{height}\" role=\"img\" aria-label=\"The workflow's nodes and their dependencies\">\n{shapes}</svg>"
    )
}

/// An edge that skips a column passes between the rows, where it cannot seem to leave another box.
fn edge((x1, y1): (usize, usize), (x2, y2): (usize, usize)) -> String {
    let gap = CELL.0 - BOX.0;
    let curve = |x: usize, from: usize, to: usize| {
        format!("C{0} {from} {0} {to} {1} {to}", x + gap / 2, x + gap)
    };
    let (x1, between_rows) = (x1 + BOX.0, y1 + BOX.1.midpoint(CELL.1));
    let (y1, y2) = (y1 + BOX.1 / 2, y2 + BOX.1 / 2);
    let way = match x2 - gap {
        last if last == x1 => curve(x1, y1, y2),
        last => {
            format!("{} H{last} {}", curve(x1, y1, between_rows), curve(last, between_rows, y2))
        }
    };
    format!("<path d=\"M{x1} {y1} {way} m-7 -4 l7 4 l-7 4\"/>\n")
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
    let content = String::from_iter(
        entries.iter().map(|entry| block(entry.title(), entry.role, &entry.text)),
    );
    let title = format!("{}: {}", session.id, label(&run.state.sessions[&session.id]));
    folded(title, session.status, &content)
}
