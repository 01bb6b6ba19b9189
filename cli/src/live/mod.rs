//! Follows a run to its end.
//!
//! The main thread owns the handle, the signals and the deadline, and never writes. Another thread
//! prints, so a pipe that nobody reads holds up only the printing.

mod answer;
mod batch;
mod display;
mod log;
mod preview;
mod questions;
mod screen;
mod signals;
mod supervise;
mod tree;
mod watchers;

pub(crate) use self::batch::{BatchDisplay, BatchFeed, BatchOptions};
pub(crate) use self::display::Options;
pub(crate) use self::signals::{watch_ctrl_c, watch_signals};
pub(crate) use self::supervise::{MAX_WIND_DOWN, supervise};
pub(crate) use self::watchers::Watchers;
