//! A person at the keyboard.

use std::ops::Deref;

use crate::support::*;

pub(super) const UP: &str = "\x1b[A";
pub(super) const DOWN: &str = "\x1b[B";
pub(super) const TO_CHILD: &str = "\x18\x1b[B";
pub(super) const TO_PARENT: &str = "\x18\x1b[A";
pub(super) const TO_NEXT: &str = "\x18\x1b[C";
pub(super) const TO_PREVIOUS: &str = "\x18\x1b[D";

pub(super) struct Chat(Terminal);

impl Deref for Chat {
    type Target = Terminal;

    fn deref(&self) -> &Terminal {
        &self.0
    }
}

impl Chat {
    pub(super) fn open(project: &Project, arguments: &str) -> Self {
        Self::sized(project, arguments, 120, 40)
    }

    /// In a session of its own, so that its terminal is this one, and not that of the tests.
    #[track_caller]
    pub(super) fn sized(project: &Project, arguments: &str, columns: u16, rows: u16) -> Self {
        let mut command = project.program("setsid");
        command.args(["--ctty", "zuno", "chat"]).args(arguments.split_whitespace());
        let chat = Self(Terminal::in_colour(command, columns, rows));
        chat.sees("›");
        chat
    }

    pub(super) fn say(&self, text: &str) -> &Self {
        self.press(&format!("{text}\r"));
        self
    }

    /// Says `text`, and waits until `answer` is there and the turn has ended.
    #[track_caller]
    pub(super) fn turn(&self, text: &str, answer: &str) -> &Self {
        self.say(text).sees(answer).loses("── working");
        self
    }

    #[track_caller]
    pub(super) fn status_has(&self, text: &str) -> &Self {
        let has = |shown: &str| shown.lines().next_back().is_some_and(|line| line.contains(text));
        self.until(&format!("had {text:?} in the status line"), has);
        self
    }

    #[track_caller]
    pub(super) fn interrupt(&self) -> &Self {
        self.press("\x1b").sees("Esc again").press("\x1b");
        self
    }

    #[track_caller]
    pub(super) fn quit(self) -> String {
        self.press("\x04");
        self.0.exits(0)
    }

    pub(super) fn into_terminal(self) -> Terminal {
        self.0
    }
}

/// Without titles, so that every request is a turn.
pub(super) fn project(provider: &Provider, config: Value) -> Project {
    Project::on(provider, merged(json!({ "agents": { "title": { "disable": true } } }), config))
}

/// Repeats the first line of the latest message.
pub(super) fn echo(request: &Request) -> Answer {
    Answer::text(&format!("heard {}", request.latest().lines().next().unwrap_or_default()))
}

/// The latest request whose last message has `text`.
#[track_caller]
pub(super) fn request_for(provider: &Provider, text: &str) -> Request {
    provider.requests().into_iter().rfind(|request| request.latest().contains(text)).unwrap()
}

pub(super) fn events(project: &Project, kind: &str) -> Vec<Value> {
    let records = project.journal();
    let records = records.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    records.filter(|record| record["type"] == kind).collect()
}
