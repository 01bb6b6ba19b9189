//! Where a person writes: a draft for each session, the history of what was sent, and `@file`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ratatui::crossterm::event::KeyEvent;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;
use zuno_diagnostics::text::printable;
use zuno_schema::SessionId;

use super::text::theme::{DIM, PLAIN};
use crate::conversation::{Attachment, Choice};

/// How many files of the workspace are offered after `@`.
const MAX_FILES: usize = 50_000;

/// A text that is being written.
pub(super) struct Draft {
    pub area: TextArea<'static>,
}

impl Default for Draft {
    fn default() -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(PLAIN);
        area.set_placeholder_style(DIM);
        Self { area }
    }
}

impl Draft {
    pub(super) fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub(super) fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub(super) fn take(&mut self) -> String {
        std::mem::take(self).text()
    }

    pub(super) fn set(&mut self, text: &str) {
        *self = Self::default();
        self.insert(text);
    }

    /// Terminals send a pasted line break as a carriage return.
    pub(super) fn insert(&mut self, text: &str) {
        self.area.insert_str(printable(&text.replace("\r\n", "\n").replace('\r', "\n")));
    }

    pub(super) fn edit(&mut self, key: KeyEvent) {
        self.area.input(key);
    }

    /// Moves the cursor, and returns false if it can go no further that way.
    pub(super) fn step(&mut self, way: CursorMove) -> bool {
        let before = self.area.cursor();
        self.area.move_cursor(way);
        self.area.cursor() != before
    }

    /// About how many rows it takes. Breaking between words may take more, and it then scrolls.
    pub(super) fn height(&self, width: usize, max: usize) -> usize {
        let lines = self.area.lines().iter().take(max);
        let rows: usize = lines.map(|line| line.width() / width.max(1) + 1).sum();
        rows.max(self.area.screen_cursor().row + 1).min(max)
    }

    /// The word that ends at the cursor.
    pub(super) fn word(&self) -> String {
        let DataCursor(row, column) = self.area.cursor();
        let before = String::from_iter(self.area.lines()[row].chars().take(column));
        before.rsplit(char::is_whitespace).next().unwrap_or_default().to_owned()
    }

    pub(super) fn replace_word(&mut self, text: &str) {
        for _ in self.word().chars() {
            self.area.delete_char();
        }
        self.insert(text);
    }
}

#[derive(Default)]
pub(super) struct Composer {
    drafts: HashMap<SessionId, Draft>,
    sent: Vec<String>,
    /// The place in `sent` that is shown, and the draft that it has replaced.
    recalled: Option<(usize, String)>,
    /// Listed when first needed, and again after each message.
    files: Option<Vec<Choice>>,
}

impl Composer {
    pub(super) fn draft(&mut self, session: &SessionId) -> &mut Draft {
        self.drafts.entry(session.clone()).or_default()
    }

    /// Returns an unsent text to the session's draft, above whatever has been typed since.
    pub(super) fn give_back(&mut self, session: &SessionId, text: &str) {
        let draft = self.draft(session);
        let later = draft.take();
        draft.set(format!("{text}\n{later}").trim_end());
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = String> {
        self.drafts.values().filter(|draft| !draft.is_empty()).map(Draft::text)
    }

    pub(super) fn remember(&mut self, text: &str) {
        if self.sent.last().is_none_or(|last| last != text) {
            self.sent.push(text.to_owned());
        }
        (self.recalled, self.files) = (None, None);
    }

    /// Leaves what is shown as the session's draft.
    pub(super) fn stop_recalling(&mut self) {
        self.recalled = None;
    }

    /// Shows the message before or after the one that is shown.
    pub(super) fn recall(&mut self, session: &SessionId, is_earlier: bool) {
        let own = self.draft(session).text();
        let (place, own) = self.recalled.take().unwrap_or((self.sent.len(), own));
        let place = if is_earlier { place.saturating_sub(1) } else { place + 1 };
        let text = self.sent.get(place).unwrap_or(&own).clone();
        self.draft(session).set(&text);
        if place < self.sent.len() {
            self.recalled = Some((place, own));
        }
    }

    /// The files of the workspace that Git does not ignore.
    pub(super) fn files(&mut self, workspace: &Path) -> &[Choice] {
        self.files.get_or_insert_with(|| {
            let mut walk = ignore::WalkBuilder::new(workspace);
            walk.hidden(false)
                .filter_entry(|entry| entry.file_name() != ".git")
                .sort_by_file_name(Ord::cmp);
            let files = walk
                .build()
                .flatten()
                .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
            let name = |entry: ignore::DirEntry| {
                Some(Choice::new(entry.path().strip_prefix(workspace).ok()?.to_str()?, ""))
            };
            files.take(MAX_FILES).filter_map(name).collect()
        })
    }
}

/// How `@` names the file at `path`.
pub(super) fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\" ") } else { format!("@{path} ") }
}

/// The files that `text` names with `@`. Only those in the workspace count, since a text may be pasted
/// from anywhere.
pub(super) fn mentioned(text: &str, workspace: &Path) -> Vec<Attachment> {
    let is_file = |name: &&str| {
        workspace
            .join(name)
            .canonicalize()
            .is_ok_and(|path| path.starts_with(workspace) && path.is_file())
    };
    let mut paths: Vec<PathBuf> = Vec::new();
    for (start, _) in text.match_indices('@') {
        if text[..start].ends_with(|letter: char| !letter.is_whitespace() && letter != '(') {
            continue;
        }
        let rest = &text[start + 1..];
        let word = match rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
            Some((name, _)) => name,
            None => rest.split(char::is_whitespace).next().unwrap_or_default(),
        };
        let found = [word, word.trim_end_matches([',', '.', ':', ';', '?', '!', ')'])]
            .into_iter()
            .find(is_file);
        if let Some(path) = found.map(PathBuf::from).filter(|path| !paths.contains(path)) {
            paths.push(path);
        }
    }
    paths.into_iter().map(|path| Attachment { path, content: None }).collect()
}
