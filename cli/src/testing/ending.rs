//! A run that has ended, as `expect` sees it. `compiler/src/typing/expectations.rs` has the types.

use std::collections::HashMap;

use serde_json::{Value, json};
use zuno_executor::system_prompt;
use zuno_schema::NodeId;
use zuno_schema::event::{Cause, Event, Failure, Input, Instance, NodeResult, Status};
use zuno_schema::expression::Variable;
use zuno_schema::json::{Object, object};
use zuno_schema::plan::PromptPart;
use zuno_schema::plan::path::numbered;

use super::calls::{Fate, calls};
use super::player::Place;
use super::run::TestRun;

impl TestRun {
    /// Returns `None` for a variable that is absent.
    pub(super) fn value(&self, variable: &Variable) -> Option<Value> {
        let finished = self.state.finished.as_ref()?;
        let outcome = &finished.outcome;
        Some(match variable {
            Variable::Inputs => self.state.started.inputs.clone().into(),
            Variable::Node(id) => self.instance(id)?,
            Variable::Output if outcome.is_completed() || !outcome.value().is_null() => {
                outcome.value().clone()
            }
            Variable::Denials => match &finished.nodes {
                Some(nodes) => nodes.iter().map(|node| node.denials).sum::<usize>().into(),
                None => finished.denials.len().into(),
            },
            Variable::Other(name) => match name.as_str() {
                "status" => json!(outcome.status),
                "error" => error(outcome.error.as_ref()?),
                "instances" => self.instances(),
                "requests" => self.requests(),
                "calls" => self.calls(),
                "commands" => self.commands(),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// Every variable but `nodes`, which `instances` has too.
    pub(crate) fn all_values(&self) -> Object {
        let named = |name: &str| Variable::Other(name.to_owned());
        let mut variables =
            vec![named("status"), Variable::Output, named("error"), Variable::Denials];
        variables.push(Variable::Inputs);
        variables.extend(["instances", "requests", "calls", "commands"].map(named));
        variables.iter().filter_map(|name| Some((name.to_string(), self.value(name)?))).collect()
    }

    /// The result of each instance, in the order in which the nodes are written.
    pub(crate) fn results(&self) -> Vec<&NodeResult> {
        let mut results = Vec::from_iter(self.state.nodes.values().map(|node| &node.result));
        results.sort_by_cached_key(|result| self.player.place(&result.id).order);
        results
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.state.outcome.as_ref()?.error.as_ref()
    }

    fn instances(&self) -> Value {
        let results = self.results().into_iter();
        results
            .filter_map(|result| Some((result.id.as_str(), self.instance(&result.id)?)))
            .collect()
    }

    fn instance(&self, path: &NodeId) -> Option<Value> {
        let result = &self.state.nodes.get(&(None, path.clone()))?.result;
        let mut fields = json!({ "status": result.outcome.status, "denials": result.denials });
        if result.has_output() {
            fields["output"] = result.outcome.value().clone();
        }
        if let Some(failure) = &result.outcome.error {
            fields["error"] = error(failure);
        }
        let hop = self.player.hops(path).pop()?;
        if result.outcome.status == Status::Omitted {
            return Some(fields);
        }
        if hop.node.for_each.is_some() && hop.item.is_none() {
            fields["items"] = self.items(path);
        } else if hop.node.command().is_some() {
            fields["exitCode"] = result.exit_code.unwrap_or(zuno_workflow::NO_EXIT).into();
        }
        Some(fields)
    }

    fn items(&self, path: &NodeId) -> Value {
        let step = self.state.steps().get(&Instance::new(None, path.clone()));
        let with_item = |(index, item): (usize, &Value)| {
            let mut fields = self.instance(&numbered(path, index))?;
            fields["item"] = item.clone();
            Some(fields)
        };
        step.and_then(|step| step.items())
            .into_iter()
            .flatten()
            .enumerate()
            .filter_map(with_item)
            .collect()
    }

    /// What each piece of work was given.
    fn prompts(&self) -> HashMap<&Cause, &Input> {
        let mut prompts = HashMap::new();
        for record in &self.records {
            if let Event::Assigned { cause, input } = &record.event {
                prompts.entry(cause).or_insert(input);
            }
        }
        prompts
    }

    fn requests(&self) -> Value {
        let (notes, prompts) = (self.player.notes(), self.prompts());
        let requests = notes.requests.iter().filter_map(|sent| {
            let system =
                system_prompt(&self.player.plan, &self.state.sessions.get(&sent.session)?.started);
            let fields = json!({
                "agent": sent.agent,
                "model": sent.route.model,
                "reasoning": sent.route.reasoning.as_deref().unwrap_or_default(),
                "tools": sent.tools,
                "system": PromptPart::join(&system),
                "prompt": prompts.get(&sent.cause)?.text(),
            });
            Some((&notes.work.get(&sent.cause)?.place, fields))
        });
        in_written_order(requests.collect())
    }

    fn calls(&self) -> Value {
        let (notes, made, mut all) = (self.player.notes(), calls(&self.records), Vec::new());
        for (cause, work) in &notes.work {
            let Some((id, session)) = self.state.session_for(cause) else { continue };
            let own =
                self.player.calls_of(work).filter_map(|(number, _)| made.get(id)?.get(number));
            for made in own.filter(|made| made.fate != Fate::Unjudged) {
                let fields = json!({
                    "agent": session.started.agent,
                    "tool": made.call.name,
                    "denied": made.fate.is_denial(),
                    "result": made.result,
                });
                all.push((&work.place, fields));
            }
        }
        in_written_order(all)
    }

    fn commands(&self) -> Value {
        let notes = self.player.notes();
        let commands = notes.commands.iter().map(|command| {
            let env = Value::from_iter(command.variables.iter().cloned());
            (
                &command.place,
                json!({ "env": env, "stdin": command.input.as_deref().unwrap_or_default() }),
            )
        });
        in_written_order(commands.collect())
    }
}

fn error(failure: &Failure) -> Value {
    json!({ "kind": failure.kind, "message": failure.message })
}

/// Those of one place keep their order.
fn in_written_order(mut entries: Vec<(&Place, Value)>) -> Value {
    entries.sort_by_key(|(place, _)| &place.order);
    let with_place = |(place, fields): (&Place, Value)| {
        let mut entry = object(json!({ "path": place.path, "node": place.node }));
        entry.extend(object(fields));
        Value::from(entry)
    };
    entries.into_iter().map(with_place).collect()
}
