//! One module for each API, with a `request` that encodes and a `Stream` that decodes.

pub(crate) mod chat;
pub(crate) mod decoder;
pub(crate) mod gemini;
mod history;
pub(crate) mod messages;
mod output_schema;
pub(crate) mod responses;

use zuno_schema::plan::Api;

use self::decoder::Decoder;

pub(crate) fn decoder_for(api: Api) -> Box<dyn Decoder> {
    match api {
        Api::Chat => Box::<chat::Stream>::default(),
        Api::Responses => Box::<responses::Stream>::default(),
        Api::Messages => Box::<messages::Stream>::default(),
        Api::Gemini => Box::<gemini::Stream>::default(),
    }
}
