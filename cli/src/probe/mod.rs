//! Tries each route of a plan against its real provider. The requests are built, sent and charged
//! by the same code as a run's.

mod exchange;
mod targets;

pub(crate) use self::exchange::{Prober, Tried, Verdict, worst_cases};
pub(crate) use self::targets::{Check, Target, targets};
