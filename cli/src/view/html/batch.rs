//! A batch as one self-contained page. It is written a target at a time, since it can be long.

use std::io::{self, Write};
use std::time::Duration;

use maud::{Markup, PreEscaped, html};
use zuno_diagnostics::text::{count, shorten};
use zuno_schema::event::FailureKind;

use super::parts::{CLOSING, badge, block, finish, folded, opening};
use crate::view::approval::text_of;
use crate::view::batch::{BatchView, ItemView, counts, totals};
use crate::view::{cost, or_dash, time};

/// More for each of a thousand targets would make a browser slow.
const MAX_TEXT_CHARS: usize = 8000;
const COLUMNS: [&str; 7] = ["#", "TARGET", "STATUS", "FILES", "TIME", "COST", "RESULT"];

pub(crate) fn write_report(view: &BatchView<'_>, page: &mut impl Write) -> io::Result<()> {
    let mut write = |markup| page.write_all(finish(markup).as_bytes());
    let brief = &view.brief;
    write(html! {
        (opening(format!("zuno {}", brief.batch)))
        h1 { (brief.title) " " (badge(brief.status)) }
        p.facts {
            "Batch " (brief.batch) " · " (brief.started.strftime("%Y-%m-%d %H:%M UTC"))
            " · " (totals(brief)) br;
            (counts(brief)) br;
            "Plan " (brief.digest)
        }
        (PreEscaped(r#"<div class="scroll"><table class="batch">"#))
        tr { @for name in COLUMNS { th { (name) } } }
    })?;
    for item in view.items.iter() {
        write(row(&item.map_err(io::Error::other)?))?;
    }
    write(html! { (PreEscaped("</table></div>")) h2 { "Targets" } })?;
    for item in view.items.iter() {
        write(details(&item.map_err(io::Error::other)?))?;
    }
    page.write_all(CLOSING.as_bytes())
}

fn row(item: &ItemView) -> Markup {
    html! {
        tr {
            td { (item.number) }
            td { a href={ "#target-" (item.number) } { (item.name) } }
            td { (badge(item.status)) }
            @if item.run.is_some() {
                td { (item.changed_files) }
                td { (time(Duration::from_millis(item.duration_ms))) }
                td { (cost(&item.usage)) }
            } @else {
                td { "-" } td { "-" } td { "-" }
            }
            td { (item.note()) }
        }
    }
}

fn details(item: &ItemView) -> Markup {
    let mut facts = Vec::from_iter(item.run.iter().map(|run| format!("Run {run}")));
    facts.extend(item.commit.iter().map(|commit| format!("commit {commit}")));
    facts.extend(item.branch.iter().map(|branch| format!("branch {branch}")));
    if item.denials > 0 {
        facts.push(count(item.denials, "denied call"));
    }
    let mut files = item.files.join("\n");
    if let more @ 1.. = item.changed_files.saturating_sub(item.files.len()) {
        files += &format!("\nand {}", count(more, "more file"));
    }
    let files_title = format!("changed files: zuno runs diff {}", or_dash(item.run.as_ref()));
    let problem = item.error.as_ref().filter(|problem| problem.kind != Some(FailureKind::Waiting));
    let content = html! {
        // A link to an element inside `details` opens it.
        p.facts id={ "target-" (item.number) } { (facts.join(" · ")) }
        @if let Some(problem) = problem {
            (excerpt("error", &item.status.to_string(), &problem.message))
        }
        @for approval in &item.approvals {
            (excerpt(&format!("approval {}", approval.path), "waiting", &approval.question.text))
            @for (name, value) in &approval.question.with {
                (excerpt(name, "", &text_of(value)))
            }
        }
        (excerpt("output", "", &item.text()))
        (excerpt(&files_title, "", &files))
        (excerpt("warnings", "", &item.warnings.join("\n")))
    };
    folded(format!("{} {}", item.number, item.name), item.status, content)
}

/// The start of `text` under `title`, or nothing if there is no text.
fn excerpt(title: &str, class: &str, text: &str) -> Markup {
    html! { @if !text.is_empty() { (block(title, class, shorten(text, MAX_TEXT_CHARS))) } }
}
