//! The only code that touches the disk: it finds files and reads them, within limits.

mod disk;
mod instructions;
mod layers;
mod skills;

pub(crate) use self::disk::{Disk, places, real_path};
pub(crate) use self::instructions::instructions;
pub(crate) use self::layers::{Format, FoundLayer, layers};
pub(crate) use self::skills::{FoundSkill, SKILL_FILE, skills};
