//! `zuno lsp`.

use crate::args::LspArgs;
use crate::exit::{CommandError, Exit};

pub(crate) fn run(args: LspArgs) -> Result<Exit, CommandError> {
    let was_shut_down = crate::lsp::serve(super::options(args.compile)?).map_err(|error| {
        CommandError::new(format!("the editor's connection failed: {error}"))
            .help("`zuno lsp` is started by an editor; in a terminal, use `zuno check`")
    })?;
    Ok(Exit::failure_if(!was_shut_down))
}
