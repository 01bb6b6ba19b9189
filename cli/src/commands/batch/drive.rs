//! Runs one round of a batch, here or on Temporal, and shows it.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use zuno_batch::{Definition, Error, Order, Request, Shelf};

use super::errors::refused;
use crate::batch::{self, Local};
use crate::commands::{self, batches};
use crate::exit::{CommandError, Exit};
use crate::live::{BatchDisplay, BatchOptions, watch_ctrl_c, watch_signals};

/// This thread drives the round and owns the signals. Another prints, so that a pipe which nobody
/// reads holds up no target.
pub(super) fn drive(
    definition: Definition,
    shelf: Shelf,
    request: &Request,
    options: BatchOptions,
    detach: bool,
) -> Result<Exit, CommandError> {
    let (definition, state_folder) = (Arc::new(definition), commands::state_folder()?);
    let (display, feed) = BatchDisplay::new(definition.clone(), options);
    let (tell_end, end) = oneshot::channel::<Result<(), Error>>();
    let (tell_exit, exit) = oneshot::channel();
    let (own, own_shelf) = (definition.clone(), shelf.clone());
    let print = move || {
        let has_begun = display.run();
        let exit = match end.blocking_recv() {
            Ok(Ok(())) => batches::conclude(&own.order, &own_shelf, options.format),
            Ok(Err(error)) if has_begun => Err(error.into()),
            Ok(Err(error)) => {
                Err(batches::discard_if_unused(&own.order, &own_shelf, refused(error)))
            }
            Err(_) => return,
        };
        let _ = tell_exit.send(exit);
    };
    let spawned = std::thread::Builder::new().name("zuno-display".to_owned()).spawn(print);
    spawned.map_err(CommandError::no_thread)?;

    let (interrupt, Order { batch, remote, .. }) = (CancellationToken::new(), &definition.order);
    let work = async {
        let ended = if remote.is_some() {
            batch::submit(&state_folder, batch, request, detach, &interrupt, move |notice| {
                feed.tell(notice)
            })
            .await
        } else {
            let (definition, shelf, state_folder) = (&definition, &shelf, &state_folder);
            Local { definition, shelf, state_folder, feed }.drive(request, &interrupt).await
        };
        let _ = tell_end.send(ended);
        exit.await.unwrap_or(Ok(Exit::Failure))
    };
    commands::block_on(async {
        let second_signal = match remote {
            Some(_) => watch_ctrl_c(interrupt.clone())?.left_future(),
            None => watch_signals(interrupt.clone())?.right_future(),
        };
        tokio::select! {
            exit = work => exit,
            () = second_signal => Err(CommandError::new("stopped at once")
                .exit(Exit::Interrupted)
                .help(format!("`zuno resume {batch}` goes on with the batch"))),
        }
    })?
}
