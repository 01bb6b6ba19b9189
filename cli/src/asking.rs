//! One ask as a person meets it, in a chat and in a plain run alike: what they are shown, and what
//! the line that they type means.

use serde_json::Value;
use zuno_diagnostics::text::shorten;
use zuno_executor::state::RunState;
use zuno_executor::{Answer, Ask};
use zuno_schema::json::{MAX_VALUES, Object, parse};
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::Inquiry;

use crate::view;

/// A subject that is longer, or has several lines, stands above the question instead of in it.
const MAX_INLINE_CHARS: usize = 60;
/// Marks each line of a model's text, so that none can pass for the question.
const MARGIN: &str = "  | ";

/// What a line of an ask is, which decides its colour.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tone {
    Plain,
    Heading,
    Added,
    Removed,
}

impl Tone {
    pub(crate) fn of_diff_line(line: &str) -> Self {
        match line.as_bytes().first() {
            Some(b'+') => Self::Added,
            Some(b'-') => Self::Removed,
            Some(b'@') => Self::Heading,
            _ => Self::Plain,
        }
    }
}

/// An ask that is being answered. None of its texts is safe to print as it is.
pub(crate) struct Asking {
    pub ask: Box<Ask>,
    /// The replies to the model's questions so far.
    replies: Vec<Vec<String>>,
}

impl Asking {
    pub(crate) fn new(ask: Box<Ask>) -> Self {
        Self { ask, replies: Vec::new() }
    }

    fn inquiry(&self) -> Option<&Inquiry> {
        self.ask.questions.get(self.replies.len())
    }

    /// The lines above the question: the options, the evidence, the diff or the arguments.
    pub(crate) fn body(&self, state: Option<&RunState>) -> Vec<(Tone, String)> {
        let ask = &self.ask;
        if let Some(inquiry) = self.inquiry() {
            let mut lines = quoted(&inquiry.question);
            for (index, option) in inquiry.options.iter().enumerate() {
                let about = if option.description.is_empty() { "" } else { ": " };
                let text =
                    format!("  {}. {}{about}{}", index + 1, option.label, option.description);
                lines.push((Tone::Plain, text));
            }
            return lines;
        }
        if let Some((step, state)) = ask.approval.as_ref().zip(state) {
            let shown = view::approval::evidence(state, &step.instance, &step.detail);
            return shown.lines().map(|line| (Tone::Plain, line.to_owned())).collect();
        }
        if let Some(diff) = &ask.diff {
            return diff
                .lines()
                .map(|line| (Tone::of_diff_line(line), format!("  {line}")))
                .collect();
        }
        let mut lines = Vec::new();
        for (name, value) in parse::<Object>(&ask.arguments, MAX_VALUES).unwrap_or_default() {
            let text = view::approval::text_of(&value);
            if value == Value::Null || (text == ask.subject && is_short(&text)) {
                continue;
            }
            if is_short(&text) {
                lines.push((Tone::Plain, format!("  {name}: {text}")));
            } else {
                lines.push((Tone::Heading, format!("  {name}:")));
                lines.extend(quoted(&text));
            }
        }
        // A long subject that no argument holds, such as the target of a redirect, must be shown too.
        if self.is_native()
            && !is_short(&ask.subject)
            && !ask.arguments.contains(json_text(&ask.subject).as_str())
        {
            lines.extend(quoted(&ask.subject));
        }
        lines
    }

    /// Whether it asks for a permission, and not for a decision or an answer.
    pub(crate) fn is_permission(&self) -> bool {
        self.ask.approval.is_none() && self.ask.questions.is_empty()
    }

    fn is_native(&self) -> bool {
        self.ask.call.is_none() || self.ask.tool.parse::<Tool>().is_ok()
    }

    pub(crate) fn question(&self) -> String {
        let mut ask = Ask::clone(&self.ask);
        if let Some(inquiry) = self.inquiry() {
            let (number, count) = (self.replies.len() + 1, ask.questions.len());
            let topic = shorten(&inquiry.header, MAX_INLINE_CHARS);
            return format!("`{}` asks ({number} of {count}): {topic}", ask.agent);
        }
        if !self.is_native() || !is_short(&ask.subject) {
            ask.subject = "…".to_owned();
        }
        // Other reasons hold advice that is meant for the model, so a person sees only the rule.
        if !ask.reason.starts_with("the rule")
            && let Some(rule) = &ask.rule
        {
            ask.reason = format!("the rule `{rule}` ({})", rule.origin);
        }
        ask.to_string().trim().to_owned()
    }

    /// What can be typed.
    pub(crate) fn choices(&self) -> String {
        match (self.inquiry(), &self.ask.always) {
            (Some(inquiry), _) if inquiry.options.is_empty() => "Type your answer.".to_owned(),
            (Some(inquiry), _) if inquiry.multiple == Some(true) => {
                "Type numbers such as 1,3, or your own answer.".to_owned()
            }
            (Some(_), _) => "Type a number, or your own answer.".to_owned(),
            _ if self.ask.approval.is_some() => {
                "Type y or n, with any comment after a colon.".into()
            }
            (_, Some(grant)) => format!(
                "y once · a always in this run ({}) · n no, or type why not",
                shorten(&grant.scope, MAX_INLINE_CHARS)
            ),
            (_, None) => "y yes · n no".to_owned(),
        }
    }

    /// Takes a typed line. Returns the answer, unless the model has another question.
    pub(crate) fn take_line(&mut self, line: &str) -> Option<Answer> {
        let line = line.trim();
        let Some(inquiry) = self.inquiry() else {
            return Some(if self.ask.approval.is_some() { ruling(line) } else { permission(line) });
        };
        if line.is_empty() {
            return Some(Answer::Deny(None));
        }
        self.replies.push(reply(inquiry, line));
        self.inquiry().is_none().then(|| Answer::Replies(self.replies.clone()))
    }
}

fn is_short(text: &str) -> bool {
    !text.contains('\n') && text.chars().nth(MAX_INLINE_CHARS).is_none()
}

fn quoted(text: &str) -> Vec<(Tone, String)> {
    text.lines().map(|line| (Tone::Plain, format!("{MARGIN}{line}"))).collect()
}

fn json_text(text: &str) -> String {
    Value::from(text).to_string()
}

/// Only a plain yes allows. "yes, but use make" is a no, and the model reads why.
fn permission(line: &str) -> Answer {
    let (word, rest) = line.split_once([':', ',']).unwrap_or((line, ""));
    match (word.trim().to_lowercase().as_str(), rest.trim()) {
        ("y" | "yes", "") => Answer::Allow,
        ("a" | "always", "") => Answer::AllowAlways,
        ("" | "n" | "no", "") => Answer::Deny(None),
        ("n" | "no", reason) => Answer::Deny(Some(reason.to_owned())),
        _ => Answer::Deny(Some(line.strip_prefix("n ").unwrap_or(line).to_owned())),
    }
}

/// Only a plain yes or no decides. "yes, but not yet" leaves the approval waiting.
fn ruling(line: &str) -> Answer {
    let (word, comment) = line.split_once(':').unwrap_or((line, ""));
    match word.trim().to_lowercase().as_str() {
        "y" | "yes" => Answer::AllowWithComment(comment.trim().to_owned()),
        "n" | "no" => Answer::Deny(Some(comment.trim().to_owned())),
        _ => Answer::Unattended,
    }
}

/// The options that `line` has the numbers of, or else the line itself.
fn reply(inquiry: &Inquiry, line: &str) -> Vec<String> {
    let numbers = line.split([',', ' ']).filter(|number| !number.is_empty());
    let label = |number: &str| {
        Some(inquiry.options.get(number.parse::<usize>().ok()?.checked_sub(1)?)?.label.clone())
    };
    match numbers.map(label).collect::<Option<Vec<_>>>() {
        Some(labels)
            if labels.len() == 1 || (labels.len() > 1 && inquiry.multiple == Some(true)) =>
        {
            labels
        }
        _ => vec![line.to_owned()],
    }
}
