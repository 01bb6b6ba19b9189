//! One finding type, the sources that findings point into, and the renderers.

mod finding;
pub mod render;
mod source;
mod suggest;
pub mod text;

pub use finding::{Change, Diagnostic, Fix, Label, Rule, Severity};
pub use source::{FileId, Location, SecretFinder, Sources, Span};
pub use suggest::{Suggestion, is_typo_of, suggest};
