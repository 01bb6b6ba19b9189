//! What the expressions of a node can see, and their evaluation.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use zuno_schema::event::{Advice, Failure, FailureKind, Input, NodeResult, Status};
use zuno_schema::expression::{Bindings, Datum, Expression, Field, Presence, Read, Type, Variable};
use zuno_schema::json::Object;
use zuno_schema::plan::{Node, Plan, Workflow, path};
use zuno_schema::{NodeId, abridge};

use crate::ending::can_be_tolerated;
use crate::host::Host;
use crate::prompt::{Handout, Output};
use crate::results;

/// What holds for the whole run of a workflow, and for the workflows that it runs.
pub(crate) struct Common<'p> {
    pub plan: &'p Plan,
    pub request: Arc<Input>,
    pub fail_fast: bool,
    pub dry_run: bool,
}

/// What an instance inherits from the nodes around it: its host, variables, inputs and limits.
#[derive(Clone)]
pub(crate) struct Scope<'p, H> {
    pub host: H,
    pub common: &'p Common<'p>,
    /// The inputs of the innermost workflow, as far as agents are told them.
    pub inputs: Arc<Value>,
    pub max_parallel: usize,
    /// The innermost `item`.
    pub item: Option<Arc<Value>>,
    /// What the first agents here are given.
    pub handouts: Vec<Handout>,
    /// The number of the round of each loop around it.
    pub rounds: Vec<usize>,
    /// Whether a node around it has `continueOnError`.
    pub continues_on_error: bool,
    /// All variables but `nodes`.
    variables: Bindings,
    /// The variables that hold a text whose middle is cut out, each with the instance that printed
    /// it.
    cut: Vec<(Variable, NodeId)>,
    level: Option<Rc<Level<'p>>>,
}

/// The nodes of one instance of a group or a workflow.
struct Level<'p> {
    nodes: &'p [Node],
    /// That instance. It is absent at the top.
    path: Option<NodeId>,
    /// Each node's `nodes.ID`, which all who read it share.
    data: Vec<OnceCell<Arc<Datum>>>,
    outer: Option<Rc<Self>>,
}

/// A node that has ended, as one that waited for it sees it.
struct Seen<'s, 'p> {
    node: &'p Node,
    result: NodeResult,
    datum: &'s OnceCell<Arc<Datum>>,
}

impl<'p, H: Host> Scope<'p, H> {
    /// The top of `workflow`, whose `inputs` are complete.
    pub(crate) fn new(
        host: &H,
        common: &'p Common<'p>,
        workflow: &Workflow,
        inputs: Object,
    ) -> Self {
        let field = |schema| Field::new(Type::of_schema(schema), Presence::Always);
        let kind = Type::object(workflow.inputs.iter().map(|(name, schema)| (name, field(schema))));
        let (inputs, max_parallel) = (Arc::new(Value::from(inputs)), workflow.max_parallel.count());
        Self {
            host: host.limited_to(max_parallel),
            common,
            variables: [(Variable::Inputs, Arc::new(Datum::typed(inputs.clone(), kind)))].into(),
            inputs,
            max_parallel,
            item: None,
            handouts: Vec::new(),
            rounds: Vec::new(),
            continues_on_error: false,
            cut: Vec::new(),
            level: None,
        }
    }

    /// The top of a workflow that is run from here. It sees only its inputs.
    pub(crate) fn call(&self, workflow: &Workflow, inputs: Object) -> Self {
        Self {
            handouts: self.handouts.clone(),
            rounds: self.rounds.clone(),
            continues_on_error: self.continues_on_error,
            ..Self::new(&self.host, self.common, workflow, inputs)
        }
    }

    /// The same place, for work that `host` does.
    pub(crate) fn under(&self, host: H) -> Self {
        Self { host, ..self.clone() }
    }

    /// Keeps from agents each list among the inputs that `list` reads. Each item's agent would be
    /// sent all the other items, at a price that grows with the square of their number.
    pub(crate) fn withhold_lists_of(&mut self, list: &Expression) {
        let is_read = |name: &str| {
            let mut reads = list.reads().iter().filter(|read| read.variable == Variable::Inputs);
            reads.any(|read| read.field.as_deref() == Some(name))
        };
        let inputs = self.inputs.as_object().into_iter().flatten();
        let kept = inputs.filter(|(name, value)| !(value.is_array() && is_read(name)));
        self.inputs = Arc::new(kept.map(|(name, value)| (name.clone(), value.clone())).collect());
    }

    /// A scope that also sees `nodes`, which are those of the instance at `path`.
    pub(crate) fn with_nodes(&self, nodes: &'p [Node], path: Option<&NodeId>) -> Self {
        let data = nodes.iter().map(|_| OnceCell::new()).collect();
        let level = Level { nodes, path: path.cloned(), data, outer: self.level.clone() };
        Self { level: Some(Rc::new(level)), ..self.clone() }
    }

    pub(crate) fn bind(&mut self, variable: Variable, datum: Datum) {
        self.variables.insert(variable, Arc::new(datum));
    }

    /// Gives `variable` the output of `result`. Without one it is absent.
    pub(crate) fn bind_output(
        &mut self,
        variable: Variable,
        result: Option<&NodeResult>,
        kind: &Type,
    ) {
        self.variables.remove(&variable);
        self.cut.retain(|(known, _)| *known != variable);
        let Some(result) = result else { return };
        if result.output_cut {
            self.cut.push((variable.clone(), result.id.clone()));
        }
        if let Some(output) = results::output(result, kind) {
            self.bind(variable, output);
        }
    }

    /// Warns if `read` is of an output whose middle is cut out. A condition could miss what was
    /// cut, and a command could be given half a patch.
    fn warn_of_cut_text(&self, read: &Read) {
        let path = match &read.variable {
            Variable::Node(id)
                if matches!(read.field.as_deref(), None | Some("output" | "items")) =>
            {
                self.find(id).filter(|seen| seen.result.output_cut).map(|seen| seen.result.id)
            }
            own => self.cut.iter().find(|(known, _)| known == own).map(|(_, path)| path.clone()),
        };
        if let Some(path) = path {
            let message =
                format!("an expression reads the output of `{path}`, whose middle is cut out");
            self.host.warn(message, "`output: lines` keeps all of a command's standard output");
        }
    }

    fn find(&self, id: &NodeId) -> Option<Seen<'_, 'p>> {
        let mut levels =
            std::iter::successors(self.level.as_deref(), |level| level.outer.as_deref());
        let (level, position) = levels
            .find_map(|level| Some((level, level.nodes.iter().position(|node| node.id == *id)?)))?;
        let node = &level.nodes[position];
        let result = self.host.result(&path::member(level.path.as_ref(), node))?;
        Some(Seen { node, result, datum: &level.data[position] })
    }

    /// Each item of the node at `path` that has a result, with that result.
    fn items_of(&self, path: &NodeId) -> Vec<(Arc<Value>, NodeResult)> {
        let items = self.host.items(path).into_iter().flatten().enumerate();
        let with_result =
            |(index, item)| Some((Arc::new(item), self.host.result(&path::numbered(path, index))?));
        items.filter_map(with_result).collect()
    }

    /// Whether `node` has dependencies, and all of them were omitted.
    pub(crate) fn follows_only_omitted(&self, node: &Node) -> bool {
        let is_omitted =
            |id| self.find(id).is_some_and(|seen| seen.result.outcome.status == Status::Omitted);
        !node.depends_on.is_empty() && node.depends_on.iter().all(is_omitted)
    }

    /// Hands on the outputs of the dependencies of `node`.
    pub(crate) fn hand_outputs_to(&mut self, node: &Node) {
        for id in &node.depends_on {
            let Some(Seen { result, .. }) = self.find(id) else { continue };
            let is_same =
                |other: &_| matches!(other, Handout::Dependency { path, .. } if *path == result.id);
            if self.handouts.iter().any(is_same) {
                continue;
            }
            let (path, items) = (result.id.clone(), self.items_of(&result.id));
            let of_item = |(item, result): (_, NodeResult)| Output {
                path: result.id,
                item: Some(item),
                outcome: result.outcome,
            };
            let mut outputs = Vec::from_iter(items.into_iter().map(of_item));
            if outputs.is_empty() && (result.has_output() || result.outcome.error.is_some()) {
                outputs.push(Output { path: result.id, item: None, outcome: result.outcome });
            }
            self.handouts.push(Handout::Dependency { path, outputs: outputs.into() });
        }
    }

    /// The recorded result of an instance that is not to be tried again. A resume repeats a failed
    /// command only if it failed the run, so not one under a node with `continueOnError`.
    pub(crate) fn final_result(&self, path: &NodeId) -> Option<NodeResult> {
        let is_tolerated_command = |result: &NodeResult| {
            let failure = result.outcome.error.as_ref();
            self.continues_on_error
                && result.exit_code.is_some()
                && failure.is_some_and(can_be_tolerated)
        };
        self.host.final_result(path).or_else(|| self.host.result(path).filter(is_tolerated_command))
    }

    fn datum(&self, variable: &Variable) -> Option<Arc<Datum>> {
        let Variable::Node(id) = variable else { return self.variables.get(variable).cloned() };
        let Seen { node, result, datum } = self.find(id)?;
        let build = || results::node(self.common.plan, node, &result, self.items_of(&result.id));
        Some(datum.get_or_init(|| Arc::new(build())).clone())
    }

    /// The value of the expression under `key`. In a dry run, a placeholder stands for what
    /// depends on work that was not done.
    pub(crate) async fn value(&self, key: &str, expression: &Expression) -> Result<Value, Failure> {
        if !self.common.dry_run {
            return self.evaluate(key, expression).await;
        }
        if expression.reads().iter().all(|read| read.variable == Variable::Inputs)
            && let Ok(value) = self.evaluate(key, expression).await
        {
            return Ok(value);
        }
        Ok(format!("[dry run: placeholder for `{expression}`]").into())
    }

    async fn evaluate(&self, key: &str, expression: &Expression) -> Result<Value, Failure> {
        let mut bindings = Bindings::new();
        for read in expression.reads() {
            if let Some(datum) = self.datum(&read.variable) {
                bindings.insert(read.variable.clone(), datum);
            }
            self.warn_of_cut_text(read);
        }
        let (key, expression) = (key.to_owned(), expression.clone());
        let evaluate = move || {
            let fail =
                |problem: String| failure_of(FailureKind::Expression, &key, &problem, &expression);
            let value = expression
                .evaluate(&bindings)
                .map_err(|error| fail(format!("has no value: {error}")))?;
            results::check_size(&value).map_err(|limit| fail(limit.to_string()))?;
            Ok(value)
        };
        self.host.compute(evaluate).await
    }

    /// The value of the condition under `key`. In a dry run it is true.
    pub(crate) async fn holds(&self, key: &str, condition: &Expression) -> Result<bool, Failure> {
        if self.common.dry_run {
            return Ok(true);
        }
        let wrong = || failure_of(FailureKind::Expression, key, "is not true or false", condition);
        self.value(key, condition).await?.as_bool().ok_or_else(wrong)
    }

    /// The values of the `with` of `node`.
    pub(crate) async fn values_of(&self, node: &Node) -> Result<Object, Failure> {
        let mut values = Object::new();
        for (name, expression) in &node.with {
            values.insert(name.clone(), self.value(&format!("with.{name}"), expression).await?);
        }
        Ok(values)
    }
}

/// The failure of the expression under `key`. Models are shown a failure's message and must never
/// see what checks them, so the expression's text is only in the advice.
pub(crate) fn failure_of(
    kind: FailureKind,
    key: &str,
    problem: &str,
    expression: &Expression,
) -> Failure {
    let text = format!("it is `{}`", abridge(&expression.to_string()));
    kind.because(format!("its `{key}` {problem}")).advising(Advice::Other { text })
}
