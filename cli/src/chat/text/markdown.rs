//! Markdown as rows.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::code::highlight;
use super::theme::{ACCENT, BOLD, DIM};
use super::wrap::{self, Margin, Row, safe};

/// Lists and quotes that are nested deeper are indented no further.
const MAX_INDENT_LEVELS: usize = 12;

/// The rows of a text that may still grow. Only its last block is laid out again when it does.
#[derive(Default)]
pub(crate) struct Rendered {
    pub rows: Vec<Row>,
    /// Where the last block starts, in the text and in `rows`.
    last_block: (usize, usize),
}

impl Rendered {
    /// `text` must begin with the text of the call before, at the same `width`.
    pub(crate) fn update(&mut self, text: &str, width: usize) {
        let (start, rows) = self.last_block;
        self.rows.truncate(rows);
        let mut writer =
            Writer { width, rows: std::mem::take(&mut self.rows), ..Writer::default() };
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        let mut depth = 0;
        for (event, range) in Parser::new_ext(&text[start..], options).into_offset_iter() {
            if depth == 0 {
                let before = &text[..start + range.start];
                let line_start = before.rfind('\n').map_or(0, |position| position + 1);
                // Until its first line is whole, a block may yet turn out to continue the one before.
                if text[line_start..].contains('\n') && text[..line_start].ends_with("\n\n") {
                    self.last_block = (line_start, writer.rows.len());
                }
                if !writer.rows.is_empty() {
                    writer.rows.push(Row::default());
                }
            }
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
            writer.take(event);
        }
        self.rows = writer.rows;
    }
}

#[derive(Default)]
struct Writer {
    width: usize,
    rows: Vec<Row>,
    /// The line that is being collected.
    line: Vec<Span<'static>>,
    styles: Vec<Style>,
    /// For each quote and list item around the text, its mark on the next row and on later ones.
    indents: Vec<(String, String)>,
    /// The next number of each list, if it has numbers.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    /// The language and the text of a block of code.
    code: Option<(String, String)>,
    table: Vec<Vec<Vec<Span<'static>>>>,
}

impl Writer {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) if let Some((_, code)) = &mut self.code => *code += &text,
            Event::Text(text) | Event::InlineHtml(text) => self.push(&text, Style::new()),
            Event::Html(text) => {
                self.push(text.trim_end(), Style::new());
                self.end_line();
            }
            Event::Code(text) => self.push(&text, ACCENT),
            // Models break lines where they mean to.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.push(&"─".repeat(self.width.min(24)), DIM);
                self.end_line();
            }
            Event::TaskListMarker(is_done) => self.push(if is_done { "[x] " } else { "[ ] " }, DIM),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        let modifier = |modifier| Style::new().add_modifier(modifier);
        match tag {
            Tag::Heading { .. } => self.styles.push(BOLD.patch(ACCENT)),
            Tag::Strong => self.styles.push(BOLD),
            Tag::Emphasis => self.styles.push(modifier(Modifier::ITALIC)),
            Tag::Strikethrough => self.styles.push(modifier(Modifier::CROSSED_OUT)),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(modifier(Modifier::UNDERLINED));
                self.links.push(dest_url.into_string());
            }
            Tag::Paragraph => {}
            Tag::BlockQuote(_) => {
                self.end_line();
                self.indents.push(("│ ".to_owned(), "│ ".to_owned()));
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                let mark = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => "• ".to_owned(),
                };
                self.indents.push((mark.clone(), " ".repeat(mark.width())));
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                let language = match kind {
                    CodeBlockKind::Fenced(language) => language.into_string(),
                    CodeBlockKind::Indented => String::new(),
                };
                self.code = Some((language, String::new()));
            }
            Tag::TableHead => {
                self.styles.push(BOLD);
                self.table.push(Vec::new());
            }
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::TableHead => {
                self.styles.pop();
            }
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_line();
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                // Where a link leads is never hidden behind its text.
                let address = self.links.pop().unwrap_or_default();
                if self.line.last().is_none_or(|text| text.content != address) {
                    self.push(&format!(" ({address})"), DIM);
                }
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                self.indents.pop();
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                self.indents.push(("  ".to_owned(), "  ".to_owned()));
                for line in highlight(&language, &code) {
                    self.write(&line);
                }
                self.indents.pop();
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::Table => self.write_table(),
            _ => self.end_line(),
        }
    }

    fn push(&mut self, text: &str, own: Style) {
        let style = self
            .styles
            .iter()
            .rev()
            .take(MAX_INDENT_LEVELS)
            .fold(Style::new(), |all, next| all.patch(*next));
        self.line.push(safe(text, style.patch(own)));
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.is_empty() {
            self.write(&line);
        }
    }

    fn write(&mut self, line: &[Span<'static>]) {
        let (mut first, mut rest) = (String::new(), String::new());
        for (next, later) in self.indents.iter_mut().take(MAX_INDENT_LEVELS) {
            first += &std::mem::replace(next, later.clone());
            rest += later;
        }
        let margin = Margin { first: Span::styled(first, DIM), rest: Span::styled(rest, DIM) };
        self.rows.extend(wrap::spans(line, self.width, &margin));
    }

    /// The columns line up if the table fits. If not, each row is wrapped like a paragraph.
    fn write_table(&mut self) {
        const BETWEEN: &str = " │ ";
        let table = std::mem::take(&mut self.table);
        let width_of = |cell: &[Span<'_>]| cell.iter().map(Span::width).sum::<usize>();
        let mut widths = vec![0; table.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &table {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = width_of(cell).max(*width);
            }
        }
        let fits = widths.iter().map(|width| width + BETWEEN.width()).sum::<usize>() <= self.width;
        for row in table {
            let mut line = Vec::new();
            for (column, cell) in row.into_iter().enumerate() {
                if column > 0 {
                    line.push(Span::styled(BETWEEN, DIM));
                }
                let padding = if fits { widths[column] - width_of(&cell) } else { 0 };
                line.extend(cell);
                line.push(Span::raw(" ".repeat(padding)));
            }
            self.write(&line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Rendered;

    #[test]
    fn text_that_arrives_in_pieces_looks_as_it_does_whole_and_stays_in_its_width() {
        let pieces = [
            "word ",
            "\n",
            "\n\n",
            "- ",
            "1. ",
            "2",
            "> ",
            "# ",
            "```rust\n",
            "```\n",
            "\"é",
            "漢字",
            "**",
            "`",
            "| a | b |\n",
            "|---|---|\n",
            "    ",
            "\t",
            "&#27;",
            "\u{1b}[2J",
            "👩‍💻",
            "[a](b)",
            "/*",
            "<p>",
            "===",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..1500 {
            let (mut text, mut streamed, width) =
                (String::new(), Rendered::default(), random.usize(4..40));
            for _ in 0..random.usize(..30) {
                text += pieces[random.usize(..pieces.len())];
                streamed.update(&text, width);
            }
            let mut whole = Rendered::default();
            whole.update(&text, width);
            assert_eq!(streamed.rows, whole.rows, "{text:?}");
            for row in whole.rows {
                assert!(
                    row.width() <= width && !row.to_string().contains(char::is_control),
                    "{text:?}"
                );
            }
        }
    }
}
