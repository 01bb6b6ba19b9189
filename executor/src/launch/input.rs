//! The run's prompt and attachments.

use std::io;
use std::path::{Path, PathBuf};

use zuno_schema::event::Input;
use zuno_schema::plan::PromptPart;

use crate::{Refusal, files};

const LARGEST_FILE_MIB: u64 = 32;

/// A text file becomes part of the prompt; an image or a PDF is attached to it.
pub(super) fn gather(
    prompt: Option<String>,
    paths: &[PathBuf],
    workspace: &Path,
) -> Result<Input, Refusal> {
    let mut input = Input::default();
    input.parts.extend(
        prompt.filter(|text| !text.trim().is_empty()).map(|text| PromptPart::new("prompt", text)),
    );
    for path in paths {
        let refused = |error| Refusal::io("attach", path, error);
        let bytes = files::read(&workspace.join(path), LARGEST_FILE_MIB).map_err(refused)?;
        let name = path.display();
        let text = match files::media(path, &bytes) {
            Some(media) => {
                input.media.push(media);
                format!("The file `{name}` is attached.")
            }
            None => {
                let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
                let text = text.ok_or_else(|| {
                    refused(io::Error::other(
                        "it is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image",
                    ))
                })?;
                format!(
                    "<file path=\"{name}\">\n{}\n</file>",
                    text.trim_start_matches('\u{feff}').trim_end()
                )
            }
        };
        input.parts.push(PromptPart::new(format!("file {name}"), text));
    }
    Ok(input)
}
