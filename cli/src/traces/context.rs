//! The ids of a trace and of its spans.

use hex::FromHex;
use sha2::{Digest, Sha256};
use zuno_schema::RunId;
use zuno_schema::event::Record;

use super::otlp::{Link, Span};

pub(super) type SpanId = [u8; 8];

/// The span that a run was started under, by <https://www.w3.org/TR/trace-context/>.
#[derive(Clone, PartialEq)]
pub(super) struct Parent {
    trace: [u8; 16],
    span: SpanId,
    is_sampled: bool,
    state: String,
}

impl Parent {
    /// From the values of `traceparent` and `tracestate`.
    pub(super) fn parse(parent: &str, state: &str) -> Option<Self> {
        let mut fields = parent.trim().split('-');
        let [version] = <[u8; 1]>::from_hex(fields.next()?).ok()?;
        let trace = <[u8; 16]>::from_hex(fields.next()?).ok()?;
        let span = SpanId::from_hex(fields.next()?).ok()?;
        let [flags] = <[u8; 1]>::from_hex(fields.next()?).ok()?;
        // A later version may have more fields.
        let has_form = version != 0xff && (version > 0 || fields.next().is_none());
        let parent = Self { trace, span, is_sampled: flags & 1 == 1, state: state.trim().into() };
        (has_form && trace != [0; 16] && span != [0; 8]).then_some(parent)
    }

    /// The two values, each on a line.
    pub(super) fn to_text(&self) -> String {
        let (trace, span) = (hex::encode(self.trace), hex::encode(self.span));
        format!("00-{trace}-{span}-0{}\n{}\n", u8::from(self.is_sampled), self.state)
    }

    pub(super) fn is_sampled(&self) -> bool {
        self.is_sampled
    }

    pub(super) fn link(&self) -> Link {
        Link { trace_id: self.trace.into(), span_id: self.span.into() }
    }
}

/// Which traces are sent.
#[derive(Clone, Copy)]
pub(super) struct Sampler {
    /// Whether a parent's choice goes before `ratio`.
    pub follows_parent: bool,
    pub ratio: f64,
}

/// Its ids come from the journal and not from chance, so a later process finds the same ones.
pub(super) struct Trace {
    seed: String,
    id: [u8; 16],
    parent: Option<Parent>,
}

impl Trace {
    pub(super) fn new(run: &RunId, first: &Record, parent: Option<Parent>) -> Self {
        let seed = format!("{run} {}", first.time);
        let id = parent.as_ref().map_or_else(|| hash(&seed), |parent| parent.trace);
        Self { seed, id, parent }
    }

    pub(super) fn is_sampled(&self, sampler: Sampler) -> bool {
        if let Some(parent) = &self.parent
            && sampler.follows_parent
        {
            return parent.is_sampled;
        }
        let chance = u128::from_be_bytes(self.id) as u32;
        f64::from(chance) < sampler.ratio * 2f64.powi(32)
    }

    /// Makes `span` this trace's span of that `number`. Without a `parent`, it is the run's top one.
    pub(super) fn adopt(&self, span: &mut Span, number: u64, parent: Option<SpanId>) -> SpanId {
        // Two copies of a run can be resumed, and only their times differ.
        let id = hash(&format!("{} {number} {}", self.seed, span.start_time_unix_nano));
        let parent = parent.or(self.parent.as_ref().map(|parent| parent.span));
        (span.trace_id, span.span_id) = (self.id.into(), Vec::from(id));
        span.parent_span_id = parent.map(Vec::from).unwrap_or_default();
        if let Some(parent) = &self.parent {
            span.trace_state = parent.state.clone();
        }
        id
    }
}

fn hash<const N: usize>(text: &str) -> [u8; N] {
    let digest = Sha256::digest(text);
    std::array::from_fn(|position| digest[position])
}
