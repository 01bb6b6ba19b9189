//! Turns text into styled lines of a given width. All foreign text reaches the screen through
//! `wrap`, which writes each control character as an escape.

mod code;
pub(super) mod markdown;
pub(super) mod theme;
pub(super) mod wrap;
