use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};
use zuno_schema::expression::{Operator, Type};

pub(crate) static RULE: Rule = Rule {
    id: "wrong-type",
    severity: Severity::Error,
    summary: "A value in an expression has the wrong type.",
    explanation: "\
        Types come from the JSON Schemas of inputs and outputs. A condition must be a boolean, and \
        the `in` of a `forEach` must be a list. Values are never converted automatically, so you \
        can compare an `integer` with a `number`, but you cannot add them. If a value's schema has \
        no `type`, you can only compare the value for equality or pass it on.",
};

/// The part `text` is `found`, where `wanted` belongs.
pub(crate) fn report(text: &str, found: &Type, wanted: &str, span: Span) -> Diagnostic {
    let help = help_for(text, found).unwrap_or_else(|| {
        match (found.base(), wanted) {
            (Type::String, "a list") => {
                "give its node `output: lines` or a schema of an array, or use `split`"
            }
            (Type::String, "an object") => "give its node an `output` schema that has the field",
            (Type::List(_), "an object") => {
                "take one item with `[0]`, or go through them with `map`"
            }
            (Type::Object(_), "a list") => "name a field that holds a list; keys have no order",
            (Type::String | Type::List(_), "a boolean") => "compare it, or test `size(…) > 0`",
            (_, "a boolean") => "compare it with something",
            (Type::Int, "a double") => "write it with a decimal point, or use `double(…)`",
            _ => "change the expression, or convert with `string`, `int` or `double`",
        }
        .to_owned()
    });
    let finding = RULE.report(format!("`{text}` is {found}, and {wanted} is needed"));
    finding.at(span, format!("this is {found}")).help(help)
}

/// Each operand is given as its text and its type.
pub(crate) fn operands(
    operator: Operator,
    (left_text, left): (&str, Type),
    (right_text, right): (&str, Type),
    span: Span,
) -> Diagnostic {
    let help = help_for(left_text, &left).or(help_for(right_text, &right)).unwrap_or_else(|| {
        match (left.base(), right.base()) {
            (Type::Null, _) | (_, Type::Null) => "it is never null; test for absence with `has(…)`",
            (Type::String, Type::String) if operator == Operator::In => {
                "to search a string, write `text.contains('a')`"
            }
            (Type::Int, Type::Double) | (Type::Double, Type::Int) => {
                "write a number with a decimal point, or use `double(…)` or `int(…)`"
            }
            _ => "change one side, or convert it with `string`, `int` or `double`",
        }
        .to_owned()
    });
    let finding = RULE.report(format!("`{operator}` does not work on {left} and {right}"));
    finding.at(span, format!("`{left_text}` is {left}")).help(help)
}

fn help_for(text: &str, kind: &Type) -> Option<String> {
    match kind {
        Type::Nullable(_) => Some(format!("test it first, as in `{text} != null && …`")),
        Type::Unknown => Some(format!("give `{text}` one `type` in its schema")),
        _ => None,
    }
}
