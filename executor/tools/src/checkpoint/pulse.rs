//! A heartbeat on disk: the time of a file that is touched while the run lives. After a kill, it
//! separates the changes of the run's commands from what people have done since.

use std::fs::{self, File};
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use super::store::Store;

const FILE: &str = "alive";
const INTERVAL: Duration = Duration::from_millis(100);
/// A beat can be late, and a command takes a moment to die with its run.
const MARGIN: Duration = Duration::from_millis(500);

/// Keeps the heartbeat going until it is dropped.
pub struct Pulse {
    _stop: mpsc::Sender<()>,
}

impl Store {
    /// Starts the pulse of this process, in place of that of the one before.
    pub fn start_pulse(&self) -> io::Result<Pulse> {
        let file = File::create(self.folder.join(FILE))?;
        let (stop, stopped) = mpsc::channel();
        thread::Builder::new().name("zuno-pulse".to_owned()).spawn(move || {
            loop {
                let end = stopped.recv_timeout(INTERVAL);
                let _ = file.set_modified(SystemTime::now());
                if end != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        })?;
        Ok(Pulse { _stop: stop })
    }

    /// The latest time at which the run can have changed a file. An imported run has none.
    pub fn last_alive(&self) -> Option<SystemTime> {
        fs::metadata(self.folder.join(FILE)).ok()?.modified().ok()?.checked_add(MARGIN)
    }
}
