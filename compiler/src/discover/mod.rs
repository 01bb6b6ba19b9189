//! Finds the files of the config and reads them, within the size limits and the trust rules.

mod buffers;
mod disk;
mod format;
mod instructions;
mod layers;
mod skills;
mod test_files;

pub(crate) use self::buffers::plain_text;
pub use self::buffers::{Buffers, real_path};
pub(crate) use self::disk::{Disk, is_hidden, places};
pub(crate) use self::format::{Format, Formats};
pub(crate) use self::instructions::instructions;
pub use self::layers::project_folder;
pub(crate) use self::layers::{FoundLayer, layers};
pub(crate) use self::skills::{FoundSkill, SKILL_FILE, skills};
pub(crate) use self::test_files::{FoundTest, test_files};
