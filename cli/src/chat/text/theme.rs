//! The styles. They use the terminal's own palette and no background, so they suit light and dark.

use ratatui::style::{Color, Modifier, Style};

use crate::asking::Tone;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const DIM: Style = PLAIN.add_modifier(Modifier::DIM);
pub(crate) const BOLD: Style = PLAIN.add_modifier(Modifier::BOLD);
pub(crate) const SELECTED: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub(crate) const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub(crate) const ATTENTION: Style = PLAIN.fg(Color::Magenta);
pub(crate) const GOOD: Style = PLAIN.fg(Color::Green);
pub(crate) const BAD: Style = PLAIN.fg(Color::Red);

pub(crate) fn of(tone: Tone) -> Style {
    match tone {
        Tone::Plain => PLAIN,
        Tone::Heading => ACCENT,
        Tone::Added => GOOD,
        Tone::Removed => BAD,
    }
}
