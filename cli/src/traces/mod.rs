//! OpenTelemetry traces, made from a run's updates on a thread of their own.

mod chat;
mod content;
mod context;
mod export;
mod otlp;
mod settings;
mod spans;
mod tracer;

pub(crate) use self::tracer::{PARENT_FILE, Tracer};
