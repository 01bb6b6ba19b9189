//! The only code that touches the disk: it finds files and reads them, within limits.

mod disk;
mod format;
mod instructions;
mod layers;
mod skills;

pub(crate) use self::disk::{Disk, places, plain_text, real_path};
pub(crate) use self::format::{Format, Formats};
pub(crate) use self::instructions::instructions;
pub(crate) use self::layers::{FoundLayer, layers};
pub(crate) use self::skills::{FoundSkill, SKILL_FILE, skills};
