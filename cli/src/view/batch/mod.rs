//! How a batch stands: as data, as events, and as text.

mod account;
mod data;
mod events;
mod text;

pub(crate) use self::account::account;
pub(crate) use self::data::{BatchView, ItemView};
pub(crate) use self::events::Event;
pub(super) use self::text::{counts, totals};
pub(crate) use self::text::{list, opening, progress, table};
