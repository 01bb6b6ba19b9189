//! `zuno resume`, which takes a run or a batch.

use zuno_batch::is_batch_name;

use super::{batch, exec};
use crate::args::ResumeArgs;
use crate::exit::{CommandError, Exit};

pub(crate) fn run(mut args: ResumeArgs) -> Result<Exit, CommandError> {
    if is_batch_name(&args.run) {
        return batch::resume(args);
    }
    let run = super::store()?.find(&args.run, &super::workspace()?)?;
    let shelf = super::shelf()?;
    if let Some(batch) = shelf.batch_of(&run)
        && shelf.load(&batch)?.order.remote.is_some()
    {
        // This machine has only a copy. Going on with that too would repeat side effects.
        (args.run, args.targets) = (batch.to_string(), vec![run.to_string()]);
        return batch::resume(args);
    }
    let given = if args.targets.is_empty() { args.batch.first_given() } else { Some("--target") };
    if let Some(flag) = given {
        return Err(CommandError::usage(format!("`{flag}` is for a batch, and {run} is one run"))
            .help("`zuno runs batches` lists the batches"));
    }
    exec::resume(run, args)
}
