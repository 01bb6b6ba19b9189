//! The lines of `zuno batch --format json`.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use zuno_batch::{Order, TargetNumber};
use zuno_schema::{BatchId, Digest, RunId};

use super::data::{BatchView, ItemView};

#[derive(Serialize)]
pub(crate) struct Event<'a> {
    #[serde(flatten)]
    kind: Kind<'a>,
    time: Timestamp,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Kind<'a> {
    BatchStarted {
        batch: &'a BatchId,
        digest: &'a Digest,
        targets: usize,
    },
    TargetStarted {
        batch: &'a BatchId,
        number: TargetNumber,
        workspace: &'a str,
    },
    RunEvent {
        number: TargetNumber,
        run: RunId,
        event: Value,
    },
    TargetFinished {
        batch: &'a BatchId,
        #[serde(flatten)]
        item: Box<ItemView>,
    },
    BatchFinished(&'a BatchView<'a>),
}

impl<'a> Event<'a> {
    fn now(kind: Kind<'a>) -> Self {
        Self { kind, time: Timestamp::now() }
    }

    pub(crate) fn started(Order { batch, digest, targets, .. }: &'a Order) -> Self {
        Self::now(Kind::BatchStarted { batch, digest, targets: targets.len() })
    }

    pub(crate) fn target_started(order: &'a Order, number: TargetNumber) -> Self {
        let workspace = &order.target(number).workspace;
        Self::now(Kind::TargetStarted { batch: &order.batch, number, workspace })
    }

    pub(crate) fn of_run(order: &Order, number: TargetNumber, event: Value) -> Self {
        Self::now(Kind::RunEvent { number, run: order.run_id(number), event })
    }

    pub(crate) fn target_finished(order: &'a Order, item: ItemView) -> Self {
        Self::now(Kind::TargetFinished { batch: &order.batch, item: item.into() })
    }

    pub(crate) fn finished(view: &'a BatchView<'a>) -> Self {
        Self::now(Kind::BatchFinished(view))
    }
}
