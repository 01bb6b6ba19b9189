//! The elements that a page is made of.

use std::fmt::Display;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use zuno_diagnostics::text::printable;

const STYLE: &str = include_str!("style.css");

pub(super) const CLOSING: &str = "</body></html>\n";

/// All of a page that comes before its content. A long page is written in pieces, so this leaves
/// the body open.
pub(super) fn opening(title: impl Display) -> Markup {
    html! {
        (DOCTYPE)
        (PreEscaped(r#"<html lang="en">"#))
        head {
            meta charset="utf-8";
            meta http-equiv="Content-Security-Policy"
                content="default-src 'none'; style-src 'unsafe-inline'";
            meta name="viewport" content="width=device-width";
            title { (title) }
            style { (PreEscaped(STYLE)) }
        }
        (PreEscaped("<body>"))
    }
}

/// The text that is written out. maud has escaped the markup, and this escapes control characters.
pub(super) fn finish(markup: Markup) -> String {
    printable(&markup.into_string()) + "\n"
}

pub(super) fn badge(status: impl Display) -> Markup {
    html! { span class={ "badge " (status) } { (status) } }
}

/// Nothing if all `parts` are empty.
pub(super) fn section(title: &str, parts: impl Iterator<Item = Markup>) -> Markup {
    let content = html! { @for part in parts { (part) } };
    html! { @if !content.0.is_empty() { h2 { (title) } (content) } }
}

/// `content` is shown on a click.
pub(super) fn folded(title: impl Display, status: impl Display, content: Markup) -> Markup {
    html! { details { summary { (title) " " (badge(status)) } (content) } }
}

pub(super) fn block(title: impl Display, class: impl Display, text: impl Display) -> Markup {
    html! { h3 { (title) } pre class=(class) { (text) } }
}

pub(super) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Markup {
    html! {
        div.scroll {
            table {
                tr { @for name in header { th { (name) } } }
                @for cells in rows {
                    tr { @for cell in cells { td { (cell) } } }
                }
            }
        }
    }
}
