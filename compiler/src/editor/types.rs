//! Spells the type of an expression in short.

use zuno_schema::expression::{Field, Presence, Type};

/// Deeper objects are shown as `{…}`.
const MAX_DEPTH: usize = 3;

/// Such as `{ ok: boolean, notes?: list of string }`.
pub(super) fn spell(kind: &Type) -> String {
    spell_within(kind, MAX_DEPTH)
}

fn spell_within(kind: &Type, depth: usize) -> String {
    match kind {
        Type::Null => "null".to_owned(),
        Type::Bool => "boolean".to_owned(),
        Type::Int => "integer".to_owned(),
        Type::Double => "double".to_owned(),
        Type::String => "string".to_owned(),
        Type::Prose => "string (a model's prose)".to_owned(),
        Type::OneOf(values) => Vec::from_iter(values.iter().map(ToString::to_string)).join(" | "),
        Type::List(item) => format!("list of {}", spell_within(item, depth)),
        Type::Nullable(inner) => format!("{} | null", spell_within(inner, depth)),
        Type::Object(shape) if depth == 0 || shape.fields.is_empty() => "{…}".to_owned(),
        Type::Object(shape) => {
            let member = |(name, field): (&String, &Field)| {
                let mark = if field.presence == Presence::Always { "" } else { "?" };
                format!("{name}{mark}: {}", spell_within(&field.kind, depth - 1))
            };
            format!("{{ {} }}", Vec::from_iter(shape.fields.iter().map(member)).join(", "))
        }
        _ => "unknown".to_owned(),
    }
}
