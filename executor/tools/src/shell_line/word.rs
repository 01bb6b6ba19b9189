//! One word of a shell command.

#[derive(Default)]
pub(crate) struct Word {
    /// Without quotes; expansions stay as written.
    pub text: String,
    /// How many bytes of `text` come before its first expansion, if it has one.
    pub literal_bytes: Option<usize>,
}

impl Word {
    /// Whether the shell will put something else in its place.
    pub(crate) fn expands(&self) -> bool {
        self.literal_bytes.is_some()
    }

    /// Adds text that the shell will replace.
    pub(super) fn push_expansion(&mut self, text: &str) {
        self.literal_bytes.get_or_insert(self.text.len());
        self.text += text;
    }
}

pub(super) fn join(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" ")
}

/// The start of [`join`] that no expansion can change, unless that is all of it.
pub(super) fn sure_start(words: &[Word]) -> Option<String> {
    let first = words.iter().position(Word::expands)?;
    let word = &words[first];
    Some(format!("{} {}", join(&words[..first]), &word.text[..word.literal_bytes?]))
}
