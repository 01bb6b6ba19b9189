//! Standard output and error. A closed pipe is not an error, and never stops a paid run.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use clap::ColorChoice;
use console::{Term, style};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush};
use serde::Serialize;
use zuno_diagnostics::text::{one_line, printable};

use crate::exit::Fault;

static WRITE_ERROR: OnceLock<String> = OnceLock::new();

/// `auto` is console's own choice, which honours `NO_COLOR`.
pub(crate) fn set_color(choice: ColorChoice) {
    if choice != ColorChoice::Auto {
        console::set_colors_enabled(choice == ColorChoice::Always);
        console::set_colors_enabled_stderr(choice == ColorChoice::Always);
    }
}

pub(crate) fn out(text: &str) {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        WRITE_ERROR.get_or_init(|| error.to_string());
    }
}

pub(crate) fn json(value: &impl Serialize) {
    out(&format!("{:#}\n", serde_json::json!(value)));
}

pub(crate) fn err(text: &str) {
    // There is nowhere left to report a failure to write an error.
    let _ = io::stderr().write_all(text.as_bytes());
}

pub(crate) fn warn(message: &str) {
    err(&warning(message));
}

pub(crate) fn warning(message: &str) -> String {
    format!("{} {}\n", style("warning:").yellow().bold().for_stderr(), one_line(message))
}

/// Fails if some result never reached standard output.
pub(crate) fn delivered() -> Result<(), Fault> {
    WRITE_ERROR.get().map_or(Ok(()), |error| {
        Err(Fault::new(format!("cannot write to standard output: {error}")))
    })
}

/// The columns available for results, where that is limited.
pub(crate) fn width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    stated
        .or_else(|| Some(Term::stdout().size_checked()?.1.into()))
        .map(|width: usize| width.max(20))
}

/// Text from a model or a tool, made unable to act on a terminal or on a GitHub Actions log.
pub(crate) fn foreign(text: &str) -> String {
    let text = printable(text);
    if std::env::var_os("GITHUB_ACTIONS").is_none() {
        return text;
    }
    let defuse = |line: &str| {
        if line.trim_start().starts_with("::") {
            line.replacen("::", "\\::", 1)
        } else {
            line.to_owned()
        }
    };
    text.split_inclusive('\n').map(defuse).collect::<String>().replace("##[", "##\u{200b}[")
}

/// Shows a question, and waits for the line that answers it. What was typed earlier is discarded,
/// and dropping this leaves no reader behind: either could answer the wrong question.
pub(crate) async fn answer_to(show: impl FnOnce()) -> Option<String> {
    let stdin = io::stdin();
    tcflush(&stdin, QueueSelector::IFlush).ok()?;
    show();
    while poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default())).ok()? == 0 {
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    stdin.lines().next()?.ok()
}
