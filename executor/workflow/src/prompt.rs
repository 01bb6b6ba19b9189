//! What the agent of a node is told. Its own text is fixed, and values stand beside it, labelled.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use zuno_schema::NodeId;
use zuno_schema::event::{Input, Outcome};
use zuno_schema::json::Object;
use zuno_schema::plan::{Node, PromptPart, Sentences};

/// What is handed to an agent. A clone is cheap, however many items it has.
#[derive(Clone)]
pub(crate) enum Handout {
    /// The output of a dependency, or those of its items.
    Dependency { path: NodeId, outputs: Arc<[Output]> },
    /// How the round before ended.
    Previous(Outcome),
}

/// How one instance ended.
pub(crate) struct Output {
    pub path: NodeId,
    pub item: Option<Arc<Value>>,
    pub outcome: Outcome,
}

/// The parts of a prompt. They are shared, so only [`Prompt::compose`] takes time.
pub struct Prompt {
    pub(crate) node: Node,
    /// What the workflow was asked.
    pub(crate) request: Arc<Input>,
    pub(crate) inputs: Arc<Value>,
    pub(crate) handouts: Vec<Handout>,
    pub(crate) item: Option<Arc<Value>>,
    pub(crate) with: Object,
}

impl Prompt {
    /// What the workflow was asked.
    pub fn request(&self) -> &Input {
        &self.request
    }

    /// The values that it holds beside that.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let handed = self.handouts.iter().flat_map(|handout| match handout {
            Handout::Dependency { outputs, .. } => {
                outputs.iter().map(|output| output.outcome.value()).collect()
            }
            Handout::Previous(outcome) => vec![outcome.value()],
        });
        handed.chain([&*self.inputs]).chain(self.item.as_deref()).chain(self.with.values())
    }

    /// The message. What the items of a node have in common comes first, for a provider's cache.
    pub fn compose(&self, sentences: &Sentences) -> Input {
        let node = &self.node;
        let mut input = if node.without_attachments {
            self.request.without_attachments()
        } else {
            Input::clone(&self.request)
        };
        let mut add = |origin: String, text| input.parts.push(PromptPart::new(origin, text));
        for (name, value) in self.inputs.as_object().into_iter().flatten() {
            let text = sentences.node_input.fill(&[("name", name), ("text", &text_of(value))]);
            add(format!("input {name}"), text);
        }
        for handout in &self.handouts {
            match handout {
                Handout::Dependency { outputs, .. } => {
                    for output in outputs.iter() {
                        add(format!("output of node {}", output.path), output.describe(sentences));
                    }
                }
                Handout::Previous(outcome) => {
                    let text = outcome.report(sentences, &outcome.text());
                    add(
                        "previous round".to_owned(),
                        sentences.previous_round.fill(&[("text", &text)]),
                    );
                }
            }
        }
        if let Some(item) = &self.item {
            add("item".to_owned(), sentences.node_item.fill(&[("text", &text_of(item))]));
        }
        for (name, value) in &self.with {
            let text = sentences.node_value.fill(&[("name", name), ("text", &text_of(value))]);
            add(format!("value {name}"), text);
        }
        let own = node.prompt.as_deref().or(node.description.as_deref());
        let task = own.unwrap_or(sentences.node_without_prompt.as_str());
        let step = sentences.node_step.fill(&[("node", &node.id), ("task", &task)]);
        add(format!("node {}", node.id), step);
        // Not every API can be told the schema natively, so it is always in the prompt too.
        if let Some(schema) = &node.output {
            let text = sentences.output_schema.fill(&[("schema", &Value::from(schema.clone()))]);
            add("output schema".to_owned(), text);
        }
        input
    }
}

impl Output {
    /// A failure is told too, so that none goes missing unseen.
    fn describe(&self, sentences: &Sentences) -> String {
        let (path, text) = (&self.path, self.outcome.report(sentences, &self.outcome.text()));
        match self.item.as_deref().map(text_of) {
            Some(item) => {
                sentences.item_output.fill(&[("node", path), ("item", &item), ("text", &text)])
            }
            None => sentences.node_output.fill(&[("node", path), ("text", &text)]),
        }
    }
}

/// A string as it is, and any other value as JSON.
pub(crate) fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}
