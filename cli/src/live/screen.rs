//! Keeps a block of lines at the bottom of the terminal, below all else that is printed.
//!
//! The cursor rests at the block's start, so erasing from there takes all of it however a resize
//! has folded its lines. Echo is off meanwhile, since a typed Enter would move the cursor.

use std::io::{self, Write};

use console::Term;
use rustix::process::getpgrp;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcgetpgrp, tcsetattr};

const ERASE_BELOW: &str = "\r\x1b[J";

#[derive(Default)]
pub(super) struct Screen {
    block: Vec<String>,
    has_muted_echo: bool,
}

impl Screen {
    /// Whether standard error is a terminal that can redraw lines.
    pub(super) fn is_available() -> bool {
        Term::stderr().is_term() && !console::is_dumb()
    }

    /// Replaces the block. No line may be as wide as the terminal.
    pub(super) fn draw(&mut self, block: Vec<String>) {
        if block == self.block {
            return;
        }
        // One write, so that nothing flickers.
        let mut codes = ERASE_BELOW.to_owned();
        if !block.is_empty() {
            self.has_muted_echo |= set_echo(false);
            codes += &format!("{}\n\x1b[{}A", block.join("\n"), block.len());
        }
        let _ = io::stderr().write_all(codes.as_bytes());
        if block.is_empty() && std::mem::take(&mut self.has_muted_echo) {
            set_echo(true);
        }
        self.block = block;
    }

    /// Must come before anything else is printed to the terminal.
    pub(super) fn clear(&mut self) {
        self.draw(Vec::new());
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Returns whether that was a change. A job in the background must leave the terminal's modes alone.
fn set_echo(is_on: bool) -> bool {
    let terminal = io::stderr();
    let Ok(mut modes) = tcgetattr(&terminal) else { return false };
    let is_in_background = tcgetpgrp(&terminal).is_ok_and(|group| group != getpgrp());
    if is_in_background || modes.local_modes.contains(LocalModes::ECHO) == is_on {
        return false;
    }
    modes.local_modes.set(LocalModes::ECHO, is_on);
    tcsetattr(&terminal, OptionalActions::Now, &modes).is_ok()
}
