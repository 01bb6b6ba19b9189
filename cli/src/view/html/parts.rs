//! The elements that a page is made of.

use std::fmt::{self, Display};

use zuno_diagnostics::text::printable;

const STYLE: &str = include_str!("style.css");

pub(super) const CLOSING: &str = "</body>\n</html>\n";

/// All of a page that comes before its content.
pub(super) fn opening(title: impl Display) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>{}</title>\n<style>\n{STYLE}</style>\n\
         </head>\n<body>\n",
        Text(title)
    )
}

/// Any text, made harmless in an element and in an attribute.
pub(in crate::view) struct Text<T>(pub T);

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

/// Nothing if there are no `parts`.
pub(super) fn section(title: &str, parts: impl Iterator<Item = String>) -> String {
    let content = String::from_iter(parts);
    if content.is_empty() { content } else { format!("<h2>{title}</h2>\n{content}") }
}

/// `content` is HTML, and is shown on a click.
pub(super) fn folded(title: impl Display, status: impl Display, content: &str) -> String {
    format!(
        "<details><summary>{} <span class=\"badge {status}\">{status}</span></summary>\n{content}</details>\n",
        Text(title)
    )
}

pub(super) fn block(title: impl Display, class: impl Display, text: impl Display) -> String {
    format!("<h3>{}</h3><pre class=\"{class}\">{}</pre>\n", Text(title), Text(text))
}

pub(super) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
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
