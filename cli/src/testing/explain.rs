//! Finds the values that made an expectation false.

use std::ops::Range;

use serde_json::Value;
use zuno_diagnostics::text::shorten;
use zuno_schema::expression::{Bindings, Expr, Expression, Kind, Loop, Operator, Variable};
use zuno_schema::json::for_each_string;

const MAX_VALUE_CHARS: usize = 400;
/// For a text inside a list or an object, so that it does not hide all others.
const MAX_INNER_CHARS: usize = 60;

/// Parts of the expression, each with what to say of it.
pub(super) type Remarks = Vec<(Range<usize>, String)>;

pub(super) struct Explainer<'a> {
    pub text: &'a str,
    pub bindings: &'a Bindings,
}

impl Explainer<'_> {
    /// Why the condition `expr` has the value `is`.
    pub(super) fn why(&self, expr: &Expr, is: bool) -> Remarks {
        match &expr.kind {
            Kind::Not(inner) => self.why(inner, !is),
            Kind::Binary(Operator::And | Operator::Or, left, right) => {
                let decides = |side: &&Expr| self.value(side).is_some_and(|value| value == is);
                [&**left, right]
                    .into_iter()
                    .filter(decides)
                    .flat_map(|side| self.why(side, is))
                    .collect()
            }
            Kind::Binary(_, left, right) => [(left, "left: "), (right, "right: ")]
                .into_iter()
                .filter_map(|(side, word)| self.show(side, word))
                .collect(),
            Kind::Call(_, arguments) => {
                let computed = arguments.iter().filter(|argument| argument.literal().is_none());
                computed.filter_map(|argument| self.show(argument, "this is ")).collect()
            }
            Kind::Has(tested) => Vec::from_iter(
                self.show(tested, "this is ")
                    .or(Some((tested.range.clone(), "this is absent".to_owned()))),
            ),
            Kind::Loop(each) => Vec::from_iter(self.items(each, &self.text[expr.word.clone()], is)),
            _ => Vec::from_iter(self.show(expr, "this is ")),
        }
    }

    /// The items that decided a macro called `name`, with only the fields that it reads.
    fn items(&self, each: &Loop, name: &str, is: bool) -> Option<(Range<usize>, String)> {
        let (list, test) = (self.source(&each.list), each.test.as_ref()?);
        let those = |negation| {
            format!("({list}).filter({}, {negation}({}))", each.variable, self.source(test))
        };
        let (word, mut items) = match (name, is) {
            ("all", false) => ("it is false for ", self.evaluate(&those("!"))?),
            ("exists", true) => ("it is true for ", self.evaluate(&those(""))?),
            _ => ("this is ", self.evaluate(list)?),
        };
        let mut fields = vec!["path"];
        fields_read(test, &each.variable, &mut fields);
        for item in items.as_array_mut()?.iter_mut().filter_map(Value::as_object_mut) {
            if fields.len() > 1 {
                item.retain(|name, _| fields.contains(&name.as_str()));
            }
        }
        Some((each.list.range.clone(), format!("{word}{}", brief(items))))
    }

    fn show(&self, expr: &Expr, word: &str) -> Option<(Range<usize>, String)> {
        Some((expr.range.clone(), format!("{word}{}", brief(self.value(expr)?))))
    }

    fn source(&self, expr: &Expr) -> &str {
        self.text.get(expr.range.clone()).unwrap_or_default()
    }

    fn value(&self, expr: &Expr) -> Option<Value> {
        self.evaluate(self.source(expr))
    }

    fn evaluate(&self, text: &str) -> Option<Value> {
        Expression::parse(text).ok()?.evaluate(self.bindings).ok()
    }

    /// The innermost read in `expr` that has no value.
    pub(super) fn absent<'e>(&self, expr: &'e Expr) -> Option<&'e Expr> {
        let is_read = matches!(expr.kind, Kind::Variable(_) | Kind::Field(..) | Kind::Index(..));
        let parts = match &expr.kind {
            Kind::Has(_) => Vec::new(),
            Kind::Loop(each) => vec![&each.list],
            other => other.parts(),
        };
        let inner = parts.into_iter().find_map(|part| self.absent(part));
        inner.or((is_read && self.value(expr).is_none()).then_some(expr))
    }
}

fn fields_read<'e>(expr: &'e Expr, variable: &str, fields: &mut Vec<&'e str>) {
    if let Kind::Field(object, name) = &expr.kind
        && matches!(&object.kind, Kind::Variable(Variable::Local(local)) if local == variable)
    {
        fields.push(name);
    }
    for part in expr.kind.parts() {
        fields_read(part, variable, fields);
    }
}

fn brief(mut value: Value) -> String {
    if !value.is_string() && value.to_string().len() > MAX_VALUE_CHARS {
        for_each_string(&mut value, &mut |text| *text = shorten(text, MAX_INNER_CHARS));
    }
    shorten(&value.to_string(), MAX_VALUE_CHARS)
}
