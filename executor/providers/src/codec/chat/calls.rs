//! Puts the fragments of tool calls together, however a server numbers them.

use serde_json::Value;
use zuno_schema::event::ToolCall;
use zuno_schema::json::{MAX_VALUES, Object, parse};

use crate::codec::call_ids::DistinctIds;
use crate::json::text;

/// How far back a fragment's call is looked for, which keeps an endless turn linear.
const MAX_OPEN_CALLS: usize = 256;

#[derive(Default)]
pub(super) struct Calls(Vec<Pending>);

#[derive(Default)]
struct Pending {
    index: Option<u64>,
    call: ToolCall,
    /// Where some servers put a thought signature.
    extra_content: Value,
    /// The call that this one has the index, the id and the name of.
    repeats: Option<usize>,
}

impl Pending {
    fn is_whole(&self) -> bool {
        let arguments = &self.call.arguments;
        arguments.trim_end().ends_with('}') && parse::<Object>(arguments, MAX_VALUES).is_ok()
    }
}

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns how many bytes of arguments that added, and whether it began a call.
    pub(super) fn add(&mut self, fragment: &Value) -> (usize, bool) {
        let (index, id) = (fragment["index"].as_u64(), text(&fragment["id"]));
        let name = text(&fragment["function"]["name"]);
        let earlier = self.earlier(index, id, name);
        let continued = earlier.filter(|position| {
            let open = &self.0[*position];
            let is_same = name == open.call.name && (id.is_empty() || id == open.call.id);
            name.is_empty() || open.call.name.is_empty() || (is_same && !open.is_whole())
        });
        if continued.is_none() {
            let is_twin = |position: &usize| {
                let other = &self.0[*position].call;
                !id.is_empty() && id == other.id && name == other.name
            };
            self.0.push(Pending { index, repeats: earlier.filter(is_twin), ..Pending::default() });
        }
        let position = continued.unwrap_or(self.0.len() - 1);
        let Pending { call, extra_content, .. } = &mut self.0[position];
        for (kept, new) in [(&mut call.id, id), (&mut call.name, name)] {
            if kept.is_empty() {
                kept.push_str(new);
            }
        }
        if !fragment["extra_content"].is_null() {
            *extra_content = fragment["extra_content"].clone();
        }
        let before = call.arguments.len();
        match &fragment["function"]["arguments"] {
            Value::String(more) => call.arguments += more,
            Value::Null => {}
            whole => call.arguments += &whole.to_string(),
        }
        (call.arguments.len() - before, continued.is_none())
    }

    /// The call that a fragment could belong to. Some servers give every call index 0 or none, and
    /// some give every fragment a fresh id.
    fn earlier(&self, index: Option<u64>, id: &str, name: &str) -> Option<usize> {
        let latest = |matches: &dyn Fn(&Pending) -> bool| {
            (0..self.0.len())
                .rev()
                .take(MAX_OPEN_CALLS)
                .find(|position| matches(&self.0[*position]))
        };
        latest(&|open| open.index == index && !id.is_empty() && open.call.id == id)
            .or_else(|| latest(&|open| open.index == index))
            .or_else(|| latest(&|open| index.is_none() && name.is_empty() && open.call.id == id))
            .or_else(|| latest(&|_| index.is_none() && name.is_empty()))
    }

    /// Each call with its `extra_content`. A server that sends a call again, whole or just its
    /// head, must not make it run twice.
    pub(super) fn finish(self) -> Vec<(ToolCall, Value)> {
        let mut originals: Vec<usize> = Vec::new();
        for (position, Pending { call, repeats, .. }) in self.0.iter().enumerate() {
            let echoed = repeats.map(|twin| originals[twin]).filter(|twin| {
                call.arguments.is_empty() || call.arguments == self.0[*twin].call.arguments
            });
            originals.push(echoed.unwrap_or(position));
        }
        let (mut ids, mut calls) = (DistinctIds::default(), Vec::new());
        for (position, Pending { mut call, extra_content, .. }) in self.0.into_iter().enumerate() {
            if originals[position] == position {
                call.id = ids.next(&call.id);
                calls.push((call, extra_content));
            }
        }
        calls
    }
}
