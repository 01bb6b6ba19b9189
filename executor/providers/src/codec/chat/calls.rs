//! Puts the fragments of tool calls together, however a server numbers them.

use serde_json::Value;
use zuno_schema::event::ToolCall;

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
    nesting: Nesting,
    /// The position of an earlier call of the same name, of which this may be a repeat.
    twin: Option<usize>,
}

/// Tracks the depth of braces in JSON that arrives in pieces. Parsing all of it after each piece
/// would take quadratic time.
#[derive(Default)]
struct Nesting {
    has_begun: bool,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    fn read(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = self.is_in_string,
                b'"' => self.is_in_string = !self.is_in_string,
                b'{' if !self.is_in_string => (self.has_begun, self.depth) = (true, self.depth + 1),
                b'}' if !self.is_in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }
}

/// What a fragment says about the call that it belongs to. Any part may be missing.
#[derive(Clone, Copy)]
struct Head<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
}

impl Pending {
    /// Whether `head` has its name, and no other id.
    fn is_named_by(&self, head: Head<'_>) -> bool {
        head.name == self.call.name && (head.id.is_empty() || head.id == self.call.id)
    }

    fn is_continued_by(&self, head: Head<'_>) -> bool {
        if head.name.is_empty() || self.call.name.is_empty() {
            return true;
        }
        match (self.nesting.has_begun, self.nesting.depth) {
            (false, _) => self.is_named_by(head),
            (true, 0) => false,
            // Some servers give every fragment a fresh id.
            (true, _) => {
                self.is_named_by(head) || (head.index.is_some() && head.name == self.call.name)
            }
        }
    }
}

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns how many bytes of arguments that added, and whether it began a call.
    pub(super) fn add(&mut self, fragment: &Value) -> (usize, bool) {
        let head = Head {
            index: fragment["index"].as_u64(),
            id: text(&fragment["id"]),
            name: text(&fragment["function"]["name"]),
        };
        let count = self.0.len();
        let position = match self.earlier(head) {
            Some(position) if self.0[position].is_continued_by(head) => position,
            earlier => {
                let twin = earlier.filter(|position| self.0[*position].is_named_by(head));
                self.0.push(Pending { index: head.index, twin, ..Pending::default() });
                count
            }
        };
        let Pending { call, extra_content, nesting, .. } = &mut self.0[position];
        for (kept, new) in [(&mut call.id, head.id), (&mut call.name, head.name)] {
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
        nesting.read(&call.arguments[before..]);
        (call.arguments.len() - before, position == count)
    }

    /// The latest call that a fragment could belong to: by its id, or else by its index. Some servers
    /// give every call index 0, and some give an index only to the first fragment.
    fn earlier(&self, head: Head<'_>) -> Option<usize> {
        let fits_any_index = head.index.is_none() && head.name.is_empty();
        let recent = self.0.iter().enumerate().rev().take(MAX_OPEN_CALLS);
        let mut candidates = recent.filter(|(_, open)| fits_any_index || open.index == head.index);
        let by_id =
            candidates.clone().find(|(_, open)| !head.id.is_empty() && open.call.id == head.id);
        by_id.or(candidates.next()).map(|(position, _)| position)
    }

    /// Each call with its `extra_content`. A server that sends a call's head again, or all of it
    /// under the same id, must not make it run twice.
    pub(super) fn finish(self) -> Vec<(ToolCall, Value)> {
        // For each, the position of the call that it stands for.
        let mut originals: Vec<usize> = Vec::new();
        for (position, Pending { call, twin, .. }) in self.0.iter().enumerate() {
            let original = twin.map_or(position, |twin| originals[twin]);
            let is_copy = !call.id.is_empty() && call.arguments == self.0[original].call.arguments;
            originals.push(if call.arguments.is_empty() || is_copy { original } else { position });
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
