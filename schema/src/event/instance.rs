//! How one run of a node is named.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::NodeId;
pub use crate::plan::path::{belongs_to, is_inside};

/// One run of a node: the node itself, one of its items, or one of its rounds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Instance {
    /// The `workflow` call that ran it; absent if the workflow is the run's target.
    pub caller: Option<Caller>,
    /// Its path in the workflow, such as `each[3]` or `attempt[1].test`.
    pub node: NodeId,
}

impl Instance {
    /// The instance at the path `node` of the workflow that `caller` started.
    pub fn new(caller: Option<Caller>, node: NodeId) -> Self {
        Self { caller, node }
    }

    /// Whether it is `outer`, or an item, a round or a member of that.
    pub fn belongs_to(&self, outer: &Self) -> bool {
        self.caller == outer.caller && belongs_to(&self.node, &outer.node)
    }

    /// Whether a person could mean it by `name`: its path, or that with its caller before it.
    pub fn is_named(&self, name: &str) -> bool {
        self.node.as_str() == name || self.to_string() == name
    }
}

/// A name that no other instance of the run has: `each[3]`, or `main:0/each[3]` for the first call
/// of the session `main`.
impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Caller { session, call }) = &self.caller {
            write!(f, "{session}:{call}/")?;
        }
        f.write_str(&self.node)
    }
}
