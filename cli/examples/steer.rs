//! Runs the project in the current folder, and steers the first child that its agent starts.
//!
//! ```sh
//! cargo run --example steer -- "Find where retries are decided" "Leave the tests out"
//! ```

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "it is a front end")]

use std::error::Error;
use std::path::PathBuf;

use zuno_compiler::{Options, compile};
use zuno_executor::{Engine, Environment, Flags, Start, Store, Update};
use zuno_schema::event::{Cause, DeltaKind, Event, Target};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    zuno_executor::runner::run_helper_if_requested();
    let [prompt, steering] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("usage: steer PROMPT STEERING".into());
    };
    let answer = run(std::env::current_dir()?.canonicalize()?, prompt, steering).await?;
    println!("{}", answer.escape_debug());
    Ok(())
}

/// Returns the primary agent's answer.
pub(crate) async fn run(
    folder: PathBuf,
    prompt: &str,
    steering: &str,
) -> Result<String, Box<dyn Error>> {
    let compilation =
        compile(&Options { folder: folder.clone(), isolated: true, ..Options::default() });
    let frozen = compilation.freeze().ok_or("the config has errors; `zuno check` shows them")?;

    let environment = Environment::of_process().with(frozen.secrets);
    let engine = Engine::new(environment, Store::new(&folder.join(".zuno/state"))).deltas(true);
    let handle = engine.start(Start {
        plan: frozen.plan,
        workspace: folder,
        agent: None,
        target: Target::Agent,
        prompt: Some(prompt.to_owned()),
        files: Vec::new(),
        skills: Vec::new(),
        reuse: None,
        dry_run: false,
        flags: Flags::default(),
    });

    let mut children = Vec::new();
    let mut unsent = Some(steering);
    while let Some(update) = handle.next().await {
        match update {
            Update::Record(record) => {
                if let Event::Assigned { cause: Cause::Task { .. }, .. } = &record.event {
                    children.extend(record.session.clone());
                }
                if let Event::RequestStarted(_) = &record.event
                    && let Some(child) = &record.session
                    && children.contains(child)
                    && let Some(text) = unsent.take()
                {
                    // A quick child may have ended by now, which is no reason to stop the run.
                    match handle.steer(child, text).await {
                        Ok(()) => eprintln!("[steered {child}]"),
                        Err(error) => eprintln!("[{error}]"),
                    }
                }
            }
            // A model's text is escaped, so that it cannot act on the terminal.
            Update::Delta(delta) if delta.kind == DeltaKind::Text => {
                eprint!("{}", delta.text.escape_debug())
            }
            _ => {}
        }
    }

    let state = handle.finish().await?;
    let outcome = state.outcome.ok_or("the run has no outcome")?;
    match outcome.error {
        Some(failure) => Err(failure.into()),
        None => Ok(outcome.text().into_owned()),
    }
}
