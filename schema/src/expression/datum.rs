//! JSON as an expression reads it, and back.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use cel::common::value::Val;
use cel::objects::{Key, Map};
use serde_json::{Number, Value};

use super::types::Type;

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// It took more than [`MAX_COST`](super::MAX_COST) steps.
    #[error("it takes more steps than one expression may, so leave such work to a command")]
    TooCostly,
    /// A variable or a field is not there. A checked expression never meets this.
    #[error("`{0}` is absent")]
    Absent(String),
    /// A value has the wrong type. A checked expression never meets this.
    #[error("a value has the wrong type ({0})")]
    WrongType(String),
    /// A value of the right type cannot be used, as in a division by zero.
    #[error("{0}")]
    BadValue(String),
}

/// The value of a variable. It is converted when it is first read, and only once.
pub struct Datum {
    source: Source,
    converted: OnceLock<Result<Box<dyn Val>, EvalError>>,
}

enum Source {
    Json(Arc<Value>, Type),
    List(Vec<Datum>),
    Object(Vec<(&'static str, Datum)>),
}

impl Datum {
    /// JSON of this type. The type says which of its numbers are integers: JSON does not.
    pub fn typed(value: Arc<Value>, kind: Type) -> Self {
        Self::of(Source::Json(value, kind))
    }

    /// JSON whose numbers are what they look like, as those of an expression's value are.
    pub fn plain(value: impl Into<Value>) -> Self {
        Self::typed(Arc::new(value.into()), Type::Unknown)
    }

    /// A list of these values.
    pub fn list(items: Vec<Self>) -> Self {
        Self::of(Source::List(items))
    }

    /// An object with these members.
    pub fn object(members: Vec<(&'static str, Self)>) -> Self {
        Self::of(Source::Object(members))
    }

    fn of(source: Source) -> Self {
        Self { source, converted: OnceLock::new() }
    }

    pub(super) fn value(&self) -> Result<&dyn Val, EvalError> {
        let convert = || {
            let converted = self.convert()?.try_into();
            converted.map_err(|error: cel::ExecutionError| EvalError::WrongType(error.to_string()))
        };
        self.converted.get_or_init(convert).as_deref().map_err(Clone::clone)
    }

    fn convert(&self) -> Result<cel::Value, EvalError> {
        match &self.source {
            Source::Json(value, kind) => from_json(value, kind),
            Source::List(items) => list(items.iter().map(Self::convert)),
            Source::Object(members) => {
                object(members.iter().map(|(key, member)| (*key, member.convert())))
            }
        }
    }
}

fn from_json(value: &Value, kind: &Type) -> Result<cel::Value, EvalError> {
    let kind = kind.without_null();
    match value {
        Value::Null => Ok(cel::Value::Null),
        Value::Bool(flag) => Ok(cel::Value::Bool(*flag)),
        Value::Number(number) => from_number(number, kind),
        Value::String(text) => Ok(cel::Value::String(Arc::new(text.clone()))),
        Value::Array(items) => {
            let of_item = if let Type::List(of_item) = kind { of_item } else { &Type::Unknown };
            list(items.iter().map(|item| from_json(item, of_item)))
        }
        Value::Object(members) => object(members.iter().map(|(key, member)| {
            let declared = if let Type::Object(shape) = kind { shape.type_of(key) } else { None };
            (key.as_str(), from_json(member, declared.unwrap_or(&Type::Unknown)))
        })),
    }
}

/// CEL's arithmetic does not mix integers and doubles, and to JSON Schema `3.0` is an integer.
fn from_number(number: &Number, kind: &Type) -> Result<cel::Value, EvalError> {
    let double = number.as_f64().unwrap_or_default();
    match (kind.base(), number.as_i64()) {
        (Type::Double, _) => Ok(cel::Value::Float(double)),
        (_, Some(integer)) => Ok(cel::Value::Int(integer)),
        (Type::Int, None) if double.abs() < i64::MAX as f64 => Ok(cel::Value::Int(double as i64)),
        (Type::Int, None) => Err(EvalError::BadValue(format!("{number} does not fit in 64 bits"))),
        (_, None) => Ok(cel::Value::Float(double)),
    }
}

fn list(
    items: impl Iterator<Item = Result<cel::Value, EvalError>>,
) -> Result<cel::Value, EvalError> {
    Ok(cel::Value::List(Arc::new(items.collect::<Result<_, _>>()?)))
}

fn object<'a>(
    members: impl Iterator<Item = (&'a str, Result<cel::Value, EvalError>)>,
) -> Result<cel::Value, EvalError> {
    let mut map = HashMap::new();
    for (key, member) in members {
        map.insert(Key::String(Arc::new(key.to_owned())), member?);
    }
    Ok(cel::Value::Map(Map { map: Arc::new(map) }))
}

/// The library's maps have no order, so keys are sorted: a digest or a resume must not vary.
pub(super) fn to_json(value: &cel::Value) -> Result<Value, EvalError> {
    Ok(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(flag) => (*flag).into(),
        cel::Value::Int(integer) => (*integer).into(),
        cel::Value::Float(double) => Number::from_f64(*double)
            .ok_or_else(|| EvalError::BadValue(format!("{double} is no number of JSON")))?
            .into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(to_json).collect::<Result<_, _>>()?,
        cel::Value::Map(members) => {
            let mut object = serde_json::Map::new();
            for (key, member) in members.map.iter() {
                object.insert(key.to_string(), to_json(member)?);
            }
            object.sort_keys();
            object.into()
        }
        other => return Err(EvalError::WrongType(other.type_of().to_string())),
    })
}
