//! `zuno resume`, which takes a run or a batch.

use zuno_batch::{LAST_BATCH, is_batch_name};
use zuno_executor::Refusal;

use super::{batch, exec};
use crate::args::ResumeArgs;
use crate::exit::{CommandError, Exit};

pub(crate) fn run(mut args: ResumeArgs) -> Result<Exit, CommandError> {
    if is_batch_name(&args.run) {
        return batch::resume(args);
    }
    let shelf = super::shelf()?;
    let run = match super::store()?.find(&args.run, &super::workspace()?) {
        Err(refusal @ Refusal::NoRunHere) if !shelf.list().is_empty() => {
            let help = format!("`zuno resume {LAST_BATCH}` goes on with the latest batch");
            return Err(CommandError::from(refusal).help(help));
        }
        found => found?,
    };
    if let Some(batch) = shelf.batch_of(&run)
        && shelf.load(&batch)?.order.remote.is_some()
    {
        // This machine has only a copy. Going on with that too would repeat side effects.
        (args.run, args.targets) = (batch.to_string(), vec![run.to_string()]);
        return batch::resume(args);
    }
    let batch_flag = if !args.targets.is_empty() {
        Some("--target")
    } else if args.new_server {
        Some("--new-server")
    } else {
        args.batch.first_given()
    };
    if let Some(flag) = batch_flag {
        return Err(CommandError::usage(format!("`{flag}` is for a batch, and {run} is one run"))
            .help("`zuno runs batches` lists the batches"));
    }
    exec::resume(run, args)
}
