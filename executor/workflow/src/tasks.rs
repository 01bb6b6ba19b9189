//! One instance of an agent, a command or an approval: its values go in, and its output comes out.

use std::time::Duration;

use serde_json::{Value, json};
use zuno_schema::NodeId;
use zuno_schema::event::{Failure, FailureKind, NodeResult, Outcome};
use zuno_schema::json::{MAX_VALUES, Object};
use zuno_schema::plan::{Command, Node};

use crate::ending::with_failure;
use crate::host::{AgentTask, CommandEnd, CommandTask, Host};
use crate::prompt::{Prompt, text_of};
use crate::scope::Scope;
use crate::{results, shape};

/// For a command without a `timeoutMs`, so that a run does not hang.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(3600);
/// Linux's `MAX_ARG_STRLEN`, for a name and a value together. See execve(2).
const MAX_VARIABLE_BYTES: usize = 128 << 10;

pub(crate) async fn agent<H: Host>(
    scope: &Scope<'_, H>,
    node: &Node,
    path: &NodeId,
) -> Result<(NodeResult, H::Trace), Failure> {
    let prompt = Prompt {
        node: node.clone(),
        request: scope.common.request.clone(),
        inputs: scope.inputs.clone(),
        handouts: scope.handouts.clone(),
        item: scope.item.clone(),
        with: scope.values_of(node).await?,
    };
    Ok(scope.host.agent(AgentTask { path, node, prompt, rounds: &scope.rounds }).await)
}

pub(crate) async fn command<H: Host>(
    scope: &Scope<'_, H>,
    node: &Node,
    path: &NodeId,
    command: &Command,
) -> Result<NodeResult, Failure> {
    let variables =
        scope.values_of(node).await?.into_iter().map(variable).collect::<Result<_, _>>()?;
    let mut input = None;
    if let Some(expression) = &command.stdin {
        let value = scope.value("stdin", expression).await?;
        input = Some(scope.host.compute(move || text_of(&value).into()).await);
    }
    let timeout =
        node.timeout_ms.map_or(COMMAND_TIMEOUT, |limit| Duration::from_millis(limit.get()));
    let captures_output = node.parses_output();
    let task = CommandTask { path, command, variables, input, captures_output, timeout };
    let CommandEnd { exit_code, mut failure, text, is_cut, was_skipped, output, denials } =
        scope.host.command(task).await;

    let mut result = NodeResult::new(path.clone(), Outcome::completed(text));
    (result.exit_code, result.denials) = (exit_code, denials);
    result.output_cut = is_cut && !captures_output;
    result.reason = was_skipped.then(|| "a person skipped it, and its end is unknown".to_owned());
    if scope.common.dry_run {
        let text = format!("[dry run: placeholder for the output of node `{path}`]");
        result.outcome = Outcome::completed(text);
    } else if captures_output {
        result.output_absent = true;
        if failure.is_none() {
            let schema = node.output.clone();
            match scope.host.compute(move || parse(&output, schema)).await {
                Ok(value) => {
                    (result.outcome, result.output_absent) = (Outcome::completed(value), false)
                }
                Err(invalid) => failure = Some(invalid),
            }
        }
    }
    Ok(with_failure(result, failure))
}

fn variable((name, value): (String, Value)) -> Result<(String, String), Failure> {
    let text = text_of(&value);
    let problem = if text.contains('\0') {
        "holds a NUL character"
    } else if name.len() + text.len() + 2 > MAX_VARIABLE_BYTES {
        "is longer than 128 KiB"
    } else {
        return Ok((name, text.into_owned()));
    };
    let message = format!("its `with.{name}` {problem}, which an environment variable cannot take");
    Err(FailureKind::Expression.because(message).advising("pass it as `stdin`"))
}

/// What a command printed: JSON under `schema`, and otherwise its lines that are not empty.
fn parse(output: &str, schema: Option<Object>) -> Result<Value, Failure> {
    let invalid =
        |problem: String| FailureKind::InvalidOutput.because(format!("what it printed {problem}"));
    let output = output.trim_start_matches('\u{feff}');
    let value = match schema {
        Some(schema) => shape::parse(schema, output, "the output").map_err(|mismatch| {
            invalid(format!("does not match the `output` schema: {mismatch}"))
        })?,
        // The list itself counts too, so `check_size` refuses one that is cut off here.
        None => output.lines().filter(|line| !line.is_empty()).take(MAX_VALUES).collect(),
    };
    results::check_size(&value).map_err(|limit| invalid(limit.to_string()))?;
    Ok(value)
}

pub(crate) async fn approval<H: Host>(
    scope: &Scope<'_, H>,
    node: &Node,
    path: &NodeId,
    question: &str,
) -> Result<NodeResult, Failure> {
    let ruling = scope.host.approval(path, question, scope.values_of(node).await?).await?;
    let result =
        NodeResult::new(path.clone(), Outcome::completed(json!({ "comment": ruling.comment })));
    let rejection = match ruling.comment.trim() {
        _ if ruling.approved => return Ok(result),
        "" => "it was rejected".to_owned(),
        comment => format!("it was rejected: {}", zuno_schema::abridge(comment)),
    };
    Ok(with_failure(result, Some(FailureKind::Rejected.because(rejection))))
}
