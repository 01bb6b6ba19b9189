//! The types of functions.

use zuno_schema::expression::{Expr, Function, Type};

use super::checker::Checker;
use super::operators::is_number;
use crate::raised::prose_comparison;

/// The type of a call whose `first` argument has the type `kind`.
pub(super) fn call(
    checker: &mut Checker<'_>,
    function: Function,
    first: &Expr,
    kind: &Type,
    others: &[Expr],
) -> Type {
    if *kind == Type::Never {
        return Type::Never;
    }
    match result_of(function, kind) {
        Ok(Type::Bool)
            if *kind == Type::Prose && others.iter().any(|other| other.literal().is_some()) =>
        {
            let span = checker.span(&others[0].range);
            checker.report(prose_comparison::search(checker.text_of(first), span));
            Type::Bool
        }
        Ok(result) => result,
        Err(wanted) => checker.mismatch(first, kind, wanted),
    }
}

/// The type of a call whose first argument has the type `first`, or else what that should be.
fn result_of(function: Function, first: &Type) -> Result<Type, &'static str> {
    use Function::*;
    let is_string = *first.base() == Type::String;
    // A piece of a model's prose is still prose.
    let same_text = if *first == Type::Prose { Type::Prose } else { Type::String };
    match function {
        Size if is_string || matches!(first, Type::List(_) | Type::Object(_)) => Ok(Type::Int),
        Size => Err("a string, a list or an object"),
        Int if is_string || is_number(first) => Ok(Type::Int),
        Double if is_string || is_number(first) => Ok(Type::Double),
        Int | Double => Err("a number or a string"),
        String if is_string || is_number(first) || *first == Type::Bool => Ok(same_text),
        String => Err("a number, a boolean or a string"),
        Join => match first {
            Type::List(item) if matches!(item.base(), Type::String | Type::Never) => {
                Ok(Type::String.join(item))
            }
            _ => Err("a list of strings"),
        },
        _ if !is_string => Err("a string"),
        Trim | LowerAscii => Ok(same_text),
        Split => Ok(Type::list(same_text)),
        _ => Ok(Type::Bool),
    }
}
