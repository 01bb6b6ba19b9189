//! What an editor asks about config that is being typed.
//!
//! Findings come from the same compilation as those of `zuno check`. Every other answer comes from
//! one that reads a broken file as far as it makes sense. Nothing is kept between two questions.

mod analysis;
mod choices;
mod complete;
mod edit;
mod hover;
mod place;
mod quick_fix;
mod rename;
mod types;

pub use self::analysis::{Analysis, check};
pub use self::choices::ChoiceKind;
pub use self::complete::{Completion, complete};
pub use self::edit::Edit;
pub use self::hover::Hover;
pub use self::quick_fix::{QuickFix, quick_fix};
pub use self::rename::{CannotRename, Rename};
pub use crate::discover::{Buffers, project_folder, real_path};
