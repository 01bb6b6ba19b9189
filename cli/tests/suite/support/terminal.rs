//! The binary on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

pub(crate) struct Terminal {
    child: Child,
    keyboard: File,
    printed: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    pub(crate) fn start(mut command: Command) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        tcsetwinsize(&keyboard, Winsize { ws_row: 40, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let device = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let open = || device.try_clone().unwrap();
        command
            .env("TERM", "xterm")
            .env("NO_COLOR", "1")
            .stdin(open())
            .stdout(open())
            .stderr(open());
        let child = command.spawn().unwrap();

        let printed = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, all) = (keyboard.try_clone().unwrap(), printed.clone());
        let reader = std::thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut piece) {
                all.lock().unwrap().extend(&piece[..length]);
            }
        });
        Self { child, keyboard, printed, reader }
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

    pub(crate) fn type_line(&self, line: &str) {
        writeln!(&self.keyboard, "{line}").unwrap();
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the exit, and returns all that was printed.
    #[track_caller]
    pub(crate) fn exits(mut self, code: i32) -> String {
        let exited = super::wait_for_exit(&mut self.child);
        self.reader.join().unwrap();
        let printed = String::from_utf8_lossy(&self.printed.lock().unwrap()).into_owned();
        assert_eq!(exited, Some(code), "{printed}");
        printed
    }
}
