//! Git, and the repository that a workspace is in. Everything here blocks.

pub(crate) mod layout;
mod program;
mod repository;

pub use self::program::Git;
pub(crate) use self::program::{Call, fields, object_id, path_list, path_of};
pub(crate) use self::repository::{Repository, Settings};
