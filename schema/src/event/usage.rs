//! Tokens and money.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `null` is unknown, never zero. A sum with an unknown part is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: Option<u64>,
    /// Reasoning tokens included.
    pub output_tokens: Option<u64>,
    /// The part of the input that was read from a cache.
    pub cache_read_tokens: Option<u64>,
    /// The part of the input that was written to one.
    pub cache_write_tokens: Option<u64>,
    /// US dollars.
    pub cost: Option<f64>,
    /// Whether a part of it was charged by zuno's estimate, for want of the provider's count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

impl Usage {
    /// The usage of a request whose provider reported none.
    pub const UNKNOWN: Self = Self {
        input_tokens: None,
        output_tokens: None,
        cache_read_tokens: None,
        cache_write_tokens: None,
        cost: None,
        estimated: false,
    };
}

/// Nothing used yet.
impl Default for Usage {
    fn default() -> Self {
        Self {
            input_tokens: Some(0),
            output_tokens: Some(0),
            cache_read_tokens: Some(0),
            cache_write_tokens: Some(0),
            cost: Some(0.0),
            estimated: false,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let add = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        self.input_tokens = add(self.input_tokens, other.input_tokens);
        self.output_tokens = add(self.output_tokens, other.output_tokens);
        self.cache_read_tokens = add(self.cache_read_tokens, other.cache_read_tokens);
        self.cache_write_tokens = add(self.cache_write_tokens, other.cache_write_tokens);
        self.cost = self.cost.zip(other.cost).map(|(a, b)| a + b);
        self.estimated = self.estimated || other.estimated;
    }
}

/// What counts against the budget: the reported usage, or an estimate where there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Charge {
    /// Input and output tokens.
    pub tokens: u64,
    /// US dollars.
    pub cost: f64,
}

impl AddAssign for Charge {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.cost += other.cost;
    }
}

/// What one request used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    /// What the provider reported, or an estimate of what it streamed before the request ended.
    pub usage: Usage,
    /// What counts against the budget.
    pub charge: Charge,
}
