//! `zuno chat` on a pseudo-terminal: what is on the screen, and what reaches the provider.

mod asks;
mod children;
mod commands;
mod controls;
mod driver;
mod screen;
