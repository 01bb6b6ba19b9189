//! The terminal client: keys in, a screen out. `conversation` does what the keys ask for.
//!
//! A frame costs what is on the screen, however long the history is, and nothing is drawn or polled
//! while nothing happens.

mod app;
mod completion;
mod composer;
mod dialog;
mod draw;
mod event_loop;
mod keys;
mod model;
mod picker;
mod screen;
mod status;
mod text;
mod transcript;

pub(crate) use self::event_loop::run;
