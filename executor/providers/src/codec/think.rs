//! Separates the reasoning that a server leaves in the text, between tags, from the answer.

use zuno_schema::event::DeltaKind;

const TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("[THINK]", "[/THINK]")];

/// Only blocks at the start are reasoning. A tag in the middle of an answer is a part of it.
#[derive(Default)]
pub(super) struct Splitter {
    place: Place,
    /// The white space at the start, which belongs to the answer if no block follows.
    blank: String,
    has_thought: bool,
    /// What could be the start of a tag.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    /// In a block that ends with this tag.
    Block(&'static str),
    Answer,
}

impl Splitter {
    pub(super) fn push(&mut self, text: &str, emit: &mut impl FnMut(DeltaKind, &str)) {
        if self.place == Place::Answer {
            return emit(DeltaKind::Text, text);
        }
        let all = std::mem::take(&mut self.held) + text;
        let mut rest = all.as_str();
        loop {
            if let Place::Block(end) = self.place {
                let Some((thought, after)) = rest.split_once(end) else {
                    let is_partial = |length: &usize| rest.ends_with(&end[..*length]);
                    let shown = rest.len() - (1..end.len()).rfind(is_partial).unwrap_or(0);
                    emit(DeltaKind::Reasoning, &rest[..shown]);
                    self.held = rest[shown..].to_owned();
                    return;
                };
                emit(DeltaKind::Reasoning, thought);
                (self.place, rest) = (Place::Start, after);
            }
            let start = rest.trim_start();
            self.blank += &rest[..rest.len() - start.len()];
            if let Some((open, end)) = TAGS.iter().find(|(open, _)| start.starts_with(open)) {
                (self.place, self.has_thought) = (Place::Block(end), true);
                rest = &start[open.len()..];
                continue;
            }
            self.held = start.to_owned();
            if !TAGS.iter().any(|(open, _)| open.starts_with(start)) {
                self.flush(emit);
            }
            return;
        }
    }

    /// Gives out what is held back, once no more text can make a tag of it.
    pub(super) fn flush(&mut self, emit: &mut impl FnMut(DeltaKind, &str)) {
        let (blank, held) = (std::mem::take(&mut self.blank), std::mem::take(&mut self.held));
        if let Place::Block(_) = self.place {
            return emit(DeltaKind::Reasoning, &held);
        }
        if !self.has_thought {
            emit(DeltaKind::Text, &blank);
        }
        emit(DeltaKind::Text, &held);
        self.place = Place::Answer;
    }
}

/// Takes the reasoning out of a whole `text`. With `begins_in_think`, a chat template may have opened
/// the block, so that only its end was streamed.
pub(crate) fn keep_answer(text: &mut String, begins_in_think: bool) {
    if TAGS.iter().any(|(open, _)| text.trim_start().starts_with(open)) {
        let mut answer = String::new();
        let mut keep = |kind, piece: &str| {
            if kind == DeltaKind::Text {
                answer += piece;
            }
        };
        let mut splitter = Splitter::default();
        splitter.push(text, &mut keep);
        splitter.flush(&mut keep);
        *text = answer;
    } else if begins_in_think
        && let Some((thought, answer)) = text.split_once("</think>")
        && could_be_reasoning(thought)
    {
        *text = answer.trim_start().to_owned();
    }
}

/// Whether the text before a lone `</think>` looks like reasoning, which ends right after a
/// sentence or a line. An answer that only mentions the tag has it after a space, a quote or a
/// blank line, or in a code block.
fn could_be_reasoning(before_tag: &str) -> bool {
    let last_line = before_tag.strip_suffix('\n').unwrap_or(before_tag);
    let introduces_tag = last_line.ends_with([' ', '\n', '`', '"', '\'', ':', '(', '>']);
    !introduces_tag
        && !before_tag.contains("<think>")
        && before_tag.matches("```").count().is_multiple_of(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_is_the_same_wherever_the_text_is_split() {
        for (text, thought, answer) in [
            ("\n<think>é < 2</think>\n\nYes.", "é < 2", "Yes."),
            ("[THINK]a[/THINK] <think>b</think>c", "ab", "c"),
            ("<think>never closed </thi", "never closed </thi", ""),
            ("  Use <think>x</think>.", "", "  Use <think>x</think>."),
            (" <thi", "", " <thi"),
            ("[1]", "", "[1]"),
        ] {
            for size in 1..=text.len() {
                let (mut splitter, mut parts) =
                    (Splitter::default(), [String::new(), String::new()]);
                let mut keep =
                    |kind, piece: &str| parts[usize::from(kind == DeltaKind::Text)] += piece;
                for piece in Vec::from_iter(text.chars()).chunks(size) {
                    splitter.push(&String::from_iter(piece), &mut keep);
                }
                splitter.flush(&mut keep);
                assert_eq!(parts, [thought, answer], "{text:?} by {size}");
            }
            let mut whole = text.to_owned();
            keep_answer(&mut whole, true);
            assert_eq!(whole, answer);
        }
    }

    #[test]
    fn a_bare_end_is_told_from_talk_of_it() {
        for (text, answer) in [
            ("Hm.\n</think>\n\nYes.", Some("Yes.")),
            ("Hm.</think>Yes.", Some("Yes.")),
            ("Add this line:\n\n</think>\n\nafter line 4.", None),
            ("It ends with </think>\nthere.", None),
            ("As in:\n```\n</think>\n```", None),
        ] {
            let mut kept = text.to_owned();
            keep_answer(&mut kept, false);
            assert_eq!(kept, text);
            keep_answer(&mut kept, true);
            assert_eq!(kept, answer.unwrap_or(text));
        }
    }
}
