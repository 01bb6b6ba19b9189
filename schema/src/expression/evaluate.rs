//! Has the library evaluate a metered tree.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::types::CelBool;
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{Context, Env, ExecutionError, FunctionContext};
use serde_json::Value;

use super::cost::{CHARGE, IS_BOUND, MATCHES, Meter, Metered};
use super::datum::{Datum, EvalError, to_json};
use super::tree::Variable;

/// The values of the variables that an expression reads. One that is absent is left out.
pub type Bindings = HashMap<Variable, Arc<Datum>>;

/// Parsing keeps an expression to the listed functions, so it does no harm that there are more.
static FUNCTIONS: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut functions = Env::stdlib();
    functions.add_extension(cel::extensions::strings).expect("the library's names are distinct");
    Arc::new(functions)
});

struct Variables<'a>(HashMap<String, &'a dyn Val>);

impl VariableResolver for Variables<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        if let Some(tested) = name.strip_prefix(IS_BOUND) {
            return Some(CowVal::owned(CelBool::from(self.0.contains_key(tested))));
        }
        self.0.get(name).map(|value| CowVal::Borrowed(*value))
    }
}

pub(super) fn evaluate(program: &Metered, bindings: &Bindings) -> Result<Value, EvalError> {
    let mut variables = Variables(HashMap::new());
    for (variable, datum) in bindings {
        variables.0.insert(variable.to_string(), datum.value()?);
    }
    let mut context = Context::with_env(FUNCTIONS.clone());
    context.set_variable_resolver(&variables);

    let meter = Arc::new(Meter::default());
    let (own_meter, patterns) = (meter.clone(), program.patterns.clone());
    let charge = move |call: &FunctionContext<'_, '_>| own_meter.charge(call);
    let matches = move |text: Arc<String>, pattern: Arc<String>| {
        patterns.iter().any(|known| known.as_str() == *pattern && known.is_match(&text))
    };
    let added = context.add_function(CHARGE, charge).and(context.add_function(MATCHES, matches));
    added.expect("the library has no name that starts with `@`");

    let result = context.resolve(&program.tree);
    // `||` and `exists` can swallow the error of a spent meter.
    if meter.is_spent() {
        return Err(EvalError::TooCostly);
    }
    to_json(&result.map_err(classify)?)
}

fn classify(error: ExecutionError) -> EvalError {
    let bad = |text: &str| EvalError::BadValue(text.to_owned());
    match error {
        ExecutionError::NoSuchKey(name) | ExecutionError::UndeclaredReference(name) => {
            EvalError::Absent(name.to_string())
        }
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
            bad("it divides by zero")
        }
        ExecutionError::Overflow(..) => bad("a result does not fit in 64 bits"),
        ExecutionError::IndexOutOfBounds(_) => bad("an index is outside its list"),
        ExecutionError::FunctionError { function, message } => {
            EvalError::BadValue(format!("`{function}` failed: {message}"))
        }
        // NaN has no order, and the library tells that as if the types were wrong.
        ExecutionError::NoSuchOverload(call) if orders_numbers(&call) => {
            bad("it compares a NaN, such as `0.0 / 0.0`")
        }
        other => EvalError::WrongType(other.to_string()),
    }
}

fn orders_numbers(call: &cel::OverloadError) -> bool {
    ["_<_", "_<=_", "_>_", "_>=_"].contains(&call.function())
        && call.argument_types().iter().all(|kind| kind == "int" || kind == "double")
}
