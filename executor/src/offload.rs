//! Keeps slow work off the run's thread, which owns every timer and stream.

use serde_json::Value;
use zuno_schema::event::{Input, Media};

/// Work on this much text takes about a millisecond. Below it, a change of thread costs more than
/// it saves.
const MAX_INLINE_BYTES: usize = 512 << 10;

/// Does `work` on another thread. Dropping the future does not stop it.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    // Boxed, so that tokio's task is compiled once for each `T`, and not for each caller.
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// Does `work`, whose time grows with `bytes`: here if that is little, or else on another thread.
pub(crate) async fn sized<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes <= MAX_INLINE_BYTES { work() } else { blocking(work).await }
}

/// Roughly the length of `value` as text. Counting stops soon after the inline limit, so that it
/// is itself no slow work.
pub(crate) fn json_bytes(value: &Value) -> usize {
    fn add(value: &Value, total: &mut usize) {
        *total += value.as_str().map_or(2, str::len);
        let items = value.as_array().into_iter().flatten().map(|item| (0, item));
        let members = value.as_object().into_iter().flatten();
        for (key_bytes, inner) in items.chain(members.map(|(key, member)| (key.len(), member))) {
            if *total > MAX_INLINE_BYTES {
                return;
            }
            *total += key_bytes + 1;
            add(inner, total);
        }
    }
    let mut total = 0;
    add(value, &mut total);
    total
}

/// The length of a message's text and attachments.
pub(crate) fn input_bytes(input: &Input) -> usize {
    let text: usize = input.parts.iter().map(|part| part.text.len()).sum();
    text + media_bytes(&input.media)
}

pub(crate) fn media_bytes(media: &[Media]) -> usize {
    media.iter().map(|file| file.base64.len()).sum()
}
