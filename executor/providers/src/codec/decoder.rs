//! What every API's stream decoder does.

use serde_json::Value;
use zuno_schema::event::DeltaKind;

use crate::fault::Fault;
use crate::reply::Reply;

/// Builds a reply from the events of one stream.
pub(crate) trait Decoder: Send {
    fn event(&mut self, event: Value, deltas: &mut Deltas) -> Result<Step, Fault>;

    /// What has arrived, and the stop reason if one has.
    fn finish(self: Box<Self>) -> (Reply, Option<Stop>);
}

/// What one stream event amounted to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    /// A keep-alive, or something that we do not use.
    Idle,
    /// Progress, which added this many bytes to the answer.
    Grew(usize),
    Done,
}

impl Step {
    pub(super) fn adding(bytes: usize) -> Self {
        if bytes > 0 { Self::Grew(bytes) } else { Self::Idle }
    }
}

/// Why a model stopped.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stop {
    Finished,
    Truncated,
    Refused(String),
    /// A reason that we do not know is never success.
    Other(String),
}

/// The pieces that have been decoded and not yet shown. `None` if nobody is watching.
pub(crate) struct Deltas(Option<Vec<(DeltaKind, String)>>);

impl Deltas {
    pub(crate) fn new(is_watched: bool) -> Self {
        Self(is_watched.then(Vec::new))
    }

    pub(super) fn push(&mut self, kind: DeltaKind, text: &str) {
        let Some(pieces) = &mut self.0 else { return };
        match pieces.last_mut() {
            _ if text.is_empty() => {}
            Some((last_kind, last)) if *last_kind == kind => last.push_str(text),
            _ => pieces.push((kind, text.to_owned())),
        }
    }

    pub(crate) fn take(&mut self) -> Vec<(DeltaKind, String)> {
        self.0.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
