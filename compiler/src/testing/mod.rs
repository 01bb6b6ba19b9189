//! The tests in `.zuno/test/`: reading them, checking them against a plan, and writing new ones.
//!
//! Nothing here runs a test. A test is no layer of the config, so its faults never block a plan.

mod check;
mod given;
mod paths;
mod read;
mod redact;
mod sample;
mod test;
mod values;
mod write;

pub(crate) use self::read::findings;
pub use self::read::{Suite, TestCase};
pub use self::redact::redact;
pub use self::sample::{MAX_NODES, scaffold};
pub use self::test::{Answer, Call, Expectation, Part, Pattern, Printed, Script, StandIn, Test};
pub use self::write::{TestText, write, write_json};
