//! Colours a block of code.

use ratatui::style::{Color, Modifier};
use ratatui::text::Span;
use synoptic::TokOpt;

use super::theme::{ACCENT, ATTENTION, BAD, DIM, GOOD, PLAIN};
use super::wrap::safe;

/// Colouring takes time out of proportion to a line's length, so larger code stays plain.
const MAX_LINE_BYTES: usize = 500;
const MAX_LINES: usize = 1000;

/// The spans of each line. `language` is what follows the opening fence.
pub(super) fn highlight(language: &str, code: &str) -> Vec<Vec<Span<'static>>> {
    let lines = Vec::from_iter(code.lines().map(|line| safe(line, PLAIN).content.into_owned()));
    let is_small =
        lines.len() <= MAX_LINES && lines.iter().all(|line| line.len() <= MAX_LINE_BYTES);
    let name = language.split([' ', ',']).next().unwrap_or_default().to_lowercase();
    let highlighter = if is_small { synoptic::from_extension(extension(&name), 4) } else { None };
    let Some(mut highlighter) = highlighter else {
        return lines.into_iter().map(|line| vec![Span::raw(line)]).collect();
    };
    highlighter.run(&lines);
    let coloured = |(index, line): (usize, &String)| {
        let spans = Vec::from_iter(highlighter.line(index, line).into_iter().map(span));
        // Colour must never change what the code says.
        let is_whole = spans.iter().map(|span| &*span.content).collect::<String>() == *line;
        if is_whole { spans } else { vec![Span::raw(line.clone())] }
    };
    lines.iter().enumerate().map(coloured).collect()
}

fn extension(language: &str) -> &str {
    match language {
        "rust" => "rs",
        "python" => "py",
        "javascript" | "jsx" => "js",
        "typescript" => "ts",
        "golang" => "go",
        "csharp" => "cs",
        "kotlin" => "kt",
        "haskell" => "hs",
        "jsonc" => "json",
        "shell" | "zsh" | "console" => "sh",
        "patch" => "diff",
        other => other,
    }
}

fn span(token: TokOpt) -> Span<'static> {
    let (text, kind) = match token {
        TokOpt::Some(text, kind) => (text, kind),
        TokOpt::None(text) => return Span::raw(text),
    };
    let style = match kind.as_str() {
        "comment" => DIM.add_modifier(Modifier::ITALIC),
        "keyword" | "kw" | "tag" | "header" => ATTENTION,
        "string" | "character" | "insertion" => GOOD,
        "digit" | "digits" | "boolean" | "deletion" => BAD,
        "function" | "macro" | "key" => PLAIN.fg(Color::Blue),
        "struct" | "type" | "namespace" | "attribute" | "table" => ACCENT,
        _ => PLAIN,
    };
    Span::styled(text, style)
}
