//! What a person sends to the primary agent.

use std::path::{Path, PathBuf};

use zuno_executor::{Refusal, gather_input, read_attachment};
use zuno_schema::event::Input;
use zuno_schema::plan::{PromptPart, Sentences};

#[derive(Clone, Default)]
pub(crate) struct Message {
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// Whether it joins a turn that is running, instead of waiting for its end.
    pub steers: bool,
    /// What a slash command adds.
    pub(super) additions: Vec<PromptPart>,
}

#[derive(Clone)]
pub(crate) struct Attachment {
    /// Relative to the workspace, or absolute.
    pub path: PathBuf,
    /// Absent if the file is to be read.
    pub content: Option<Vec<u8>>,
}

impl Message {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// This reads files.
    pub(super) fn to_input(
        &self,
        sentences: &Sentences,
        workspace: &Path,
    ) -> Result<Input, Refusal> {
        let paths = Vec::from_iter(self.attachments.iter().map(|file| file.path.clone()));
        let read = |path: &Path| {
            let given = self.attachments.iter().find(|file| file.path == path);
            match given.and_then(|file| file.content.clone()) {
                Some(content) => Ok(content),
                None => read_attachment(&workspace.join(path)),
            }
        };
        let mut input = gather_input(sentences, Some(self.text.clone()), &paths, read)?;
        input.parts.extend(self.additions.iter().cloned());
        Ok(input)
    }
}
