//! Standard output and error. A closed pipe is not an error, and never stops a paid run.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::ColorChoice;
use console::{Term, style};
use rustix::termios::{QueueSelector, tcflush};
use serde::Serialize;
use zuno_diagnostics::text::{one_line, printable};
use zuno_diagnostics::{Diagnostic, Sources, render};

use crate::ci_log::{break_markers, defuse, is_under_a_runner};

/// Long text is written in pieces of this size, so that it needs no copy and its progress shows.
const PIECE_BYTES: usize = 32 << 10;

static WRITE_ERROR: OnceLock<io::Error> = OnceLock::new();
static BYTES_WRITTEN: AtomicUsize = AtomicUsize::new(0);

/// `auto` is console's own choice, which honours `NO_COLOR`.
pub(crate) fn set_color(choice: ColorChoice) {
    if choice != ColorChoice::Auto {
        console::set_colors_enabled(choice == ColorChoice::Always);
        console::set_colors_enabled_stderr(choice == ColorChoice::Always);
    }
}

/// Standard output, which remembers its first error instead of returning it.
struct Output;

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        let mut stdout = io::stdout().lock();
        if let Err(error) = stdout.write_all(piece).and_then(|()| stdout.flush())
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            WRITE_ERROR.get_or_init(|| error);
        }
        BYTES_WRITTEN.fetch_add(piece.len(), Ordering::Relaxed);
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A result may be going to a file, so it is changed only where a CI runner is known to be near.
pub(crate) fn out(text: &str) {
    let _ = if is_under_a_runner() {
        Output.write_all(defuse(text).as_bytes())
    } else {
        Output.write_all(text.as_bytes())
    };
}

/// Prints bytes that a CI runner would not act on, for a file or a pipe.
pub(crate) fn out_unchanged(bytes: &[u8]) {
    let _ = Output.write_all(bytes);
}

/// Prints lines that zuno itself means as commands to GitHub Actions.
pub(crate) fn out_annotations(lines: String) {
    let _ = Output.write_all(break_markers(lines).as_bytes());
}

/// Prints a model's text as whole lines, or nothing if it is blank.
pub(crate) fn out_foreign(text: &str) {
    let mut rest = text.trim_end();
    let mut safe = ForeignText::default();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        let mut piece = safe.push(piece);
        if after.is_empty() {
            piece += &safe.push("\n");
        }
        out(&piece);
        rest = after;
    }
}

pub(crate) fn json(value: &impl Serialize) {
    write_line(|output| serde_json::to_writer_pretty(output, value));
}

pub(crate) fn json_line(value: &impl Serialize) {
    write_line(|output| serde_json::to_writer(output, value));
}

fn write_line(write: impl FnOnce(&mut dyn Write) -> serde_json::Result<()>) {
    let mut output = BufWriter::with_capacity(PIECE_BYTES, Output);
    let written = if is_under_a_runner() {
        let mut whole = Vec::new();
        write(&mut whole).map(|()| out(&String::from_utf8_lossy(&whole)))
    } else {
        write(&mut output)
    };
    if let Err(error) = written {
        WRITE_ERROR.get_or_init(|| error.into());
    }
    let _ = output.write_all(b"\n");
}

/// How much has gone to standard output so far.
pub(crate) fn bytes_written() -> usize {
    BYTES_WRITTEN.load(Ordering::Relaxed)
}

/// Why some result never reached standard output, if one did not.
pub(crate) fn write_error() -> Option<&'static io::Error> {
    WRITE_ERROR.get()
}

pub(crate) fn err(text: &str) {
    // There is nowhere left to report a failure to write an error.
    let _ = io::stderr().write_all(defuse(text).as_bytes());
}

/// Prints findings, with the lines that they point at, to standard error.
pub(crate) fn err_findings(findings: &[Diagnostic], sources: &Sources) {
    err(&render::human(findings, sources, console::colors_enabled_stderr()));
}

pub(crate) fn warn(message: &str) {
    err(&warning(message));
}

pub(crate) fn warning(message: &str) -> String {
    format!("{} {}\n", style("warning:").yellow().bold().for_stderr(), one_line(message))
}

/// The fact on one line, and the advice on the next.
pub(crate) fn error(message: &str, help: Option<&str>) -> String {
    let mut text = format!("{} {}\n", style("error:").red().bold().for_stderr(), one_line(message));
    if let Some(help) = help {
        text += &format!("{} {}\n", style(" help:").cyan().for_stderr(), one_line(help));
    }
    text
}

/// Whether a person can read a question and answer it.
pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Drops what was typed so far, which must not answer a question that is yet to be read.
pub(crate) fn drop_typed_input() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
}

/// Waits for a line. The end of input is an empty one.
pub(crate) fn read_line() -> String {
    io::stdin().lines().next().and_then(Result::ok).unwrap_or_default()
}

/// Asks `question`, and waits for a line. Anything but a yes is a no.
pub(crate) fn confirm(question: &str) -> bool {
    drop_typed_input();
    err(&format!("{question} [y/N]\n"));
    ["y", "yes"].contains(&read_line().trim().to_lowercase().as_str())
}

/// The columns available for results, where that is limited.
pub(crate) fn width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let width: usize = stated.or_else(|| Some(Term::stdout().size_checked()?.1.into()))?;
    Some(width.max(20))
}

/// [`printable`] for text that comes in pieces, any of which may end inside a line break, or inside
/// a command to a CI runner.
#[derive(Default)]
pub(crate) struct ForeignText {
    held: String,
}

impl ForeignText {
    /// Returns what can be printed now.
    pub(crate) fn push(&mut self, piece: &str) -> String {
        let ready = if is_under_a_runner() {
            piece.rfind('\n').map(|position| position + 1)
        } else {
            Some(piece.strip_suffix('\r').unwrap_or(piece).len())
        };
        let Some((now, later)) = ready.map(|length| piece.split_at(length)) else {
            self.held += piece;
            return String::new();
        };
        printable(&(std::mem::replace(&mut self.held, later.to_owned()) + now))
    }

    /// Returns the rest.
    pub(crate) fn finish(&mut self) -> String {
        printable(&std::mem::take(&mut self.held))
    }
}
