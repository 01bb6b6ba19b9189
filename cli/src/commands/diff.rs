//! `zuno diff`.

use zuno_executor::load_plan;

use crate::args::DiffArgs;
use crate::exit::{CommandError, Exit};
use crate::{terminal, view};

pub(crate) fn run(args: DiffArgs) -> Result<Exit, CommandError> {
    let changes =
        zuno_compiler::diff::diff(&load_plan(&args.old, None)?, &load_plan(&args.new, None)?);
    terminal::out(&view::diff::show(&changes, args.format, args.verbose));
    Ok(Exit::failure_if(!changes.is_empty()))
}
