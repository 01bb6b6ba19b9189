//! What each key means.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub(super) const HELP: &str = "\
Enter          send; while a turn runs, send after it
Ctrl+X Enter   steer the running turn (also Ctrl+Enter)
Ctrl+J         new line (also Alt+Enter, Shift+Enter)
Esc Esc        interrupt the session in view
↑ ↓            earlier messages
/  Ctrl+P      commands          @   attach a file
Tab            next agent        Ctrl+T   next reasoning level
Ctrl+O         unfold or fold reasoning and tool calls
PgUp PgDn      scroll (also the wheel; select text with Shift held)
Ctrl+X ↓       first child       Ctrl+X ↑   parent
Ctrl+X ← →     siblings          Ctrl+X c, d, n   compact, diff, new
Ctrl+C         clear the draft, or interrupt; twice to quit
Ctrl+D         quit";

/// A way through the tree of sessions.
#[derive(Clone, Copy)]
pub(super) enum Way {
    FirstChild,
    Parent,
    Sibling(isize),
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Enter,
    Steer,
    NewLine,
    Escape,
    /// Ctrl+C.
    Interrupt,
    /// Ctrl+D.
    EndOfInput,
    Suspend,
    Redraw,
    Tab(isize),
    Arrow(isize),
    /// By this many pages.
    Page(isize),
    Leader,
    Go(Way),
    Unfold,
    NextLevel,
    Commands,
    Command(&'static str),
    Edit(KeyEvent),
    Nothing,
}

/// `follows_leader` says whether the key before was Ctrl+X.
pub(super) fn action(key: KeyEvent, follows_leader: bool) -> Action {
    if follows_leader {
        return match key.code {
            KeyCode::Down => Action::Go(Way::FirstChild),
            KeyCode::Up => Action::Go(Way::Parent),
            KeyCode::Left => Action::Go(Way::Sibling(-1)),
            KeyCode::Right => Action::Go(Way::Sibling(1)),
            KeyCode::Enter => Action::Steer,
            KeyCode::Char('c') => Action::Command("/compact"),
            KeyCode::Char('d') => Action::Command("/diff"),
            KeyCode::Char('n') => Action::Command("/new"),
            _ => Action::Nothing,
        };
    }
    match (key.code, key.modifiers) {
        (KeyCode::Enter, KeyModifiers::NONE) => Action::Enter,
        (KeyCode::Enter, KeyModifiers::CONTROL) => Action::Steer,
        (KeyCode::Enter, _) => Action::NewLine,
        (KeyCode::Esc, _) => Action::Escape,
        (KeyCode::Tab, KeyModifiers::NONE) => Action::Tab(1),
        (KeyCode::BackTab | KeyCode::Tab, _) => Action::Tab(-1),
        (KeyCode::Up, KeyModifiers::NONE) => Action::Arrow(-1),
        (KeyCode::Down, KeyModifiers::NONE) => Action::Arrow(1),
        (KeyCode::PageUp, _) => Action::Page(-1),
        (KeyCode::PageDown, _) => Action::Page(1),
        (KeyCode::Char(letter), KeyModifiers::CONTROL) => match letter {
            'c' => Action::Interrupt,
            'd' => Action::EndOfInput,
            'j' => Action::NewLine,
            'l' => Action::Redraw,
            'o' => Action::Unfold,
            'p' => Action::Commands,
            't' => Action::NextLevel,
            'x' => Action::Leader,
            'z' => Action::Suspend,
            _ => Action::Edit(key),
        },
        _ => Action::Edit(key),
    }
}
