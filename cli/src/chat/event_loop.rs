//! Waits for a key, a notice or a signal, and draws only when one has come.

use std::io;
use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyEventKind, MouseEventKind};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, timeout, timeout_at};
use zuno_diagnostics::text::printable;
use zuno_executor::state::RunState;

use super::app::{App, Effect, TYPING_PAUSE};
use super::draw::draw;
use super::screen::Screen;
use crate::conversation::{Conversation, Notice, Opening};
use crate::exit::{CommandError, Exit};
use crate::live::MAX_WIND_DOWN;
use crate::terminal;

/// The least time between two frames that no key has asked for.
const FRAME: Duration = Duration::from_millis(33);
/// A frame that is slow to lay out is followed by a pause this many times as long.
const PAUSE_FACTOR: u32 = 4;
const WHEEL_ROWS: isize = 3;

enum Input {
    Terminal(Event),
    /// A signal has come, or the terminal cannot be read any more.
    Stop,
    Notice(Notice),
}

/// Runs the client until the person leaves. Returns the last state of their run, if they began one.
pub(crate) async fn run(opening: Opening) -> Result<(Exit, Option<RunState>), CommandError> {
    let failed = |error: io::Error| CommandError::new(format!("cannot use the terminal: {error}"));
    let (sender, mut inputs) = unbounded_channel();
    listen_for_signals(&sender).map_err(failed)?;
    let (team, workspace, notices) =
        (opening.team.clone(), opening.setup.workspace.clone(), sender.clone());
    let conversation =
        Conversation::open(opening, move |notice| _ = notices.send(Input::Notice(notice)))?;
    let mut app = App::new(conversation, team, workspace);
    let mut screen = Screen::open().map_err(failed)?;
    read_terminal(sender).map_err(failed)?;
    // A terminal that cannot be written to has hung up.
    let exit = show(&mut app, &mut screen, &mut inputs).await.unwrap_or(Exit::Interrupted);
    drop(screen);
    if exit != Exit::Failure {
        app.close();
        let _ = timeout(MAX_WIND_DOWN, wind_down(&mut app, &mut inputs)).await;
    }
    for text in app.composer.texts() {
        terminal::err(&format!("This was not sent:\n{}\n", printable(&text)));
    }
    Ok((exit, app.model.state))
}

async fn show(
    app: &mut App,
    screen: &mut Screen,
    inputs: &mut UnboundedReceiver<Input>,
) -> io::Result<Exit> {
    loop {
        let start = Instant::now();
        screen.draw(|frame| draw(app, frame))?;
        let earliest = start + FRAME.max(start.elapsed() * PAUSE_FACTOR);
        let mut due = app.changes_with_time().then(|| start + TYPING_PAUSE);
        // What has come meanwhile shares the next frame, unless more keeps coming.
        while due.is_none_or(|due| {
            Instant::now() < due || (!inputs.is_empty() && Instant::now() < due + FRAME)
        }) {
            let input = match due {
                Some(due) => timeout_at(due, inputs.recv()).await.ok().flatten(),
                None => inputs.recv().await,
            };
            let wanted = match input {
                None => break,
                Some(Input::Stop) => return Ok(Exit::Interrupted),
                Some(Input::Notice(Notice::Closed)) => return Ok(Exit::Failure),
                Some(Input::Notice(notice)) => {
                    app.take_notice(notice);
                    earliest
                }
                Some(Input::Terminal(event)) => {
                    match take_event(app, event) {
                        Effect::None => {}
                        Effect::Redraw => screen.forget()?,
                        Effect::Suspend => screen.suspend()?,
                        Effect::Quit => return Ok(Exit::Success),
                    }
                    Instant::now()
                }
            };
            due = Some(due.map_or(wanted, |due| due.min(wanted)));
        }
    }
}

fn take_event(app: &mut App, event: Event) -> Effect {
    match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => return app.press(key),
        Event::Paste(text) => app.paste(&text),
        Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => app.scroll(-WHEEL_ROWS),
        Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => app.scroll(WHEEL_ROWS),
        Event::Resize(..) => return Effect::Redraw,
        _ => {}
    }
    Effect::None
}

/// Waits until the run has ended in good order, or for a signal.
async fn wind_down(app: &mut App, inputs: &mut UnboundedReceiver<Input>) {
    // A closing terminal sends several signals, and fails to be read as well.
    let patience = Instant::now() + Duration::from_millis(500);
    while let Some(input) = inputs.recv().await {
        match input {
            Input::Notice(Notice::Closed) => return,
            Input::Stop if Instant::now() > patience => return,
            Input::Notice(notice) => app.take_notice(notice),
            Input::Stop | Input::Terminal(_) => {}
        }
    }
}

fn listen_for_signals(sender: &UnboundedSender<Input>) -> io::Result<()> {
    for kind in
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()]
    {
        let (mut signals, sender) = (signal(kind)?, sender.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() && sender.send(Input::Stop).is_ok() {}
        });
    }
    Ok(())
}

/// The thread blocks in the read, so an idle client wakes for nothing.
fn read_terminal(sender: UnboundedSender<Input>) -> io::Result<()> {
    let read = move || {
        while let Ok(event) = event::read()
            && sender.send(Input::Terminal(event)).is_ok()
        {}
        let _ = sender.send(Input::Stop);
    };
    std::thread::Builder::new().name("zuno-keys".to_owned()).spawn(read).map(drop)
}
