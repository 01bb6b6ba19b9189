//! Checks each stand-in against the node that it stands in for.

use serde_json::{Value, json};
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Span, suggest};
use zuno_schema::Bounded;
use zuno_schema::event::Ruling;
use zuno_schema::json::{self, Object};
use zuno_schema::plan::path::{self, Hop};
use zuno_schema::plan::{Action, Node, Plan};
use zuno_schema::test::{self as written, PRIMARY_PATH, Turn};
use zuno_schema::tool::{Tool, mcp_prefix, wire_name};

use super::test::{Answer, Call, Part, Pattern, Printed, Script, StandIn};
use super::values::mismatch;
use crate::cursor::At;
use crate::raised::{invalid_stand_in, unknown_name};

/// What an agent says whose stand-in has only `turns`.
const DEFAULT_ANSWER: &str = "Done.";

const AGENT_KEYS: &[&str] = &["turns", "output", "fail", "denials"];
const CHILD_KEYS: &[&str] = &["turns", "output", "fail"];
const COMMAND_KEYS: &[&str] = &["output", "exitCode", "fail", "denials"];
const APPROVAL_KEYS: &[&str] = &["approve", "comment", "wait"];

/// Reads the `given` of one test.
pub(super) struct Given<'p, 'o> {
    pub plan: &'p Plan,
    /// Those of the test's workflow, if it has one.
    pub nodes: Option<&'p [Node]>,
    pub stand_ins: Vec<StandIn>,
    pub mcp_tools: Vec<String>,
    pub out: &'o mut Vec<Diagnostic>,
}

impl Given<'_, '_> {
    /// Adds the stand-in that is written at `at`.
    pub(super) fn add(&mut self, written: &written::StandIn, at: At<'_, Value>) {
        let (key, span) = (at.key(), at.key_span());
        let Some(nodes) = self.nodes else { return self.add_primary(written, at) };
        let hops = match path::parse_path(self.plan, nodes, key) {
            Ok(hops) => hops,
            Err(bad) => return self.out.push(unknown_name::path(key, &bad, span)),
        };
        let (Some(&Hop { node, round, .. }), pattern) = (hops.last(), Pattern::new(&hops)) else {
            return;
        };
        let mut work = written.clone();
        if std::mem::take(&mut work.conflict) {
            if node.isolation.is_none() || round.is_some() {
                let help = "only a node or an item that has `isolation` is merged";
                self.report(
                    format!("`{key}` has no merge"),
                    at.member::<Value>("conflict").key_span(),
                    help,
                );
            }
            self.stand_ins.push(StandIn { pattern: pattern.clone(), part: Part::Conflict, span });
            if work == written::StandIn::default() {
                return;
            }
        }
        let part = match &node.action {
            None => {
                self.allow_only(AGENT_KEYS, "an agent", &work, at);
                Part::Agent(self.script(node.output.as_ref(), &work, at))
            }
            Some(Action::Run(command)) => {
                self.allow_only(COMMAND_KEYS, "a command", &work, at);
                Part::Command(self.printed(node, command.lines, &work, at))
            }
            Some(Action::Approval(_)) => {
                self.allow_only(APPROVAL_KEYS, "an approval", &work, at);
                Part::Approval(self.ruling(&work, at))
            }
            Some(Action::Nodes(_) | Action::Workflow(_)) => {
                let inside = self.plan.nodes_inside(node).iter();
                let paths = quoted(inside.map(|inner| format!("{key}.{}", inner.id)));
                let message = format!("`{key}` is a {}, which really runs", node.doer());
                return self.report(message, span, format!("stand in for its nodes: {paths}"));
            }
        };
        self.stand_ins.push(StandIn { pattern, part, span });
    }

    fn add_primary(&mut self, written: &written::StandIn, at: At<'_, Value>) {
        let span = at.key_span();
        if at.key() != PRIMARY_PATH {
            let help =
                format!("name a `workflow`, or stand in for the primary agent, `{PRIMARY_PATH}`");
            return self.report(format!("`{}` is in no workflow", at.key()), span, help);
        }
        self.allow_only(CHILD_KEYS, "the primary agent", written, at);
        let part = Part::Agent(self.script(None, written, at));
        self.stand_ins.push(StandIn { pattern: Pattern::default(), part, span });
    }

    fn report(&mut self, message: String, span: Span, help: impl Into<String>) {
        self.out.push(invalid_stand_in::report(message, span, help));
    }

    fn allow_only(
        &mut self,
        keys: &[&str],
        whom: &str,
        written: &written::StandIn,
        at: At<'_, Value>,
    ) {
        for key in json::object(json!(written)).keys().filter(|key| !keys.contains(&key.as_str())) {
            let (message, span) = (
                format!("a stand-in for {whom} has no `{key}`"),
                at.member::<Value>(key).key_span(),
            );
            self.report(message, span, format!("it takes {}", quoted(keys)));
        }
    }

    fn script(
        &mut self,
        schema: Option<&Object>,
        written: &written::StandIn,
        at: At<'_, Value>,
    ) -> Script {
        let mut turns = Vec::new();
        for (turn, at) in written.turns.iter().zip(at.member::<Vec<Value>>("turns").items()) {
            let places = match turn {
                Turn::One(_) => vec![at],
                _ => Vec::from_iter(zuno_schema::config::Cursor::cast::<Vec<Value>>(at).items()),
            };
            if places.is_empty() {
                self.report("a turn has no call".to_owned(), at.span(), "remove it");
            }
            turns.push(
                turn.calls().iter().zip(places).map(|(call, at)| self.call(call, at)).collect(),
            );
        }
        let denials = written.denials.map_or(0, Bounded::count);
        Script { turns, answer: self.answer(schema, written, at), denials }
    }

    fn answer(
        &mut self,
        schema: Option<&Object>,
        written: &written::StandIn,
        at: At<'_, Value>,
    ) -> Answer {
        let output_at = at.member::<Value>("output");
        if let Some(message) = &written.fail {
            if written.output.is_some() {
                let message = "an agent that fails gives no answer".to_owned();
                self.report(message, output_at.key_span(), "remove `output` or `fail`");
            }
            return Answer::Fault(message.clone());
        }
        Answer::Text(match (&written.output, schema) {
            (Some(output), Some(schema)) => self.json_text(schema, output, output_at),
            (Some(output), None) => {
                let text = self.text(output, output_at);
                if output.is_string() && text.trim().is_empty() {
                    let message = "a blank answer fails an agent".to_owned();
                    self.report(message, output_at.span(), "write some text, or use `fail`");
                }
                text
            }
            (None, Some(_)) => {
                self.lacks_output(at);
                String::new()
            }
            (None, None) => DEFAULT_ANSWER.to_owned(),
        })
    }

    fn lacks_output(&mut self, at: At<'_, Value>) {
        let message =
            format!("`{}` has an `output` schema, and its stand-in has no `output`", at.key());
        self.report(message, at.key_span(), "give it one, or let it `fail`");
    }

    fn text(&mut self, output: &Value, at: At<'_, Value>) -> String {
        if !output.is_string() {
            let help = "write text here, or give the node an `output` schema";
            self.report(
                "this output is text, and the stand-in's is not".to_owned(),
                at.short_span(),
                help,
            );
        }
        output.as_str().unwrap_or_default().to_owned()
    }

    fn json_text(&mut self, schema: &Object, output: &Value, at: At<'_, Value>) -> String {
        if let Some((problem, span)) = mismatch(schema, output, at) {
            let message =
                format!("the stand-in does not match the node's `output` schema: {problem}");
            self.report(message, span, "change it; to test a bad answer, use `fail`");
        }
        output.to_string()
    }

    fn call(&mut self, written: &written::Call, at: At<'_, Value>) -> Call {
        let (tool, span) = (&written.tool, at.member::<Value>("tool").span());
        let is_of_a_server =
            self.plan.mcp.keys().any(|server| tool.starts_with(&mcp_prefix(server)));
        if tool.parse::<Tool>().is_err() {
            if is_of_a_server && wire_name(tool) == *tool {
                if !self.mcp_tools.contains(tool) {
                    self.mcp_tools.push(tool.clone());
                }
            } else {
                self.out.push(self.unknown_tool(tool, span));
            }
        }
        let child_at = at.member::<Value>("child");
        let child = written.child.as_deref().map(|child| {
            if tool != Tool::Task.name() || written.result.is_some() {
                let message = "only a `task` call without a `result` has a `child`".to_owned();
                self.report(
                    message,
                    child_at.key_span(),
                    "a `result` takes the place of all that a call starts",
                );
            }
            self.allow_only(CHILD_KEYS, "a child", child, child_at);
            self.script(None, child, child_at)
        });
        let (arguments, result) =
            (written.arguments.clone(), written.result.clone().unwrap_or_default());
        Call { tool: tool.clone(), arguments, result, child, span }
    }

    fn unknown_tool(&self, tool: &str, span: Span) -> Diagnostic {
        let native = || Tool::ALL.iter().map(|tool| tool.name());
        let of_servers = self.plan.mcp.keys().map(|server| mcp_prefix(server) + "*");
        let help =
            format!("the tools are {}", quoted(native().map(str::to_owned).chain(of_servers)));
        let message = if tool.is_empty() {
            "a call names no `tool`".to_owned()
        } else {
            format!("there is no tool `{tool}`")
        };
        invalid_stand_in::report(message, span, help).did_you_mean(tool, suggest(tool, native()))
    }

    fn printed(
        &mut self,
        node: &Node,
        has_lines: bool,
        written: &written::StandIn,
        at: At<'_, Value>,
    ) -> Printed {
        let (failure, output_at) = (written.fail.clone(), at.member::<Value>("output"));
        let exit_code = written.exit_code.unwrap_or(if failure.is_some() { -1 } else { 0 });
        let has_failed = exit_code != 0 || failure.is_some();
        let text = match (&written.output, &node.output) {
            // What a command that fails has printed is not parsed.
            (Some(Value::String(text)), _) if has_failed => text.clone(),
            (Some(output), Some(schema)) => self.json_text(schema, output, output_at),
            (Some(output), None) if has_lines => self.lines(output, output_at),
            (Some(output), None) => self.text(output, output_at),
            (None, Some(_)) if !has_failed => {
                self.lacks_output(at);
                String::new()
            }
            (None, _) => String::new(),
        };
        Printed { text, exit_code, failure, denials: written.denials.map_or(0, Bounded::count) }
    }

    fn lines(&mut self, output: &Value, at: At<'_, Value>) -> String {
        fn line(item: &Value) -> Option<&str> {
            item.as_str().filter(|text| !text.is_empty() && !text.contains('\n'))
        }
        let lines: Option<Vec<&str>> =
            output.as_array().and_then(|items| items.iter().map(line).collect());
        if lines.is_none() {
            let message = "this output is a list of lines, and the stand-in's is not".to_owned();
            self.report(
                message,
                at.short_span(),
                "write it like `[a.txt, b.txt]`, with no empty line",
            );
        }
        lines.unwrap_or_default().join("\n")
    }

    fn ruling(&mut self, written: &written::StandIn, at: At<'_, Value>) -> Option<Ruling> {
        if written.approve.is_some() == written.wait {
            let message = format!("`{}` needs one of `approve` and `wait`", at.key());
            self.report(
                message,
                at.key_span(),
                "write `approve: true`, `approve: false` or `wait: true`",
            );
        }
        Some(Ruling::new(written.approve?, written.comment.clone().unwrap_or_default()))
    }
}
