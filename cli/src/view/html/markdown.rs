//! A model's Markdown as HTML that runs nothing, loads nothing, and hides nothing.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use zuno_diagnostics::text::printable;

/// Where a link may lead.
const SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];
/// A longer text is shown as it is.
const MAX_BYTES: usize = 1 << 20;

pub(super) fn render(text: &str) -> Markup {
    if text.len() > MAX_BYTES {
        return html! { pre { (text) } };
    }
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut events, mut links) = (Vec::new(), Vec::new());
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Html(text) | Event::InlineHtml(text) => events.push(Event::Text(text)),
            // The name of a language would become a class of the page.
            Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
                events.push(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)));
            }
            Event::End(TagEnd::HtmlBlock) => events.push(Event::End(TagEnd::CodeBlock)),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                links.push((printable(&dest_url), events.len()));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                if let Some((target, start)) = links.pop() {
                    end_link(&mut events, target, start);
                }
            }
            other => events.push(other),
        }
    }
    let mut answer = String::new();
    pulldown_cmark::html::push_html(&mut answer, events.into_iter());
    html! { div.answer { (PreEscaped(answer)) } }
}

/// Follows the words of a link or an image, which begin at `start`, with their target. Only that is
/// made a link, so a reader always sees where a click leads.
fn end_link(events: &mut Vec<Event<'_>>, target: String, start: usize) {
    let is_bare = matches!(&events[start..], [Event::Text(words)] if **words == *target);
    if is_bare {
        events.truncate(start);
    } else {
        events.push(Event::Text(" (".into()));
    }
    if SCHEMES.iter().any(|scheme| target.starts_with(scheme)) {
        let link = html! { a href=(target) rel="noreferrer" { (target) } };
        events.push(Event::InlineHtml(link.into_string().into()));
    } else {
        events.push(Event::Text(target.into()));
    }
    if !is_bare {
        events.push(Event::Text(")".into()));
    }
}
