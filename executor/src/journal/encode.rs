//! Turns an event into a line: without credentials, and with its large values set apart.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use zuno_schema::SessionId;
use zuno_schema::event::{Advice, Event, Record};
use zuno_schema::mask::Mask;

use super::places::{Content, LARGE_BYTES, Place, places};
use super::seam::Journal;
use super::values::{Stored, Table, Values};

/// How much of a large text its stand-in shows.
const PREVIEW_BYTES: usize = 200;

/// An event that is ready for the journal, and lacks only its place there.
pub(crate) struct Encoded {
    /// Masked, and with its outputs shared.
    event: Event,
    json: String,
}

/// Whether encoding `event` is slow, or may need the disk.
pub(super) fn is_large(event: &mut Event) -> bool {
    places(event).iter().map(Place::bytes).sum::<usize>() >= LARGE_BYTES
}

/// Encodes the whole event into its line, so it is for one that holds no large value.
pub(crate) fn encode_small(mut event: Event, mask: &Mask) -> Encoded {
    let mut json = to_json(&event);
    if mask.occurs_in_json_text(&json) {
        let mut masked = serde_json::json!(event);
        mask.json(&mut masked);
        // This fails only if a credential is also one of the format's own words.
        if let Ok(masked) = serde_json::from_value(masked) {
            event = masked;
            json = to_json(&event);
        }
    }
    for outcome in event.outcomes_mut() {
        outcome.share();
    }
    Encoded { event, json }
}

/// Stores the event's large values first, and leaves a stand-in for each in its line. The event
/// comes back whole even if they cannot be stored.
pub(super) fn encode_large(
    mut event: Event,
    mask: &Mask,
    values: &mut Values,
    journal: &dyn Journal,
) -> (Encoded, io::Result<()>) {
    let mut taken = HashMap::new();
    for mut place in places(&mut event) {
        if place.bytes() >= LARGE_BYTES {
            let content = masked(place.take(), mask);
            let stand_in = stand_in(&content);
            place.put(Content::Text(stand_in.clone()));
            taken.insert(stand_in, content);
        }
    }
    let table: io::Result<Table> = taken
        .iter()
        .map(|(stand_in, content)| Ok((stand_in.clone(), store(content, values, journal)?)))
        .collect();

    let mut encoded = encode_small(event, mask);
    if let Ok(table) = &table
        && !table.is_empty()
    {
        encoded.json.pop();
        encoded.json += &format!(",\"values\":{}}}", to_json(table));
    }
    for mut place in places(&mut encoded.event) {
        if let Some(content) = place.as_str().and_then(|stand_in| taken.remove(stand_in)) {
            place.put(content);
        }
    }
    (encoded, table.map(drop))
}

fn masked(mut content: Content, mask: &Mask) -> Content {
    match &mut content {
        Content::Text(text) => mask.text(text),
        Content::Output(value) if mask.occurs_in(value) => mask.json(Arc::make_mut(value)),
        Content::Output(_) => {}
    }
    content
}

/// The text that replaces a large value in its line: the value's start, for readers that do not
/// load it, and a random mark, so that no other string in the event can equal it.
pub(super) fn stand_in(content: &Content) -> String {
    let text = match content {
        Content::Text(text) => text,
        Content::Output(value) => value.as_str().unwrap_or_default(),
    };
    let start = &text[..text.floor_char_boundary(PREVIEW_BYTES)];
    format!("{start}… [value {:016x}]", fastrand::u64(..))
}

fn store(content: &Content, values: &mut Values, journal: &dyn Journal) -> io::Result<Stored> {
    let (json, pieces) = match content {
        Content::Text(text) => (false, values.store(text, journal)?),
        Content::Output(value) => match &**value {
            Value::String(text) => (false, values.store(text, journal)?),
            other => (true, values.store(&to_json(other), journal)?),
        },
    };
    Ok(Stored { json, pieces })
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("events have only string keys")
}

impl Encoded {
    /// The record, and its line with the line break, so that it is written whole or is visibly torn.
    pub(super) fn into_record(
        self,
        seq: u64,
        time: Timestamp,
        session: Option<&SessionId>,
        advice: Option<Advice>,
    ) -> (Record, String) {
        let mut line = format!("{{\"seq\":{seq},\"time\":\"{time}\",");
        if let Some(session) = session {
            line += &format!("\"session\":{},", to_json(session));
        }
        if let Some(advice) = &advice {
            line += &format!("\"advice\":{},", to_json(advice));
        }
        line += &self.json[1..];
        line.push('\n');
        (Record { seq, time, session: session.cloned(), advice, event: self.event }, line)
    }
}
