//! What a run spent, added up for each day, agent, model and workflow.

use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use zuno_executor::state::PRIMARY;
use zuno_schema::event::{Cause, Event, Record, SessionStarted, Target, Usage};
use zuno_schema::{AgentName, ModelId, SessionId, WorkflowName};

/// The totals of some requests. Unlike in a [`Usage`], one unknown figure does not hide the others.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sum {
    pub requests: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub known_cost: f64,
    /// Requests whose provider reported no tokens. They add none here.
    pub uncounted_requests: u64,
    /// Requests whose cost is unknown.
    pub unpriced_requests: u64,
    /// Requests that were cut short, whose tokens and cost are zuno's estimate.
    pub estimated_requests: u64,
}

impl Sum {
    fn of_request(usage: &Usage) -> Self {
        let is_counted = usage.input_tokens.is_some();
        Self {
            requests: 1,
            input_tokens: usage.input_tokens.unwrap_or(0),
            output_tokens: usage.output_tokens.unwrap_or(0),
            cache_read_tokens: usage.cache_read_tokens.unwrap_or(0),
            cache_write_tokens: usage.cache_write_tokens.unwrap_or(0),
            known_cost: usage.cost.unwrap_or(0.0),
            uncounted_requests: u64::from(!is_counted),
            unpriced_requests: u64::from(usage.cost.is_none()),
            estimated_requests: u64::from(is_counted && usage.estimated),
        }
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        for (own, more) in [
            (&mut self.requests, other.requests),
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.cache_read_tokens, other.cache_read_tokens),
            (&mut self.cache_write_tokens, other.cache_write_tokens),
            (&mut self.uncounted_requests, other.uncounted_requests),
            (&mut self.unpriced_requests, other.unpriced_requests),
            (&mut self.estimated_requests, other.estimated_requests),
        ] {
            *own = own.saturating_add(more);
        }
        // JSON has no infinity.
        self.known_cost = (self.known_cost + other.known_cost).min(f64::MAX);
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Spender {
    pub agent: AgentName,
    pub model: ModelId,
    /// The outermost workflow that the work was for.
    pub workflow: Option<WorkflowName>,
}

/// What one [`Spender`] spent in one process on one day, in UTC.
#[derive(Serialize, Deserialize)]
pub(super) struct Spend {
    /// When that process began or resumed the run.
    process: Timestamp,
    pub by: Spender,
    /// When the last of its requests ended.
    pub until: Timestamp,
    pub sum: Sum,
}

/// Adds to `own` what only `other`, another copy of the same run, has. Either may have been resumed.
pub(super) fn unite(own: &mut Vec<Spend>, other: Vec<Spend>) {
    own.extend(other);
    own.sort_by_key(|spend| spend.sum.requests);
    let keyed =
        own.drain(..).map(|spend| ((spend.process, day(spend.until), spend.by.clone()), spend));
    let fullest = BTreeMap::from_iter(keyed);
    own.extend(fullest.into_values());
}

pub(super) fn day(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

/// Adds up a run's records as they come.
#[derive(Default)]
pub(crate) struct Tally {
    workflow: Option<WorkflowName>,
    /// Each with the model of its latest request.
    sessions: HashMap<SessionId, Spender>,
    process: Timestamp,
    sums: BTreeMap<(Timestamp, Date, Spender), (Timestamp, Sum)>,
}

impl Tally {
    pub(crate) fn add(&mut self, record: &Record) {
        if let Event::RunStarted(_) | Event::RunResumed { .. } = record.event {
            self.process = record.time;
        }
        match (&record.event, &record.session) {
            (Event::RunStarted(started), _) if let Target::Workflow(name) = &started.target => {
                self.workflow = Some(name.clone());
            }
            (Event::SessionStarted(started), Some(id)) => self.begin(id, started),
            (Event::PlanChanged { primary: Some(started), .. }, _) => {
                self.begin(&PRIMARY.into(), started);
            }
            (Event::RequestStarted(request), Some(id))
                if let Some(session) = self.sessions.get_mut(id) =>
            {
                session.model = request.model.clone();
            }
            (event, Some(id))
                if let Some((spent, session)) = event.spent().zip(self.sessions.get(id)) =>
            {
                self.count(record, session.clone(), &spent.usage);
            }
            (Event::Titled { model, spent, .. }, _) => {
                let spender =
                    Spender { agent: "title".into(), model: model.clone(), workflow: None };
                self.count(record, spender, &spent.usage);
            }
            _ => {}
        }
    }

    fn count(&mut self, record: &Record, spender: Spender, usage: &Usage) {
        let (until, sum) = self.sums.entry((self.process, day(record.time), spender)).or_default();
        *until = record.time;
        *sum += Sum::of_request(usage);
    }

    fn begin(&mut self, id: &SessionId, started: &SessionStarted) {
        let parent = started.cause.caller().and_then(|caller| self.sessions.get(&caller.session));
        let outer = parent.map_or(&self.workflow, |parent| &parent.workflow);
        let workflow = match (outer, &started.cause) {
            (None, Cause::Node { workflow, .. }) => Some(workflow.clone()),
            _ => outer.clone(),
        };
        let (agent, model) = (started.agent.clone(), started.routing.route.model.clone());
        self.sessions.insert(id.clone(), Spender { agent, model, workflow });
    }

    pub(super) fn finish(self) -> Vec<Spend> {
        let spend = |((process, _, by), (until, sum))| Spend { process, by, until, sum };
        self.sums.into_iter().map(spend).collect()
    }
}
