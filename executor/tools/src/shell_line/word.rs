//! One word of a shell command.

#[derive(Default)]
pub(crate) struct Word {
    /// Without quotes; expansions stay as written.
    pub text: String,
    /// Whether the shell will put something else in its place.
    pub expands: bool,
}

pub(super) fn join(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" ")
}
