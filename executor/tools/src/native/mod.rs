//! The native tools that act on a workspace. Their arguments are in `zuno_schema::tool`.

mod edit;
mod nearest;
mod read;
mod search;
mod shell;
mod skill;
mod webfetch;

pub use self::edit::{edit, write};
pub use self::read::read;
pub use self::search::{glob, grep};
pub use self::shell::shell;
pub use self::skill::skill;
pub use self::webfetch::webfetch;
