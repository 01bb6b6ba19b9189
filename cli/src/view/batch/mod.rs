//! How a batch stands: as data, as events, and as text.

mod data;
mod events;
mod text;

pub(crate) use self::data::{BatchView, ItemView};
pub(crate) use self::events::Event;
pub(crate) use self::text::{account, list, opening, progress, table};
pub(super) use self::text::{counts, totals};
