//! One module for each API, with a `request` that encodes and a `Stream` that decodes.

mod call_ids;
pub(crate) mod chat;
pub(crate) mod decoder;
pub(crate) mod gemini;
mod history;
pub(crate) mod messages;
mod output_schema;
pub(crate) mod responses;
pub(crate) mod think;

use zuno_schema::plan::{Api, Dialect};

use self::decoder::Decoder;

pub(crate) fn decoder_for(api: Api, dialect: &Dialect) -> Box<dyn Decoder> {
    match api {
        Api::Chat => Box::new(chat::Stream::new(dialect)),
        Api::Responses => Box::<responses::Stream>::default(),
        Api::Messages => Box::<messages::Stream>::default(),
        Api::Gemini => Box::new(gemini::Stream::new(dialect)),
    }
}
