//! Keeping credentials out of diagnostics and out of the plan.

mod in_text;
mod literals;
mod purpose;
mod shown;

pub(crate) use self::in_text::find_in_text;
pub(crate) use self::literals::{Literal, extract, find_literals, variable_for};
pub(crate) use self::purpose::Purpose;
pub(crate) use self::shown::{shown, shown_text};
