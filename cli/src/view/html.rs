//! A run as one self-contained page. It has no script, and every text passes through `Text`.

use std::fmt::{self, Display};

use zuno_diagnostics::text::{printable, shorten};
use zuno_executor::StoredRun;
use zuno_schema::plan::Workflow;

use super::run::{Details, RunView, SESSION_COLUMNS, SessionView, millis_between, rows};
use super::{cost, plan, tokens, transcript};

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

pub(crate) fn page(run: &StoredRun) -> String {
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
    body.extend(
        view.error.iter().map(|error| format!("<pre class=\"error\">{}</pre>\n", Text(error))),
    );
    let output = run
        .state
        .finished
        .as_ref()
        .map(|finished| finished.outcome.text())
        .filter(|text| !text.is_empty());
    body.extend(output.map(|text| format!("<h2>Output</h2>\n<pre>{}</pre>\n", Text(text))));
    if let Some(details) = &view.details {
        body.extend(run.workflow().map(|workflow| {
            format!("<h2>Workflow</h2>\n<div class=\"scroll\">{}</div>\n", dag(workflow, details))
        }));
        body += &format!("<h2>Timeline</h2>\n{}", timeline(run, &details.sessions));
        body += &format!(
            "<h2>Sessions</h2>\n{}",
            table(SESSION_COLUMNS, rows(&details.sessions, &details.nodes))
        );
        let agents = run
            .state
            .usage_by_agent()
            .into_iter()
            .map(|(agent, usage)| [agent.to_string(), tokens(&usage), cost(&usage)]);
        body += &format!("<h2>Cost by agent</h2>\n{}", table(["AGENT", "TOKENS", "COST"], agents));
        let denials = details.denials.iter().map(|it| {
            [it.agent.to_string(), it.tool.clone(), it.resource.clone(), it.reason.clone()]
        });
        body.extend((!details.denials.is_empty()).then(|| {
            format!("<h2>Denials</h2>\n{}", table(["AGENT", "TOOL", "ON", "REASON"], denials))
        }));
        body += "<h2>Transcripts</h2>\n";
        body.extend(details.sessions.iter().map(|session| conversation(run, session)));
    }
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>zuno run {}</title>\n<style>\n{STYLE}</style>\n\
         </head>\n<body>\n{body}</body>\n</html>\n",
        Text(&view.run)
    )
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

fn dag(workflow: &Workflow, details: &Details) -> String {
    let stages = plan::stages(workflow);
    let corner = |index: usize| {
        let row = stages[..index].iter().filter(|stage| **stage == stages[index]).count();
        (stages[index] * CELL.0 + 2, row * CELL.1 + 2)
    };
    let mut shapes = String::new();
    for (index, dependencies) in workflow.dependencies().iter().enumerate() {
        for before in dependencies {
            let ((x1, y1), (x2, y2)) = (corner(*before), corner(index));
            let (x1, y1, y2) = (x1 + BOX.0, y1 + BOX.1 / 2, y2 + BOX.1 / 2);
            let bend = x1.midpoint(x2);
            shapes += &format!(
                "<path d=\"M{x1} {y1} C{bend} {y1} {bend} {y2} {x2} {y2} m-7 -4 l7 4 l-7 4\"/>\n"
            );
        }
    }
    for (index, node) in workflow.nodes.iter().enumerate() {
        let ended = details
            .nodes
            .iter()
            .find(|it| it.id == node.id)
            .map(|it| it.outcome.status.to_string());
        let begun = || {
            details
                .sessions
                .iter()
                .find(|it| it.node.as_ref() == Some(&node.id))
                .map(|it| it.status.to_string())
        };
        let status = ended.or_else(begun).unwrap_or_else(|| "waiting".to_owned());
        let (x, y) = corner(index);
        shapes += &format!(
            "<g class=\"{status}\" transform=\"translate({x} {y})\"><title>{}</title><rect width=\"{}\" height=\"{}\" rx=\"6\"/>\
             <text x=\"10\" y=\"19\">{}</text><text class=\"small\" x=\"10\" y=\"36\">{} · {status}</text></g>\n",
            Text(&node.id),
            BOX.0,
            BOX.1,
            Text(shorten(&node.id, 18)),
            Text(shorten(&plan::runner(node), 13)),
        );
    }
    let (width, height) = (0..stages.len())
        .map(corner)
        .fold((0, 0), |(w, h), (x, y)| (w.max(x + BOX.0 + 2), h.max(y + BOX.1 + 2)));
    format!(
        "<svg width=\"{width}\" height=\"{height}\" role=\"img\" aria-label=\"The workflow's nodes and their dependencies\">\n{shapes}</svg>"
    )
}

fn timeline(run: &StoredRun, sessions: &[SessionView]) -> String {
    let start = run.state.start_time;
    let total = sessions
        .iter()
        .map(|it| millis_between(start, it.started) + it.duration_ms)
        .max()
        .unwrap_or(0)
        .max(1);
    let percent = |millis: u64| millis as f64 * 100.0 / total as f64;
    let lane = |session: &SessionView| {
        format!(
            "<span>{}</span><div><div class=\"bar {}\" style=\"margin-left:{:.1}%;width:{:.1}%\"></div></div><span>{}</span>\n",
            Text(&session.label),
            session.status,
            percent(millis_between(start, session.started)),
            percent(session.duration_ms),
            super::time(std::time::Duration::from_millis(session.duration_ms)),
        )
    };
    format!("<div class=\"timeline\">\n{}</div>\n", String::from_iter(sessions.iter().map(lane)))
}

fn conversation(run: &StoredRun, session: &SessionView) -> String {
    let entry = |it: &transcript::Entry| {
        format!(
            "<h3>{}</h3><pre class=\"{}\">{}</pre>\n",
            Text(it.title()),
            it.role,
            Text(&it.text)
        )
    };
    format!(
        "<details><summary>{}: {} <span class=\"badge {status}\">{status}</span></summary>\n{}</details>\n",
        Text(&session.id),
        Text(session.label.trim_start()),
        String::from_iter(transcript::of(run, &session.id).iter().map(entry)),
        status = session.status,
    )
}
