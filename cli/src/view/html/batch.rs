//! A batch as one self-contained page. It is written a target at a time, since it can be long.

use std::io::{self, Write};
use std::time::Duration;

use zuno_diagnostics::text::{count, shorten};
use zuno_schema::event::FailureKind;

use super::parts::{CLOSING, Text, block, folded, opening};
use crate::view::approval::text_of;
use crate::view::batch::{BatchView, ItemView, counts, totals};
use crate::view::{cost, or_dash, time};

/// More for each of a thousand targets would make a browser slow.
const MAX_TEXT_CHARS: usize = 8000;

pub(crate) fn write_report(view: &BatchView<'_>, page: &mut impl Write) -> io::Result<()> {
    let brief = &view.brief;
    write!(
        page,
        "{}<h1>{} <span class=\"badge {status}\">{status}</span></h1>\n\
         <p class=\"facts\">Batch {} · {} · {}<br>{}<br>Plan {}</p>\n\
         <div class=\"scroll\"><table class=\"batch\">\n\
         <tr><th>#</th><th>TARGET</th><th>STATUS</th><th>FILES</th><th>TIME</th><th>COST</th><th>RESULT</th></tr>\n",
        opening(format!("zuno {}", brief.batch)),
        Text(&brief.title),
        Text(&brief.batch),
        brief.started.strftime("%Y-%m-%d %H:%M UTC"),
        Text(totals(brief)),
        Text(counts(brief)),
        Text(&brief.digest),
        status = brief.status,
    )?;
    for item in view.items.iter() {
        page.write_all(row(&item.map_err(io::Error::other)?).as_bytes())?;
    }
    page.write_all(b"</table></div>\n<h2>Targets</h2>\n")?;
    for item in view.items.iter() {
        page.write_all(details(&item.map_err(io::Error::other)?).as_bytes())?;
    }
    page.write_all(CLOSING.as_bytes())
}

fn row(item: &ItemView) -> String {
    let (number, status, has_run) = (item.number, item.status, item.run.is_some());
    format!(
        "<tr><td>{number}</td><td><a href=\"#target-{number}\">{}</a></td>\
         <td><span class=\"badge {status}\">{status}</span></td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
        Text(&item.name),
        or_dash(has_run.then_some(item.changed_files)),
        or_dash(has_run.then(|| time(Duration::from_millis(item.duration_ms)))),
        Text(or_dash(has_run.then(|| cost(&item.usage)))),
        Text(item.note()),
    )
}

fn details(item: &ItemView) -> String {
    let mut facts = Vec::from_iter(item.run.iter().map(|run| format!("Run {run}")));
    facts.extend(item.commit.iter().map(|commit| format!("commit {commit}")));
    facts.extend(item.branch.iter().map(|branch| format!("branch {branch}")));
    if item.denials > 0 {
        facts.push(count(item.denials, "denied call"));
    }
    // A link to an element inside `details` opens it.
    let mut content = format!(
        "<p class=\"facts\" id=\"target-{}\">{}</p>\n",
        item.number,
        Text(facts.join(" · "))
    );
    let mut add = |title: &str, class: &str, text: &str| {
        if !text.is_empty() {
            content += &block(title, class, shorten(text, MAX_TEXT_CHARS));
        }
    };
    if let Some(problem) = &item.error
        && problem.kind != Some(FailureKind::Waiting)
    {
        add("error", &item.status.to_string(), &problem.message);
    }
    for approval in &item.approvals {
        add(&format!("approval {}", approval.path), "waiting", &approval.question.text);
        for (name, value) in &approval.question.with {
            add(name, "", &text_of(value));
        }
    }
    add("output", "", &item.text());
    let mut files = item.files.join("\n");
    if let more @ 1.. = item.changed_files.saturating_sub(item.files.len()) {
        files += &format!("\nand {}", count(more, "more file"));
    }
    add(&format!("changed files: zuno runs diff {}", or_dash(item.run.as_ref())), "", &files);
    add("warnings", "", &item.warnings.join("\n"));
    folded(format!("{} {}", item.number, item.name), item.status, &content)
}
