//! The types of operators, and what comparisons show.

use serde::Deserialize;
use serde_json::Value;
use zuno_schema::event::Status;
use zuno_schema::expression::{Expr, Kind, Operator, Presence, Type, Variable};

use super::checker::{Checker, Typed};
use super::facts::{Fact, Facts, Path};
use super::names::Names;
use crate::raised::{not_in_enum, prose_comparison, wrong_type};

/// One side of an operator.
pub(super) struct Operand<'e> {
    pub expr: &'e Expr,
    pub kind: Type,
    /// If it is a field of a variable, or of a part of one, the type of that.
    pub owner: Type,
}

pub(super) fn is_number(kind: &Type) -> bool {
    matches!(kind.base(), Type::Int | Type::Double)
}

/// Any operator but `&&` and `||`.
pub(super) fn binary(
    checker: &mut Checker<'_>,
    whole: &Expr,
    operator: Operator,
    [left, right]: [Operand<'_>; 2],
    names: &Names<'_>,
) -> Typed {
    use Operator::*;
    let typed = match operator {
        Equal => equality(checker, &left, &right, names),
        NotEqual => equality(checker, &left, &right, names).map(Typed::negated),
        In => membership(checker, &left, &right),
        Less | LessOrEqual | Greater | GreaterOrEqual => order(operator, &left, &right, names),
        _ => arithmetic(operator, &left.kind, &right.kind).map(Typed::from),
    };
    typed.unwrap_or_else(|| {
        let [left, right] = [left, right].map(|side| (checker.text_of(side.expr), side.kind));
        let span = checker.span(&whole.word);
        checker.report(wrong_type::operands(operator, left, right, span)).into()
    })
}

/// Whether a value of one type can equal one of the other.
pub(super) fn are_comparable(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Unknown | Type::Never, _) | (_, Type::Unknown | Type::Never) => true,
        (Type::Nullable(_), Type::Null) | (Type::Null, Type::Nullable(_)) => true,
        (Type::Nullable(inner), other) | (other, Type::Nullable(inner)) => {
            are_comparable(inner, other)
        }
        (Type::List(item), Type::List(other)) => are_comparable(item, other),
        (Type::Object(_), Type::Object(_)) => true,
        _ => left.base() == right.base() || (is_number(left) && is_number(right)),
    }
}

fn equality(
    checker: &mut Checker<'_>,
    left: &Operand<'_>,
    right: &Operand<'_>,
    names: &Names<'_>,
) -> Option<Typed> {
    if !are_comparable(&left.kind, &right.kind) {
        return None;
    }
    let (value, other) = if left.expr.literal().is_some() { (right, left) } else { (left, right) };
    let Some(literal) = other.expr.literal() else { return Some(Type::Bool.into()) };
    let known = compare_with_literal(checker, value, other.expr);
    let Some(path) = Path::of(value.expr) else {
        return Some(Typed { known, ..Type::Bool.into() });
    };
    let present = |variable| Some(Fact::Present(Path::of_variable(&variable)));
    let typed = match &value.expr.kind {
        _ if literal.is_null() => Typed::showing(Some(Fact::NotNull(path))).negated(),
        Kind::Variable(Variable::Index) if *literal == 0 && names.index_guards_previous => {
            Typed::showing(present(Variable::Previous)).negated()
        }
        Kind::Variable(Variable::ExitCode) if *literal == 0 && names.exit_code_guards_output => {
            Typed::showing(present(Variable::Output))
        }
        Kind::Field(object, field) if field == "status" => {
            status_guard(object, &value.owner, literal).unwrap_or_else(|| Type::Bool.into())
        }
        _ => Typed::showing(Some(Fact::NotNull(path))),
    };
    Some(Typed { known, ..typed })
}

/// What `object.status == literal` shows of the other fields of `object`.
fn status_guard(object: &Expr, kind: &Type, literal: &Value) -> Option<Typed> {
    let (path, status) = (Path::of(object)?, Status::deserialize(literal).ok()?);
    Some(Typed {
        if_true: Facts::by_status(&path, kind, |other| *other != status),
        if_false: Facts::by_status(&path, kind, |other| *other == status),
        ..Type::Bool.into()
    })
}

/// Reports a `literal` that `value` is not to be compared with. Returns whether the two are equal,
/// if that is the same in every run.
fn compare_with_literal(
    checker: &mut Checker<'_>,
    value: &Operand<'_>,
    literal: &Expr,
) -> Option<bool> {
    let (text, span) = (checker.text_of(value.expr), checker.span(&literal.range));
    let written = literal.literal().filter(|written| !written.is_null())?;
    let choices = match value.kind.without_null() {
        Type::OneOf(choices) => choices,
        Type::Prose => {
            checker.report(prose_comparison::equality(text, span));
            return None;
        }
        _ => return None,
    };
    let is_status = is_status_of_node(value.expr);
    if choices.iter().any(|choice| {
        choice == written || (written.is_f64() && choice.as_f64() == written.as_f64())
    }) {
        return (is_status && choices.len() == 1).then_some(true);
    }
    if is_status && Status::deserialize(written).is_ok() {
        return Some(false);
    }
    checker.report(not_in_enum::report(text, written, choices, span));
    None
}

fn is_status_of_node(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Field(object, field)
        if field == "status" && matches!(object.kind, Kind::Variable(Variable::Node(_))))
}

fn membership(checker: &mut Checker<'_>, left: &Operand<'_>, right: &Operand<'_>) -> Option<Typed> {
    match &right.kind {
        Type::List(item) if are_comparable(&left.kind, item) => {
            if let Kind::List(literals) = &right.expr.kind {
                for literal in literals {
                    compare_with_literal(checker, left, literal);
                }
            }
            compare_with_literal(
                checker,
                &Operand { expr: right.expr, kind: Type::clone(item), owner: Type::Unknown },
                left.expr,
            );
            Some(Type::Bool.into())
        }
        Type::Object(shape) if matches!(left.kind.base(), Type::String | Type::Never) => {
            let declared = left.expr.literal().and_then(|key| shape.fields.get(key.as_str()?));
            let is_sure = declared.is_some_and(|field| field.presence == Presence::Always);
            let member = Path::of(right.expr).and_then(|object| object.at(left.expr));
            Some(Typed {
                known: is_sure.then_some(true),
                ..Typed::showing(member.map(Fact::Present))
            })
        }
        Type::Never => Some(Type::Bool.into()),
        _ => None,
    }
}

fn order(
    operator: Operator,
    left: &Operand<'_>,
    right: &Operand<'_>,
    names: &Names<'_>,
) -> Option<Typed> {
    let is_ordered = match (left.kind.base(), right.kind.base()) {
        (Type::Never, _) | (_, Type::Never) => true,
        (Type::String, Type::String) | (Type::Bool, Type::Bool) => true,
        (first, second) => is_number(first) && is_number(second),
    };
    if !is_ordered {
        return None;
    }
    let is_index = |side: &Operand<'_>| matches!(side.expr.kind, Kind::Variable(Variable::Index));
    let number = |side: &Operand<'_>| side.expr.literal().and_then(Value::as_i64);
    let is_after_first_round = match operator {
        Operator::Greater => is_index(left) && number(right) >= Some(0),
        Operator::GreaterOrEqual => is_index(left) && number(right) > Some(0),
        Operator::Less => is_index(right) && number(left) >= Some(0),
        _ => is_index(right) && number(left) > Some(0),
    };
    let previous = Fact::Present(Path::of_variable(&Variable::Previous));
    Some(Typed::showing((is_after_first_round && names.index_guards_previous).then_some(previous)))
}

fn arithmetic(operator: Operator, left: &Type, right: &Type) -> Option<Type> {
    match (operator, left.base(), right.base()) {
        (_, Type::Never, _) | (_, _, Type::Never) => Some(Type::Never),
        (_, Type::Int, Type::Int) => Some(Type::Int),
        (Operator::Remainder, ..) => None,
        (_, Type::Double, Type::Double) => Some(Type::Double),
        (Operator::Add, Type::String, Type::String) => Some(Type::String.join(left).join(right)),
        (Operator::Add, Type::List(_), Type::List(_)) => Some(left.join(right)),
        _ => None,
    }
}
