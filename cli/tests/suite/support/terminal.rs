//! The binary on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

pub(crate) struct Terminal {
    child: KillOnDrop,
    keyboard: File,
    printed: Arc<Mutex<Vec<u8>>>,
    /// What a terminal makes of that.
    emulator: Arc<Mutex<vt100::Parser>>,
    reader: JoinHandle<()>,
}

/// A client waits for its person for ever.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Terminal {
    pub(crate) fn start(mut command: Command) -> Self {
        command.env("NO_COLOR", "1");
        Self::in_colour(command, 160, 40)
    }

    pub(crate) fn in_colour(mut command: Command, columns: u16, rows: u16) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        set_size(&keyboard, columns, rows);
        let device = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let open = || device.try_clone().unwrap();
        command.env("TERM", "xterm").stdin(open()).stdout(open()).stderr(open());
        let child = command.spawn().unwrap();

        let printed = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, all) = (keyboard.try_clone().unwrap(), printed.clone());
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(
            rows.try_into().unwrap(),
            columns.try_into().unwrap(),
            0,
        )));
        let shown = emulator.clone();
        let reader = std::thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut piece) {
                all.lock().unwrap().extend(&piece[..length]);
                shown.lock().unwrap().process(&piece[..length]);
            }
        });
        Self { child: KillOnDrop(child), keyboard, printed, emulator, reader }
    }

    /// Everything so far, erased lines included.
    pub(crate) fn printed(&self) -> String {
        String::from_utf8_lossy(&self.printed.lock().unwrap()).into_owned()
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, text: &str) -> &Self {
        super::wait_until(|| self.printed().contains(text));
        self
    }

    pub(crate) fn screen(&self) -> vt100::Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    /// The rows of the screen.
    pub(crate) fn shown(&self) -> String {
        let screen = self.screen();
        Vec::from_iter(screen.rows(0, screen.size().1.get())).join("\n")
    }

    /// Waits until the screen is as `holds` wants it.
    #[track_caller]
    pub(crate) fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !holds(&self.shown()) {
            assert!(Instant::now() < deadline, "never {what}:\n{}", self.shown());
            std::thread::sleep(Duration::from_millis(5));
        }
        self
    }

    #[track_caller]
    pub(crate) fn sees(&self, text: &str) -> &Self {
        self.until(&format!("saw {text:?}"), |shown| shown.contains(text))
    }

    #[track_caller]
    pub(crate) fn loses(&self, text: &str) -> &Self {
        self.until(&format!("lost {text:?}"), |shown| !shown.contains(text))
    }

    /// The colour in which `text`, which is in ASCII, is shown last.
    #[track_caller]
    pub(crate) fn colour_of(&self, text: &str) -> vt100::Color {
        let screen = self.sees(text).screen();
        let rows = Vec::from_iter(screen.rows(0, screen.size().1.get()));
        let row = rows.iter().rposition(|row| row.contains(text)).unwrap();
        let column = rows[row].split(text).next().unwrap().chars().count();
        screen.cell(row.try_into().unwrap(), column.try_into().unwrap()).unwrap().fgcolor()
    }

    pub(crate) fn press(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    pub(crate) fn resize(&self, columns: u16, rows: u16) -> &Self {
        self.emulator
            .lock()
            .unwrap()
            .screen_mut()
            .set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        set_size(&self.keyboard, columns, rows);
        self
    }

    /// Whether it echoes, and reads whole lines.
    pub(crate) fn is_cooked(&self) -> bool {
        tcgetattr(&self.keyboard)
            .unwrap()
            .local_modes
            .contains(LocalModes::ECHO | LocalModes::ICANON)
    }

    pub(crate) fn type_line(&self, line: &str) {
        writeln!(&self.keyboard, "{line}").unwrap();
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child.0), signal).unwrap();
    }

    /// Waits for the exit, and returns all that was printed.
    #[track_caller]
    pub(crate) fn exits(mut self, code: i32) -> String {
        let exited = super::wait_for_exit(&mut self.child.0);
        self.reader.join().unwrap();
        let printed = String::from_utf8_lossy(&self.printed.lock().unwrap()).into_owned();
        assert_eq!(exited, Some(code), "{printed}");
        printed
    }
}

fn set_size(terminal: &File, columns: u16, rows: u16) {
    tcsetwinsize(terminal, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
        .unwrap();
}
