//! Operations on free-form JSON.

use serde_json::Value;

pub type Object = serde_json::Map<String, Value>;

/// Lays `over` on `base`: objects merge deeply, everything else replaces.
pub fn merge(base: &mut Object, over: &Object) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(over)) => merge(base, over),
            _ => {
                base.insert(key.clone(), value.clone());
            }
        }
    }
}

/// The members of `value`, or none if it is not an object.
pub fn object(value: Value) -> Object {
    match value {
        Value::Object(members) => members,
        _ => Object::new(),
    }
}
