//! Checks the expressions of workflows against the JSON Schemas of inputs and outputs.
//!
//! An expression that passes never meets a value of the wrong type, or a field that is absent.
//! `workflows` decides what each expression can see, and `infer` finds its type.

mod calls;
mod checker;
mod expectations;
mod facts;
mod infer;
mod names;
mod observed;
mod operators;
mod outputs;
#[cfg(test)]
mod tests;
mod workflows;

pub(crate) use self::expectations::PlanTypes;
pub(crate) use self::observed::{Among, Observed};
pub(crate) use self::workflows::{check, observe};
