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

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Read;
    use std::process::Command;

    use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};
    use rustix::termios::{Winsize, tcgetattr, tcsetwinsize};

    use super::{ENTER, LEAVE, Screen};

    const CHILD: &str = "ZUNO_TEST_PANIC";

    /// No input makes the client panic, so this runs itself again on a pseudo-terminal, and panics there.
    #[test]
    fn a_panic_is_printed_on_a_terminal_that_is_as_it_was() {
        if std::env::var_os(CHILD).is_some() {
            let _screen = Screen::open().unwrap();
            panic!("something broke");
        }
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let mut terminal = File::from(openpt(flags).unwrap());
        grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
        tcsetwinsize(&terminal, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let modes = tcgetattr(&terminal).unwrap().local_modes;
        let device = || ioctl_tiocgptpeer(&terminal, flags).unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["a_panic_is_printed", "--nocapture"])
            .envs([(CHILD, "1"), ("RUST_BACKTRACE", "0")])
            .stdin(device())
            .stdout(device())
            .stderr(device())
            .spawn()
            .unwrap();
        let mut printed = Vec::new();
        // Reading ends with an error once the child has gone.
        let _ = terminal.read_to_end(&mut printed);
        assert!(!child.wait().unwrap().success());

        let printed = String::from_utf8_lossy(&printed);
        let places = [ENTER, LEAVE, "something broke"].map(|text| printed.rfind(text).unwrap());
        assert!(places.is_sorted(), "{printed:?}");
        assert_eq!(tcgetattr(&terminal).unwrap().local_modes, modes);
    }
}
