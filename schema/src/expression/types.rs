//! The types of expressions, and how a JSON Schema gives one.
//!
//! A type claims only what every value that matches the schema has. Where that cannot be told, the
//! type is [`Type::Unknown`].

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use crate::json::Object;
use crate::status::Status;

/// References can make a small schema stand for a huge or an endless one.
const MAX_SCHEMAS_READ: usize = 4096;
const MAX_SCHEMA_DEPTH: usize = 24;

/// What is known of a value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Type {
    /// It could be anything, so it can only be compared for equality and passed on.
    Unknown,
    /// There is no such value: the item of an empty list, or a part whose fault is reported.
    Never,
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool,
    /// An integer of 64 bits.
    Int,
    /// Any other number.
    Double,
    /// A string.
    String,
    /// A string that a model wrote freely.
    Prose,
    /// One of these strings, or one of these integers.
    OneOf(Arc<[Value]>),
    /// A list whose items have this type.
    List(Arc<Type>),
    /// An object.
    Object(Arc<Shape>),
    /// `null`, or a value of this type.
    Nullable(Arc<Type>),
}

/// The members of an object.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Shape {
    /// Those that are declared.
    pub fields: IndexMap<String, Field>,
    /// The type of any other, if others may be read.
    pub rest: Option<Type>,
}

/// A declared member of an object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its type, where it is there.
    pub kind: Type,
    /// When it is there.
    pub presence: Presence,
}

/// When a member of an object is there.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Presence {
    /// Always.
    Always,
    /// Unless the object's `status` is one of these.
    Unless(Vec<Status>),
    /// It cannot be told.
    Maybe,
}

impl Field {
    /// A member of this type and presence.
    pub fn new(kind: Type, presence: Presence) -> Self {
        Self { kind, presence }
    }
}

impl Shape {
    /// The type of the member `key`, if it can be read.
    pub fn type_of(&self, key: &str) -> Option<&Type> {
        self.fields.get(key).map(|field| &field.kind).or(self.rest.as_ref())
    }

    /// A field that only one has is dropped: the other may hold anything under that name.
    fn join(&self, other: &Self) -> Self {
        let mut joined = Self::default();
        for (name, field) in &self.fields {
            if let Some(twin) = other.fields.get(name) {
                let is_sure = [field, twin].iter().all(|field| field.presence == Presence::Always);
                let presence = if is_sure { Presence::Always } else { Presence::Maybe };
                joined
                    .fields
                    .insert(name.clone(), Field::new(field.kind.join(&twin.kind), presence));
            }
        }
        let has_all = [self, other].iter().all(|shape| shape.fields.len() == joined.fields.len());
        if has_all && let (Some(rest), Some(twin)) = (&self.rest, &other.rest) {
            joined.rest = Some(rest.join(twin));
        }
        joined
    }
}

impl Type {
    /// The type of the values that match `schema`.
    pub fn of_schema(schema: &Object) -> Self {
        let draft = schema.get("$schema").and_then(Value::as_str).unwrap_or_default();
        let knows_const = !draft.contains("draft-04");
        SchemaReader { root: schema, knows_const, left: MAX_SCHEMAS_READ }.read(schema, 0)
    }

    /// A list of `item`.
    pub fn list(item: Self) -> Self {
        Self::List(Arc::new(item))
    }

    /// An object with just these fields.
    pub fn object<K: Into<String>>(fields: impl IntoIterator<Item = (K, Field)>) -> Self {
        let fields = fields.into_iter().map(|(name, field)| (name.into(), field)).collect();
        Self::Object(Arc::new(Shape { fields, rest: None }))
    }

    /// The type of one of its values that is not `null`.
    pub fn without_null(&self) -> &Self {
        if let Self::Nullable(inner) = self { inner } else { self }
    }

    /// `String` for every kind of string, `Int` for a choice of integers, and otherwise itself.
    pub fn base(&self) -> &Self {
        match self {
            Self::OneOf(values) if values.iter().all(Value::is_i64) => &Self::Int,
            Self::OneOf(_) | Self::Prose => &Self::String,
            other => other,
        }
    }

    /// The type of a value that has this type or `other`.
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::Never, only) | (only, Self::Never) => only.clone(),
            (Self::Null, only) | (only, Self::Null) => only.without_null().or_null(),
            (Self::Nullable(_), _) | (_, Self::Nullable(_)) => {
                self.without_null().join(other.without_null()).or_null()
            }
            (Self::List(item), Self::List(twin)) => Self::list(item.join(twin)),
            (Self::Object(shape), Self::Object(twin)) => Self::Object(Arc::new(shape.join(twin))),
            _ if self.base() != other.base() => Self::Unknown,
            (Self::OneOf(values), Self::OneOf(more)) => {
                let new = more.iter().filter(|value| !values.contains(value));
                Self::OneOf(values.iter().chain(new).cloned().collect())
            }
            (Self::Prose, _) | (_, Self::Prose) => Self::Prose,
            _ => self.base().clone(),
        }
    }

    fn or_null(&self) -> Self {
        if *self == Self::Unknown { Self::Unknown } else { Self::Nullable(Arc::new(self.clone())) }
    }
}

/// With its article, as a message has it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.base() {
            Self::Nullable(inner) => return write!(f, "{inner} or null"),
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Int => "an integer",
            Self::Double => "a double",
            Self::String => "a string",
            Self::List(_) => "a list",
            Self::Object(_) => "an object",
            _ => "a value of unknown type",
        })
    }
}

struct SchemaReader<'a> {
    root: &'a Object,
    knows_const: bool,
    left: usize,
}

impl SchemaReader<'_> {
    fn read_value(&mut self, schema: &Value, depth: usize) -> Type {
        schema.as_object().map_or(Type::Unknown, |schema| self.read(schema, depth + 1))
    }

    /// Each keyword must hold, so any one of them that gives a type gives a sound one.
    fn read(&mut self, schema: &Object, depth: usize) -> Type {
        // An `$id` changes what the references below it mean.
        let has_own_base = depth > 0 && (schema.contains_key("$id") || schema.contains_key("id"));
        if self.left == 0 || depth > MAX_SCHEMA_DEPTH || has_own_base {
            return Type::Unknown;
        }
        self.left -= 1;
        // Before the draft of 2019, the keywords beside a reference are ignored.
        if let Some(reference) = schema.get("$ref") {
            return self.follow(reference, depth).unwrap_or(Type::Unknown);
        }
        if let Some(listed) = self.listed(schema) {
            return listed;
        }
        let mut kind = Type::Never;
        if let Some(names) = schema.get("type") {
            for name in names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice) {
                kind = kind.join(&self.named(name.as_str().unwrap_or_default(), schema, depth));
            }
        } else if let Some(Value::Array(branches)) = schema.get("anyOf").or(schema.get("oneOf")) {
            for branch in branches {
                kind = kind.join(&self.read_value(branch, depth));
            }
        } else if let Some(first) = schema.get("allOf").and_then(|all| all.get(0)) {
            kind = self.read_value(first, depth);
        }
        if kind == Type::Never { Type::Unknown } else { kind }
    }

    fn follow(&mut self, reference: &Value, depth: usize) -> Option<Type> {
        let pointer = reference.as_str()?.strip_prefix("#/")?;
        let (first, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
        let target = self.root.get(first)?.pointer(rest)?;
        Some(self.read_value(target, depth))
    }

    /// The type of an `enum` or a `const` of strings, integers or booleans, with or without `null`.
    fn listed(&self, schema: &Object) -> Option<Type> {
        let values = match (schema.get("enum"), schema.get("const")) {
            (Some(Value::Array(values)), _) => values.as_slice(),
            (_, Some(only)) if self.knows_const => std::slice::from_ref(only),
            _ => return None,
        };
        let others = Vec::from_iter(values.iter().filter(|value| !value.is_null()).cloned());
        let has_null = others.len() < values.len();
        let is_number = schema.get("type").is_some_and(|name| name == "number");
        let kind = if others.is_empty() {
            return None;
        } else if others.iter().all(Value::is_boolean) {
            Type::Bool
        } else if others.iter().all(Value::is_string)
            || (others.iter().all(Value::is_i64) && !is_number)
        {
            Type::OneOf(others.into())
        } else {
            return None;
        };
        Some(if has_null { kind.or_null() } else { kind })
    }

    fn named(&mut self, name: &str, schema: &Object, depth: usize) -> Type {
        match name {
            "null" => Type::Null,
            "boolean" => Type::Bool,
            "integer" => Type::Int,
            "number" => Type::Double,
            "string" => Type::String,
            "array" => Type::list(match schema.get("items") {
                Some(items) if !schema.contains_key("prefixItems") => self.read_value(items, depth),
                _ => Type::Unknown,
            }),
            "object" => Type::Object(Arc::new(self.shape(schema, depth))),
            _ => Type::Unknown,
        }
    }

    /// An object that declares properties is read by those alone, so that a misspelt one is caught.
    fn shape(&mut self, schema: &Object, depth: usize) -> Shape {
        let mut shape = Shape::default();
        let properties = schema.get("properties").and_then(Value::as_object);
        for (name, property) in properties.into_iter().flatten() {
            let field = Field::new(self.read_value(property, depth), Presence::Maybe);
            shape.fields.insert(name.clone(), field);
        }
        shape.rest = match schema.get("additionalProperties") {
            _ if schema.contains_key("patternProperties") => Some(Type::Unknown),
            Some(Value::Bool(false)) => None,
            Some(others) => Some(self.read_value(others, depth)),
            None if properties.is_some() => None,
            None => Some(Type::Unknown),
        };
        let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
        for name in required.filter_map(Value::as_str) {
            let kind = shape.type_of(name).cloned().unwrap_or(Type::Unknown);
            shape.fields.insert(name.to_owned(), Field::new(kind, Presence::Always));
        }
        shape
    }
}
