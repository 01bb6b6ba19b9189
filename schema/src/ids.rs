//! Typed names, so that an agent is never looked up by a node's id.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        /// A plain string. The field that holds a name describes it better than its type could.
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                String::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }

        impl $name {
            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.to_owned())
            }
        }

        impl From<String> for $name {
            fn from(name: String) -> Self {
                Self(name)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

names! {
    /// The name of an agent.
    AgentName,
    /// The id of a batch: many runs of one plan.
    BatchId,
    /// The name of a category: a kind of work that a preset routes.
    CategoryName,
    /// The name of a council.
    CouncilName,
    /// The id of a background job, unique within its run.
    JobId,
    /// A model, as `provider/model`.
    ModelId,
    /// The id of a node, unique within its workflow.
    NodeId,
    /// The name of a preset.
    PresetName,
    /// The id of a provider: its key under `provider`.
    ProviderId,
    /// The id of a run.
    RunId,
    /// The name of an MCP server.
    ServerName,
    /// The id of a session, unique within its run.
    SessionId,
    /// The name of a skill.
    SkillName,
    /// The name of a workflow.
    WorkflowName,
}

impl ModelId {
    /// The id of the model that has the key `model` in `provider`.
    pub fn new(provider: &ProviderId, model: &str) -> Self {
        Self(format!("{provider}/{model}"))
    }

    /// The provider and the model's key in it, split at the first slash.
    pub fn split(&self) -> Option<(&str, &str)> {
        self.0.split_once('/').filter(|(provider, model)| !provider.is_empty() && !model.is_empty())
    }
}
