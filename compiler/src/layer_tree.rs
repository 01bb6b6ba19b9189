//! Parses one file into the layer that it stands for.

use zuno_diagnostics::{Diagnostic, FileId, Span};
use zuno_schema::AgentName;
use zuno_schema::config::fields::*;
use zuno_schema::config::{self, Cursor};

use crate::cursor::At;
use crate::discover::Format;
use crate::key_path::KeyPath;
use crate::parse::{self, Markdown, Syntax};
use crate::raised::misplaced_key;
use crate::tree::{Kind, Node};

/// What becomes of a file that does not parse.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    /// The whole file is dropped.
    Strict,
    /// As much of it is read as makes sense. That is a guess, so it may only answer an editor.
    Loose,
}

pub(crate) fn layer_tree(
    format: &Format,
    file: FileId,
    text: &str,
    reading: Reading,
    out: &mut Vec<Diagnostic>,
) -> Option<Node> {
    let mut mended = None;
    if reading == Reading::Loose && format.syntax() != Syntax::Json {
        mended = parse::without_faulty_lines(text, |text, out| {
            _ = format.syntax().parse(file, text, out)
        });
    }
    let text = mended.as_deref().unwrap_or(text);
    let json = |out| match parse::json(file, text, out) {
        None if reading == Reading::Loose => parse::loose_json(file, text),
        parsed => parsed,
    };
    match format {
        Format::Json => json(out),
        Format::Markdown(name) => Some(markdown_agent(name, file, text, out)),
        Format::Command(name) => Some(markdown_command(name, file, text, out)),
        Format::WorkflowJson(name) => Some(workflow_file(name, file, text, json(out))),
        Format::WorkflowYaml(name) => {
            Some(workflow_file(name, file, text, parse::yaml(file, text, 0..text.len(), out)))
        }
    }
}

/// A workflow's file as the layer `{"workflows": {name: content}}`.
fn workflow_file(name: &str, file: FileId, text: &str, content: Option<Node>) -> Node {
    // No key names the workflow, so a finding about all of it marks the first line.
    let first_line = Span::new(file, 0..text.find('\n').unwrap_or(text.len()));
    let mut content = content.unwrap_or(Node::new(Kind::Faulty, first_line));
    content.key_span = first_line;
    if let Some(members) = content.members_mut() {
        members.shift_remove(KeyPath::ROOT.schema().key());
    }
    content.nested(&[KeyPath::ROOT.workflows().key(), name])
}

/// A Markdown agent as the layer `{"agents": {name: {...front matter, "prompt": body}}}`.
fn markdown_agent(name: &AgentName, file: FileId, text: &str, out: &mut Vec<Diagnostic>) -> Node {
    let agents = KeyPath::ROOT.agents();
    let Some(Markdown { mut front, body, body_span }) = parse::markdown(file, text, out) else {
        return Node::new(Kind::Faulty, Span::new(file, 0..0)).nested(&[agents.key(), name]);
    };
    for key in [agents.any().tools().key(), agents.any().permission().key()] {
        if body.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')) {
            let start = body_span.range().start;
            out.push(misplaced_key::in_prompt(key, Span::new(file, start..start + key.len())));
        }
    }
    // In front matter, `name` says which agent this is. It does not rename another.
    let own_name = At::<config::Agent>::root(&front).name().spanned_text();
    let own_name = own_name.map(|(name, span)| (name.to_owned(), span));
    if let Some(members) = front.members_mut() {
        if own_name.is_some() {
            members.shift_remove(agents.any().name().key());
        }
        if !body.is_empty() {
            members.insert(agents.any().prompt().key().to_owned(), Node::string(&body, body_span));
        }
    }
    let Some((own_name, key_span)) = own_name else { return front.nested(&[agents.key(), name]) };
    Node { key_span, ..front }.nested(&[agents.key(), &own_name])
}

/// A Markdown command as the layer `{"command": {name: {...front matter, "template": body}}}`.
fn markdown_command(name: &str, file: FileId, text: &str, out: &mut Vec<Diagnostic>) -> Node {
    let path = [KeyPath::ROOT.command().key(), name];
    let Some(Markdown { mut front, body, body_span }) = parse::markdown(file, text, out) else {
        return Node::new(Kind::Faulty, Span::new(file, 0..0)).nested(&path);
    };
    let template = KeyPath::ROOT.cast::<config::SlashCommand>().template().key();
    if let Some(members) = front.members_mut() {
        members.insert(template.to_owned(), Node::string(&body, body_span));
    }
    front.nested(&path)
}
