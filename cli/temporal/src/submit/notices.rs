//! The lines for `zuno`, which shows them.

use std::io::{self, Write};

use zuno_batch::Notice;

pub(crate) fn tell(notice: &Notice) {
    // If `zuno` has gone, the end of standard input ends this program.
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(notice));
}

/// `zuno` shows each different warning once.
pub(super) fn warn(message: impl Into<String>) {
    tell(&Notice::Warning(message.into()));
}
