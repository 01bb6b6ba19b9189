//! Bounds the work of an expression, which the library does not.
//!
//! Its tree is rewritten so that every value whose size decides some work passes through a function
//! that charges for it first.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{ExecutionError, FunctionContext, IdedExpr, Value};
use regex::Regex;

use super::parse::{node_of, text_of};
use super::tokens::HAS_VARIABLE;
use super::tree::{Function, Variable};

/// The most steps that one evaluation may take. A step is one value that is handled, 64 bytes of a
/// string, or one part of a loop's body for one item.
pub const MAX_COST: u64 = 2_000_000;

const BYTES_PER_STEP: usize = 64;
/// Splitting and matching do far more for a byte than copying does.
const TEXT_WORK_FACTOR: i64 = 16;

/// No written name starts with `@`.
pub(super) const CHARGE: &str = "@charge";
pub(super) const MATCHES: &str = "@matches";
/// With a variable's name after it, this is whether that variable is there.
pub(super) const IS_BOUND: &str = "@has ";

/// A tree that charges for its work.
pub(super) struct Metered {
    pub tree: IdedExpr,
    pub patterns: Arc<[Regex]>,
}

impl Metered {
    pub(super) fn new(mut tree: IdedExpr, patterns: Vec<Regex>) -> Self {
        rewrite(&mut tree, false);
        Self { tree, patterns: patterns.into() }
    }
}

/// Returns how many parts `part` has, itself included.
fn rewrite(part: &mut IdedExpr, is_in_loop: bool) -> i64 {
    if let Some(name) = variable_name(part) {
        part.expr = Expr::Ident(name);
    }
    let inner = match &mut part.expr {
        Expr::Select(select) => rewrite(&mut select.operand, is_in_loop),
        Expr::List(list) => {
            list.elements.iter_mut().map(|item| rewrite_operand(item, is_in_loop)).sum()
        }
        Expr::Map(map) => {
            let values = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => Some(&mut entry.value),
                EntryExpr::StructField(_) => None,
            });
            values.map(|value| rewrite_operand(value, is_in_loop)).sum()
        }
        Expr::Call(call) => rewrite_call(call, is_in_loop),
        Expr::Comprehension(each) => {
            let body = rewrite(&mut each.loop_step, true);
            let list = rewrite(&mut each.iter_range, is_in_loop);
            charge_for(&mut each.iter_range, 1, body);
            list
        }
        _ => 0,
    };
    1 + inner
}

/// The name under which `part` is looked up as a whole. Each node is a variable of its own, so that
/// only those that are read have to be converted.
fn variable_name(part: &IdedExpr) -> Option<String> {
    if let Some((_, id)) = node_of(part) {
        return Some(Variable::Node(id.into()).to_string());
    }
    match &part.expr {
        Expr::Call(call) if call.func_name == HAS_VARIABLE => match &call.args.first()?.expr {
            Expr::Ident(name) => Some(format!("{IS_BOUND}{name}")),
            _ => None,
        },
        _ => None,
    }
}

fn rewrite_operand(part: &mut IdedExpr, is_in_loop: bool) -> i64 {
    let parts = rewrite(part, is_in_loop);
    charge_for(part, 1, 0);
    parts
}

fn rewrite_call(call: &mut CallExpr, is_in_loop: bool) -> i64 {
    let factor = factor_of(call, is_in_loop);
    if call.func_name.parse() == Ok(Function::Matches) {
        call.func_name = MATCHES.to_owned();
        call.args.splice(..0, call.target.take().map(|target| *target));
    }
    let mut parts = 0;
    for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
        parts += rewrite(operand, is_in_loop);
        if let Some(factor) = factor {
            charge_for(operand, factor, 0);
        }
    }
    parts
}

/// How many times its size each operand of `call` costs. None if their size does not matter.
fn factor_of(call: &CallExpr, is_in_loop: bool) -> Option<i64> {
    // The library appends to a loop's result in place, as long as that step keeps its form.
    let is_step = call
        .args
        .first()
        .is_some_and(|first| matches!(&first.expr, Expr::Ident(name) if name.starts_with('@')));
    let is_free = matches!(
        call.func_name.as_str(),
        operators::LOGICAL_AND
            | operators::LOGICAL_OR
            | operators::LOGICAL_NOT
            | operators::CONDITIONAL
            | operators::INDEX
    );
    match call.func_name.parse() {
        _ if is_step || is_free => None,
        Ok(Function::Size) if !is_in_loop => None,
        Ok(Function::Split | Function::Matches) => Some(TEXT_WORK_FACTOR),
        Ok(Function::Join) => {
            let separator = call.args.first().and_then(text_of).unwrap_or_default();
            Some(1 + (separator.len() / BYTES_PER_STEP) as i64)
        }
        _ => Some(1),
    }
}

fn charge_for(part: &mut IdedExpr, factor: i64, per_item: i64) {
    if matches!(part.expr, Expr::Literal(_)) {
        return;
    }
    let number =
        |value: i64| IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Int(value.into())) };
    let args = vec![std::mem::take(part), number(factor), number(per_item)];
    part.expr = Expr::Call(CallExpr { func_name: CHARGE.to_owned(), target: None, args });
}

/// The steps of one evaluation so far.
#[derive(Default)]
pub(super) struct Meter(AtomicU64);

impl Meter {
    pub(super) fn is_spent(&self) -> bool {
        self.0.load(Ordering::Relaxed) > MAX_COST
    }

    /// The function [`CHARGE`]: it charges for its first argument, and returns it.
    pub(super) fn charge(&self, call: &FunctionContext<'_, '_>) -> Result<Value, ExecutionError> {
        // `exists` and `all` go on after an error, so a spent meter must not even copy the value.
        if !self.is_spent()
            && let [value, factor, per_item] = call.args.as_slice()
            && let Value::Int(factor) = Value::try_from(factor.as_ref())?
            && let Value::Int(per_item) = Value::try_from(per_item.as_ref())?
        {
            let value = Value::try_from(value.as_ref())?;
            let items = if let Value::List(items) = &value { items.len() as u64 } else { 0 };
            let steps = size(&value) * factor.unsigned_abs() + items * per_item.unsigned_abs();
            self.0.fetch_add(steps, Ordering::Relaxed);
            if !self.is_spent() {
                return Ok(value);
            }
        }
        Err(call.error("too costly"))
    }
}

fn size(value: &Value) -> u64 {
    1 + match value {
        Value::String(text) => (text.len() / BYTES_PER_STEP) as u64,
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(members) => members.map.values().map(|member| 1 + size(member)).sum(),
        _ => 0,
    }
}
