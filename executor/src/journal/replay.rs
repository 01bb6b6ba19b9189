//! Reads a journal of any released format back into a state.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use zuno_schema::event::{self, Event, Record};
use zuno_schema::{Digest, RunId, json, plan};

use super::encode::stand_in;
use super::places::{Content, LARGE_BYTES, Place, places};
use super::seam::{JOURNAL_FILE, JournalStore, plan_file};
use super::values::{MAX_BYTES, Stored, Table, Values};
use crate::refusal::Refusal;
use crate::state::RunState;
use crate::verify::Verified;

/// A model's JSON is parsed to a depth of 128, and a record wraps it in a few levels more.
const MAX_DEPTH: usize = 160;

/// How much of a journal to load.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Whole,
    /// Large values stay on disk, and the start of each stands in for it.
    Outline,
}

pub(crate) struct Replayed {
    pub state: RunState,
    pub records: Vec<Arc<Record>>,
    pub values: Values,
    /// The length of the journal without a torn last line.
    pub whole_bytes: u64,
}

pub(crate) fn replay(
    store: &dyn JournalStore,
    run: &RunId,
    detail: Detail,
) -> Result<Replayed, Refusal> {
    let mut reader = Reader::open(store, run, detail)?;
    let first = reader.next()?.ok_or_else(|| Refusal::NeverStarted(reader.path.clone()))?;
    let mut state = RunState::new(&first).map_err(|error| reader.damaged(error))?;
    let mut records = vec![Arc::new(first)];
    while let Some(record) = reader.next()?.map(Arc::new) {
        state.fold(&record).map_err(|error| reader.damaged(error))?;
        records.push(record);
    }
    Ok(Replayed { state, records, values: reader.values, whole_bytes: reader.whole_bytes })
}

/// A run's first record in outline, if it has one that can be read.
pub(crate) fn first_record(store: &dyn JournalStore, run: &RunId) -> Option<Record> {
    Reader::open(store, run, Detail::Outline).ok()?.next().ok()?
}

/// The run's own copy of the plan that is in force in `state`.
pub(crate) fn read_plan(
    store: &dyn JournalStore,
    run: &RunId,
    state: &RunState,
) -> Result<Verified, Refusal> {
    read_plan_with_digest(store, run, state.digest(), &state.started.digest)
}

/// Any of the run's plans, of which it began with `first`.
pub(crate) fn read_plan_with_digest(
    store: &dyn JournalStore,
    run: &RunId,
    digest: &Digest,
    first: &Digest,
) -> Result<Verified, Refusal> {
    let name = plan_file(digest, first);
    let path = store.location(run, &name);
    let text =
        store.open(run, &name).and_then(|file| io::read_to_string(file.take(plan::MAX_BYTES)));
    let text = text.map_err(|error| Refusal::io("read the plan", &path, error))?;
    Verified::open(&text, &path, Some(digest.as_str()))
}

#[derive(Deserialize)]
struct Line {
    #[serde(default)]
    values: Table,
    #[serde(flatten)]
    record: Record,
}

struct Reader<'a> {
    store: &'a dyn JournalStore,
    run: &'a RunId,
    detail: Detail,
    path: PathBuf,
    file: BufReader<Box<dyn Read + Send>>,
    line: usize,
    whole_bytes: u64,
    values: Values,
    /// The outputs loaded so far, so that one that recurs is in memory once.
    outputs: HashMap<Stored, Arc<Value>>,
}

impl<'a> Reader<'a> {
    fn open(store: &'a dyn JournalStore, run: &'a RunId, detail: Detail) -> Result<Self, Refusal> {
        let path = store.location(run, JOURNAL_FILE);
        let file = store.open(run, JOURNAL_FILE);
        let file =
            BufReader::new(file.map_err(|error| Refusal::io("read the journal", &path, error))?);
        let (values, outputs) = (Values::default(), HashMap::new());
        Ok(Self { store, run, detail, path, file, line: 0, whole_bytes: 0, values, outputs })
    }

    fn damaged(&self, reason: impl ToString) -> Refusal {
        Refusal::DamagedJournal {
            path: self.path.clone(),
            line: self.line,
            reason: reason.to_string(),
        }
    }

    /// Returns `None` at the end, and at a last line that is torn.
    fn next(&mut self) -> Result<Option<Record>, Refusal> {
        self.line += 1;
        let mut bytes = Vec::new();
        let length = (&mut self.file).take(MAX_BYTES).read_until(b'\n', &mut bytes);
        let length = length.map_err(|error| Refusal::io("read the journal", &self.path, error))?;
        if length as u64 == MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(self.damaged(format!("the line is longer than the limit of {limit} MiB")));
        }
        if !bytes.ends_with(b"\n") {
            return Ok(None);
        }
        let Line { values, mut record } =
            self.parse(str::from_utf8(&bytes).map_err(|error| self.damaged(error))?)?;
        drop(bytes);
        match self.detail {
            Detail::Whole => {
                self.load(&mut record.event, &values).map_err(|error| self.damaged(error))?
            }
            Detail::Outline => outline(&mut record.event),
        }
        migrate(&mut record.event);
        // A denial's `advice` has the key that the record's own has, and is read into that.
        if let Event::PermissionDenied(denial) = &mut record.event {
            denial.advice = record.advice.take();
        }
        for outcome in record.event.outcomes_mut() {
            outcome.share();
        }
        self.whole_bytes += length as u64;
        Ok(Some(record))
    }

    fn parse(&self, text: &str) -> Result<Line, Refusal> {
        /// What can be read of a record of any format.
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        if json::depth(text) > MAX_DEPTH {
            return Err(self.damaged(format!("it is nested deeper than {MAX_DEPTH} levels")));
        }
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.disable_recursion_limit();
        let line = Line::deserialize(&mut parser).and_then(|line| parser.end().map(|()| line));
        let format = match line.as_ref().map(|line| &line.record.event) {
            Ok(Event::RunStarted(started)) => started.format,
            Ok(Event::RunResumed { format, .. }) => *format,
            Ok(_) => event::FORMAT,
            Err(_) => {
                serde_json::from_str(text).map_or(event::FORMAT, |Versioned { format }| format)
            }
        };
        if format > event::FORMAT {
            return Err(Refusal::NewerJournal { path: self.path.clone(), format });
        }
        line.map_err(|error| self.damaged(error))
    }

    /// Puts each large value in the place of its stand-in.
    fn load(&mut self, event: &mut Event, table: &Table) -> io::Result<()> {
        for mut place in places(event) {
            let Some(stored) = place.as_str().and_then(|stand_in| table.get(stand_in)) else {
                continue;
            };
            let content = match place {
                Place::Text(_) => {
                    Content::Text(self.values.load(&stored.pieces, self.store, self.run)?)
                }
                Place::Output(_) | Place::Json(_) => Content::Output(self.load_output(stored)?),
            };
            place.put(content);
        }
        Ok(())
    }

    fn load_output(&mut self, stored: &Stored) -> io::Result<Arc<Value>> {
        if let Some(output) = self.outputs.get(stored) {
            return Ok(output.clone());
        }
        let text = self.values.load(&stored.pieces, self.store, self.run)?;
        let output =
            if stored.json { json::parse(&text, json::MAX_VALUES)? } else { Value::from(text) };
        Ok(self.outputs.entry(stored.clone()).or_insert(Arc::new(output)).clone())
    }
}

/// Format 1 held large values in its lines. An outline keeps only their starts, as format 2 does.
fn outline(event: &mut Event) {
    for mut place in places(event) {
        if place.bytes() >= LARGE_BYTES {
            let content = place.take();
            place.put(Content::Text(stand_in(&content)));
        }
    }
}

/// Fills in what format 1 lacked. Everything else that format 2 adds has a default.
fn migrate(event: &mut Event) {
    let council = match event {
        Event::CouncilFinished { result, .. } => Some(result),
        Event::RunFinished(finished) => finished.council.as_mut(),
        _ => None,
    };
    for seat in council.into_iter().flat_map(|council| &mut council.seats) {
        seat.execution = seat.progress.into();
    }
}
