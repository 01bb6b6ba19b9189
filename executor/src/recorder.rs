//! The one place where events are recorded: masked, folded into the state, journaled and shown.

use std::cell::{Cell, Ref, RefCell};
use std::sync::Arc;

use zuno_schema::SessionId;
use zuno_schema::event::{Advice, Delta, DeltaKind, Event, Failure, RunStarted};
use zuno_schema::mask::Mask;

use crate::clock::Clock;
use crate::journal::{Encoded, Writer, encode_small};
use crate::state::RunState;
use crate::update::Update;

const PIECE_BYTES: usize = 64 << 10;

pub(crate) struct Recorder {
    state: RefCell<RunState>,
    pub writer: Writer,
    mask: RefCell<Arc<Mask>>,
    clock: Arc<dyn Clock>,
    shows_deltas: bool,
    /// The `seq` of the latest record that must be written before another request is sent, or 0.
    last_paid: Cell<u64>,
}

/// What a recorder needs besides its state.
pub(crate) struct Recording {
    pub writer: Writer,
    pub mask: Arc<Mask>,
    pub clock: Arc<dyn Clock>,
    pub shows_deltas: bool,
}

/// Something that a person should know. The run goes on.
pub(crate) struct Warning {
    pub message: String,
    pub advice: Option<Advice>,
}

impl From<String> for Warning {
    fn from(message: String) -> Self {
        Self { message, advice: None }
    }
}

impl Recorder {
    /// Records the first event of a new run.
    pub(crate) async fn begin(recording: Recording, started: RunStarted) -> Self {
        let Recording { writer, mask, clock, .. } = &recording;
        let event = writer.encode(Event::RunStarted(Box::new(started)), mask.clone()).await;
        let first = writer.write(event, 1, clock.timestamp(), None, None);
        let state = RunState::new(&first).expect("the first event is `run_started`");
        let recorder = Self::take_over(recording, state);
        recorder.last_paid.set(first.seq);
        recorder
    }

    /// Goes on from the state that a journal was replayed into.
    pub(crate) fn take_over(recording: Recording, state: RunState) -> Self {
        let Recording { writer, mask, clock, shows_deltas } = recording;
        let (state, mask) = (RefCell::new(state), RefCell::new(mask));
        Self { state, writer, mask, clock, shows_deltas, last_paid: Cell::new(0) }
    }

    /// Never hold this across an `await`, or while recording.
    pub(crate) fn state(&self) -> Ref<'_, RunState> {
        self.state.borrow()
    }

    pub(crate) fn mask(&self) -> Arc<Mask> {
        self.mask.borrow().clone()
    }

    pub(crate) fn set_mask(&self, mask: Arc<Mask>) {
        self.mask.replace(mask);
    }

    /// Records any event, and returns its `seq`. Other work may go on before a large one is in.
    pub(crate) async fn record(&self, session: Option<&SessionId>, event: Event) -> u64 {
        let event = self.encode(event).await;
        self.commit(session, event, None)
    }

    /// Records, at once, an event that holds no text of unbounded size.
    pub(crate) fn record_small(&self, session: Option<&SessionId>, event: Event) -> u64 {
        self.commit(session, encode_small(event, &self.mask()), None)
    }

    /// A warning that has been given since the run was last started or resumed is not repeated.
    pub(crate) fn warn(&self, warning: impl Into<Warning>) {
        let Warning { message, advice } = warning.into();
        if self.state().warnings.contains(&message) {
            return;
        }
        let event = encode_small(Event::Warning { message }, &self.mask());
        self.commit(None, event, advice);
    }

    /// The slow half of recording, for a caller that must check the state just before `commit`.
    pub(crate) async fn encode(&self, event: Event) -> Encoded {
        self.writer.encode(event, self.mask()).await
    }

    pub(crate) fn commit(
        &self,
        session: Option<&SessionId>,
        event: Encoded,
        advice: Option<Advice>,
    ) -> u64 {
        let seq = self.state().last_seq + 1;
        let record = self.writer.write(event, seq, self.clock.timestamp(), session, advice);
        self.state.borrow_mut().fold(&record).expect("the executor records events in order");
        if record.event.spent().is_some() || matches!(record.event, Event::RunResumed { .. }) {
            self.last_paid.set(seq);
        }
        seq
    }

    /// Waits until all that has been paid for is in the journal. A run whose disk is stuck or full
    /// must not go on spending.
    pub(crate) async fn paid_work_is_written(&self) -> Result<(), Failure> {
        self.writer.written(self.last_paid.get()).await
    }

    /// A stream of `session`'s deltas, if anybody watches them.
    pub(crate) fn deltas<'a>(&'a self, session: &'a SessionId) -> Option<DeltaStream<'a>> {
        self.shows_deltas.then(|| DeltaStream {
            recorder: self,
            session,
            answer: RefCell::default(),
            reasoning: RefCell::default(),
            output: RefCell::default(),
            has_answer: Cell::new(false),
        })
    }

    /// Closes the journal, and returns the last state.
    pub(crate) async fn close(self) -> RunState {
        self.writer.close().await;
        self.state.into_inner()
    }
}

/// The deltas of one request or one command. A credential can arrive in two pieces, so an end that
/// could begin one is held back until more has arrived.
pub(crate) struct DeltaStream<'a> {
    recorder: &'a Recorder,
    session: &'a SessionId,
    answer: RefCell<String>,
    reasoning: RefCell<String>,
    output: RefCell<String>,
    has_answer: Cell<bool>,
}

impl DeltaStream<'_> {
    pub(crate) fn push(&self, kind: DeltaKind, text: &str) {
        if kind == DeltaKind::Text && !self.has_answer.replace(true) {
            self.show(DeltaKind::Reasoning, self.reasoning.take());
        }
        let mut held = self.held(kind).borrow_mut();
        held.push_str(text);
        self.show(kind, self.recorder.mask().release(&mut held));
    }

    /// Pushes text of any length, and lets other work go on in between.
    pub(crate) async fn push_in_pieces(&self, kind: DeltaKind, mut text: &str) {
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
            self.push(kind, piece);
            text = rest;
            tokio::task::yield_now().await;
        }
    }

    /// Whether any of the answer has been pushed.
    pub(crate) fn has_answer(&self) -> bool {
        self.has_answer.get()
    }

    /// Shows what was held back. A stream that broke off is dropped instead.
    pub(crate) fn finish(&self) {
        for kind in [DeltaKind::Reasoning, DeltaKind::Text, DeltaKind::Output] {
            self.show(kind, self.held(kind).take());
        }
    }

    fn held(&self, kind: DeltaKind) -> &RefCell<String> {
        match kind {
            DeltaKind::Text => &self.answer,
            DeltaKind::Reasoning => &self.reasoning,
            _ => &self.output,
        }
    }

    fn show(&self, kind: DeltaKind, text: String) {
        if !text.is_empty() {
            self.recorder.writer.show(Update::Delta(Delta::new(self.session.clone(), kind, text)));
        }
    }
}
