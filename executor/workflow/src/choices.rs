//! Which way a workflow takes: its conditions and its lists. Each is evaluated once and recorded,
//! so a resumed workflow takes the same way.

use std::sync::Arc;

use serde_json::Value;
use zuno_schema::NodeId;
use zuno_schema::event::{Condition, Failure, FailureKind, Verdict};
use zuno_schema::expression::Expression;
use zuno_schema::plan::{ForEach, Node};

use crate::host::Host;
use crate::scope::{Scope, failure_of};

pub(crate) async fn reason_to_omit<H: Host>(
    scope: &Scope<'_, H>,
    node: &Node,
    path: &NodeId,
) -> Result<Option<String>, Failure> {
    if scope.follows_only_omitted(node) {
        return Ok(Some("all that it depends on was omitted".to_owned()));
    }
    let Some(when) = &node.when else { return Ok(None) };
    let holds = decide(scope, path, Condition::When, when).await?;
    Ok((!holds).then(|| format!("`{}` is false", zuno_schema::abridge(&when.to_string()))))
}

/// The value of a condition.
pub(crate) async fn decide<H: Host>(
    scope: &Scope<'_, H>,
    path: &NodeId,
    condition: Condition,
    expression: &Expression,
) -> Result<bool, Failure> {
    if let Some(holds) = scope.host.verdict(path, condition) {
        return Ok(holds);
    }
    let holds = scope.holds(&condition.to_string(), expression).await?;
    scope.host.record_verdict(path, Verdict::new(condition, holds));
    Ok(holds)
}

/// The items that are to run, each with its index.
pub(crate) async fn list_items<H: Host>(
    scope: &Scope<'_, H>,
    path: &NodeId,
    each: &ForEach,
    wanted: Option<usize>,
) -> Result<Vec<(usize, Arc<Value>)>, Failure> {
    let items = match scope.host.items(path) {
        Some(items) => items,
        None => {
            scope.host.record_items(path, evaluate_list(scope, each, wanted).await?).await;
            // They are read back, so that a resume sees the same ones.
            scope.host.items(path).unwrap_or_default()
        }
    };
    if let Some(index) = wanted.filter(|index| *index >= items.len()) {
        let message = format!("it has {} items, and so no item {index}", items.len());
        return Err(FailureKind::Unsupported.because(message));
    }
    let all = items.into_iter().map(Arc::new).enumerate();
    Ok(all.filter(|(index, _)| wanted.is_none_or(|wanted| wanted == *index)).collect())
}

async fn evaluate_list<H: Host>(
    scope: &Scope<'_, H>,
    each: &ForEach,
    wanted: Option<usize>,
) -> Result<Vec<Value>, Failure> {
    let fail = |kind, problem: &str| failure_of(kind, "forEach.in", problem, &each.list);
    match scope.value("forEach.in", &each.list).await? {
        Value::Array(items) if items.len() > each.max.count() => {
            let problem = format!("has {} items, and its `max` is {}", items.len(), each.max.get());
            Err(fail(FailureKind::TooManyItems, &problem))
        }
        _ if scope.common.dry_run => {
            let placeholder = format!("[dry run: placeholder for an item of `{}`]", each.list);
            Ok(vec![Value::from(placeholder); wanted.unwrap_or(0) + 1])
        }
        Value::Array(items) => Ok(items),
        _ => Err(fail(FailureKind::Expression, "is not a list")),
    }
}
