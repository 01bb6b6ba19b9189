//! The names that config gives to things, and every place that mentions one.

mod index;
mod mention;
mod roles;

pub(crate) use self::index::mentions;
pub(crate) use self::mention::{Kind, Mention, Role, Symbol};
pub(crate) use self::roles::{role_of_key, role_of_value, within_schema};
