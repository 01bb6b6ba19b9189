//! The native tools that act on a workspace. Their arguments are in `zuno_schema::tool`.

mod apply_patch;
mod background;
mod edit;
mod nearest;
mod patch;
mod read;
mod search;
mod shell;
mod skill;
mod web_search;
mod webfetch;

pub use self::apply_patch::apply_patch;
pub use self::background::Background;
pub use self::edit::{edit, write};
pub use self::read::read;
pub use self::search::{glob, grep};
pub use self::shell::shell;
pub use self::skill::skill;
pub use self::web_search::{SearchService, web_search};
pub use self::webfetch::webfetch;
