//! Tables of how vendors' servers and families of models differ from the standard APIs.
//!
//! Code elsewhere reads a row's fields, and never tests for a server's name.

mod choose;
mod family;
mod packages;
mod servers;

pub(crate) use self::choose::{Chosen, Clue, Clues, choose, is_vendor_address};
pub(crate) use self::family::{Family, Maker, Off, Sampling};
pub(crate) use self::packages::{ADDRESS_OPTIONS, Package, VERTEX_TOKEN, default_address};
pub(crate) use self::servers::{ReasoningBack, SchemaUse, Toggle};
