//! What every API's stream decoder does.

use serde_json::Value;
use zuno_schema::event::DeltaKind;

use super::think::Splitter;
use crate::fault::Fault;
use crate::reply::{Reply, Tokens};

/// Builds a reply from the events of one stream.
pub(crate) trait Decoder: Send {
    fn event(&mut self, event: Value, deltas: &mut Deltas) -> Result<Step, Fault>;

    /// The stream has ended with `[DONE]`.
    fn done(&mut self) {}

    /// Whether a block of reasoning is open, during which only keep-alives may arrive.
    fn is_thinking(&self) -> bool {
        false
    }

    /// The provider's count so far.
    fn tokens(&self) -> Option<Tokens>;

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

/// What the model has generated: how much, and the pieces that are not yet shown.
pub(crate) struct Deltas {
    /// `None` if nobody is watching.
    pieces: Option<Vec<(DeltaKind, String)>>,
    splitter: Splitter,
    generated_bytes: usize,
    has_reasoning: bool,
}

impl Deltas {
    pub(crate) fn new(is_watched: bool) -> Self {
        Self {
            pieces: is_watched.then(Vec::new),
            splitter: Splitter::default(),
            generated_bytes: 0,
            has_reasoning: false,
        }
    }

    pub(super) fn push(&mut self, kind: DeltaKind, text: &str) {
        self.count(text.len());
        self.has_reasoning |= kind == DeltaKind::Reasoning && !text.is_empty();
        let Some(pieces) = &mut self.pieces else { return };
        if kind == DeltaKind::Text {
            self.splitter.push(text, &mut |kind, text| add(pieces, kind, text));
        } else {
            add(pieces, kind, text);
        }
    }

    /// For what is generated and never shown, such as a call's arguments.
    pub(super) fn count(&mut self, bytes: usize) {
        self.generated_bytes += bytes;
    }

    pub(crate) fn generated_bytes(&self) -> usize {
        self.generated_bytes
    }

    /// Whether any reasoning came apart from the text.
    pub(crate) fn has_reasoning(&self) -> bool {
        self.has_reasoning
    }

    /// No more text will come.
    pub(crate) fn flush(&mut self) {
        if let Some(pieces) = &mut self.pieces {
            self.splitter.flush(&mut |kind, text| add(pieces, kind, text));
        }
    }

    pub(crate) fn take(&mut self) -> Vec<(DeltaKind, String)> {
        self.pieces.as_mut().map(std::mem::take).unwrap_or_default()
    }
}

fn add(pieces: &mut Vec<(DeltaKind, String)>, kind: DeltaKind, text: &str) {
    match pieces.last_mut() {
        _ if text.is_empty() => {}
        Some((last_kind, last)) if *last_kind == kind => last.push_str(text),
        _ => pieces.push((kind, text.to_owned())),
    }
}
