//! A prompt and its attachments.

use std::io;
use std::path::{Path, PathBuf};

use zuno_providers::request::check_media;
use zuno_schema::event::Input;
use zuno_schema::plan::{Plan, Routing, Sentences};
use zuno_tools::files;

use crate::refusal::Refusal;

const MAX_FILE_BYTES: u64 = 32 << 20;

/// Reads a file that is to be attached to a prompt, unless it is too large. This blocks.
pub fn read_attachment(path: &Path) -> io::Result<Vec<u8>> {
    files::read(path, MAX_FILE_BYTES)
}

/// A text file becomes part of the prompt, and an image or a PDF is attached to it. This blocks.
pub fn gather(
    sentences: &Sentences,
    prompt: Option<String>,
    paths: &[PathBuf],
    read: impl Fn(&Path) -> io::Result<Vec<u8>>,
) -> Result<Input, Refusal> {
    let mut input = Input::default();
    if let Some(text) = prompt
        && !text.trim().is_empty()
    {
        input = text.into();
    }
    for path in paths {
        let refused = |error| Refusal::io("attach", path, error);
        let bytes = read(path).map_err(refused)?;
        let name = path.display();
        let text = if let Some(media) = files::media(path, &bytes) {
            input.media.push(media);
            sentences.media_file.fill(&[("path", &name)])
        } else if let Ok(text) = str::from_utf8(&bytes)
            && !text.contains('\0')
        {
            let text = text.trim_start_matches('\u{feff}').trim_end();
            sentences.text_file.fill(&[("path", &name), ("text", &text)])
        } else {
            return Err(refused(io::Error::other(
                "it is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image",
            )));
        };
        input.attach(name, text);
    }
    Ok(input)
}

/// Refuses an attachment that one of the models of `routing` cannot take.
pub(super) fn check_attachments(
    plan: &Plan,
    routing: &Routing,
    input: &Input,
) -> Result<(), Refusal> {
    for media in &input.media {
        for route in routing.all() {
            if let Some(model) = plan.models.get(&route.model)
                && let Err(reason) = check_media(model, media)
            {
                let (file, model) = (media.name.clone(), route.model.clone());
                return Err(Refusal::Attachment { file, model, reason: reason.to_string() });
            }
        }
    }
    Ok(())
}
