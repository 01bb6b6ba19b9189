//! The part of OTLP's messages that zuno uses, as protobuf and as JSON. The field numbers are those
//! of <https://github.com/open-telemetry/opentelemetry-proto>.

use std::fmt::Display;

use jiff::Timestamp;
use prost::{Message, Oneof};
use serde::{Serialize, Serializer};

const INTERNAL: i32 = 1;
pub(super) const CLIENT: i32 = 3;
const ERROR: i32 = 2;

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExportRequest {
    #[prost(message, repeated, tag = "1")]
    resource_spans: Vec<ResourceSpans>,
}

impl ExportRequest {
    pub(super) fn new(resource: Vec<Attribute>, spans: Vec<Span>) -> Self {
        let scope = Scope { name: "zuno".into(), version: env!("CARGO_PKG_VERSION").into() };
        let scope_spans = vec![ScopeSpans { scope, spans }];
        let resource = Resource { attributes: resource };
        Self { resource_spans: vec![ResourceSpans { resource, scope_spans }] }
    }
}

#[derive(Message)]
pub(super) struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Message)]
struct PartialSuccess {
    #[prost(int64, tag = "1")]
    rejected_spans: i64,
}

impl ExportResponse {
    /// How many spans the collector has rejected, if it says.
    pub(super) fn rejected_in_protobuf(bytes: &[u8]) -> Option<i64> {
        Some(Self::decode(bytes).ok()?.partial_success?.rejected_spans)
    }

    /// The same for JSON, where an `int64` is a string or a number.
    pub(super) fn rejected_in_json(bytes: &[u8]) -> Option<i64> {
        let answer: serde_json::Value = serde_json::from_slice(bytes).ok()?;
        let count = &answer["partialSuccess"]["rejectedSpans"];
        count.as_i64().or_else(|| count.as_str()?.parse().ok())
    }
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans {
    #[prost(message, required, tag = "1")]
    resource: Resource,
    #[prost(message, repeated, tag = "2")]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Message, Serialize)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
}

#[derive(Message, Serialize)]
struct ScopeSpans {
    #[prost(message, required, tag = "1")]
    scope: Scope,
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Message, Serialize)]
struct Scope {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    version: String,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Span {
    #[prost(bytes, tag = "1")]
    #[serde(serialize_with = "in_hex")]
    pub trace_id: Vec<u8>,
    #[prost(bytes, tag = "2")]
    #[serde(serialize_with = "in_hex")]
    pub span_id: Vec<u8>,
    #[prost(string, tag = "3")]
    pub trace_state: String,
    #[prost(bytes, tag = "4")]
    #[serde(serialize_with = "in_hex", skip_serializing_if = "Vec::is_empty")]
    pub parent_span_id: Vec<u8>,
    #[prost(string, tag = "5")]
    pub name: String,
    #[prost(int32, tag = "6")]
    pub kind: i32,
    #[prost(fixed64, tag = "7")]
    #[serde(serialize_with = "as_text")]
    pub start_time_unix_nano: u64,
    #[prost(fixed64, tag = "8")]
    #[serde(serialize_with = "as_text")]
    pub end_time_unix_nano: u64,
    #[prost(message, repeated, tag = "9")]
    pub attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "13")]
    pub links: Vec<Link>,
    #[prost(message, required, tag = "15")]
    pub status: Status,
}

impl Span {
    /// Named as the GenAI conventions have it: the operation, and what it is done to.
    pub(super) fn new(operation: &str, subject: &str, start: Timestamp) -> Self {
        let mut span = Self {
            name: format!("{operation} {subject}"),
            kind: INTERNAL,
            start_time_unix_nano: nanoseconds(start),
            ..Self::default()
        };
        span.set("gen_ai.operation.name", operation);
        span
    }

    /// Each key is set once.
    pub(super) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.attributes.push(Attribute::new(key, value));
    }

    pub(super) fn set_if_known(&mut self, key: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.set(key, value);
        }
    }

    pub(super) fn fail(&mut self, kind: &str, message: String) {
        self.set("error.type", kind);
        self.status = Status { message, code: ERROR };
    }

    /// The clock may have been set back.
    pub(super) fn end(&mut self, time: Timestamp) {
        self.end_time_unix_nano = nanoseconds(time).max(self.start_time_unix_nano);
    }
}

fn nanoseconds(time: Timestamp) -> u64 {
    time.as_nanosecond().try_into().unwrap_or(0)
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Link {
    #[prost(bytes, tag = "1")]
    #[serde(serialize_with = "in_hex")]
    pub trace_id: Vec<u8>,
    #[prost(bytes, tag = "2")]
    #[serde(serialize_with = "in_hex")]
    pub span_id: Vec<u8>,
}

#[derive(Message, Serialize)]
pub(super) struct Status {
    #[prost(string, tag = "2")]
    message: String,
    #[prost(int32, tag = "3")]
    code: i32,
}

#[derive(Clone, Message, Serialize)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: AnyValue,
}

impl Attribute {
    pub(super) fn new(key: &str, value: impl Into<Value>) -> Self {
        Self { key: key.to_owned(), value: AnyValue { value: Some(value.into()) } }
    }
}

#[derive(Clone, Message, Serialize)]
#[serde(transparent)]
struct AnyValue {
    #[prost(oneof = "Value", tags = "1, 2, 3, 4, 5")]
    value: Option<Value>,
}

#[derive(Clone, Oneof, Serialize)]
pub(super) enum Value {
    #[prost(string, tag = "1")]
    #[serde(rename = "stringValue")]
    Text(String),
    #[prost(bool, tag = "2")]
    #[serde(rename = "boolValue")]
    Bool(bool),
    #[prost(int64, tag = "3")]
    #[serde(rename = "intValue", serialize_with = "as_text")]
    Int(i64),
    #[prost(double, tag = "4")]
    #[serde(rename = "doubleValue")]
    Double(f64),
    #[prost(message, tag = "5")]
    #[serde(rename = "arrayValue")]
    List(List),
}

#[derive(Clone, Message, Serialize)]
pub(super) struct List {
    #[prost(message, repeated, tag = "1")]
    values: Vec<AnyValue>,
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<u64> for Value {
    fn from(count: u64) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Double(number)
    }
}

impl From<[&str; 1]> for Value {
    fn from([text]: [&str; 1]) -> Self {
        Self::List(List { values: vec![AnyValue { value: Some(text.into()) }] })
    }
}

fn in_hex<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(bytes))
}

/// JSON has 64-bit numbers as strings.
fn as_text<S: Serializer>(number: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}
