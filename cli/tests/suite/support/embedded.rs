//! A project run through the library instead of the binary.

use std::sync::Arc;
use std::time::Duration;

use zuno_compiler::{Options, compile};
use zuno_executor::{Engine, Environment, Flags, Handle, Start, Store, Update};
use zuno_schema::event::{Event, Record, Target};
use zuno_schema::plan::Sealed;

use super::Project;

impl Project {
    pub(crate) fn sealed_plan(&self) -> Sealed {
        let options = Options {
            folder: self.path(""),
            isolated: true,
            trust_project: true,
            ..Options::default()
        };
        compile(&options).freeze().unwrap().plan
    }

    /// The store that the binary uses too.
    pub(crate) fn store(&self) -> Store {
        Store::new(&self.path("../home/.local/state/zuno"))
    }

    pub(crate) fn engine(&self) -> Engine {
        Engine::new(Environment::default(), self.store())
    }

    /// A run of the primary agent on the prompt "go".
    pub(crate) fn start(&self) -> Start {
        Start {
            plan: self.sealed_plan(),
            workspace: self.path(""),
            agent: None,
            target: Target::Agent,
            prompt: Some("go".to_owned()),
            files: Vec::new(),
            skills: Vec::new(),
            reuse: None,
            dry_run: false,
            flags: Flags::default(),
        }
    }
}

/// Skips updates until `pick` takes one. The deadline only keeps a broken test from hanging.
pub(crate) async fn next_update<T>(
    handle: &Handle,
    mut pick: impl FnMut(Update) -> Option<T>,
) -> T {
    loop {
        let update = tokio::time::timeout(Duration::from_secs(60), handle.next()).await.unwrap();
        if let Some(picked) = pick(update.expect("the run ended first")) {
            return picked;
        }
    }
}

pub(crate) async fn next_record(
    handle: &Handle,
    is_wanted: impl Fn(&Record) -> bool,
) -> Arc<Record> {
    next_update(handle, |update| match update {
        Update::Record(record) if is_wanted(&record) => Some(record),
        _ => None,
    })
    .await
}

/// Waits for the end of a stretch, and returns its status and output.
pub(crate) async fn next_ending(handle: &Handle) -> String {
    let record = next_record(handle, |record| matches!(record.event, Event::RunFinished(_))).await;
    let Event::RunFinished(finished) = &record.event else { unreachable!() };
    format!("{} {}", finished.outcome.status, finished.outcome.text())
}

pub(crate) async fn next_request_of(handle: &Handle, session: &str) {
    let is_wanted = |record: &Record| {
        record.session.as_deref() == Some(session)
            && matches!(record.event, Event::RequestStarted(_))
    };
    next_record(handle, is_wanted).await;
}
