//! Ctrl-C, `kill` and a terminal that closes.

use std::io::{self, IsTerminal};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::exit::CommandError;

/// The first signal stops the run in good order. The future ends on the second.
pub(crate) fn watch_signals(
    interrupt: CancellationToken,
) -> Result<impl Future<Output = ()>, CommandError> {
    listen(interrupt).map_err(cannot_listen)
}

/// The same for Ctrl-C alone. Any other signal ends this process, and the work goes on elsewhere.
pub(crate) fn watch_ctrl_c(
    interrupt: CancellationToken,
) -> Result<impl Future<Output = ()>, CommandError> {
    let mut ctrl_c = signal(SignalKind::interrupt()).map_err(cannot_listen)?;
    Ok(async move {
        ctrl_c.recv().await;
        interrupt.cancel();
        ctrl_c.recv().await;
    })
}

fn cannot_listen(error: io::Error) -> CommandError {
    CommandError::new(format!("cannot listen for signals: {error}"))
}

fn listen(interrupt: CancellationToken) -> io::Result<impl Future<Output = ()>> {
    let (mut ctrl_c, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Under `nohup` a hang-up is to be ignored, and standard error is then no terminal.
    let mut hangup =
        io::stderr().is_terminal().then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        loop {
            let is_second = tokio::select! {
                _ = ctrl_c.recv() => interrupt.is_cancelled(),
                _ = terminate.recv() => interrupt.is_cancelled(),
                // A closing terminal sends several.
                Some(()) = async { hangup.as_mut()?.recv().await } => false,
            };
            if is_second {
                return;
            }
            interrupt.cancel();
        }
    })
}
