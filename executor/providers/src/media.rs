//! Which files a model can be shown.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use zuno_schema::config::Modality;
use zuno_schema::event::Media;
use zuno_schema::plan::{Api, Model};

/// The limits of the Messages API, in base64 and for each side.
const MAX_IMAGE_BYTES: usize = 5 << 20;
const MAX_IMAGE_PIXELS: usize = 8000;

/// How much base64 is searched for an image's size. A JPEG has it after its metadata.
const HEADER_BYTES: usize = 256 << 10;

/// Why a model would refuse a request that holds some file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnsupportedMedia {
    /// It takes no file of this kind.
    #[error("the model takes no {0} input")]
    Kind(Modality),
    /// The file is past its API's limit.
    #[error("the model takes no image above {} MiB in base64", MAX_IMAGE_BYTES >> 20)]
    TooLarge,
    /// A side of the image is past its API's limit.
    #[error("the model takes no image with a side above {MAX_IMAGE_PIXELS} pixels")]
    TooManyPixels,
}

/// Checks that `model` can be shown `media`.
pub fn check_media(model: &Model, media: &Media) -> Result<(), UnsupportedMedia> {
    let kind = media.modality();
    if !model.inputs.contains(&kind) {
        return Err(UnsupportedMedia::Kind(kind));
    }
    if model.api != Api::Messages || kind != Modality::Image {
        return Ok(());
    }
    if media.base64.len() > MAX_IMAGE_BYTES {
        return Err(UnsupportedMedia::TooLarge);
    }
    if longest_side(media) > Some(MAX_IMAGE_PIXELS) {
        return Err(UnsupportedMedia::TooManyPixels);
    }
    Ok(())
}

fn longest_side(image: &Media) -> Option<usize> {
    let start = image.base64.get(..HEADER_BYTES).unwrap_or(&image.base64);
    let size = imagesize::blob_size(&BASE64_STANDARD.decode(start).ok()?).ok()?;
    Some(size.width.max(size.height))
}
