//! Takes the terminal over, and gives it back as it was however the client ends.

use std::io::{self, Stdout, Write};
use std::sync::Mutex;
use std::sync::PoisonError;
use std::{panic, thread};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use ratatui::{Frame, Terminal};
use rustix::process::{Signal, getpid, kill_process};

use crate::terminal;

/// The alternate screen, bracketed paste, the wheel without mouse movement, and where a terminal has
/// them, codes that tell Ctrl+Enter from Enter.
const ENTER: &str = "\x1b[?1049h\x1b[?2004h\x1b[?1000h\x1b[?1006h\x1b[>1u";
/// The same in reverse, with plain text and the cursor shown.
const LEAVE: &str = "\x1b[<u\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h";

/// What other threads have panicked with. It is printed once the screen is given back.
static PANICS: Mutex<String> = Mutex::new(String::new());

pub(super) struct Screen(Terminal<CrosstermBackend<io::BufWriter<Stdout>>>);

impl Screen {
    pub(super) fn open() -> io::Result<Self> {
        let (owner, usual) = (thread::current().id(), panic::take_hook());
        panic::set_hook(Box::new(move |info| {
            if thread::current().id() == owner {
                leave();
                usual(info);
            } else {
                *PANICS.lock().unwrap_or_else(PoisonError::into_inner) += &format!("{info}\n");
            }
        }));
        let output = io::BufWriter::with_capacity(64 << 10, io::stdout());
        let screen = Self(Terminal::new(CrosstermBackend::new(output))?);
        enter()?;
        Ok(screen)
    }

    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.0.draw(draw).map(drop)
    }

    /// Makes the next frame repaint every cell.
    pub(super) fn forget(&mut self) -> io::Result<()> {
        let area = self.0.size()?.into();
        self.0.resize(area)
    }

    /// Stops this process, as Ctrl+Z does outside raw mode, and returns once it is continued.
    pub(super) fn suspend(&mut self) -> io::Result<()> {
        leave();
        kill_process(getpid(), Signal::TSTP)?;
        enter()?;
        self.forget()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // After a panic the hook has done so, and doing it again would overwrite the message.
        if !thread::panicking() {
            leave();
        }
        terminal::err(&std::mem::take(&mut *PANICS.lock().unwrap_or_else(PoisonError::into_inner)));
    }
}

fn enter() -> io::Result<()> {
    enable_raw_mode()?;
    write(ENTER)
}

/// If this fails, the terminal is gone.
fn leave() {
    let _ = write(LEAVE);
    let _ = disable_raw_mode();
}

fn write(codes: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(codes.as_bytes()).and_then(|()| stdout.flush())
}
